package check

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/mco"
	"github.com/poolsync/poolsync/render"
	"github.com/poolsync/poolsync/render/merge"
)

func init() {
	onPool(checkBase)
	onCluster(checkNodeSelectors)
	onCluster(checkSelected)
	onPool(checkOwnRole)
}

func (c *cluster) declaredPool(pool *render.PoolRender) *decl.Object {
	return c.isDeclared[decl.Ref{Kind: decl.KindPool, Name: pool.Object.Name}]
}

func checkBase(c *cluster, pool *render.PoolRender) {
	o, at := c.declaredPool(pool), specField.with("machineConfigSelector")
	if _, selectable := selectorOf(pool.Object.Spec.MachineConfigSelector).Requirements(); o == nil || !selectable {
		return // the render refuses an empty selector
	}
	name := pool.Object.Name
	// A tree of templates may have a role for the pool.
	hasBase := slices.ContainsFunc(pool.Inputs, func(input *merge.Input) bool { return input.Class == merge.BaseInput })
	switch {
	case selectsRole(pool, mco.MasterPool) && selectsRole(pool, mco.WorkerPool):
		c.report(decl.CodePoolBase, o, at, "pool "+name+" selects both the master and the worker role, so its nodes get a mix of the two bases", "select one of them, and "+name)
	case isBuiltIn(pool) && !selectsRole(pool, name):
		c.report(decl.CodePoolBase, o, at, "pool "+name+" no longer selects the role "+name+", so its nodes lose the kubelet, CRI-O and all other base files", "select that role")
	case !isBuiltIn(pool) && !hasBase && !selectsRole(pool, mco.WorkerPool) && !selectsRole(pool, mco.MasterPool):
		c.report(decl.CodePoolBase, o, at, "pool "+name+" does not select the worker role, so a node that joins it loses the kubelet, CRI-O and all other base files",
			"select "+mco.RoleLabel+" In [worker, "+name+"]")
	}
}

func checkNodeSelectors(c *cluster) {
	first := map[string]*render.PoolRender{}
	for _, pool := range c.pools {
		o, at, selector := c.declaredPool(pool), specField.with("nodeSelector"), pool.Object.Spec.NodeSelector
		if selector == nil || len(selector.MatchLabels)+len(selector.MatchExpressions) == 0 {
			// With default facts, a pool without selectors may be part of one that the cluster has.
			if o != nil && pool.Object.Spec.MachineConfigSelector != nil {
				c.report(decl.CodePoolNoNodes, o, at, "spec.nodeSelector is missing or empty, which selects no node", "select a label such as node-role.kubernetes.io/"+o.Name)
			}
			continue
		}
		key := selectorOf(selector).String()
		other, taken := first[key]
		if !taken || key == "" {
			first[key] = pool
			continue
		}
		otherIsTheCopy := isBuiltIn(pool) && c.declaredPool(other) != nil
		if o == nil || otherIsTheCopy {
			o, other = c.declaredPool(other), pool
		}
		if o != nil {
			c.report(decl.CodePoolNoNodes, o, at, "spec.nodeSelector is the same as that of pool "+other.Object.Name+", and a node is in one pool only", "give each pool a label of its own")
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
	for _, o := range c.declaredOfKind(decl.KindMachineConfig) {
		if selected[o.Name] || len(pools) == 0 || c.anyPoolSelects(o) {
			continue
		}
		role, hasRole := o.Labels[mco.RoleLabel]
		if !hasRole {
			c.report(decl.CodeReachesNoPool, o, field{"metadata", "labels"}, "it has no label "+mco.RoleLabel+" and no pool selects it, so it reaches no node", "add that label, with one of "+strings.Join(pools, ", "))
			continue
		}
		fix := decl.SuggestFix(role, pools, "use one of "+strings.Join(pools, ", ")+", or declare the pool")
		if slices.Contains(pools, role) {
			fix = "add " + role + " to the machineConfigSelector of pool " + role
		}
		c.report(decl.CodeReachesNoPool, o, field{"metadata", "labels", mco.RoleLabel}, fmt.Sprintf("no pool selects the role %q, so it reaches no node", role), fix)
	}
}

func (c *cluster) anyPoolSelects(o *decl.Object) bool {
	return slices.ContainsFunc(c.pools, func(pool *render.PoolRender) bool {
		return selectorOf(pool.Object.Spec.MachineConfigSelector).Matches(labels.Set(o.Labels))
	})
}

// checkOwnRole finds a pool that leaves out what is generated for it, which has the pool's name as its role.
func checkOwnRole(c *cluster, pool *render.PoolRender) {
	name := pool.Object.Name
	if pool.Object.Spec.MachineConfigSelector == nil || selectsRole(pool, name) {
		return
	}
	for _, kind := range []string{decl.KindKubeletConfig, decl.KindContainerRuntimeConfig} {
		for _, config := range c.configsFor(kind, pool) {
			if c.isDeclared[config.Ref] != nil {
				c.report(decl.CodeReachesNoPool, config, specField.with("machineConfigPoolSelector"),
					"it does not reach pool "+name+": the MachineConfig made from it has the role "+name+", which that pool does not select",
					"add "+name+" to the machineConfigSelector of the pool")
			}
		}
	}
}
