package syncer

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/poolsync/poolsync/agent/plan"
	"github.com/poolsync/poolsync/agent/state"
	"github.com/poolsync/poolsync/agent/state/cluster"
	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/pace"
)

// slowRecord is how long a record may take before it is checked for keeping drift waiting.
const slowRecord = 2 * time.Second

// patienceForHarmless is how long a change that goesUnrecorded waits for its record.
const patienceForHarmless = 10 * time.Second

// untilDrift gives a context that ends if a slow record keeps the agent from
// undoing drift. finish then says so.
func (p *pass) untilDrift(ctx context.Context) (_ context.Context, finish func() bool) {
	ctx, cancel := context.WithCancel(ctx)
	stopTimer := func() bool { return false }
	if p.goesUnrecorded() && len(p.job.Plan.Moves) > 0 {
		stopTimer = time.AfterFunc(patienceForHarmless, cancel).Stop
	}
	var watching sync.WaitGroup
	planned, drifted := p.job.Plan, false
	racing := p.mode == state.Alongside && !p.Once && !p.ReportDrift && !planned.First && !p.job.Wrote && p.job.View.State.Applying == nil
	if racing && planned.Purpose == plan.Newest {
		watching.Go(func() {
			for pace.Sleep(ctx, slowRecord); ctx.Err() == nil; pace.Sleep(ctx, slowRecord/2) {
				if fresh, err := p.Watch.Inventory(ctx); err == nil && (len(planned.Drift) > 0 || p.editedSince(fresh)) {
					drifted = true
					cancel()
				}
			}
		})
	}
	return ctx, func() bool {
		stopTimer()
		cancel()
		watching.Wait()
		return drifted
	}
}

// editedSince leaves out pools, whose spec the stock controller writes too.
func (p *pass) editedSince(fresh *cluster.Inventory) bool {
	return slices.ContainsFunc(p.job.View.All(), func(live *cluster.Live) bool {
		now := fresh.Get(live.Ref)
		return live.Source() == p.source && live.Kind != decl.KindPool && (now == nil || now.Meta.Generation != live.Meta.Generation)
	})
}
