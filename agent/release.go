package agent

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/poolsync/poolsync/agent/kube"
	"github.com/poolsync/poolsync/agent/metrics"
	"github.com/poolsync/poolsync/agent/state"
	"github.com/poolsync/poolsync/agent/state/cluster"
	"github.com/poolsync/poolsync/agent/status"
)

// withoutGit is an agent that works from what the cluster has stored.
func (c *Cluster) withoutGit(settle time.Duration) *agent {
	options := Options{Connection: c.connection, Settle: settle}
	options.applyDefaults()
	return &agent{Options: options, identity: kube.Identity(""), publisher: &status.Publisher{Metrics: metrics.New()}}
}

// ReleaseCost says what Release would put back, and which nodes that would move.
func (c *Cluster) ReleaseCost(ctx context.Context) (*Result, error) {
	t, err := c.withoutGit(0).startTerm(ctx, c.watch.Client, false)
	if err != nil {
		return nil, err
	}
	defer t.close()
	t.syncer.DryRun = true
	outcome, err := t.syncer.Release(ctx)
	if err != nil {
		return nil, err
	}
	return resultOf(outcome), nil
}

// Release hands every pool back to the stock controller. Pools with nodes still
// to move first get the declarations of the last finished rollout back. If an
// agent runs, Release asks it and waits; otherwise it does the work itself, with
// settle as in Options. Nothing is synced afterwards until there is a new commit.
func (c *Cluster) Release(ctx context.Context, settle time.Duration) error {
	err := c.update(ctx, func(stored *state.State) error {
		if stored.Handback == nil {
			stored.Handback = &state.Handback{Commit: stored.NewestCommit()}
		}
		if stored.Problem != nil && stored.Problem.Reason == state.HandbackFailed {
			stored.Problem = nil
		}
		return nil
	})
	a := c.withoutGit(settle)
	for err == nil && !c.released() {
		err = c.watch.Lead(ctx, kube.Election{Identity: a.identity, Duration: a.LeaseDuration}, func(ctx context.Context) error {
			return c.handBack(ctx, a)
		})
		if err == nil {
			return nil
		}
		if errors.As(err, new(*kube.HeldError)) {
			err = c.awaitAgent(ctx)
		}
	}
	return err
}

func (c *Cluster) handBack(ctx context.Context, a *agent) error {
	t, err := a.startTerm(ctx, c.watch.Client, false)
	if err != nil {
		return err
	}
	defer t.close()
	if _, err := withRetries(ctx, t.syncer.Release); err != nil || t.stored().Mode == state.Direct {
		return err
	}
	_, err = t.roller.Run(ctx, func(*status.Status) bool { return !anyHeld(t.watch) })
	return err
}

// awaitAgent waits a while for the agent to do the release, and gives its failure if it has one.
func (c *Cluster) awaitAgent(ctx context.Context) error {
	for deadline := time.Now().Add(5 * time.Second); time.Now().Before(deadline) && !c.released(); {
		c.watch.RolloutChanged.Await(ctx, deadline)
		stored, err := c.watch.State()
		if err = errors.Join(err, ctx.Err()); err != nil {
			return err
		}
		if stored.Problem != nil && stored.Problem.Reason == state.HandbackFailed {
			return stored.Problem
		}
	}
	return nil
}

func (c *Cluster) released() bool {
	stored, err := c.watch.State()
	return err == nil && stored.Handback != nil && stored.Handback.Ready && !anyHeld(c.watch)
}

func anyHeld(watch *kube.Watch) bool {
	return slices.ContainsFunc(watch.Pools(), func(pool *cluster.Pool) bool { return pool.Hold != nil })
}
