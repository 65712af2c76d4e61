package syncer

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/poolsync/poolsync/agent/internal/changes"
	"github.com/poolsync/poolsync/agent/kube"
	"github.com/poolsync/poolsync/agent/state"
	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/pace"
	"github.com/poolsync/poolsync/rollout"
)

// stockPatience is how long the stock controller may take to notice a write.
const stockPatience = 3 * time.Minute

// applyAlongside pauses, applies, and checks that the stock controller renders what we predicted.
func (p *pass) applyAlongside(ctx context.Context, plan *plan) error {
	if len(plan.changes) > 0 {
		if err := p.takeHolds(ctx, plan); err != nil {
			return err
		}
	}
	for _, change := range plan.changes {
		if err := p.writeBesideStock(ctx, plan, change); err != nil {
			return err
		}
	}
	if p.leavesDrift(plan) && slices.ContainsFunc(plan.drift, (*changes.Change).Renders) {
		// The stock controller renders the drift, so there is nothing to compare.
		return nil
	}
	verdict, err := p.verify(ctx, plan)
	if err != nil || p.outcome.Unsettled {
		return err
	}
	return p.finish(ctx, plan, verdict)
}

// poolsToHold leaves layered pools to the stock controller.
func (p *pass) poolsToHold(plan *plan) []string {
	return slices.DeleteFunc(p.poolsAffected(plan), p.Watch.Layered)
}

// poolsAffected names the pools whose nodes the stock controller could move
// because of the plan's writes, even for a moment.
func (p *pass) poolsAffected(plan *plan) []string {
	all := slices.Concat(plan.pools(), p.Watch.PoolObjects())
	holds := p.poolsChangingMembers(plan)
	for _, pool := range plan.result.Pools {
		name, live := pool.Object.Name, p.Watch.Pool(pool.Object.Name)
		var touching []*changes.Change
		unpaused := false
		for _, change := range plan.changes {
			if change.Touches(pool.Object, all) || live != nil && change.Touches(live.MachineConfigPool, all) {
				touching = append(touching, change)
			}
			unpaused = unpaused || change.Ref == decl.PoolRef(name) && change.Unpauses()
		}
		// Two writes that cancel out, or drift that is not rendered yet, still pass through another render.
		passesThrough := len(touching) > 1 || slices.ContainsFunc(touching, func(change *changes.Change) bool { return slices.Contains(plan.drift, change) })
		if live == nil || passesThrough || len(touching) > 0 && live.Spec.Configuration.Name != pool.Rendered.Name ||
			unpaused && plan.moving(name, pool.Rendered.Name) > 0 {
			holds = union(holds, name)
		}
	}
	slices.Sort(holds)
	return holds
}

// poolsChangingMembers names both the pool that a node leaves and the one that it joins.
func (p *pass) poolsChangingMembers(plan *plan) []string {
	before, _ := rollout.Assign(p.Watch.Nodes(), p.Watch.PoolObjects())
	var pools []string
	for name, after := range plan.members {
		if !slices.EqualFunc(before[name], after, func(a, b *rollout.Node) bool { return a.Name == b.Name }) {
			pools = append(pools, name)
		}
	}
	written := slices.DeleteFunc(slices.Clone(plan.changes), func(change *changes.Change) bool {
		return change.Kind != decl.KindPool || !change.Renders()
	})
	switch {
	case len(written) == 0:
		// The difference is a node that has just come or gone.
		return nil
	case len(written) > 1 && len(pools) > 0 && plan.result.Pool("worker") != nil:
		// Between the two writes, a node on its way from one custom pool to another is a plain worker.
		return union(pools, "worker")
	}
	return pools
}

func (p *pass) holdReason(plan *plan) string {
	switch {
	case plan.purpose == handingBack:
		return "putting back the last finished rollout"
	case p.state.Applied != nil && p.state.Applied.Digest == plan.revision.Digest:
		return "restoring commit " + state.ShortCommit(plan.revision.Commit)
	}
	return "rolling out commit " + state.ShortCommit(plan.revision.Commit)
}

// takeHolds returns once the stock controller has seen each pause. A pass of
// its own that had begun may still move nodes until then.
func (p *pass) takeHolds(ctx context.Context, plan *plan) error {
	if err := p.Watch.Refresh(ctx); err != nil {
		return err
	}
	holds := p.state.Applying.Holds
	for _, name := range holds {
		err := p.Watch.RetryPool(ctx, name, func(pool *kube.WatchedPool) error {
			if pool.Overridden() && !pool.Hold.Since.Before(p.state.Applying.Since.Truncate(time.Second)) {
				// A person has unpaused it during this very sync.
				return nil
			}
			return p.Watch.TakeHold(ctx, pool, p.holdReason(plan), p.Now())
		})
		if err != nil {
			return err
		}
	}
	return p.await(ctx, "see the pause of "+strings.Join(holds, ", "), func() (bool, error) {
		return !slices.ContainsFunc(holds, func(name string) bool {
			pool := p.Watch.Pool(name)
			// The stock controller neither moves the nodes of a pool that it has never rendered, nor writes its status.
			return pool != nil && pool.Held() && pool.Spec.Configuration.Name != "" && pool.Status.ObservedGeneration < pool.Generation
		}), nil
	})
}

func (p *pass) writeBesideStock(ctx context.Context, plan *plan, change *changes.Change) error {
	if change.Kind == decl.KindPool && change.Verb == changes.Create {
		return p.createPaused(ctx, plan, change)
	}
	if change.Verb == changes.Create {
		if err := p.awaitGone(ctx, p.inventory.Get(change.Ref)); err != nil {
			return err
		}
	}
	if err := p.write(ctx, plan, change); err != nil || change.Verb != changes.Delete {
		return err
	}
	return p.awaitGone(ctx, change.Live)
}

// createPaused makes a pool that is never unpaused for a moment. The hold's
// manager creates it whole, and hands all but the pause over afterwards.
func (p *pass) createPaused(ctx context.Context, plan *plan, change *changes.Change) error {
	hold := kube.Hold{Reason: p.holdReason(plan), Since: p.now.Truncate(time.Second)}
	_, err := p.Watch.Write(ctx, kube.Write{Ref: change.Ref, Manager: kube.HoldManager, Body: kube.WithHold(change.Body, hold)})
	if err != nil {
		return fmt.Errorf("creating %s: %w", change.Ref, err)
	}
	if err := p.write(ctx, plan, change); err != nil {
		return err
	}
	if err := p.Watch.Refresh(ctx); err != nil {
		return err
	}
	return p.Watch.RetryPool(ctx, change.Name, func(pool *kube.WatchedPool) error { return p.Watch.TakeHold(ctx, pool, hold.Reason, p.Now()) })
}

// awaitGone waits for the stock controller to clean up after a deleted object.
func (p *pass) awaitGone(ctx context.Context, live *kube.Live) error {
	if live == nil || len(live.Meta.Finalizers) == 0 {
		return nil
	}
	return p.await(ctx, "let go of "+live.String(), func() (bool, error) {
		fresh, err := p.Watch.Get(ctx, live.Ref)
		return fresh == nil || fresh.Meta.UID != live.Meta.UID, err
	})
}

func (p *pass) await(ctx context.Context, what string, done func() (bool, error)) error {
	started := time.Now()
	var backoff pace.Backoff
	for ctx.Err() == nil {
		if finished, err := done(); finished || err != nil {
			return err
		}
		if time.Since(started) > stockPatience {
			return fmt.Errorf("the stock controller did not %s within %s: is it running?", what, stockPatience)
		}
		pace.Sleep(ctx, backoff.Next(250*time.Millisecond))
	}
	return context.Cause(ctx)
}
