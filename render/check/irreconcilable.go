package check

import (
	"slices"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/memo"
	"github.com/poolsync/poolsync/render"
	"github.com/poolsync/poolsync/render/merge"
)

func init() { onPool(checkReconcilable) }

// checkReconcilable covers the pools for which the render had no current config
// to compare with. With default facts the nodes are taken to run the bare base.
// Otherwise the pool is new, and only what is refused in any config counts.
func checkReconcilable(c *cluster, pool *render.PoolRender) {
	if c.facts.Current[pool.Object.Name] != nil {
		return
	}
	if pool.Rendered != nil {
		c.reportRefusals(pool, c.result.Objects)
		return
	}
	for _, input := range pool.Inputs {
		if input.Ignition != nil {
			c.reportRefusals(&render.PoolRender{Object: pool.Object, Rendered: input.Config, Ignition: input.Ignition, Inputs: []*merge.Input{input}}, c.declared)
		}
	}
}

func (c *cluster) reportRefusals(pool *render.PoolRender, objects []*decl.Object) {
	old := pool.Rendered
	if c.facts.Source == decl.FromDefaults {
		old = &mcfgv1.MachineConfig{}
	}
	if c.result != nil {
		// A rendered name stands for its content, and most have no refusal.
		clean, _ := memo.Get(&remembered, memo.KeyOf("reconcilable", []byte(old.Name), []byte(pool.Rendered.Name)), 1<<10, func() (bool, error) {
			return len(render.IrreconcilableFindings(old, pool, nil)) == 0, nil
		})
		if clean {
			return
		}
	}
	for _, finding := range render.IrreconcilableFindings(old, pool, objects) {
		// The first pool that shows a fault stands for those that inherit it.
		inherited := slices.ContainsFunc(c.refusals, func(earlier refusal) bool {
			return earlier.pool != pool.Object.Name && earlier.Object == finding.Object && earlier.Line == finding.Line
		})
		if finding.File != "" && !inherited {
			c.refusals = append(c.refusals, refusal{finding, pool.Object.Name})
		}
	}
}

type refusal struct {
	decl.Finding
	pool string
}
