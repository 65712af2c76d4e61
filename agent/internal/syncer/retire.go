package syncer

import (
	"bytes"
	"maps"
	"slices"

	"github.com/poolsync/poolsync/agent/internal/changes"
	"github.com/poolsync/poolsync/agent/kube"
	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/fields"
	"github.com/poolsync/poolsync/rollout"
)

// retiredLabel is on no node, so a pool that selects by it has none.
const retiredLabel = "poolsync.io/retired"

// keepOccupiedPools keeps declaring a custom pool that has left Git until its
// nodes have left it, and with it the objects that serve it alone. Removing
// those earlier would cost its nodes a reboot before the one that takes them away.
//
// An undo takes back a pool that was made a moment ago, which nobody will empty
// for us. It keeps only the pool, selecting no nodes, until it can be deleted.
func (p *pass) keepOccupiedPools(plan *plan) error {
	declared, previous := decl.IndexOf(plan.objects), decl.IndexOf(plan.previous)
	undoing := plan.purpose != newest
	maps.DeleteFunc(declared, func(ref decl.Ref, object *decl.Object) bool {
		return undoing && ref.Kind == decl.KindPool && bytes.Contains(object.JSON, []byte(retiredLabel))
	})
	gone := slices.DeleteFunc(p.inventory.All(), func(live *kube.Live) bool {
		return !live.DeclaredBy(p.source) || declared[live.Ref] != nil || changes.Kept(live)
	})
	members, _ := rollout.Assign(p.Watch.Nodes(), p.Watch.PoolObjects())
	for _, live := range gone {
		if live.Kind == decl.KindPool && !changes.BuiltIn(live.Ref) && (len(members[live.Name]) > 0 || p.nodesRunConfigsOf(live.Name)) {
			plan.retiring = append(plan.retiring, live.Name)
		}
	}
	for _, live := range gone {
		if undoing && live.Kind != decl.KindPool || !p.servesOnly(live, plan.retiring) {
			continue
		}
		object, err := previous[live.Ref], error(nil)
		if object == nil {
			object, err = changes.AsDeclared(live)
		}
		if err == nil && undoing {
			object, err = selectingNoNodes(object)
		}
		if err != nil {
			return err
		}
		declared[live.Ref] = object
	}
	plan.objects = declared.Sorted()
	return nil
}

func (p *pass) nodesRunConfigsOf(pool string) bool {
	for config := range p.configsOnNodes() {
		if poolOfConfig(config) == pool {
			return true
		}
	}
	return false
}

func (p *pass) servesOnly(live *kube.Live, pools []string) bool {
	if live.Kind == decl.KindPool {
		return slices.Contains(pools, live.Name)
	}
	all, serves := p.Watch.PoolObjects(), false
	for _, pool := range all {
		if changes.Reaches(live.Ref, live.JSON, pool, all) {
			if !slices.Contains(pools, pool.Name) {
				return false
			}
			serves = true
		}
	}
	return serves
}

func selectingNoNodes(pool *decl.Object) (*decl.Object, error) {
	tree, err := fields.Parse(pool.JSON)
	if err != nil {
		return nil, err
	}
	fields.Set(tree, fields.Tree{"matchLabels": fields.Tree{retiredLabel: "true"}}, "spec", "nodeSelector")
	return changes.NewObject(tree)
}
