package plan

import (
	"fmt"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/poolsync/poolsync/agent/state/cluster"
	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/render"
)

// examine lets the cluster test our model of its release.
func (m *maker) examine(facts *decl.Facts) error {
	var objects []*decl.Object
	noEvidence := sets.New[decl.Ref]()
	for _, live := range m.view.All() {
		if live.Leaving() || (live.Kind == decl.KindMachineConfig && !live.Generated()) {
			continue
		}
		object, err := decl.NewObject(live.JSON)
		if err != nil {
			return fmt.Errorf("reading %s: %w", live.Ref, err)
		}
		objects = append(objects, object)
		madeByUs := live.Generated() && live.Source() != ""
		if m.view.State.Applying != nil || madeByUs || awaitsController(live) {
			noEvidence.Insert(live.Ref)
		}
	}
	render.Examine(facts, objects, func(ref decl.Ref) bool { return !noEvidence.Has(ref) }, m.Render.Cache)
	if stored := m.view.State; stored.Applying != nil && stored.Doubted {
		// Nothing is evidence in the middle of a sync, so the last verdict stands.
		facts.Mismatch = "its MachineConfigs differed before this sync began"
	}
	return nil
}

// awaitsController says that the stock controller has yet to act on the object's present spec.
func awaitsController(live *cluster.Live) bool {
	if !decl.KindOf(live.Ref).Reports {
		return false
	}
	object, err := cluster.Decode[struct {
		Status struct{ ObservedGeneration int64 }
	}](live)
	return err != nil || object.Status.ObservedGeneration < live.Meta.Generation
}
