package syncer

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/poolsync/poolsync/agent/internal/changes"
	"github.com/poolsync/poolsync/agent/kube"
	"github.com/poolsync/poolsync/agent/state"
	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/mco"
	"github.com/poolsync/poolsync/rollout"
)

// maxListed bounds the objects that one message names.
const maxListed = 20

// mayApply gives the problem, if any, that keeps a good commit out.
func (p *pass) mayApply(plan *plan) error {
	for _, guard := range []func() *state.Problem{
		func() *state.Problem { return p.rejectedBefore(plan) },
		func() *state.Problem { return p.conflicts(plan) },
		func() *state.Problem { return p.unconfirmedPrune(plan) },
		func() *state.Problem { return p.unadopted(plan) },
		func() *state.Problem { return p.upgradeFirst(plan) },
	} {
		if problem := guard(); problem != nil {
			return problem
		}
	}
	return nil
}

func (p *pass) rejectedBefore(plan *plan) *state.Problem {
	if rejected := p.state.Rejected; rejected != nil && rejected.Digest == plan.revision.Digest {
		return p.problem(state.Rejected, "%s", rejected.Message)
	}
	return nil
}

func (p *pass) conflicts(plan *plan) *state.Problem {
	var lines []string
	for _, change := range plan.changes {
		if change.Rival != "" {
			lines = append(lines, fmt.Sprintf("%s is managed by %s", plan.place(change.Ref), change.Rival))
		}
	}
	if len(lines) == 0 || p.Adopt {
		return nil
	}
	return p.problem(state.Conflict, "%s\nStop the other tool from managing these, without deleting them, then sync with --adopt.", list(lines))
}

func (p *pass) unconfirmedPrune(plan *plan) *state.Problem {
	var removed []string
	for _, change := range plan.changes {
		if change.Verb == changes.Delete || change.Verb == changes.Withdraw {
			removed = append(removed, change.String())
		}
	}
	managed := len(slices.DeleteFunc(p.inventory.All(), func(live *kube.Live) bool { return !live.DeclaredBy(p.source) }))
	empty := len(p.fetched.declarations.Objects) == 0 && managed > 0 && (len(removed) > 0 || len(plan.retiring) > 0)
	most := len(removed) > 1 && 2*len(removed) > managed
	commit := plan.revision.Commit
	confirmed := p.ConfirmPrune || p.state.PruneConfirmed != "" && strings.HasPrefix(commit, p.state.PruneConfirmed) ||
		p.state.Applied != nil && p.state.Applied.Commit == commit || p.state.Applying != nil && p.state.Applying.Revision.Commit == commit
	if confirmed || !empty && !most {
		return nil
	}
	what := fmt.Sprintf("would remove %d of the %d objects that poolsync manages", len(removed), managed)
	if empty {
		what = "declares nothing, and " + what
	}
	return p.problem(state.NeedsConfirmation, "the commit %s:\n%s\nIf that is meant, sync with --confirm-prune, or run \"poolsync approve --prune %s\".",
		what, list(removed), state.ShortCommit(commit))
}

// unadopted keeps a first sync from moving the nodes that were there before us.
func (p *pass) unadopted(plan *plan) *state.Problem {
	resumed := p.state.Applying != nil && p.state.Source == p.source && p.state.Applying.Revision.Digest == plan.revision.Digest
	if !p.first() || p.Adopt || resumed {
		return nil
	}
	var lines []string
	affected := p.poolsAffected(plan)
	for _, pool := range plan.result.Pools {
		name := pool.Object.Name
		if moving := plan.moving(name, pool.Rendered.Name); moving > 0 && (p.mode == state.Direct || slices.Contains(affected, name)) {
			lines = append(lines, fmt.Sprintf("pool %s: %d of %d nodes would move to %s", name, moving, len(plan.members[name]), pool.Rendered.Name))
		}
	}
	if len(lines) == 0 {
		return nil
	}
	if p.ShowAdoption {
		p.note("This is the first sync of this cluster, and it moves nodes that are already there: it needs --adopt.")
		return nil
	}
	var taken []string
	for _, change := range plan.changes {
		taken = append(taken, fmt.Sprintf("would %s %s", change.Verb, change.Ref))
	}
	return p.problem(state.NeedsAdopt, "this is the first sync of this cluster, and it would move nodes that are already there:\n%s\n"+
		"See what changes with --dry-run, then sync with --adopt. To take over with no change, start from \"poolsync import\".", list(append(lines, taken...)))
}

// moving counts the nodes of a pool that have joined, and are not bound for the config.
func (plan *plan) moving(pool, config string) int {
	count := 0
	for _, node := range plan.members[pool] {
		if node.CurrentConfig != "" && node.DesiredConfig != config {
			count++
		}
	}
	return count
}

func (p *pass) upgradeFirst(plan *plan) *state.Problem {
	if p.state.Applied != nil && p.state.Applied.Digest == plan.revision.Digest {
		return nil
	}
	return p.waitForUpgrade()
}

func (p *pass) waitForUpgrade() *state.Problem {
	version, running := p.Watch.Upgrade()
	if !running || p.mode != state.Alongside {
		return nil
	}
	return p.problem(state.UpgradeRunning, "the cluster is upgrading to %s; the commit is applied when that has finished", version)
}

// controlPlaneWait holds a whole commit back until its control-plane pools may
// start, because pausing one with a change pending degrades the operator.
func (p *pass) controlPlaneWait(plan *plan) *state.Problem {
	if p.mode != state.Alongside {
		return nil
	}
	var problem *state.Problem
	for _, name := range p.poolsToHold(plan) {
		pool, live := plan.result.Pool(name), p.Watch.Pool(name)
		if pool == nil || live == nil || !mco.IsRequiredForUpgrade(live) || live.Held() || plan.moving(name, pool.Rendered.Name) == 0 ||
			p.state.Rollout.Pools[name].Target == pool.Rendered.Name {
			continue
		}
		disrupts := p.cost(plan, pool).Action.Disrupts()
		wait := rollout.MayStart(pool.Object, p.state.Rollout, pool.Rendered.Name, disrupts, p.now)
		if pool.Object.Spec.Paused || slices.ContainsFunc(live.PausedBy, func(manager string) bool { return manager != kube.Manager }) {
			wait = &rollout.Wait{Reason: rollout.ReasonPaused, Message: "a person has paused it"}
		}
		if wait == nil {
			continue
		}
		if problem == nil {
			problem = p.problem(state.ControlPlaneWaits, "recorded, but none of it is applied until pool %s may start (%s): %s", name, wait.Reason, wait.Message)
			problem.Until, problem.Awaited, p.outcome.WakeAt = wait.Until, map[string]string{}, wait.Until
		}
		problem.Awaited[name] = pool.Rendered.Name
	}
	return problem
}

// rehearse lets the API server judge every write before the first is made.
func (p *pass) rehearse(ctx context.Context, plan *plan) error {
	if plan.steady {
		return nil
	}
	var lines []string
	for _, change := range plan.changes {
		if change.Body == nil {
			continue
		}
		write := kube.Write{Ref: change.Ref, Manager: kube.Manager, Body: change.Body, DryRun: true}
		if change.PatchFirst {
			write.Body, write.Merge = change.Patch, true
		}
		if _, err := p.Watch.Write(ctx, write); kube.Refused(err) {
			lines = append(lines, fmt.Sprintf("%s: the API server refuses it: %v", plan.place(change.Ref), err))
		} else if err != nil && !kube.Stale(err) {
			return fmt.Errorf("trying %s: %w", change.Ref, err)
		}
	}
	if len(lines) > 0 {
		return p.problem(state.Invalid, "%s", list(lines))
	}
	return nil
}

// place names an object, after its file and line if it is declared.
func (plan *plan) place(ref decl.Ref) string {
	if object := decl.IndexOf(plan.objects)[ref]; object != nil && object.Origin.File != "" {
		return object.Origin.String() + ": " + ref.String()
	}
	return ref.String()
}

func list(lines []string) string {
	if len(lines) > maxListed {
		lines = append(slices.Clip(lines[:maxListed]), fmt.Sprintf("and %d more", len(lines)-maxListed))
	}
	return "  " + strings.Join(lines, "\n  ")
}
