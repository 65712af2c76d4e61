package check

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/mco"
	"github.com/poolsync/poolsync/render"
	"github.com/poolsync/poolsync/render/merge"
)

func init() {
	onPool(checkRivalKubeletConfigs)
	onPool(checkRivalRuntimeConfigs)
	onCluster(checkInheritance)
}

// poolConfig is a KubeletConfig or ContainerRuntimeConfig.
type poolConfig struct {
	*decl.Object
	selector labels.Selector
}

// configsFor gives the objects of one of those kinds that select a pool.
func (c *cluster) configsFor(kind string, pool *render.PoolRender) []*decl.Object {
	all, known := c.poolConfigs[kind]
	if !known {
		for _, o := range c.allOfKind(kind) {
			spec := decoded[struct {
				Spec struct{ MachineConfigPoolSelector *metav1.LabelSelector }
			}](o).Spec
			all = append(all, poolConfig{o, selectorOf(spec.MachineConfigPoolSelector)})
		}
		c.poolConfigs[kind] = all
	}
	var found []*decl.Object
	for _, config := range all {
		if config.selector.Matches(labels.Set(pool.Object.Labels)) {
			found = append(found, config.Object)
		}
	}
	return found
}

func checkRivalKubeletConfigs(c *cluster, pool *render.PoolRender) {
	configs := c.configsFor(decl.KindKubeletConfig, pool)
	if len(configs) < 2 || c.isDeclared[configs[0].Ref] == nil {
		return
	}
	var names []string
	for _, config := range configs {
		names = append(names, config.Name)
	}
	blamed, outcome := configs[0], "one of them"
	if winner := kubeletWinner(pool); winner != nil {
		outcome = winner.Name + " (the one with the highest mc-name-suffix, or created last)"
		if winner.Ref == blamed.Ref && c.isDeclared[configs[1].Ref] != nil {
			blamed = configs[1]
		}
	}
	c.report(decl.CodeKubeletConfigsNotMerged, blamed, specField.with("machineConfigPoolSelector"),
		"pool "+pool.Object.Name+" is selected by the KubeletConfigs "+strings.Join(names, " and ")+", which are not merged: all of kubelet.conf comes from "+outcome,
		"put the settings in one KubeletConfig")
}

func kubeletWinner(pool *render.PoolRender) *decl.Object {
	for _, input := range slices.Backward(pool.Inputs) {
		if causes := ofKind(input.Causes, decl.KindKubeletConfig); input.Class == merge.GeneratedInput && len(causes) > 0 {
			return causes[0]
		}
	}
	return nil
}

// checkRivalRuntimeConfigs goes by setting, since each has a file of its own.
func checkRivalRuntimeConfigs(c *cluster, pool *render.PoolRender) {
	type setter struct {
		*decl.Object
		value string
	}
	configs := c.configsFor(decl.KindContainerRuntimeConfig, pool)
	if len(configs) < 2 {
		return
	}
	first := map[string]setter{}
	for _, config := range configs {
		settings := decoded[struct {
			Spec struct{ ContainerRuntimeConfig map[string]json.RawMessage }
		}](config).Spec.ContainerRuntimeConfig
		for _, name := range slices.Sorted(maps.Keys(settings)) {
			earlier, taken := first[name]
			if !taken {
				first[name] = setter{config, string(settings[name])}
			} else if earlier.value != string(settings[name]) && c.isDeclared[earlier.Ref] != nil {
				c.report(decl.CodeOverridden, earlier.Object, specField.with("containerRuntimeConfig", name),
					name+" is also set for pool "+pool.Object.Name+" by "+config.String()+", and only the one created last counts", "set it in one of them")
			}
		}
	}
}

func checkInheritance(c *cluster) {
	i := slices.IndexFunc(c.pools, func(pool *render.PoolRender) bool { return pool.Object.Name == mco.WorkerPool })
	if i < 0 {
		return
	}
	var missed []string
	for _, pool := range c.pools {
		// A pool that does not select its own role gets no kubelet.conf of its own.
		if !isBuiltIn(pool) && selectsRole(pool, mco.WorkerPool) && selectsRole(pool, pool.Object.Name) && len(c.configsFor(decl.KindKubeletConfig, pool)) == 0 {
			missed = append(missed, pool.Object.Name)
		}
	}
	for _, config := range c.configsFor(decl.KindKubeletConfig, c.pools[i]) {
		if len(missed) > 0 && c.isDeclared[config.Ref] != nil {
			c.report(decl.CodeKubeletConfigNotInherited, config, specField.with("machineConfigPoolSelector"),
				"it selects the worker pool but not "+strings.Join(missed, ", ")+": a custom pool inherits the worker's MachineConfigs, but gets a default kubelet.conf of its own",
				"select a label that all these pools have, or silence this if it is meant")
		}
	}
}
