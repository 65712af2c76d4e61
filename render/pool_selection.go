package render

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/mco"
	"github.com/poolsync/poolsync/render/generate"
)

const selectorField = "machineConfigSelector"

// selectingPool is a pool whose selector is valid.
type selectingPool struct {
	*generate.Typed[mcfgv1.MachineConfigPool]
	selector labels.Selector
}

// readPools gives the pools, less those at fault.
func readPools(run *generate.Run) []*selectingPool {
	var pools []*selectingPool
	decoded, _ := generate.DecodeAll[mcfgv1.MachineConfigPool](run, decl.KindPool)
	for _, pool := range decoded {
		if selector := generate.Selector(run, pool.Object, selectorField, pool.Value.Spec.MachineConfigSelector, selectorFix(pool.Name)); selector != nil {
			pools = append(pools, &selectingPool{pool, selector})
		}
	}
	return pools
}

func selectorFix(pool string) string {
	if mco.IsBuiltIn(pool) {
		return fmt.Sprintf("select the label %s: %s", mco.RoleLabel, pool)
	}
	return fmt.Sprintf("select %s In [worker, %s]", mco.RoleLabel, pool)
}

// Selects is true if the pool takes a MachineConfig with these labels.
func (p *selectingPool) Selects(set map[string]string) bool {
	return p.selector.Matches(labels.Set(set))
}

// SelectsNothing is the error of a pool that has no MachineConfig.
func (p *selectingPool) SelectsNothing() decl.Finding {
	return p.Finding(decl.Error, decl.CodeSelectsNoConfig, fmt.Sprintf("spec.%s (%s) matches no MachineConfig", selectorField, p.selector),
		selectorFix(p.Name), "spec", selectorField)
}

// inputIndex groups things by the labels that pools ask about, so that a selector
// is tried once for a group, and not once for each of thousands.
type inputIndex[T any] struct {
	groups []*group[T]
}

type group[T any] struct {
	labels map[string]string
	items  []T
}

// newInputIndex indexes items for these pools.
func newInputIndex[T any](pools []*selectingPool, items []T, labelsOf func(T) map[string]string) *inputIndex[T] {
	asked := map[string]bool{}
	for _, pool := range pools {
		requirements, _ := pool.selector.Requirements()
		for _, requirement := range requirements {
			asked[requirement.Key()] = true
		}
	}
	index := &inputIndex[T]{}
	byLabels := map[string]*group[T]{}
	for _, item := range items {
		var relevant []string
		for key, value := range labelsOf(item) {
			if asked[key] {
				relevant = append(relevant, key+"="+strconv.Quote(value))
			}
		}
		slices.Sort(relevant)
		key := strings.Join(relevant, ",")
		if byLabels[key] == nil {
			byLabels[key] = &group[T]{labels: labelsOf(item)}
			index.groups = append(index.groups, byLabels[key])
		}
		byLabels[key].items = append(byLabels[key].items, item)
	}
	return index
}

// SelectedBy gives the items that any of the pools selects.
func (x *inputIndex[T]) SelectedBy(pools ...*selectingPool) []T {
	var selected []T
	for _, g := range x.groups {
		if slices.ContainsFunc(pools, func(p *selectingPool) bool { return p.Selects(g.labels) }) {
			selected = append(selected, g.items...)
		}
	}
	return selected
}
