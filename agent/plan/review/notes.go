package review

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/poolsync/poolsync/agent/plan"
	"github.com/poolsync/poolsync/agent/state"
	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/render"
	"github.com/poolsync/poolsync/render/diff"
)

func (p *Review) note(format string, args ...any) {
	p.Notes = append(p.Notes, fmt.Sprintf(format, args...))
}

// noteAgent says what the agent would write, and what its guards would say.
func (p *Review) noteAgent(planned *plan.Plan) {
	for _, change := range planned.Changes {
		if change.Visible() {
			p.Writes = append(p.Writes, Write{change.String(), change.Verb})
		}
	}
	p.Notes = append(p.Notes, planned.Notes...)
	if problem := planned.Problem; problem != nil && problem.Reason != state.Invalid {
		p.Guard = problem
		p.note("The agent would not apply this by itself yet (%s): %s", problem.Reason, strings.Join(strings.Fields(problem.Message), " "))
	}
}

func (p *Review) notePools() {
	for _, pool := range p.Pools {
		switch {
		case pool.Change == diff.Added:
			p.note("Pool %s is added. Each node that its selector matches leaves its pool for it.", pool.Name)
		case pool.Change == diff.Removed:
			p.note("Pool %s is removed. It goes only once its nodes have lost their label and left it; the cost is that of their return to worker.", pool.Name)
		case pool.Pointless():
			p.note("Pool %s would %s for nothing: its nodes end up with what they had, written another way.", pool.Name, pool.Action)
		}
		switch back := pool.WayBack; {
		case back == nil || !back.Action.Exceeds(pool.Action):
		case back.Action == diff.Refused:
			p.note("There is no way back for pool %s: its nodes would refuse a revert or a rollback, for %s.", pool.Name, back.Cause)
		default:
			p.note("The way back costs more for pool %s: a revert or a rollback needs a %s, for %s.", pool.Name, back.Action, back.Cause)
		}
	}
}

func (p *Review) notePending() {
	for _, pending := range p.Pending {
		what := "a " + string(pending.Action)
		if pending.Action == diff.None || pending.Action == diff.Refused {
			what = "an update"
		}
		what = fmt.Sprintf("Pool %s has %s pending for %s", pending.Pool, what, pending.Cause)
		if pending.Reason != "" {
			what += " (" + pending.Reason + ")"
		}
		switch {
		case pending.Fate == Stays && pending.isRefused:
			p.note("%s. The agent has refused the commit that brings it, so that happens only once it is let in.", what)
		case pending.Fate == Stays:
			p.note("%s. That happens with or without this change.", what)
		case pending.Fate == Released:
			p.note("%s. This change may let it start sooner, so it counts here.", what)
		case pending.Fate == Cancelled:
			p.note("%s. This change takes it back, so the nodes that have not had it stay as they are.", what)
		}
	}
}

// edit is a declaration that is added, changed or removed.
type edit struct {
	*decl.Object
	verb string
}

func (e edit) sentence() string { return render.Cite(e.Ref, e.Origin) + " is " + e.verb }

func editsBetween(before *decl.Declarations, next side) []edit {
	after := next.written
	old := make(map[decl.Ref]*decl.Object, len(before.Objects))
	for _, object := range before.Objects {
		old[object.Ref] = object
	}
	var edits []edit
	for _, object := range after.Objects {
		if was := old[object.Ref]; was == nil {
			edits = append(edits, edit{object, "added"})
		} else if !bytes.Equal(was.JSON, object.JSON) {
			edits = append(edits, edit{object, "edited"})
		}
		delete(old, object.Ref)
	}
	disowned := map[decl.Ref]bool{}
	for _, change := range next.Changes {
		disowned[change.Ref] = change.Verb == plan.Disown
	}
	for _, object := range before.Objects {
		if old[object.Ref] != nil && !disowned[object.Ref] {
			edits = append(edits, edit{object, "removed"})
		}
	}
	return edits
}

// noteIdle calls out the edits that change no node.
func (r *reviewer) noteIdle(edits []edit) {
	p, facts := r.review, r.next.Facts.Source
	effective, reaching := map[decl.Ref]bool{}, reachingAPool(r.before, r.after)
	for _, pool := range p.Pools {
		effective[decl.Ref{Kind: decl.KindPool, Name: pool.Name}] = true
		for _, change := range pool.Changes {
			for _, cause := range change.Causes {
				effective[cause] = true
			}
		}
	}
	// An edit that only takes back what was pending is no idle one.
	for _, c := range r.courses {
		for _, change := range c.proposed.Changes {
			for _, cause := range change.Causes {
				effective[cause] = true
			}
		}
	}
	for _, policy := range p.Policies {
		effective[decl.PoolRef(policy.Pool)] = true
	}
	for _, suspect := range p.Suspects {
		if pool, isPool := strings.CutPrefix(suspect.Cause, decl.KindPool+"/"); isPool {
			effective[decl.PoolRef(pool)] = true
		}
	}
	for _, object := range edits {
		name := object.sentence()
		if r.suspectTLS(object) {
			continue
		}
		switch {
		case effective[object.Ref]:
		case object.Kind == decl.KindPool:
			p.note("%s, which moves no node by itself.", name)
		case object.Kind == decl.KindMachineConfiguration:
			p.note("%s, which moves no node by itself but sets what changes cost.", name)
		case object.Kind == decl.KindFeatureGate && facts != decl.FromInput:
			// The gates follow from its status, which only the cluster can fill in.
			p.Unknown = true
			p.note("%s. poolsync never applies it, but whoever does may reboot every node.", name)
		case facts == decl.FromDefaults && selectsPools(object.Object) && !reaching[object.Ref] && !tunesAPool(object.Object, r.before, r.after):
			p.Unknown = true
			p.note("%s, but reaches no pool that is known here. If the cluster has one for it, its nodes may reboot.", name)
		case !feedsTemplates(object.Object) || len(p.Pools) == 0:
			p.note("%s, but changes no node.", name)
		}
	}
}

func selectsPools(object *decl.Object) bool {
	return slices.Contains([]decl.Reach{decl.ByOwnLabels, decl.ByPoolSelector, decl.ByTuning}, decl.KindOf(object.Ref).Reach)
}

// feedsTemplates says whether an object can be behind a change without being named as its source.
func feedsTemplates(object *decl.Object) bool {
	return slices.Contains([]string{decl.KindControllerConfig, decl.KindFeatureGate, decl.KindAPIServer, decl.KindNode}, object.Kind)
}

// reachingAPool gives the objects behind the inputs of any pool.
func reachingAPool(results ...*render.Result) map[decl.Ref]bool {
	reaching := map[decl.Ref]bool{}
	for _, r := range results {
		for _, pool := range r.Pools {
			for _, input := range pool.Inputs {
				for _, cause := range input.Causes {
					reaching[cause.Ref] = true
				}
			}
		}
	}
	return reaching
}
