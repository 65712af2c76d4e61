// Package pipeline runs the stages of a render in order.
package pipeline

import (
	"cmp"
	"maps"
	"slices"

	"github.com/poolsync/poolsync/render/internal/base"
	"github.com/poolsync/poolsync/render/internal/configs"
	"github.com/poolsync/poolsync/render/internal/crio"
	"github.com/poolsync/poolsync/render/internal/generate"
	"github.com/poolsync/poolsync/render/internal/images"
	"github.com/poolsync/poolsync/render/internal/kubelet"
	"github.com/poolsync/poolsync/render/internal/memo"
	"github.com/poolsync/poolsync/render/internal/model"
	"github.com/poolsync/poolsync/render/internal/overlay"
	"github.com/poolsync/poolsync/render/internal/scene"
	"github.com/poolsync/poolsync/render/internal/stock"
	"github.com/poolsync/poolsync/templates"
)

// run is one render under way.
type run struct {
	scene *scene.Scene
	base  *base.Base
	// declared and objects shed the MachineConfigs that turn out to be generated.
	declared, objects []*model.Object
	// fresh is what a controller makes from scratch, and generated what it will
	// have. They differ only beside the stock controller. Both hold the base.
	fresh, generated []*model.Input
	suffixes         map[model.Ref]string
	history          *model.Stock
}

// Run renders. Every stage runs even after errors, so that all are found at
// once. tree and shared may be nil.
func Run(declared []*model.Object, facts *model.Facts, tree *templates.Tree, shared *memo.Table) (*model.Result, error) {
	r := &run{declared: without(declared, isWholeExport)}
	r.objects = overlay.Lay(r.declared, without(facts.Objects, isWholeExport))
	r.scene = scene.New(r.objects, facts, shared)
	r.base = base.Build(r.scene, tree, overlay.Sorted(only(declared, configs.IsBase)))
	r.generate()
	r.dropSuperseded(declared)
	pools := r.renderPools()

	findings := r.scene.Findings()
	if err := findings.Err(); err != nil {
		return nil, err
	}
	return &model.Result{
		Pools: pools, Generated: r.generated, Objects: r.objects, Facts: r.factsAfter(tree != nil), Findings: findings,
		Provisional: facts.Source == model.FromBranch || facts.Source == model.FromDefaults || r.scene.Inexact,
	}, nil
}

func (r *run) generate() {
	if r.base != nil {
		r.generated = slices.Clone(r.base.Inputs)
	}
	kubeletInputs, kubeletSuffixes := kubelet.Generate(r.scene, r.base)
	runtimeInputs, runtimeSuffixes := crio.Generate(r.scene, r.base)
	made := slices.Concat(kubeletInputs, runtimeInputs, images.Generate(r.scene, r.base))
	r.suffixes = kubeletSuffixes
	maps.Copy(r.suffixes, runtimeSuffixes)

	r.fresh = slices.Concat(r.generated, made)
	if r.scene.Facts.Stock != nil {
		prediction := stock.Predict(r.scene, made)
		made, r.history = prediction.Generated, prediction.After
	}
	r.generated = append(r.generated, made...)
	slices.SortFunc(r.generated, func(a, b *model.Input) int { return cmp.Compare(a.Config.Name, b.Config.Name) })
}

// factsAfter gives the facts as they will stand once the result is applied.
func (r *run) factsAfter(fromGivenTree bool) *model.Facts {
	after := *r.scene.Facts
	after.Suffixes, after.Stock = r.suffixes, r.history
	if after.Source != model.FromCluster {
		return &after
	}
	after.Objects = overlay.Remaining(r.declared, after.Objects)
	if fromGivenTree && after.Stock == nil && slices.ContainsFunc(after.Objects, configs.IsStockBase) {
		after.Objects = without(after.Objects, configs.IsBase)
		for _, input := range r.base.Inputs {
			after.Objects = append(after.Objects, generate.AsObject(input.Config))
		}
	}
	overlay.Sorted(after.Objects)
	return &after
}

func without(objects []*model.Object, drop func(*model.Object) bool) []*model.Object {
	return slices.DeleteFunc(slices.Clone(objects), drop)
}

func only(objects []*model.Object, keep func(*model.Object) bool) []*model.Object {
	return without(objects, func(o *model.Object) bool { return !keep(o) })
}
