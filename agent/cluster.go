package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/poolsync/poolsync/agent/kube"
	"github.com/poolsync/poolsync/agent/roller"
	"github.com/poolsync/poolsync/agent/state"
	"github.com/poolsync/poolsync/agent/state/cluster"
	"github.com/poolsync/poolsync/agent/status"
)

// Cluster is a person's way to look at a cluster and steer its rollouts. It
// works whether or not an agent runs, and is used by one goroutine.
type Cluster struct {
	connection Connection
	watch      *kube.Watch
	observer   roller.Observer
}

// Connect reads the cluster, and follows it until Close.
func Connect(ctx context.Context, connection Connection) (*Cluster, error) {
	connection.Namespace = cmp.Or(connection.Namespace, DefaultNamespace)
	client, err := kube.Connect(ctx, connection.Kubeconfig, connection.Namespace, connection.Log)
	if err != nil {
		return nil, err
	}
	watch, err := client.Watch(ctx, false)
	if err != nil {
		return nil, err
	}
	return &Cluster{connection, watch, roller.Observer{Watch: watch}}, nil
}

// Close ends the connection.
func (c *Cluster) Close() { c.watch.Close() }

// Status says where each pool stands, and why it waits.
func (c *Cluster) Status(ctx context.Context) (*status.Status, error) {
	current, err := c.observer.Status(ctx, time.Now())
	if err == nil {
		current.Agent, err = c.watch.Leader(ctx)
	}
	return current, err
}

// AwaitChange returns when the status may have changed, after limit at the latest.
func (c *Cluster) AwaitChange(ctx context.Context, limit time.Duration) {
	c.watch.RolloutChanged.Await(ctx, time.Now().Add(limit))
}

// History says which commit reached which node when, oldest first.
func (c *Cluster) History(ctx context.Context) ([]state.Visit, error) {
	history, err := c.watch.History(ctx)
	if err != nil {
		return nil, err
	}
	return history.Visits, nil
}

func (c *Cluster) pool(name string) (*cluster.Pool, error) {
	if pool := c.watch.Pool(name); pool != nil {
		return pool, nil
	}
	var names []string
	for _, pool := range c.watch.Pools() {
		names = append(names, pool.Name)
	}
	return nil, fmt.Errorf("there is no pool %q; the cluster has: %s", name, cmp.Or(strings.Join(names, ", "), "none"))
}

// update changes the state of a cluster that has been synced.
func (c *Cluster) update(ctx context.Context, change func(*state.State) error) error {
	return c.watch.UpdateState(ctx, func(stored *state.State) error {
		if stored.Mode == "" && stored.Problem == nil {
			return fmt.Errorf("poolsync has not synced this cluster, or keeps its state in another namespace than %s", c.connection.Namespace)
		}
		return change(stored)
	})
}

// Pause stops new nodes of a pool from starting, until Resume. Nodes that have started finish.
func (c *Cluster) Pause(ctx context.Context, name string) error {
	if _, err := c.pool(name); err != nil {
		return err
	}
	return c.watch.RetryPool(ctx, name, func(pool *cluster.Pool) error { return c.watch.Pause(ctx, pool) })
}

// Resume ends people's pauses of a pool. With now, windows and freezes do not
// apply to its present target either.
func (c *Cluster) Resume(ctx context.Context, name string, now bool) error {
	pool, err := c.pool(name)
	if err != nil {
		return err
	}
	if slices.Contains(pool.PausedBy, cluster.Manager) {
		return fmt.Errorf("pool %s is paused in Git: remove \"paused: true\" from its declaration", name)
	}
	if now {
		err := c.update(ctx, func(stored *state.State) error {
			stored.Rollout = stored.Rollout.OverrideFor(name, cmp.Or(stored.Awaited(name), stored.Rollout.Pools[name].Target))
			return nil
		})
		if err != nil {
			return err
		}
	}
	return c.watch.RetryPool(ctx, name, func(pool *cluster.Pool) error {
		if len(pool.PausedBy) == 0 {
			return nil
		}
		return c.watch.Resume(ctx, pool)
	})
}

// Approve lets a pool move to exactly this rendered MachineConfig: its target,
// the one that a waiting commit would give it, or a stock render that differs
// from the predicted one.
func (c *Cluster) Approve(ctx context.Context, name, config string) error {
	if _, err := c.pool(name); err != nil {
		return err
	}
	return c.update(ctx, func(stored *state.State) error {
		mismatch, differs := stored.Mismatches[name]
		pending := cmp.Or(mismatch.Stock, stored.Awaited(name), stored.Rollout.Pools[name].Target)
		switch {
		case differs && config == mismatch.Stock:
			mismatch.Approved = true
			stored.Mismatches[name] = mismatch
		case config == "" || config != stored.Awaited(name) && config != stored.Rollout.Pools[name].Target:
			return fmt.Errorf("pool %s is not waiting for %s; its next config is %s", name, config, cmp.Or(pending, "not known"))
		}
		stored.Rollout = stored.Rollout.Approve(name, config)
		return nil
	})
}

// minCommitDigits keeps a confirmation from covering a commit that nobody has seen.
const minCommitDigits = 7

// ConfirmPrune lets one commit remove most of what poolsync manages.
func (c *Cluster) ConfirmPrune(ctx context.Context, commit string) error {
	if len(commit) < minCommitDigits || strings.Trim(commit, "0123456789abcdef") != "" {
		return fmt.Errorf("%q is not a commit: give its hash, or at least its first %d digits", commit, minCommitDigits)
	}
	return c.update(ctx, func(stored *state.State) error {
		stored.PruneConfirmed = commit
		return nil
	})
}

// ErrNothingToRetry is Retry of a pool that has not failed.
var ErrNothingToRetry = errors.New("it is not halted, and no commit was rejected")

// Retry lifts the bar on a pool's target, and lets a commit that the cluster rejected be tried again.
func (c *Cluster) Retry(ctx context.Context, name string) error {
	if _, err := c.pool(name); err != nil {
		return err
	}
	return c.update(ctx, func(stored *state.State) error {
		if stored.Rollout.Pools[name].Halt == nil && stored.Rejected == nil {
			return ErrNothingToRetry
		}
		stored.Rollout, stored.Rejected = stored.Rollout.Retry(name, time.Now()), nil
		return nil
	})
}

// View reads what a plan needs to know, as the agent would.
func (c *Cluster) View(ctx context.Context) (*cluster.View, error) {
	view, err := c.watch.Glance(ctx)
	if err != nil {
		return nil, err
	}
	// A reviewer need not be allowed to read our Secrets. They only tell drift from a new commit.
	if err := c.watch.Complete(ctx, view); err != nil && !kube.Forbidden(err) {
		return nil, err
	}
	return view, nil
}
