package load

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/document"
)

// Which clusters get a policy is not worked out. But a binding or a placement that comes for a policy
// which was there already brings it to more nodes, so what leads from a policy to its clusters is one of its terms.

// placement is a Placement, a PlacementRule, a PlacementBinding or a PolicySet.
type placement struct {
	*decl.Other
	// subjects are the policies and sets that it names, and target is the placement to which it binds them.
	subjects []decl.Ref
	target   decl.Ref
}

func isPlacement(apiVersion, kind string) bool {
	return strings.Contains(apiVersion, ".open-cluster-management.io/") && (strings.HasPrefix(kind, "Placement") || kind == "PolicySet")
}

func placementOf(other *decl.Other, value any) placement {
	named := func(reference any) decl.Ref {
		return decl.Ref{Kind: document.Get[string](reference, "kind"), Namespace: other.Namespace, Name: document.Get[string](reference, "name")}
	}
	read := placement{Other: other, target: named(document.Get[any](value, "placementRef"))}
	for _, subject := range document.Get[[]any](value, "subjects") {
		read.subjects = append(read.subjects, named(subject))
	}
	for _, policy := range document.Get[[]any](value, "spec", "policies") {
		read.subjects = append(read.subjects, decl.Ref{Kind: "Policy", Namespace: other.Namespace, Name: document.Get[string](policy)})
	}
	return read
}

// placementIndex finds placements by kind and name. It leaves the namespace out, which the tool that applies them may fill in.
type placementIndex struct {
	declared, naming map[decl.Ref][]placement
}

func indexPlacements(placements []placement) placementIndex {
	index := placementIndex{declared: map[decl.Ref][]placement{}, naming: map[decl.Ref][]placement{}}
	for _, p := range placements {
		index.declared[anywhere(p.Ref)] = append(index.declared[anywhere(p.Ref)], p)
		for _, subject := range p.subjects {
			index.naming[anywhere(subject)] = append(index.naming[anywhere(subject)], p)
		}
	}
	return index
}

func anywhere(ref decl.Ref) decl.Ref {
	ref.Namespace = ""
	return ref
}

// beside gives those of an index's entries for an object that may be in its namespace.
func beside(entries map[decl.Ref][]placement, ref decl.Ref) []placement {
	return slices.DeleteFunc(slices.Clone(entries[anywhere(ref)]), func(p placement) bool {
		return p.Namespace != "" && ref.Namespace != "" && p.Namespace != ref.Namespace
	})
}

// placing names, sorted, the sets that hold a policy, the bindings of it or of those, and their placements.
func (index placementIndex) placing(policy decl.Ref) []decl.Ref {
	holders := beside(index.naming, policy)
	for _, holder := range holders {
		if holder.Kind == "PolicySet" {
			holders = append(holders, beside(index.naming, holder.Ref)...)
		}
	}
	var refs []decl.Ref
	for _, holder := range holders {
		refs = append(refs, holder.Ref)
		for _, target := range beside(index.declared, holder.target) {
			refs = append(refs, target.Ref)
		}
	}
	slices.SortFunc(refs, decl.CompareRefs)
	return slices.Compact(refs)
}

// settlePlacements adds to all that a policy holds what places that policy.
func (c *collection) settlePlacements() {
	index, placedBy := indexPlacements(c.placements), map[decl.Ref][]byte{}
	for i, other := range c.others {
		if other.Policy == (decl.Ref{}) {
			continue
		}
		if placedBy[other.Policy] == nil {
			placedBy[other.Policy] = fingerprint(index.placing(other.Policy))
		}
		// The original is shared with every folder that lists its file.
		placed := *other
		placed.JSON = marshal([]json.RawMessage{other.JSON, placedBy[other.Policy]})
		c.others[i] = &placed
	}
	for _, p := range c.placements {
		c.others = append(c.others, p.Other)
	}
}
