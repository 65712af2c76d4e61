package stock

import (
	"encoding/json"
	"reflect"
	"slices"

	configv1 "github.com/openshift/api/config/v1"

	"github.com/poolsync/poolsync/render/internal/configs"
	"github.com/poolsync/poolsync/render/internal/model"
	"github.com/poolsync/poolsync/render/internal/scene"
)

// history knows what the controller has acted on.
type history struct {
	scene    *scene.Scene
	standing map[string]*model.Object
	seen     map[model.Ref]*model.Object
	// served holds the objects that have a MachineConfig.
	served      map[model.Ref]bool
	nodeChanges bool
}

func newHistory(s *scene.Scene) *history {
	h := &history{scene: s, standing: map[string]*model.Object{}, seen: map[model.Ref]*model.Object{}, served: map[model.Ref]bool{}}
	for _, object := range s.Facts.Stock.Generated {
		h.standing[object.Name], h.served[configs.Owner(object)] = object, true
	}
	for _, object := range s.Facts.Stock.Seen {
		h.seen[object.Ref] = object
	}
	if node := s.Named(model.KindNode, model.SingletonName); node != nil {
		h.nodeChanges = h.changes(node) && !isIgnoredJump(h.seen[node.Ref], node)
	}
	return h
}

// willWrite is true if the controller is about to make this MachineConfig anew.
func (h *history) willWrite(fresh *model.Input) bool {
	owners := fresh.Config.OwnerReferences
	if len(owners) == 0 {
		return h.nodeChanges
	}
	if owners[0].Kind == model.KindImage {
		return true
	}
	owner := fresh.Causes[0]
	// An object with neither a MachineConfig nor a suffix is still in its queue.
	_, hasSuffix := h.scene.Facts.Suffixes[owner.Ref]
	return h.changes(owner) || !h.served[owner.Ref] && !hasSuffix
}

func (h *history) changes(object *model.Object) bool {
	seen := h.seen[object.Ref]
	return seen == nil || slices.Contains(h.scene.Facts.Stock.Changing, object.Ref) || !reflect.DeepEqual(specOf(seen), specOf(object))
}

// specOf keeps every field as it was given: an edit with no effect on the Go
// type still moves the generation, on which the controller acts.
func specOf(object *model.Object) map[string]any {
	var holder struct {
		Spec map[string]any `json:"spec"`
	}
	if json.Unmarshal(object.JSON, &holder) != nil || len(holder.Spec) == 0 {
		return nil
	}
	return holder.Spec
}

// isIgnoredJump is true of a change of the latency profile from one extreme to
// the other, which the controller does not act on.
func isIgnoredJump(before, after *model.Object) bool {
	if before == nil {
		return false
	}
	from, to := latencyOf(before), latencyOf(after)
	return from != to && from != configv1.MediumUpdateAverageReaction && to != configv1.MediumUpdateAverageReaction
}

func latencyOf(object *model.Object) configv1.WorkerLatencyProfileType {
	node, err := scene.Unmarshal[configv1.Node](object.JSON)
	if err != nil || node.Spec.WorkerLatencyProfile == "" {
		return configv1.DefaultUpdateDefaultReaction
	}
	return node.Spec.WorkerLatencyProfile
}
