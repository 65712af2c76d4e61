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
	}
}

// edit is a declaration that is added, changed or removed.
type edit struct {
	*decl.Object
	verb string
}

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
func (p *Review) noteIdle(edits []edit, before, after *render.Result, facts decl.FactSource) {
	effective, reaching := map[decl.Ref]bool{}, reachingAPool(before, after)
	for _, pool := range p.Pools {
		effective[decl.Ref{Kind: decl.KindPool, Name: pool.Name}] = true
		for _, change := range pool.Changes {
			for _, cause := range change.Causes {
				effective[cause] = true
			}
		}
	}
	for _, object := range edits {
		name := object.String()
		if object.Origin.File != "" {
			name += " (" + object.Origin.String() + ")"
		}
		name += " is " + object.verb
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
		case facts == decl.FromDefaults && selectsPools(object.Object) && !reaching[object.Ref]:
			p.Unknown = true
			p.note("%s, but reaches no pool that is known here. If the cluster has one for it, its nodes may reboot.", name)
		case !feedsTemplates(object.Object) || len(p.Pools) == 0:
			p.note("%s, but changes no node.", name)
		}
	}
}

func selectsPools(object *decl.Object) bool {
	return slices.Contains([]decl.Reach{decl.ByOwnLabels, decl.ByPoolSelector}, decl.KindOf(object.Ref).Reach)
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

// noteLag says where the live nodes have yet to reach the old side, whose cost then comes on top.
func (p *Review) noteLag(before *render.Result, facts *decl.Facts) {
	if facts.Source != decl.FromCluster {
		return
	}
	for _, pool := range before.Pools {
		if current := facts.Current[pool.Object.Name]; current != nil && current.Name != pool.Rendered.Name {
			p.note("The nodes of pool %s are on %s, not on the old side. The cost of that difference comes on top.", pool.Object.Name, current.Name)
		}
	}
}
