// Package pools gives each pool the MachineConfigs that it selects, and
// renders them into one.
package pools

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/poolsync/poolsync/render/internal/generate"
	"github.com/poolsync/poolsync/render/internal/model"
	"github.com/poolsync/poolsync/render/internal/scene"
)

const selectorField = "machineConfigSelector"

// Pool is a pool whose selector is valid.
type Pool struct {
	*scene.Typed[mcfgv1.MachineConfigPool]
	selector labels.Selector
}

// Read gives the pools, less those at fault.
func Read(s *scene.Scene) []*Pool {
	var pools []*Pool
	decoded, _ := scene.All[mcfgv1.MachineConfigPool](s, model.KindPool)
	for _, pool := range decoded {
		if selector := generate.Selector(s, pool.Object, selectorField, pool.Value.Spec.MachineConfigSelector, selectorFix(pool.Name)); selector != nil {
			pools = append(pools, &Pool{pool, selector})
		}
	}
	return pools
}

func selectorFix(pool string) string {
	if pool == model.MasterPool || pool == model.WorkerPool || pool == model.ArbiterPool {
		return fmt.Sprintf("select the label %s: %s", model.RoleLabel, pool)
	}
	return fmt.Sprintf("select %s In [worker, %s]", model.RoleLabel, pool)
}

// Selects is true if the pool takes a MachineConfig with these labels.
func (p *Pool) Selects(set map[string]string) bool { return p.selector.Matches(labels.Set(set)) }

// SelectsNothing is the error of a pool that has no MachineConfig.
func (p *Pool) SelectsNothing() model.Finding {
	return p.Finding(model.Error, "selects-no-config", fmt.Sprintf("spec.%s (%s) matches no MachineConfig", selectorField, p.selector),
		selectorFix(p.Name), "spec", selectorField)
}

// Index groups things by the labels that pools ask about, so that a selector
// is tried once for a group, and not once for each of thousands.
type Index[T any] struct {
	groups []*group[T]
}

type group[T any] struct {
	labels map[string]string
	items  []T
}

// NewIndex indexes items for these pools.
func NewIndex[T any](pools []*Pool, items []T, labelsOf func(T) map[string]string) *Index[T] {
	asked := map[string]bool{}
	for _, pool := range pools {
		requirements, _ := pool.selector.Requirements()
		for _, requirement := range requirements {
			asked[requirement.Key()] = true
		}
	}
	index := &Index[T]{}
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
func (x *Index[T]) SelectedBy(pools ...*Pool) []T {
	var selected []T
	for _, g := range x.groups {
		if slices.ContainsFunc(pools, func(p *Pool) bool { return p.Selects(g.labels) }) {
			selected = append(selected, g.items...)
		}
	}
	return selected
}
