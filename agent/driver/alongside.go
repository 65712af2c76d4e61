package driver

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/poolsync/poolsync/agent/kube"
	"github.com/poolsync/poolsync/agent/plan"
	"github.com/poolsync/poolsync/agent/state"
	"github.com/poolsync/poolsync/agent/state/cluster"
	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/pace"
)

// stockPatience is how long the stock controller may take to notice a write.
const stockPatience = 3 * time.Minute

// alongside writes declarations only, and leaves the rendering to the stock controller.
type alongside struct{ Tools }

func (alongside) Check(*cluster.View) error { return nil }

func (alongside) Await(context.Context, *Job) error { return nil }

// ReportFailure leaves the statuses to the stock controller.
func (alongside) ReportFailure(context.Context, *Job) error { return nil }

// Apply pauses the pools that the writes could set off, and then writes.
func (d alongside) Apply(ctx context.Context, job *Job) error {
	if len(job.Plan.Changes) == 0 {
		return nil
	}
	if err := d.takeHolds(ctx, job); err != nil {
		return err
	}
	for _, change := range job.Plan.Changes {
		if err := d.writeBesideStock(ctx, job, change); err != nil {
			return err
		}
	}
	return nil
}

func holdReason(job *Job) string {
	applied, revision := job.View.State.Applied, job.Plan.Revision
	if applied != nil && applied.Digest == revision.Digest {
		return "restoring commit " + state.ShortCommit(revision.Commit)
	}
	return "rolling out commit " + state.ShortCommit(revision.Commit)
}

// takeHolds returns once the stock controller has seen each pause. A pass of
// its own that had begun may still move nodes until then.
func (d alongside) takeHolds(ctx context.Context, job *Job) error {
	if err := d.Watch.Refresh(ctx); err != nil {
		return err
	}
	holds := job.View.State.Applying.Holds
	for _, name := range holds {
		err := d.Watch.RetryPool(ctx, name, func(pool *cluster.Pool) error {
			return d.Watch.TakeHold(ctx, pool, holdReason(job), d.Now())
		})
		if err != nil {
			return err
		}
	}
	return awaitStock(ctx, "see the pause of "+strings.Join(holds, ", "), func() (bool, error) {
		return !slices.ContainsFunc(holds, func(name string) bool {
			pool := d.Watch.Pool(name)
			// The stock controller neither moves the nodes of a pool that it has never rendered, nor writes its status.
			return pool != nil && pool.Held() && pool.Spec.Configuration.Name != "" && pool.Status.ObservedGeneration < pool.Generation
		}), nil
	})
}

func (d alongside) writeBesideStock(ctx context.Context, job *Job, change *plan.Change) error {
	if change.Kind == decl.KindPool && change.Verb == plan.Create {
		return d.createPaused(ctx, job, change)
	}
	if change.Verb == plan.Create {
		if err := d.awaitGone(ctx, job.View.Get(change.Ref)); err != nil {
			return err
		}
	}
	// The wait for the Node Tuning Operator comes after all writes.
	awaitsStock := change.Verb == plan.Delete && decl.KindOf(change.Ref).Reach != decl.ByTuning
	if err := d.write(ctx, job, change); err != nil || !awaitsStock {
		return err
	}
	return d.awaitGone(ctx, change.Live)
}

// createPaused makes a pool that is never unpaused for a moment. The hold's
// manager creates it whole, and hands all but the pause over afterwards.
func (d alongside) createPaused(ctx context.Context, job *Job, change *plan.Change) error {
	hold := cluster.Hold{Reason: holdReason(job), Since: d.Now().UTC().Truncate(time.Second)}
	_, err := d.Watch.Write(ctx, kube.Write{Ref: change.Ref, Manager: cluster.HoldManager, Body: cluster.WithHold(change.Body, hold)})
	if err != nil {
		return fmt.Errorf("creating %s: %w", change.Ref, err)
	}
	if err := d.write(ctx, job, change); err != nil {
		return err
	}
	if err := d.Watch.Refresh(ctx); err != nil {
		return err
	}
	return d.Watch.RetryPool(ctx, change.Name, func(pool *cluster.Pool) error { return d.Watch.TakeHold(ctx, pool, hold.Reason, d.Now()) })
}

// awaitGone waits for the stock controller to clean up after a deleted object.
func (d alongside) awaitGone(ctx context.Context, live *cluster.Live) error {
	if live == nil || len(live.Meta.Finalizers) == 0 {
		return nil
	}
	return awaitStock(ctx, "let go of "+live.String(), func() (bool, error) {
		fresh, err := d.Watch.Get(ctx, live.Ref)
		return fresh == nil || fresh.Meta.UID != live.Meta.UID, err
	})
}

func awaitStock(ctx context.Context, what string, done func() (bool, error)) error {
	started, backoff := time.Now(), pace.Backoff(pace.Moment, 250*time.Millisecond)
	for ctx.Err() == nil {
		if finished, err := done(); finished || err != nil {
			return err
		}
		if time.Since(started) > stockPatience {
			return fmt.Errorf("the stock controller did not %s within %s: is it running?", what, stockPatience)
		}
		pace.Sleep(ctx, backoff.Step())
	}
	return context.Cause(ctx)
}
