package check

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/poolsync/poolsync/render/internal/model"
	"github.com/poolsync/poolsync/render/internal/suggest"
)

var (
	wrongBase   = define(model.Error, "pool-base", "A pool does not select exactly one of the built-in roles, so its nodes get no base files or two sets of them.")
	noNodes     = define(model.Warning, "pool-no-nodes", "A pool's `nodeSelector` is missing or empty, or is the same as another pool's.")
	notSelected = define(model.Warning, "reaches-no-pool", "No pool selects a MachineConfig, or the one that is generated from a KubeletConfig or ContainerRuntimeConfig.")
)

func init() {
	onPool(checkBase)
	onCluster(checkNodeSelectors)
	onCluster(checkSelected)
	onPool(checkOwnRole)
}

func (c *cluster) declaredPool(pool *model.Pool) *model.Object {
	return c.isDeclared[model.Ref{Kind: model.KindPool, Name: pool.Object.Name}]
}

func checkBase(c *cluster, pool *model.Pool) {
	o, at := c.declaredPool(pool), specField.with("machineConfigSelector")
	if _, selectable := selectorOf(pool.Object.Spec.MachineConfigSelector).Requirements(); o == nil || !selectable {
		return // the render refuses an empty selector
	}
	name := pool.Object.Name
	// A tree of templates may have a role for the pool.
	hasBase := slices.ContainsFunc(pool.Inputs, func(input *model.Input) bool { return input.Class == model.Base })
	switch {
	case selectsRole(pool, model.MasterPool) && selectsRole(pool, model.WorkerPool):
		c.report(wrongBase, o, at, "pool "+name+" selects both the master and the worker role, so its nodes get a mix of the two bases", "select one of them, and "+name)
	case isBuiltIn(pool) && !selectsRole(pool, name):
		c.report(wrongBase, o, at, "pool "+name+" no longer selects the role "+name+", so its nodes lose the kubelet, CRI-O and all other base files", "select that role")
	case !isBuiltIn(pool) && !hasBase && !selectsRole(pool, model.WorkerPool) && !selectsRole(pool, model.MasterPool):
		c.report(wrongBase, o, at, "pool "+name+" does not select the worker role, so a node that joins it loses the kubelet, CRI-O and all other base files",
			"select "+model.RoleLabel+" In [worker, "+name+"]")
	}
}

func checkNodeSelectors(c *cluster) {
	first := map[string]*model.Pool{}
	for _, pool := range c.pools {
		o, at, selector := c.declaredPool(pool), specField.with("nodeSelector"), pool.Object.Spec.NodeSelector
		if selector == nil || len(selector.MatchLabels)+len(selector.MatchExpressions) == 0 {
			// With default facts, a pool without selectors may be part of one that the cluster has.
			if o != nil && pool.Object.Spec.MachineConfigSelector != nil {
				c.report(noNodes, o, at, "spec.nodeSelector is missing or empty, which selects no node", "select a label such as node-role.kubernetes.io/"+o.Name)
			}
			continue
		}
		key := selectorOf(selector).String()
		other, taken := first[key]
		if !taken || key == "" {
			first[key] = pool
			continue
		}
		if o == nil || isBuiltIn(pool) && c.declaredPool(other) != nil {
			o, other = c.declaredPool(other), pool
		}
		if o != nil {
			c.report(noNodes, o, at, "spec.nodeSelector is the same as that of pool "+other.Object.Name+", and a node is in one pool only", "give each pool a label of its own")
		}
	}
}

func checkSelected(c *cluster) {
	selected := map[string]bool{}
	var pools []string
	for _, pool := range c.pools {
		pools = append(pools, pool.Object.Name)
		for _, input := range pool.Inputs {
			selected[input.Config.Name] = true
		}
	}
	for _, o := range c.declaredOfKind(model.KindMachineConfig) {
		if selected[o.Name] || len(pools) == 0 || c.anyPoolSelects(o) {
			continue
		}
		role, hasRole := o.Labels[model.RoleLabel]
		if !hasRole {
			c.report(notSelected, o, field{"metadata", "labels"}, "it has no label "+model.RoleLabel+" and no pool selects it, so it reaches no node", "add that label, with one of "+strings.Join(pools, ", "))
			continue
		}
		fix := suggest.Fix(role, pools, "use one of "+strings.Join(pools, ", ")+", or declare the pool")
		if slices.Contains(pools, role) {
			fix = "add " + role + " to the machineConfigSelector of pool " + role
		}
		c.report(notSelected, o, field{"metadata", "labels", model.RoleLabel}, fmt.Sprintf("no pool selects the role %q, so it reaches no node", role), fix)
	}
}

func (c *cluster) anyPoolSelects(o *model.Object) bool {
	return slices.ContainsFunc(c.pools, func(pool *model.Pool) bool {
		return selectorOf(pool.Object.Spec.MachineConfigSelector).Matches(labels.Set(o.Labels))
	})
}

// checkOwnRole finds a pool that leaves out what is generated for it, which has the pool's name as its role.
func checkOwnRole(c *cluster, pool *model.Pool) {
	name := pool.Object.Name
	if pool.Object.Spec.MachineConfigSelector == nil || selectsRole(pool, name) {
		return
	}
	for _, kind := range []string{model.KindKubeletConfig, model.KindContainerRuntimeConfig} {
		for _, config := range c.configsFor(kind, pool) {
			if c.isDeclared[config.Ref] != nil {
				c.report(notSelected, config, specField.with("machineConfigPoolSelector"),
					"it does not reach pool "+name+": the MachineConfig made from it has the role "+name+", which that pool does not select",
					"add "+name+" to the machineConfigSelector of the pool")
			}
		}
	}
}
