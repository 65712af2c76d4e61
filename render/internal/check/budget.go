package check

import (
	"cmp"
	"fmt"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/poolsync/poolsync/render/internal/model"
)

var oddBudget = define(model.Warning, "max-unavailable-odd", "`maxUnavailable` is 0, which does not stop updates, or is more than the control plane can spare.")

func init() { onPool(checkBudget) }

const usualControlPlane = 3

func checkBudget(c *cluster, pool *model.Pool) {
	o, budget, at := c.declaredPool(pool), pool.Object.Spec.MaxUnavailable, specField.with("maxUnavailable")
	if o == nil || budget == nil {
		return
	}
	if text := budget.String(); text == "0" && budget.Type == intstr.Int || text == "0%" {
		c.report(oddBudget, o, at, "maxUnavailable "+text+" counts as 1, and does not stop updates", "use paused: true for that")
	}
	if o.Name != model.MasterPool {
		return
	}
	nodes := cmp.Or(c.facts.Nodes[o.Name], usualControlPlane)
	spare := max(1, (nodes-1)/2)
	if count, err := intstr.GetScaledValueFromIntOrPercent(budget, nodes, false); err == nil && min(count, nodes) > spare {
		c.report(oddBudget, o, at, fmt.Sprintf("maxUnavailable %s is more than a control plane of %d nodes can spare without losing etcd's quorum", budget, nodes), "use 1")
	}
}
