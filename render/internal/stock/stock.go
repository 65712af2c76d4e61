// Package stock predicts which generated MachineConfigs the stock controller
// will have. It rewrites one only on certain changes, so it may lag behind what
// a fresh start would give.
package stock

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/poolsync/poolsync/render/internal/configs"
	"github.com/poolsync/poolsync/render/internal/generate"
	"github.com/poolsync/poolsync/render/internal/model"
	"github.com/poolsync/poolsync/render/internal/overlay"
	"github.com/poolsync/poolsync/render/internal/scene"
)

// watchedKinds are those whose changes make the controller write.
var watchedKinds = []string{model.KindContainerRuntimeConfig, model.KindKubeletConfig, model.KindNode}

// Prediction is the state that the controller will settle on.
type Prediction struct {
	Generated []*model.Input
	// After is the history once it has.
	After *model.Stock
}

// Predict gives the generated MachineConfigs as the stock controller will leave
// them, given those of a fresh start.
func Predict(s *scene.Scene, fresh []*model.Input) Prediction {
	h := newHistory(s)
	p := Prediction{After: &model.Stock{}}
	for _, kind := range watchedKinds {
		p.After.Seen = append(p.After.Seen, s.Objects(kind)...)
	}
	left := maps.Clone(h.standing)
	for _, input := range fresh {
		name := input.Config.Name
		standing := left[name]
		delete(left, name)
		switch {
		case slices.Contains(s.Facts.Stock.Fresh, name) || h.willWrite(input):
			p.add(input, generate.AsObject(input.Config))
		case standing != nil:
			p.keep(s, standing, input.Causes)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(left)) {
		owner := configs.Owner(left[name])
		switch living := s.Named(owner.Kind, owner.Name); {
		case living != nil:
			p.keep(s, left[name], []*model.Object{living})
		case h.seen[owner] == nil:
			p.keep(s, left[name], nil)
		default: // The owner is being deleted, and the controller deletes what it made.
		}
	}
	overlay.Sorted(p.After.Generated)
	return p
}

func (p *Prediction) add(input *model.Input, object *model.Object) {
	p.Generated, p.After.Generated = append(p.Generated, input), append(p.After.Generated, object)
}

func (p *Prediction) keep(s *scene.Scene, standing *model.Object, causes []*model.Object) {
	if input := configs.Read(s, standing, model.Generated); input != nil {
		input.Causes = causes
		p.add(input, standing)
	}
}

// Lagging names the generated MachineConfigs among a pool's inputs that are
// stale, missing or left over, compared with its inputs after a fresh start.
func Lagging(predicted, fresh []*model.Input) []string {
	wanted := map[string]*model.Input{}
	for _, input := range fresh {
		wanted[input.Config.Name] = input
	}
	var lagging []string
	for _, input := range predicted {
		name := input.Config.Name
		if other := wanted[name]; other == nil {
			lagging = append(lagging, name+" is left over")
		} else if other != input && !isSameContent(input, other) {
			lagging = append(lagging, name+" is out of date")
		}
		delete(wanted, name)
	}
	for name := range wanted {
		lagging = append(lagging, name+" is missing")
	}
	slices.Sort(lagging)
	return lagging
}

func isSameContent(a, b *model.Input) bool {
	return equality.Semantic.DeepEqual(a.Ignition, b.Ignition) && slices.Equal(a.Config.Spec.KernelArguments, b.Config.Spec.KernelArguments)
}

// Warning tells of the reboot that a pool's lag is storing up.
func Warning(pool *model.Object, lagging []string) model.Finding {
	return pool.Finding(model.Warning, "stock-lag",
		"the stock controller lags behind for pool "+pool.Name+" ("+strings.Join(lagging, ", ")+
			"); when it catches up, at a restart or an upgrade, the pool gets a new render and its nodes reboot with no commit",
		"let it catch up when it suits you: edit the spec of the config Node for 97- and 98-, or of the KubeletConfig or "+
			"ContainerRuntimeConfig for 99-, and delete what is left over")
}
