package kube

import (
	"context"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
)

// NodePatch is a strategic merge patch of a node. What is left zero stays as it is.
type NodePatch struct {
	Metadata struct {
		ResourceVersion string             `json:"resourceVersion,omitempty"`
		Annotations     map[string]string  `json:"annotations,omitempty"`
		Labels          map[string]*string `json:"labels,omitempty"`
	} `json:"metadata,omitzero"`
	Spec struct {
		Unschedulable *bool           `json:"unschedulable,omitempty"`
		Taints        *[]corev1.Taint `json:"taints,omitempty"`
	} `json:"spec,omitzero"`
	Status struct {
		Conditions []corev1.NodeCondition `json:"conditions"`
	} `json:"status,omitzero"`
}

// Annotate starts a patch that sets annotations.
func Annotate(annotations map[string]string) *NodePatch {
	patch := &NodePatch{}
	patch.Metadata.Annotations = annotations
	return patch
}

// WithReady adds the kubelet's report. Such a patch cannot change the spec.
func (p *NodePatch) WithReady(ready bool) *NodePatch {
	p.Status.Conditions = []corev1.NodeCondition{ReadyCondition(ready)}
	return p
}

// ReadyCondition is what a kubelet reports of itself.
func ReadyCondition(ready bool) corev1.NodeCondition {
	now := metav1.Now()
	condition := corev1.NodeCondition{Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "KubeletReady", LastHeartbeatTime: now, LastTransitionTime: now}
	if !ready {
		condition.Status, condition.Reason = corev1.ConditionFalse, "KubeletNotReady"
	}
	return condition
}

// Send applies the patch in one request.
func (p *NodePatch) Send(ctx context.Context, client kubernetes.Interface, name string) (*corev1.Node, error) {
	body, err := json.Marshal(p)
	if err != nil {
		return nil, err
	}
	var subresource []string
	if p.Status.Conditions != nil {
		subresource = []string{"status"}
	}
	return client.CoreV1().Nodes().Patch(ctx, name, types.StrategicMergePatchType, body, metav1.PatchOptions{}, subresource...)
}
