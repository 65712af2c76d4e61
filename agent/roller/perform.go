package roller

import (
	"context"
	"errors"
	"slices"
	"time"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"

	"github.com/poolsync/poolsync/agent/kube"
	"github.com/poolsync/poolsync/agent/state/cluster"
	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/rollout"
)

const (
	parallelWrites = 16
	// lazyWrites is how many taints and labels go out in one step. More would delay the next node.
	lazyWrites = 16
	// statusInterval batches a pool's status writes while only its counts change.
	statusInterval = time.Second
)

// perform does what the decision says. Every write is conditional, and what
// fails is asked for again by the next decision.
func (r *Roller) perform(ctx context.Context, v *view, decision *rollout.Decision, result *step) error {
	updates := r.dueUpdates(v, decision)
	r.startDrains(ctx, decision.Drains)

	writes := &batch{}
	writes.group.SetLimit(parallelWrites)
	for _, update := range updates {
		writes.add(func() error { return r.updateNode(ctx, update, writes) })
	}
	_ = writes.group.Wait()
	for _, pool := range decision.Pools {
		live := v.pools[pool.Name]
		switch {
		case pool.Hold == rollout.HoldTake:
			writes.add(func() error { return r.takeHold(ctx, live) })
		// The end of a pause must not overtake a failed node's being sent back.
		case pool.Hold == rollout.HoldOpen && writes.clean():
			writes.add(func() error { return r.Watch.Open(ctx, live) })
		case pool.Hold == rollout.HoldLift && writes.clean():
			writes.add(func() error { return r.Watch.LiftHold(ctx, live) })
		case pool.Status != nil && r.statusDue(pool, live, v.Now, result):
			writes.add(func() error { return r.Watch.SetPoolStatus(ctx, live, pool.Status) })
		}
	}

	r.history.add(decision.Finished, v.Now)
	if len(r.history.pending) > 0 {
		if result.status.Settled() || !v.Now.Before(r.history.due) {
			writes.add(func() error { return r.history.flush(ctx, r.Watch) })
		} else {
			result.wakeBy(r.history.due)
		}
	}
	_ = writes.group.Wait()
	r.uncertain = writes.uncertain
	result.idle = writes.count == 0 && !decision.StateChanged
	if !result.idle {
		// Our own writes may leave the view as it was, and more may be due.
		r.Watch.RolloutChanged.Raise()
	}
	if writes.stale {
		writes.errs = append(writes.errs, r.Watch.Refresh(ctx))
	}
	return errors.Join(writes.errs...)
}

func (s *step) wakeBy(at time.Time) {
	if s.wakeAt.IsZero() || at.Before(s.wakeAt) {
		s.wakeAt = at
	}
}

// dueUpdates adds the answers to finished drains, and leaves most taints and labels for later steps.
func (r *Roller) dueUpdates(v *view, decision *rollout.Decision) []rollout.NodeUpdate {
	var updates []rollout.NodeUpdate
	answered := map[string]bool{}
	for _, drain := range decision.Drains {
		if node := r.Watch.Node(drain.Node); r.drains.emptied(drain) && node != nil && node.DesiredDrain == drain.Request {
			if update := rollout.Drained(node, v.Now); !update.Empty() {
				updates, answered[drain.Node] = append(updates, update), true
			}
		}
	}
	lazy := 0
	for _, update := range decision.Updates {
		if len(update.Annotations) == 0 && update.Unschedulable == nil {
			lazy++
			if lazy > lazyWrites {
				continue
			}
		}
		if !answered[update.Name] {
			updates = append(updates, update)
		}
	}
	return updates
}

func (r *Roller) updateNode(ctx context.Context, update rollout.NodeUpdate, writes *batch) error {
	err := r.Watch.UpdateNode(ctx, update)
	if err == nil {
		return nil
	}
	writes.doubt(update.Name)
	if kube.Stale(err) || kube.Missing(err) {
		return nil
	}
	return err
}

// resolveUncertain reads the nodes whose last write failed. It may have taken
// effect all the same, and a decision that missed it could exceed the budget.
func (r *Roller) resolveUncertain(ctx context.Context) error {
	for node := range r.uncertain {
		if err := r.Watch.RefreshNode(ctx, node); err != nil {
			return err
		}
		delete(r.uncertain, node)
	}
	return nil
}

func (r *Roller) statusDue(pool rollout.PoolReport, live *cluster.Pool, now time.Time, result *step) bool {
	sameConditions := slices.EqualFunc(pool.Status.Conditions, live.Status.Conditions, func(a, b mcfgv1.MachineConfigPoolCondition) bool {
		return a.Type == b.Type && a.Status == b.Status
	})
	last := r.statuses[pool.Name]
	due := last.Add(statusInterval)
	onlyCountsChanged := sameConditions && pool.Status.ObservedGeneration == live.Status.ObservedGeneration
	writtenLately := now.Before(due) && !now.Before(last)
	if onlyCountsChanged && writtenLately && !pool.Settled {
		result.wakeBy(due)
		return false
	}
	if r.statuses == nil {
		r.statuses = map[string]time.Time{}
	}
	r.statuses[pool.Name] = now
	return true
}

// announce logs the decision's events and stores them in the cluster.
func (r *Roller) announce(v *view, decision *rollout.Decision) {
	for _, event := range decision.Events {
		line := r.Log.Info()
		if event.Warning {
			line = r.Log.Warn()
		}
		stored := kube.Event{Reason: event.Reason, Message: event.Message, Warning: event.Warning}
		if event.Node != "" {
			line = line.Str("node", event.Node)
			r.Events.OnNode(event.Node, stored)
		} else if pool := v.pools[event.Pool]; pool != nil {
			r.Events.OnObject(decl.PoolRef(pool.Name), pool.UID, stored)
		}
		line.Str("pool", event.Pool).Str("reason", event.Reason).Msg(event.Message)
	}
}
