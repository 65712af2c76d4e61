package check

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/poolsync/poolsync/render/internal/model"
)

var (
	rivalKubeletConfigs = define(model.Warning, "kubelet-configs-not-merged", "Several KubeletConfigs select one pool, and only one of them takes effect.")
	notInherited        = define(model.Warning, "kubelet-config-not-inherited", "A KubeletConfig for the worker pool does not reach a custom pool.")
)

func init() {
	onPool(checkRivalKubeletConfigs)
	onPool(checkRivalRuntimeConfigs)
	onCluster(checkInheritance)
}

// poolConfig is a KubeletConfig or ContainerRuntimeConfig.
type poolConfig struct {
	*model.Object
	selector labels.Selector
}

// configsFor gives the objects of one of those kinds that select a pool.
func (c *cluster) configsFor(kind string, pool *model.Pool) []*model.Object {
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
	var found []*model.Object
	for _, config := range all {
		if config.selector.Matches(labels.Set(pool.Object.Labels)) {
			found = append(found, config.Object)
		}
	}
	return found
}

func checkRivalKubeletConfigs(c *cluster, pool *model.Pool) {
	configs := c.configsFor(model.KindKubeletConfig, pool)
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
	c.report(rivalKubeletConfigs, blamed, specField.with("machineConfigPoolSelector"),
		"pool "+pool.Object.Name+" is selected by the KubeletConfigs "+strings.Join(names, " and ")+", which are not merged: all of kubelet.conf comes from "+outcome,
		"put the settings in one KubeletConfig")
}

func kubeletWinner(pool *model.Pool) *model.Object {
	for _, input := range slices.Backward(pool.Inputs) {
		if causes := ofKind(input.Causes, model.KindKubeletConfig); input.Class == model.Generated && len(causes) > 0 {
			return causes[0]
		}
	}
	return nil
}

// checkRivalRuntimeConfigs goes by setting, since each has a file of its own.
func checkRivalRuntimeConfigs(c *cluster, pool *model.Pool) {
	type setter struct {
		*model.Object
		value string
	}
	configs := c.configsFor(model.KindContainerRuntimeConfig, pool)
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
				c.report(overridden, earlier.Object, specField.with("containerRuntimeConfig", name),
					name+" is also set for pool "+pool.Object.Name+" by "+config.String()+", and only the one created last counts", "set it in one of them")
			}
		}
	}
}

func checkInheritance(c *cluster) {
	i := slices.IndexFunc(c.pools, func(pool *model.Pool) bool { return pool.Object.Name == model.WorkerPool })
	if i < 0 {
		return
	}
	var missed []string
	for _, pool := range c.pools {
		// A pool that does not select its own role gets no kubelet.conf of its own.
		if !isBuiltIn(pool) && selectsRole(pool, model.WorkerPool) && selectsRole(pool, pool.Object.Name) && len(c.configsFor(model.KindKubeletConfig, pool)) == 0 {
			missed = append(missed, pool.Object.Name)
		}
	}
	for _, config := range c.configsFor(model.KindKubeletConfig, c.pools[i]) {
		if len(missed) > 0 && c.isDeclared[config.Ref] != nil {
			c.report(notInherited, config, specField.with("machineConfigPoolSelector"),
				"it selects the worker pool but not "+strings.Join(missed, ", ")+": a custom pool inherits the worker's MachineConfigs, but gets a default kubelet.conf of its own",
				"select a label that all these pools have, or silence this if it is meant")
		}
	}
}
