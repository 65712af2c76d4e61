package agent

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/poolsync/poolsync/agent/fleet"
	"github.com/poolsync/poolsync/agent/kube"
	"github.com/poolsync/poolsync/agent/roller"
	"github.com/poolsync/poolsync/agent/state"
	"github.com/poolsync/poolsync/agent/status"
	"github.com/poolsync/poolsync/agent/syncer"
	"github.com/poolsync/poolsync/internal/pace"
	"github.com/poolsync/poolsync/render/diff"
	"github.com/poolsync/poolsync/rollout"
)

// term is the two loops, for as long as the Lease is held. All that they
// remember goes with it, because another leader may act in between.
type term struct {
	watch  *kube.Watch
	events *kube.Events
	syncer *syncer.Syncer
	roller *roller.Roller
	// upstreams serves both loops.
	upstreams *fleet.Upstreams
	// latest is the status that the last decision gave, and decided is raised with it.
	latest  atomic.Pointer[status.Status]
	decided pace.Signal
}

// startTerm reads the cluster.
func (a *agent) startTerm(ctx context.Context, client *kube.Client, scope kube.Scope) (*term, error) {
	watch, err := client.Watch(ctx, scope)
	if err != nil {
		return nil, err
	}
	t := &term{watch: watch, events: client.StartEvents(), decided: pace.NewSignal()}
	modeOver := func(stored state.Mode) state.Mode {
		mode, _ := state.ChooseMode(a.Mode, stored, watch.StockController())
		return mode
	}
	t.events.AtHome = func() bool { return !modeOver(t.stored().Mode).Rolls() }
	t.syncer = &syncer.Syncer{
		Config: syncer.Config{
			Mode: a.Mode, Templates: a.Templates, Adopt: a.Adopt, ReportDrift: a.ReportDrift,
			Settle: a.Settle, Quiet: a.Quiet, TuningTimeout: a.TuningTimeout, Version: a.Version, Garbage: a.Garbage,
		},
		Watch: watch, Source: a.source, Events: t.events, Metrics: a.publisher.Metrics, Log: a.Log, Now: a.Now,
	}
	t.roller = &roller.Roller{
		Observer: roller.Observer{Watch: watch, Redact: t.syncer.Redact, ErrorGrace: a.ErrorGrace},
		Events:   t.events, Metrics: a.publisher.Metrics, Prometheus: a.prometheus, Log: a.Log, Now: a.Now,
		OwnNode: a.NodeName, OwnPod: a.PodName,
		Permitted: func(stored state.Mode) error {
			mode, err := state.ChooseMode(a.Mode, stored, watch.StockController())
			if err == nil && mode != stored {
				return fmt.Errorf("no sync has changed the mode from %s to %s yet", stored, mode)
			}
			return err
		},
		Holds: func(stored state.Mode) bool {
			mode := modeOver(stored)
			return mode.BesideStock() && mode.Rolls() && (stored == mode || stored == "")
		},
		Report: func(current *status.Status, events []rollout.Event) {
			a.publisher.Publish(a.Now(), current, events)
			t.latest.Store(current)
			t.decided.Raise()
		},
	}
	t.syncer.AskGate = t.roller.AskGate
	t.upstreams = &fleet.Upstreams{
		Promotion: &fleet.Promotion{Path: a.Path, History: a.source.History, Branches: a.source}, Now: a.Now, Changed: watch.RolloutChanged.Raise,
	}
	t.syncer.Upstreams, t.roller.Upstreams = t.upstreams, t.upstreams
	client.FenceCluster(func() error {
		stored, err := watch.State()
		if err != nil {
			return err
		}
		mode, err := state.ChooseMode(a.Mode, stored.Mode, watch.StockController())
		if err == nil && !mode.Rolls() {
			return errors.New("observe mode writes nothing outside its namespace")
		}
		return err
	})
	return t, nil
}

// keepWatch runs what goes on beside the loops, until stop is called: the holding of pools on
// sight, and the recording of outcomes. Neither can hold the other, or a loop, up.
func (t *term) keepWatch(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { t.roller.Lookout(ctx) })
	running.Go(func() { t.recordOutcomes(ctx) })
	return func() {
		cancel()
		running.Wait()
	}
}

func (t *term) recordOutcomes(ctx context.Context) {
	retry := pace.Backoff(time.Second, lastRetry)
	for t.decided.Await(ctx, time.Time{}); ctx.Err() == nil; t.decided.Await(ctx, time.Time{}) {
		if t.recordOutcome(ctx, t.latest.Load()) {
			retry = pace.Backoff(time.Second, lastRetry)
			continue
		}
		pace.Sleep(ctx, retry.Step())
		t.decided.Raise()
	}
}

// recordOutcome says whether the branch is up to date. If not, that stops no node: each target was
// recorded before it was cleared.
func (t *term) recordOutcome(ctx context.Context, current *status.Status) bool {
	recorded := current.Record(t.syncer.Now())
	if recorded == nil {
		return true
	}
	err := t.syncer.Source.RecordStatus(ctx, recorded, func(from []string, to string) diff.Action {
		return roller.PriceAfresh(ctx, t.watch, t.stored(), from, to)
	})
	if err != nil && ctx.Err() == nil {
		t.syncer.Log.Warn().Msg(t.syncer.Redact(err.Error()))
	}
	return err == nil
}

func (t *term) close() {
	t.upstreams.Close()
	t.events.Close()
	t.watch.Close()
	t.watch.FenceCluster(nil)
}

// passRetries is how often a single sync tries again after a fault that may pass.
const passRetries = 4

// withRetries repeats a single sync after a fault that may pass, and gives the outcomes as one.
func withRetries(ctx context.Context, attempt func(context.Context) (*syncer.Outcome, error)) (*syncer.Outcome, error) {
	var total *syncer.Outcome
	backoff := pace.Backoff(200*time.Millisecond, 2*time.Second)
	for failures := 0; ; failures++ {
		outcome, err := attempt(ctx)
		total = total.Then(outcome)
		switch {
		case ctx.Err() != nil:
			return total, context.Cause(ctx)
		case err == nil || failures == passRetries || !kube.Passing(err):
			return total, err
		}
		pace.Sleep(ctx, backoff.Step())
	}
}

// stored gives the state for a look, with none for one that cannot be read.
func (t *term) stored() *state.State {
	if stored, err := t.watch.State(); err == nil {
		return stored
	}
	return &state.State{}
}
