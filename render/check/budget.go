package check

import (
	"cmp"
	"fmt"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/mco"
	"github.com/poolsync/poolsync/render"
)

func init() { onPool(checkBudget) }

const usualControlPlane = 3

func checkBudget(c *cluster, pool *render.PoolRender) {
	o, budget, at := c.declaredPool(pool), pool.Object.Spec.MaxUnavailable, specField.with("maxUnavailable")
	if o == nil || budget == nil {
		return
	}
	text := budget.String()
	zeroNodes := text == "0" && budget.Type == intstr.Int
	if zeroNodes || text == "0%" {
		c.report(decl.CodeMaxUnavailableOdd, o, at, "maxUnavailable "+text+" counts as 1, and does not stop updates", "use paused: true for that")
	}
	if o.Name != mco.MasterPool {
		return
	}
	nodes := cmp.Or(c.facts.Nodes[o.Name], usualControlPlane)
	spare := max(1, (nodes-1)/2)
	if count, err := intstr.GetScaledValueFromIntOrPercent(budget, nodes, false); err == nil && min(count, nodes) > spare {
		c.report(decl.CodeMaxUnavailableOdd, o, at, fmt.Sprintf("maxUnavailable %s is more than a control plane of %d nodes can spare without losing etcd's quorum", budget, nodes), "use 1")
	}
}
