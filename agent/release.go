package agent

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/poolsync/poolsync/agent/state"
	"github.com/poolsync/poolsync/agent/state/cluster"
	"github.com/poolsync/poolsync/render/diff"
	"github.com/poolsync/poolsync/rollout"
	"github.com/poolsync/poolsync/rollout/policy"
)

// Freed is a pool that a release would take our mark from.
type Freed struct {
	Name, Target string
	// Nodes are those that the stock controller would then move, and Action the most that it would do to one.
	Nodes  []string
	Action diff.Action
	// StaysPaused is set if a person has paused it too.
	StaysPaused bool
	// Blocked is set if a node has failed on Target, and others have yet to get it. The pool then stays paused too.
	Blocked bool
	// Unconfirmed is set if the state is lost, so that nothing tells whether one has.
	Unconfirmed bool
}

// ReleaseCost says what Release would set off. It needs no state.
func (c *Cluster) ReleaseCost(ctx context.Context) ([]Freed, error) {
	// Status also readies the observer for pricing.
	if _, err := c.observer.Status(ctx, time.Now()); err != nil {
		return nil, err
	}
	view, err := c.watch.Glance(ctx)
	if err != nil {
		return nil, err
	}
	members := view.Members()
	var freed []Freed
	for _, pool := range slices.DeleteFunc(view.Pools, unmarked) {
		target, stored := pool.Spec.Configuration.Name, view.State.Rollout.Pools[pool.Name]
		one := Freed{Name: pool.Name, Target: target, StaysPaused: stopped(pool)}
		configs := sets.New[string]()
		for _, node := range members[pool.Name] {
			if node.Joined() && node.DesiredConfig != target {
				one.Nodes = append(one.Nodes, node.Name)
				configs.Insert(node.CurrentConfig)
			}
		}
		one.Unconfirmed = stored.Unconfirmed || view.State.Mode == ""
		one.Blocked = stored.Halt != nil && stored.Target == target && len(one.Nodes) > 0
		one.Action = c.observer.Dearest(ctx, sets.List(configs), target)
		freed = append(freed, one)
	}
	return freed, nil
}

func unmarked(pool *cluster.Pool) bool { return pool.Mark == rollout.MarkNone }

func stopped(pool *cluster.Pool) bool {
	return len(pool.PausedBy) > 0 || pool.Annotations[policy.PausedKey] == "true"
}

// ReleaseOptions configure Release.
type ReleaseOptions struct {
	// KeepPaused turns each hold into a person's pause.
	KeepPaused bool
	// Settle is how long no hold may come back, if an agent runs.
	Settle time.Duration
}

// Release hands every pool to the stock controller as it stands, and says in which mode the cluster
// was. It works with no agent and no state. Nothing is synced afterwards until there is a new commit.
func (c *Cluster) Release(ctx context.Context, options ReleaseOptions) (state.Mode, error) {
	var mode state.Mode
	freed, err := c.ReleaseCost(ctx)
	if err != nil {
		return "", err
	}
	leader, err := c.watch.Leader(ctx)
	if err != nil {
		return "", err
	}
	err = c.watch.UpdateState(ctx, func(stored *state.State) error {
		mode = stored.Mode
		if stored.Handback == nil && (mode != "" || leader != "") {
			stored.Handback = &state.Handback{Commit: stored.NewestCommit(), Ready: true}
		}
		return nil
	})
	if err != nil {
		return mode, err
	}
	for quietSince := time.Now(); ctx.Err() == nil; c.watch.RolloutChanged.Await(ctx, quietSince.Add(options.Settle)) {
		marked := slices.DeleteFunc(c.watch.Pools(), unmarked)
		for _, pool := range marked {
			blocked := slices.ContainsFunc(freed, func(one Freed) bool { return one.Name == pool.Name && one.Blocked })
			if err := c.free(ctx, pool.Name, options.KeepPaused || blocked); err != nil {
				return mode, err
			}
			quietSince = time.Now()
		}
		// An agent may have decided on a hold before it learned of the release.
		if leader == "" || (len(marked) == 0 && time.Since(quietSince) >= options.Settle) {
			break
		}
	}
	return mode, ctx.Err()
}

func (c *Cluster) free(ctx context.Context, name string, keepPaused bool) error {
	err := c.watch.RetryPool(ctx, name, func(pool *cluster.Pool) error {
		// A stop that rests on our hold must outlast it.
		if (keepPaused || stopped(pool)) && !pool.PauseOutlastsHold {
			return c.watch.Pause(ctx, pool)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return c.watch.RetryPool(ctx, name, func(pool *cluster.Pool) error { return c.watch.LiftHold(ctx, pool) })
}
