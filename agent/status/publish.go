package status

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/poolsync/poolsync/agent/metrics"
	"github.com/poolsync/poolsync/agent/state"
	"github.com/poolsync/poolsync/gitsource/forge"
	"github.com/poolsync/poolsync/rollout"
)

// Publisher is safe to share between the two loops.
type Publisher struct {
	Metrics *metrics.Metrics
	// Notifier and Statuses may be nil.
	Notifier *Notifier
	Statuses *forge.Reporter
	// Name tells this cluster from others in the same repository.
	Name string

	mutex      sync.Mutex
	overridden []string
	// open holds the commits whose last status was pending.
	open map[string]bool
	// told is the last problem that was sent to chat.
	told string
	// owed holds what was last sent to chat about a pool that keeps something from its nodes.
	owed map[string]bool
}

// SetOSImageOverridden names the pools that do not run the release's OS image.
func (p *Publisher) SetOSImageOverridden(pools []string) (changed bool) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	changed, p.overridden = !slices.Equal(p.overridden, pools), pools
	return changed
}

// Publish reports where the cluster stands, and what has just happened.
func (p *Publisher) Publish(now time.Time, current *Status, events []rollout.Event) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.setMetrics(current)
	p.setStatuses(current)
	for _, event := range events {
		if event.Reason == rollout.EventCompleted && !current.CommitTime.IsZero() {
			p.Metrics.RolledOut(event.Pool, now.Sub(current.CommitTime))
		}
		if slices.Contains(notable, event.Reason) {
			p.notify(fmt.Sprintf("pool %s: %s", event.Pool, event.Message))
		}
	}
	p.notifyOfWaits(current)
	p.notifyOfDebts(current)
}

var notable = []string{
	rollout.EventStarted, rollout.EventCompleted, rollout.EventHalted,
	rollout.EventRolledBack, rollout.EventAwaitingApproval, rollout.EventOverridden, rollout.EventBreach,
}

func (p *Publisher) notify(text string) { p.Notifier.Send(p.context() + ": " + text) }

// notifyOfWaits covers what waits for a person before any rollout has begun.
func (p *Publisher) notifyOfWaits(current *Status) {
	var text string
	if pool := current.Failure(); pool != nil && pool.Mismatch != nil {
		text = pool.Message
	} else if problem := current.Problem; problem != nil && problem.Commit != "" && problem.Reason != string(state.SyncFailed) && problem.Reason != string(state.DiffersFromGit) {
		text = fmt.Sprintf("commit %s is not applied (%s): %s", state.ShortCommit(problem.Commit), problem.Reason, firstLine(problem.Message))
	}
	if text != p.told && text != "" {
		p.notify(text)
	}
	p.told = text
}

// notifyOfDebts tells once of an upgrade, or a change that needs no drain, that a waiting pool keeps from its nodes.
func (p *Publisher) notifyOfDebts(current *Status) {
	owed := map[string]bool{}
	for _, pool := range current.Pools {
		for what, owes := range map[string]bool{"an upgrade": pool.OwesUpgrade, "a change that needs no drain": !pool.HarmlessSince.IsZero()} {
			key := pool.Name + what
			waits := pool.Phase == rollout.PhaseWaiting && pool.Settled && pool.Reason != rollout.ReasonStockTarget
			if owes && waits && !p.owed[key] {
				p.notify(fmt.Sprintf("pool %s: %s waits with %s, from %s: %s", pool.Name, what, pool.Target, pool.Origin, pool.Message))
			}
			if owes && (waits || p.owed[key]) {
				owed[key] = true
			}
		}
	}
	p.owed = owed
}

func (p *Publisher) context() string {
	if p.Name == "" || p.Name == "." {
		return "poolsync"
	}
	return "poolsync/" + p.Name
}

func (p *Publisher) setMetrics(current *Status) {
	pools := make([]metrics.PoolGauges, len(current.Pools))
	for i, pool := range current.Pools {
		pools[i] = metrics.PoolGauges{
			Name: pool.Name, WaitReason: pool.Reason, WaitSince: pool.Since, HeldSince: pool.HeldSince,
			Nodes: metrics.Nodes{
				Updated: pool.Updated, Updating: pool.Updating, Pending: pool.Pending,
				Unavailable: pool.Unavailable, Degraded: pool.Degraded, Drifted: len(pool.Drifted),
			},
			Halted:            pool.Phase == rollout.PhaseHalted || pool.Phase == rollout.PhaseRollingBack,
			OSImageOverridden: slices.Contains(p.overridden, pool.Name), RenderMismatch: pool.Mismatch != nil,
			Control: string(pool.Control), OwesUpgrade: pool.OwesUpgrade, HarmlessSince: pool.HarmlessSince,
		}
		if pool.Updated < pool.Nodes {
			pools[i].PendingOrigin = cmp.Or(pool.Origin.Kinds(), "unknown")
		}
		if pool.Breach != nil {
			pools[i].BreachAt = pool.Breach.At
		}
	}
	p.Metrics.SetPools(pools)
	if current.Commit != "" {
		p.Metrics.SetCommit(current.Commit)
	}
}

func (p *Publisher) setStatuses(current *Status) {
	if p.Statuses == nil {
		return
	}
	statuses := commitStatuses(current)
	for commit := range p.open {
		if _, stands := statuses[commit]; !stands {
			statuses[commit] = forge.Status{State: forge.Superseded, Description: "Superseded by " + state.ShortCommit(newestCommit(current))}
		}
	}
	p.open = map[string]bool{}
	for commit, next := range statuses {
		next.Context = p.context()
		p.Statuses.Set(commit, next)
		if next.State == forge.Pending {
			p.open[commit] = true
		}
	}
}

func newestCommit(current *Status) string {
	switch {
	case current.Problem != nil && current.Problem.Commit != "":
		return current.Problem.Commit
	case current.Applying != "":
		return current.Applying
	}
	return current.Commit
}

// commitStatuses gives the status of each commit that is in play.
func commitStatuses(current *Status) map[string]forge.Status {
	statuses := map[string]forge.Status{}
	if current.Commit != "" {
		statuses[current.Commit] = rolloutStatus(current)
	}
	if current.Applying != "" && current.Applying != current.Commit {
		statuses[current.Applying] = forge.Status{State: forge.Pending, Description: "Applying"}
	}
	problem := current.Problem
	if problem == nil || problem.Commit == "" {
		return statuses
	}
	// A passing fault says nothing about a commit that is already on the nodes.
	if passing := problem.Reason == string(state.SyncFailed); !passing || problem.Commit != current.Commit {
		next := forge.Status{State: forge.Failure, Description: firstLine(problem.Message)}
		if problem.Waiting || passing {
			next.State = forge.Pending
		}
		statuses[problem.Commit] = next
	}
	return statuses
}

func rolloutStatus(current *Status) forge.Status {
	if pool := current.Failure(); pool != nil {
		return forge.Status{State: forge.Failure, Description: pool.Name + ": " + pool.Message}
	}
	var nodes, updated int
	var waits string
	for _, pool := range current.Pools {
		nodes += pool.Nodes
		if pool.Commit == current.Commit {
			updated += pool.Updated
		}
		if pool.Reason != "" && waits == "" {
			waits = "; " + pool.Name + ": " + pool.Message
		}
	}
	if current.Done() {
		return forge.Status{State: forge.Success, Description: fmt.Sprintf("All %d nodes run this commit", nodes)}
	}
	return forge.Status{State: forge.Pending, Description: fmt.Sprintf("%d of %d nodes run this commit%s", updated, nodes, waits)}
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	return line
}
