package agent

import (
	"context"
	"fmt"
	"time"

	"github.com/poolsync/poolsync/agent/kube"
	"github.com/poolsync/poolsync/agent/roller"
	"github.com/poolsync/poolsync/agent/state"
	"github.com/poolsync/poolsync/agent/status"
	"github.com/poolsync/poolsync/agent/syncer"
	"github.com/poolsync/poolsync/internal/pace"
	"github.com/poolsync/poolsync/rollout"
)

// term is the two loops, for as long as the Lease is held. All that they
// remember goes with it, because another leader may act in between.
type term struct {
	watch  *kube.Watch
	events *kube.Events
	syncer *syncer.Syncer
	roller *roller.Roller
}

// startTerm reads the cluster. With inputs, the watch also notices drift.
func (a *agent) startTerm(ctx context.Context, client *kube.Client, inputs bool) (*term, error) {
	watch, err := client.Watch(ctx, inputs)
	if err != nil {
		return nil, err
	}
	t := &term{watch: watch, events: client.StartEvents()}
	t.syncer = &syncer.Syncer{
		Config: syncer.Config{
			Mode: a.Mode, Templates: a.Templates, Adopt: a.Adopt, ReportDrift: a.ReportDrift,
			Settle: a.Settle, Garbage: a.Garbage,
		},
		Watch: watch, Source: a.source, Events: t.events, Metrics: a.publisher.Metrics, Log: a.Log, Now: a.Now,
	}
	t.roller = &roller.Roller{
		Observer: roller.Observer{Watch: watch, Redact: t.syncer.Redact},
		Events:   t.events, Metrics: a.publisher.Metrics, Prometheus: a.prometheus, Log: a.Log, Now: a.Now,
		OwnNode: a.NodeName, OwnPod: a.PodName,
		Permitted: func(stored state.Mode) error {
			mode, err := state.ChooseMode(a.Mode, stored, watch.StockController())
			if err == nil && mode != stored {
				return fmt.Errorf("no sync has changed the mode from %s to %s yet", stored, mode)
			}
			return err
		},
		Report: func(current *status.Status, events []rollout.Event) { a.publisher.Publish(a.Now(), current, events) },
	}
	client.FenceCluster(func() error {
		stored, err := watch.State()
		if err == nil {
			_, err = state.ChooseMode(a.Mode, stored.Mode, watch.StockController())
		}
		return err
	})
	return t, nil
}

func (t *term) close() {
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
