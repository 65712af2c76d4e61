package changes

import (
	"encoding/json"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolsync/poolsync/internal/decl"
)

// Reaches says whether an object, given as JSON, takes part in a pool's render.
// A config that selects the worker pool reaches every pool built on it.
func Reaches(ref decl.Ref, object []byte, pool *mcfgv1.MachineConfigPool, all []*mcfgv1.MachineConfigPool) bool {
	var read struct {
		Metadata metav1.ObjectMeta `json:"metadata"`
		Spec     struct {
			PoolSelector *metav1.LabelSelector `json:"machineConfigPoolSelector"`
		} `json:"spec"`
	}
	if json.Unmarshal(object, &read) != nil {
		return true
	}
	switch ref.Kind {
	case decl.KindMachineConfig:
		return Selects(pool.Spec.MachineConfigSelector, read.Metadata.Labels)
	case decl.KindPool:
		return ref.Name == pool.Name || Selects(pool.Spec.MachineConfigSelector, roleLabel(ref.Name))
	case decl.KindKubeletConfig, decl.KindContainerRuntimeConfig:
		for _, selected := range all {
			if Selects(read.Spec.PoolSelector, selected.Labels) &&
				(selected.Name == pool.Name || Selects(pool.Spec.MachineConfigSelector, roleLabel(selected.Name))) {
				return true
			}
		}
		return false
	}
	return true
}

func roleLabel(pool string) map[string]string {
	return map[string]string{machineConfigGroup + "/role": pool}
}

// Touches says whether the change can alter a pool's render, by what the object
// was or by what it becomes.
func (c *Change) Touches(pool *mcfgv1.MachineConfigPool, all []*mcfgv1.MachineConfigPool) bool {
	if !c.Renders() {
		return false
	}
	if c.Live != nil && Reaches(c.Ref, c.Live.JSON, pool, all) {
		return true
	}
	body, err := json.Marshal(c.Body)
	return c.Body != nil && (err != nil || Reaches(c.Ref, body, pool, all))
}
