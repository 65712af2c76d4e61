package roller

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/poolsync/poolsync/agent/state"
	"github.com/poolsync/poolsync/rollout"
)

// store writes the state before anything else is done, so that a halt is
// never lost to a crash. It fails if anyone changed the state since the view.
func (r *Roller) store(ctx context.Context, v *view, decision *rollout.Decision) error {
	seen, finished := r.seen(v, decision), finishedRevision(v, decision)
	if !decision.StateChanged && reflect.DeepEqual(seen, v.state.Seen) && finished == v.state.Finished {
		return nil
	}
	return r.Watch.SwapState(ctx, v.state, func(stored *state.State) {
		stored.Rollout, stored.Seen, stored.Finished = decision.State, seen, finished
	})
}

// seen keeps what this process has not looked at yet, so that a restart writes nothing.
func (r *Roller) seen(v *view, decision *rollout.Decision) state.Seen {
	seen := v.state.Seen
	seen.StuckDrains = nil
	for _, node := range slices.Sorted(maps.Keys(v.state.Seen.StuckDrains)) {
		if r.drains.undecided(node) && r.Watch.Node(node) != nil && r.Watch.Node(node).DesiredDrain != r.Watch.Node(node).LastAppliedDrain {
			seen.StuckDrains = with(seen.StuckDrains, node, v.state.Seen.StuckDrains[node])
		}
	}
	for _, node := range slices.Sorted(maps.Keys(v.StuckDrains)) {
		seen.StuckDrains = with(seen.StuckDrains, node, v.StuckDrains[node])
	}

	seen.Gates = nil
	for _, pool := range decision.Pools {
		before, known := v.state.Seen.Gates[pool.Name]
		gate, asked := v.Gates[pool.Name]
		// The detail holds values that change with every scrape.
		if !asked || known && before.Query == gate.Query && before.Closed == gate.Closed && before.Failed == gate.Failed {
			gate = before
		}
		if gate.Checked = (time.Time{}); pool.Phase != rollout.PhaseDone && gate.Query != "" {
			seen.Gates = with(seen.Gates, pool.Name, gate)
		}
	}

	if !slices.ContainsFunc(decision.Pools, func(pool rollout.PoolReport) bool { return pool.Phase != rollout.PhaseDone }) {
		seen.EtcdLeader, seen.LeaderUnknown = "", ""
	} else if !r.leader.asked.IsZero() && (r.leader.node != seen.EtcdLeader || (r.leader.fault == "") != (seen.LeaderUnknown == "")) {
		seen.EtcdLeader, seen.LeaderUnknown = r.leader.node, r.leader.fault
	}
	return seen
}

// maxSeen bounds each map of state.Seen.
const maxSeen = 200

func with[T any](entries map[string]T, key string, value T) map[string]T {
	if entries == nil {
		entries = map[string]T{}
	}
	if _, known := entries[key]; known || len(entries) < maxSeen {
		entries[key] = value
	}
	return entries
}

// finishedRevision moves on to the applied revision once its rollout has ended.
// A pool that a person has paused does not count, nor a few nodes that cannot
// move: those may stay so for months, and going back that far would reboot all others.
func finishedRevision(v *view, decision *rollout.Decision) *state.Revision {
	stored := v.state
	_, blocked := stored.Blocked()
	if !v.Alongside || v.Applying || blocked || stored.Applied == nil || stored.Finished != nil && stored.Finished.Digest == stored.Applied.Digest {
		return stored.Finished
	}
	for _, pool := range decision.Pools {
		live, progress := v.pools[pool.Name], decision.State.Pools[pool.Name]
		ended := pool.Phase == rollout.PhaseDone || progress.Proven && progress.Halt == nil
		if !ended && len(live.PausedBy) == 0 && (live.Hold != nil || progress.Ours) {
			return stored.Finished
		}
	}
	return stored.Applied
}
