package kube

import (
	"context"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/poolsync/poolsync/agent/state/cluster"
	"github.com/poolsync/poolsync/rollout"
)

type nodePatch struct {
	Metadata struct {
		ResourceVersion string             `json:"resourceVersion"`
		Annotations     map[string]*string `json:"annotations,omitempty"`
		Labels          map[string]*string `json:"labels,omitempty"`
	} `json:"metadata"`
	Spec struct {
		Taints        *[]corev1.Taint `json:"taints,omitempty"`
		Unschedulable *bool           `json:"unschedulable,omitempty"`
	} `json:"spec"`
}

// UpdateNode patches a node if it is still as it was observed. The view takes
// in the answer, so that the next decision never misses our own write.
func (w *Watch) UpdateNode(ctx context.Context, update rollout.NodeUpdate) error {
	var patch nodePatch
	patch.Metadata.ResourceVersion = update.ResourceVersion
	patch.Metadata.Annotations, patch.Metadata.Labels = update.Annotations, update.Labels
	patch.Spec.Taints, patch.Spec.Unschedulable = update.Taints, update.Unschedulable
	data, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	node, err := w.core.Nodes().Patch(ctx, update.Name, types.MergePatchType, data, metav1.PatchOptions{FieldManager: cluster.RolloutManager})
	if err != nil {
		return fmt.Errorf("updating node %s: %w", update.Name, err)
	}
	w.nodes.put(node, false)
	return nil
}

// RefreshNode reads one node afresh, after a write whose fate is unknown.
func (w *Watch) RefreshNode(ctx context.Context, name string) error {
	node, err := w.core.Nodes().Get(ctx, name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		w.nodes.remove(name, "")
	case err != nil:
		return fmt.Errorf("reading node %s: %w", name, err)
	default:
		w.nodes.put(node, false)
	}
	return nil
}
