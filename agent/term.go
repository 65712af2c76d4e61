package agent

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/poolsync/poolsync/agent/internal/roller"
	"github.com/poolsync/poolsync/agent/internal/syncer"
	"github.com/poolsync/poolsync/agent/kube"
	"github.com/poolsync/poolsync/agent/state"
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
			Settle: a.Settle, Garbage: syncer.GarbagePolicy(a.Garbage),
		},
		Watch: watch, Source: a.source, Events: t.events, Metrics: a.publisher.Metrics, Log: a.Log, Now: a.Now,
	}
	t.roller = &roller.Roller{
		Observer: roller.Observer{Watch: watch, Redact: t.syncer.Redact},
		Events:   t.events, Metrics: a.publisher.Metrics, Prometheus: a.prometheus, Log: a.Log, Now: a.Now,
		OwnNode: a.NodeName, OwnPod: a.PodName,
		Permitted: func(stored Mode) error {
			mode, err := syncer.ChooseMode(a.Mode, stored, watch.StockController())
			if err == nil && mode != stored {
				return fmt.Errorf("no sync has changed the mode from %s to %s yet", stored, mode)
			}
			return err
		},
		Report: func(current *Status, events []rollout.Event) { a.publisher.Publish(a.Now(), current, events) },
	}
	client.FenceCluster(func() error {
		stored, err := watch.State()
		if err == nil {
			_, err = syncer.ChooseMode(a.Mode, stored.Mode, watch.StockController())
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

// passUntilSettled repeats a pass until the stock controller has settled, and
// gives the outcomes as one.
func (t *term) passUntilSettled(ctx context.Context, pass func(context.Context) (*syncer.Outcome, error)) (*syncer.Outcome, error) {
	var total *syncer.Outcome
	waiting := sync.OnceFunc(func() { t.syncer.Log.Info().Msg("waiting for the stock controller to render") })
	for failures := 0; ; {
		outcome, err := pass(ctx)
		total = total.Then(outcome)
		switch {
		case ctx.Err() != nil:
			return total, context.Cause(ctx)
		case err != nil && (failures == passRetries || !kube.Passing(err)):
			return total, err
		case err != nil:
			failures++
			pace.Sleep(ctx, 100*time.Millisecond<<failures)
		case !outcome.Unsettled:
			return total, nil
		default:
			waiting()
			pace.Sleep(ctx, outcome.WakeAt.Sub(t.syncer.Now()))
		}
	}
}

// stored gives the state for a look, with none for one that cannot be read.
func (t *term) stored() *state.State {
	if stored, err := t.watch.State(); err == nil {
		return stored
	}
	return &state.State{}
}
