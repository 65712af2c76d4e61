package plan

import (
	"bytes"
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/poolsync/poolsync/agent/state"
	"github.com/poolsync/poolsync/agent/state/cluster"
	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/fields"
	"github.com/poolsync/poolsync/internal/mco"
	"github.com/poolsync/poolsync/rollout/policy"
)

// planMeanwhile works out what is applied of a commit that waits.
func (m *maker) planMeanwhile() error {
	p := m.plan
	switch {
	case p.Problem == nil || !p.Problem.Waiting():
		return nil
	case !m.Mode.AppliesGit():
		// The plan is of what the cluster has so far.
		asFar := *p
		asFar.Problem = nil
		p.Meanwhile = &asFar
		return nil
	}
	if m.Adopt {
		p.Problem.AdoptsFor = m.Source
	}
	p.Problem.Renders, p.Problem.BroughtBy, p.Problem.Tunings = map[string]string{}, map[string]string{}, map[string]string{}
	for _, pool := range p.Result.Pools {
		if pool.Tuning != nil {
			p.Problem.Tunings[pool.Object.Name] = unrendered(pool)
		}
	}
	for _, move := range p.Moves {
		p.Problem.Renders[move.Pool], p.Problem.BroughtBy[move.Pool] = move.To, move.Origin.Commit
	}
	for name, awaited := range p.Problem.Awaited {
		if p.Problem.Reason == state.TuningWaits {
			// What only reloads is no move.
			p.Problem.BroughtBy[name] = m.broughtBy(p.Result.Pool(name), awaited)
		}
	}
	if p.Problem.Reason == state.TuningWaits && m.view.State.Handback == nil {
		var err error
		if p.Meanwhile, err = m.planWithoutTuning(sets.KeySet(p.Problem.Awaited)); err != nil || p.Meanwhile != nil {
			return err
		}
	}
	if p.First || m.view.Applied == nil {
		return nil
	}
	edits := m.edits()
	if p.Problem.Reason == state.ControlPlaneWaits {
		p.Problem.Message += "\nPolicies, and later commits that do not reach that pool, are applied meanwhile."
		later := slices.DeleteFunc(slices.Clone(edits), func(e edit) bool { return slices.Contains(m.view.State.Deferred, e.digest) })
		if len(later) > 0 && len(later) < len(edits) {
			if err := m.tryMeanwhile(edits, later); err != nil || p.Meanwhile != nil {
				return err
			}
		}
	}
	// A change that reaches the control plane takes all that came with it along, for one reboot.
	return m.tryMeanwhile(edits, nil)
}

// edit is an object that the commit declares otherwise than what is applied. object is nil if it is gone.
type edit struct {
	decl.Ref
	object *decl.Object
	digest string
}

// inForce gives what a commit that waits leaves in place. A sync that has begun is finished, and not
// taken back: the nodes may have its tuning, and the control plane may be rolling.
func (m *maker) inForce() (state.Revision, decl.Index) {
	switch stored := m.view.State; {
	case m.plan.First:
		return state.Revision{}, decl.Index{}
	case stored.Applying != nil && m.view.Begun != nil:
		return stored.Applying.Revision, decl.IndexOf(m.view.Begun)
	default:
		return *stored.Applied, decl.IndexOf(m.view.Applied)
	}
}

func (m *maker) edits() []edit {
	_, previous := m.inForce()
	next := decl.IndexOf(m.plan.Objects)
	var edits []edit
	for _, ref := range differingRefs(previous, next) {
		edits = append(edits, edit{ref, next[ref], m.digestOf(ref, next[ref])})
	}
	return edits
}

// differingRefs names, sorted, the objects that only one side has, or that the two have otherwise.
func differingRefs(a, b decl.Index) []decl.Ref {
	refs := sets.KeySet(a).Union(sets.KeySet(b)).UnsortedList()
	slices.SortFunc(refs, decl.CompareRefs)
	return slices.DeleteFunc(refs, func(ref decl.Ref) bool {
		return a[ref] != nil && b[ref] != nil && bytes.Equal(a[ref].JSON, b[ref].JSON)
	})
}

// digestOf tells one declaration of an object, or its absence, from another, wherever it stands.
func (m *maker) digestOf(ref decl.Ref, object *decl.Object) string {
	content := &decl.Object{JSON: []byte(ref.String())}
	if object != nil {
		content.JSON = object.JSON
	}
	return state.Digest(m.view.DigestKey, []*decl.Object{content})[:12]
}

// tryMeanwhile plans what is applied, with the edits that go ahead and every pool's new policy. It
// keeps that plan unless it fails, or is itself one for the control plane to wait for.
func (m *maker) tryMeanwhile(edits, ahead []edit) error {
	_, objects := m.inForce()
	var deferred []string
	for _, e := range edits {
		goesAhead := slices.Contains(ahead, e)
		poolStays := e.Kind == decl.KindPool && m.view.Pool(e.Name) != nil && (e.object != nil || mco.IsBuiltIn(e.Name))
		switch {
		case goesAhead && e.object == nil:
			delete(objects, e.Ref)
		case goesAhead:
			objects[e.Ref] = e.object
		case poolStays:
			pool, err := withPolicyOf(e, objects[e.Ref])
			if err != nil {
				return err
			}
			objects[e.Ref] = pool
		}
		if !goesAhead {
			deferred = append(deferred, e.digest)
		}
	}
	part, err := m.planPart(objects)
	if err != nil || part == nil {
		return err
	}
	if len(ahead) > 0 && cmp.Or(part.controlPlaneWait(), part.tuningWait()) != nil {
		return nil
	}
	if m.plan.Meanwhile, err = part.lessLateTuning(); err != nil {
		return err
	}
	m.plan.Meanwhile.Deferred = deferred
	return nil
}

// planPart plans what is to be applied of a commit that waits. It gives nil if that fails.
func (m *maker) planPart(objects decl.Index) (*maker, error) {
	input := m.Input
	revision, inForce := m.inForce()
	revision.Amended = revision.Amended || len(differingRefs(inForce, objects)) > 0
	input.Declarations, input.Revision = &decl.Declarations{Objects: objects.Sorted()}, revision
	if m.Purpose != LastGood {
		input.Purpose = Meanwhile
	}
	part := newMaker(input)
	part.credited, part.yielded = m.credited, m.yielded.Clone()
	planned, err := part.make()
	if err != nil || planned.Problem != nil {
		return nil, err
	}
	planned.Reread, planned.StandingNotes = m.plan.Reread, m.plan.StandingNotes
	return part, nil
}

// withPolicyOf gives a pool's applied declaration, which may be nil, with the policy, the pause and
// the budget that an edit gives it. None of those changes a render.
func withPolicyOf(e edit, applied *decl.Object) (*decl.Object, error) {
	trees := [2]fields.Tree{cluster.Skeleton(e.Ref), cluster.Skeleton(e.Ref)}
	paths := fields.Paths{paused, {"spec", "maxUnavailable"}}
	for i, object := range [2]*decl.Object{applied, e.object} {
		if object == nil {
			continue
		}
		var err error
		if trees[i], err = fields.Parse(object.JSON); err != nil {
			return nil, err
		}
		for key := range policy.Of(object.Annotations) {
			paths = append(paths, annotation(key))
		}
	}
	for _, path := range paths {
		fields.Remove(trees[0], path...)
	}
	fillIn(trees[0], trees[1], paths)
	pool, err := objectOf(trees[0])
	if err == nil {
		pool.Origin = cmp.Or(e.object, applied).Origin
	}
	return pool, err
}
