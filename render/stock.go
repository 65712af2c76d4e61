package render

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"

	igntypes "github.com/coreos/ignition/v2/config/v3_5/types"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/render/generate"
	"github.com/poolsync/poolsync/render/merge"
)

// watchedKinds are those whose changes make the controller write.
var watchedKinds = []string{decl.KindContainerRuntimeConfig, decl.KindKubeletConfig, decl.KindNode}

// stockPrediction is the state that the controller will settle on.
type stockPrediction struct {
	Generated []*merge.Input
	// After is the history once it has.
	After *decl.Stock
}

// predictStock gives the generated MachineConfigs as the stock controller will leave
// them, given those of a fresh start.
func predictStock(run *generate.Run, fresh []*merge.Input) stockPrediction {
	h := newHistory(run)
	p := stockPrediction{After: &decl.Stock{}}
	for _, kind := range watchedKinds {
		p.After.Seen = append(p.After.Seen, run.Objects(kind)...)
	}
	left := maps.Clone(h.standing)
	for _, input := range fresh {
		name := input.Config.Name
		standing := left[name]
		delete(left, name)
		switch {
		case standing != nil && isReshuffled(run, standing, input):
			p.keep(run, standing, input.Causes)
		case slices.Contains(run.Facts.Stock.Fresh, name) || h.willWrite(input):
			p.add(input, generate.AsObject(input.Config))
		case standing != nil:
			p.keep(run, standing, input.Causes)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(left)) {
		owner := generate.Owner(left[name])
		switch living := run.Named(owner.Kind, owner.Name); {
		case living != nil:
			p.keep(run, left[name], []*decl.Object{living})
		case h.seen[owner] == nil:
			p.keep(run, left[name], nil)
		default: // The owner is being deleted, and the controller deletes what it made.
		}
	}
	sortObjects(p.After.Generated)
	return p
}

// isReshuffled is true if the controller has written the same files in an order of its own, as older ones do.
func isReshuffled(run *generate.Run, standing *decl.Object, fresh *merge.Input) bool {
	if !run.IsShuffled {
		return false
	}
	input, _ := generate.ParseInput(run, standing, merge.GeneratedInput)
	return input != nil && isSameContent(input, fresh)
}

func (p *stockPrediction) add(input *merge.Input, object *decl.Object) {
	p.Generated, p.After.Generated = append(p.Generated, input), append(p.After.Generated, object)
}

func (p *stockPrediction) keep(run *generate.Run, standing *decl.Object, causes []*decl.Object) {
	if input := generate.ReadInput(run, standing, merge.GeneratedInput); input != nil {
		input.Causes = causes
		p.add(input, standing)
	}
}

// laggingInputs names the generated MachineConfigs among a pool's inputs that are
// stale, missing or left over, compared with its inputs after a fresh start.
func laggingInputs(predicted, fresh []*merge.Input) []string {
	wanted := map[string]*merge.Input{}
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

// isSameContent is true of generated MachineConfigs that differ at most in the order of their files.
func isSameContent(a, b *merge.Input) bool {
	if a.Ignition == nil || b.Ignition == nil {
		return a.Ignition == b.Ignition
	}
	sorted := func(config igntypes.Config) igntypes.Config {
		config.Storage.Files = slices.SortedFunc(slices.Values(config.Storage.Files), func(a, b igntypes.File) int { return cmp.Compare(a.Path, b.Path) })
		return config
	}
	return isSameConfig(sorted(*a.Ignition), sorted(*b.Ignition)) && slices.Equal(a.Config.Spec.KernelArguments, b.Config.Spec.KernelArguments)
}

// isSameConfig takes an empty list for none. It first tries the comparison that is many times faster.
func isSameConfig(a, b igntypes.Config) bool {
	return reflect.DeepEqual(a, b) || equality.Semantic.DeepEqual(a, b)
}

// lagWarning tells of the reboot that a pool's lag is storing up.
func lagWarning(pool *decl.Object, lagging []string) decl.Finding {
	return pool.Finding(decl.Warning, decl.CodeStockLag,
		"the stock controller lags behind for pool "+pool.Name+" ("+strings.Join(lagging, ", ")+
			"); when it catches up, at a restart or an upgrade, the pool gets a new render with no commit, and its nodes reboot as its rollout policy allows",
		"let it catch up when it suits you: edit the spec of the config Node for 97- and 98-, or of the KubeletConfig or "+
			"ContainerRuntimeConfig for 99-, and delete what is left over")
}
