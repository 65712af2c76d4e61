package pipeline

import (
	"fmt"
	"slices"

	"github.com/poolsync/poolsync/render/internal/configs"
	"github.com/poolsync/poolsync/render/internal/merge"
	"github.com/poolsync/poolsync/render/internal/model"
	"github.com/poolsync/poolsync/render/internal/pools"
	"github.com/poolsync/poolsync/render/internal/scene"
	"github.com/poolsync/poolsync/render/internal/stock"
)

// given is a MachineConfig that no generator makes. Its input is nil if it is at fault.
type given struct {
	object *model.Object
	input  *model.Input
}

// poolStage is what the renders of all pools share.
type poolStage struct {
	*run
	renderer                   *pools.Renderer
	given                      *pools.Index[*given]
	generatedIndex, freshIndex *pools.Index[*model.Input]
}

func (r *run) renderPools() []*model.Pool {
	all := pools.Read(r.scene)
	givenIndex := r.readGiven(all)
	if r.scene.Controller == nil {
		return nil
	}
	version := model.OwnVersion
	if r.base != nil {
		version = r.base.Version
	}
	labelsOf := func(input *model.Input) map[string]string { return input.Config.Labels }
	stage := &poolStage{
		run: r, renderer: pools.NewRenderer(r.scene, version), given: givenIndex,
		generatedIndex: pools.NewIndex(all, r.generated, labelsOf), freshIndex: pools.NewIndex(all, r.fresh, labelsOf),
	}
	return scene.Map(all, stage.render)
}

// readGiven parses each MachineConfig that a pool selects, once. The operator
// does not look at the others.
func (r *run) readGiven(all []*pools.Pool) *pools.Index[*given] {
	var candidates []*given
	for _, object := range r.objects {
		if object.Kind == model.KindMachineConfig {
			candidates = append(candidates, &given{object: object})
		}
	}
	isDeclared := make(map[*model.Object]bool, len(r.declared))
	for _, object := range r.declared {
		isDeclared[object] = true
	}
	index := pools.NewIndex(all, candidates, func(g *given) map[string]string { return g.object.Labels })
	selected := index.SelectedBy(all...)
	inputs := scene.Map(selected, func(g *given) *model.Input {
		if !isDeclared[g.object] {
			return configs.Read(r.scene, g.object, model.Foreign)
		}
		r.checkVersion(g.object)
		return configs.Read(r.scene, g.object, model.Declared)
	})
	for i, input := range inputs {
		selected[i].input = input
	}
	return index
}

// checkVersion can judge only where a stock base tells the controller's build.
func (r *run) checkVersion(object *model.Object) {
	version := configs.Version(object)
	if version == "" || r.base == nil || r.base.Version == model.OwnVersion || version == r.base.Version {
		return
	}
	r.scene.Report(object.Finding(model.Error, "other-controller-version",
		fmt.Sprintf("the annotation %s names another build than the cluster's, so the operator would stop rendering its pools", model.ControllerVersionAnnotation),
		"remove the annotation", "metadata", "annotations", model.ControllerVersionAnnotation))
}

// render gives nil if the pool has errors, all of which are then reported.
func (p *poolStage) render(pool *pools.Pool) *model.Pool {
	var inputs []*model.Input
	selected := p.given.SelectedBy(pool)
	for _, g := range selected {
		if g.input != nil {
			inputs = append(inputs, g.input)
		}
	}
	generated, fresh := p.generatedIndex.SelectedBy(pool), p.freshIndex.SelectedBy(pool)
	// Every pool has generated MachineConfigs of its own role, unless a generator failed.
	lacksOwn := len(fresh) == 0 && pool.Selects(map[string]string{model.RoleLabel: pool.Name})
	whole := len(inputs) == len(selected) && p.base != nil && !lacksOwn
	if len(inputs)+len(generated) == 0 {
		if whole {
			p.scene.Report(pool.SelectsNothing())
		}
		return nil
	}
	rendered := p.renderer.Render(pool, slices.Concat(inputs, generated))
	if rendered == nil {
		return nil
	}
	p.scene.Report(pools.Check(pool, rendered)...)
	// A MachineConfig that is left out for its faults would look like a removal.
	if current := p.scene.Facts.Current[pool.Name]; current != nil && whole {
		p.scene.Report(merge.IrreconcilableFindings(current, rendered, p.objects)...)
	}
	if p.history != nil {
		p.warnOfLag(pool, rendered, slices.Concat(inputs, fresh))
	}
	return rendered
}

func (p *poolStage) warnOfLag(pool *pools.Pool, rendered *model.Pool, freshInputs []*model.Input) {
	lagging := stock.Lagging(rendered.Inputs, freshInputs)
	if len(lagging) == 0 || len(freshInputs) == 0 {
		return
	}
	if fresh := p.renderer.Render(pool, freshInputs); fresh != nil && fresh.Rendered.Name != rendered.Rendered.Name {
		p.scene.Report(stock.Warning(pool.Object, lagging))
	}
}
