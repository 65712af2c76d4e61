package driver

import (
	"cmp"
	"slices"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolsync/poolsync/agent/state/cluster"
	"github.com/poolsync/poolsync/internal/decl"
)

const (
	conditionSuccess = "Success"
	conditionFailure = "Failure"
	keptConditions   = 3
	maxConditionText = 2000
)

// condition has the shape that all the operator's kinds share.
type condition struct {
	Type               string                 `json:"type"`
	Status             corev1.ConditionStatus `json:"status"`
	LastTransitionTime metav1.Time            `json:"lastTransitionTime"`
	Reason             string                 `json:"reason,omitempty"`
	Message            string                 `json:"message,omitempty"`
}

type observed struct {
	Status struct {
		ObservedGeneration int64       `json:"observedGeneration"`
		Conditions         []condition `json:"conditions"`
	} `json:"status"`
}

// last is the condition that counts on a KubeletConfig or ContainerRuntimeConfig.
func (o *observed) last() condition {
	if len(o.Status.Conditions) == 0 {
		return condition{}
	}
	return o.Status.Conditions[len(o.Status.Conditions)-1]
}

// omitsGeneration is true where the controller has served an object and noted no generation,
// as the first patches of 4.18 do. To wait for one would be to wait for ever.
func (o *observed) omitsGeneration() bool {
	return o.Status.ObservedGeneration == 0 && o.last().Type == conditionSuccess
}

// generatorInputs are the objects from which the stock controller generates, and on which it reports.
func generatorInputs(view *cluster.View) []*cluster.Live {
	return slices.DeleteFunc(view.All(), func(live *cluster.Live) bool { return !decl.KindOf(live.Ref).Reports })
}

func isRenderDegraded(condition mcfgv1.MachineConfigPoolCondition) bool {
	return condition.Type == mcfgv1.MachineConfigPoolRenderDegraded
}

// renderFailure gives the message of a pool that is RenderDegraded, else "".
func renderFailure(pool *mcfgv1.MachineConfigPool) string {
	if i := slices.IndexFunc(pool.Status.Conditions, isRenderDegraded); i >= 0 && pool.Status.Conditions[i].Status == corev1.ConditionTrue {
		return cmp.Or(pool.Status.Conditions[i].Message, "the render failed")
	}
	return ""
}
