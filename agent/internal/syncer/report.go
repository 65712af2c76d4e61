package syncer

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/poolsync/poolsync/agent/internal/changes"
	"github.com/poolsync/poolsync/agent/kube"
	"github.com/poolsync/poolsync/agent/state"
	"github.com/poolsync/poolsync/render"
	"github.com/poolsync/poolsync/render/diff"
)

// maxProblemText keeps a commit with thousands of errors from filling the state.
const maxProblemText = 16 << 10

// describe puts what a plan does into the outcome.
func (p *pass) describe(plan *plan) {
	p.outcome.Commit = plan.revision.Commit
	for _, change := range plan.drift {
		p.reportDrift(change, p.leavesDrift(plan))
	}
	for _, change := range plan.changes {
		if change.Visible() && !slices.Contains(plan.drift, change) {
			p.outcome.Changes = append(p.outcome.Changes, summary(change))
		}
	}
	for _, pool := range plan.result.Pools {
		name := pool.Object.Name
		if pool.Rendered.Annotations[osImageOverridden] != "" {
			p.outcome.OSImageOverridden = append(p.outcome.OSImageOverridden, name)
		}
		if p.Watch.Layered(name) {
			p.note("Pool %s uses on-cluster layering, so it is left to the stock controller: no hold, window or canary applies.", name)
		}
		moving := plan.moving(name, p.target(pool))
		if !p.newsFor(plan, pool, moving) {
			continue
		}
		change := p.cost(plan, pool)
		change.Nodes = moving
		if current := plan.current[name]; p.DryRun && current != nil && current.Name != pool.Rendered.Name && plan.purpose == newest {
			change.Diff = diff.Describe(current, pool.Rendered, plan.result)
		}
		p.outcome.Pools = append(p.outcome.Pools, change)
	}
	for _, name := range plan.retiring {
		p.note("Pool %s has left Git. It stays, with what serves it alone, until its nodes are relabelled and have moved.", name)
	}
}

// newsFor says whether the plan changes where a pool's nodes go, or when.
func (p *pass) newsFor(plan *plan, pool *render.PoolRender, moving int) bool {
	name, live := pool.Object.Name, p.Watch.Pool(pool.Object.Name)
	mismatch, differs := p.state.Mismatches[name]
	switch {
	case live == nil:
		return true
	case plan.purpose == handingBack:
		// Even with its target unchanged, the end of our hold sets the nodes off.
		return moving > 0 && len(live.PausedBy) == 0 && (live.Held() || live.Spec.Configuration.Name != p.target(pool))
	case differs && !mismatch.Approved && plan.same, p.first() && moving == 0:
		return false
	}
	return p.state.Rollout.Pools[name].Target != p.target(pool)
}

// cost compares a pool's new render with what its nodes run. What it cannot compare counts as a reboot.
func (p *pass) cost(plan *plan, pool *render.PoolRender) PoolChange {
	change := PoolChange{Name: pool.Object.Name, To: p.target(pool), Action: diff.Reboot, Summary: "a new pool"}
	current := plan.current[change.Name]
	if current == nil {
		return change
	}
	change.From, change.Summary = current.Name, "the approved stock render"
	if change.To != pool.Rendered.Name {
		return change
	}
	change.Summary = "a change of unknown cost"
	if difference, err := diff.Compare(current, pool.Rendered, plan.result.Objects); err == nil {
		change.Action, change.Summary = difference.Action, difference.Summary()
	}
	if current.Name == change.To && plan.moving(change.Name, change.To) > 0 {
		change.Action, change.Summary = diff.Reboot, "the config that the pool had before"
	}
	return change
}

func summary(change *changes.Change) Change {
	described := Change{Object: change.String(), Verb: string(change.Verb)}
	for _, path := range change.Fields {
		if !path.Under("metadata", "labels", kube.ManagedByLabel) && !path.Under("metadata", "labels", kube.SourceLabel) || change.Verb == changes.Update {
			described.Fields = append(described.Fields, path.String())
		}
	}
	return described
}

// reportDrift names the fields but never their values, which may be secret.
func (p *pass) reportDrift(change *changes.Change, left bool) {
	drift := summary(change)
	drift.Drift, drift.By, drift.Left = true, change.Culprits(), left || p.DryRun
	p.outcome.Changes = append(p.outcome.Changes, drift)
	key, uid := drift.Object, types.UID("")
	if change.Live != nil {
		key, uid = key+fmt.Sprint(change.Live.Meta.UID, change.Live.Meta.Generation, drift.Fields), change.Live.Meta.UID
	}
	if left {
		p.standingDrift[key] = change.Kind
	}
	if _, known := p.reportedDrift[key]; known || p.DryRun {
		return
	}
	p.Metrics.Drifted(change.Kind)
	p.Log.Warn().Str("object", drift.Object).Strs("fields", drift.Fields).Str("by", drift.By).Bool("undone", !left).Msg("drift: " + drift.Cause())
	p.Events.OnObject(change.Ref, uid, kube.Event{Reason: "Drift", Message: drift.Object + ": " + drift.Cause(), Warning: true})
}

// report is the one way out of a pass. It tells of each problem once.
func (p *pass) report(ctx context.Context) error {
	p.reportedDrift = p.standingDrift
	byKind := map[string]int{}
	for kind := range maps.Values(p.standingDrift) {
		byKind[kind]++
	}
	p.Metrics.SetStandingDrift(byKind)

	problem := p.outcome.Problem
	// A sync that a person runs tells them itself, and a bad commit changes nothing at all.
	onlyTold := p.Once && problem != nil && !problem.Waiting() && problem.Reason != state.Rejected && problem.Reason != state.HandbackFailed
	unknown := problem == nil && (p.fetched.declarations == nil || p.outcome.Unsettled)
	if p.DryRun || onlyTold || unknown || sameProblem(problem, p.state.Problem) || ctx.Err() != nil {
		return nil
	}
	if problem != nil {
		stored := *problem
		stored.Message, stored.Since = clip(problem.Message, maxProblemText), p.now
		problem = &stored
	}
	if err := p.update(ctx, func(stored *state.State) { stored.Problem = problem }); err != nil || problem == nil {
		return err
	}
	line := p.Log.Error()
	if problem.Waiting() {
		line = p.Log.Info()
	}
	if !p.Once {
		line.Str("commit", state.ShortCommit(problem.Commit)).Str("reason", string(problem.Reason)).Msg(problem.Message)
	}
	reason := "SyncFailed"
	if problem.Waiting() {
		reason = "CommitWaits"
	}
	p.Events.OnSync(kube.Event{Reason: reason, Message: string(problem.Reason) + ": " + problem.Message, Warning: !problem.Waiting()})
	return nil
}

// sameProblem ignores the text of a passing fault, which holds ports and times.
func sameProblem(next, stored *state.Problem) bool {
	if next == nil || stored == nil {
		return next == stored
	}
	passing := next.Reason == state.SourceUnavailable || next.Reason == state.SyncFailed || next.Reason == state.HandbackFailed
	return next.Reason == stored.Reason && next.Commit == stored.Commit && maps.Equal(next.Awaited, stored.Awaited) &&
		(passing || clip(next.Message, maxProblemText) == stored.Message)
}

func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "… (cut)"
}
