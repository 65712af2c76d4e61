package roller

import (
	"context"
	"maps"
	"time"

	configv1 "github.com/openshift/api/config/v1"
	operatorv1 "github.com/openshift/api/operator/v1"

	"github.com/poolsync/poolsync/agent/kube"
	"github.com/poolsync/poolsync/agent/state"
	"github.com/poolsync/poolsync/agent/state/cluster"
	"github.com/poolsync/poolsync/agent/status"
	"github.com/poolsync/poolsync/render/diff"
	"github.com/poolsync/poolsync/rollout"
)

// Observer turns the live view into what a decision is made from.
type Observer struct {
	Watch *kube.Watch
	// Redact, if set, is applied to the daemons' error texts, which may quote a file.
	Redact func(string) string

	// ErrorGrace is for rollout.Observation.
	ErrorGrace time.Duration

	prices prices
}

// view is one consistent look at the state and the pools.
type view struct {
	state *state.State
	pools map[string]*cluster.Pool
	rollout.Observation
}

func (o *Observer) observe(ctx context.Context, now time.Time) (*view, error) {
	stored, pools, err := o.stateAndPools()
	if err != nil {
		return nil, err
	}
	// Where the state is lost, our holds may still be on the pools.
	mode, _ := state.ChooseMode(state.Auto, stored.Mode, o.Watch.StockController())
	released := stored.Handback != nil
	topology := o.Watch.Topology()
	o.prices.use(o.Watch, stored)
	v := &view{state: stored, pools: map[string]*cluster.Pool{}, Observation: rollout.Observation{
		Now: now, Alongside: mode.BesideStock(), Nodes: o.Watch.Nodes(), State: stored.Rollout, ErrorGrace: o.ErrorGrace,
		Watching: mode.BesideStock() && (released || !mode.Rolls()),
		// After a release, direct mode only serves the drains in hand.
		Applying:   stored.Applying != nil || (released && !mode.BesideStock()),
		Price:      func(from, to string) rollout.Cost { return o.prices.of(ctx, from, to).Cost },
		ReleaseOf:  func(config string) string { return o.prices.releaseOf(ctx, config) },
		SingleNode: topology == configv1.SingleReplicaTopologyMode, Topology: string(topology),
		MastersSchedulable:    o.Watch.MastersSchedulable(),
		CommitAwaitsUpgrade:   stored.Problem != nil && stored.Problem.Reason == state.UpgradeRunning,
		DisruptionPolicyStale: policyStale(o.Watch.DisruptionPolicy(), mode),
	}}
	if version, upgrading := o.Watch.Upgrade(); upgrading && v.Alongside {
		v.Upgrade = version
	}
	for i, node := range v.Nodes {
		if node.Reason != "" && o.Redact != nil {
			redacted := *node
			redacted.Redacted = o.Redact(node.Reason)
			v.Nodes[i] = &redacted
		}
	}
	for _, pool := range pools {
		v.pools[pool.Name] = pool
		v.Pools = append(v.Pools, livePool(o.Watch, pool, stored))
	}
	return v, nil
}

func livePool(watch *kube.Watch, pool *cluster.Pool, stored *state.State) rollout.LivePool {
	live := watch.Live(pool, stored)
	live.AppliedByOthers = !stored.Mode.AppliesGit()
	live.Blocked, live.AwaitsTuning = status.TuningWait(&stored.Tuning, pool.Name), stored.AwaitsTuning(pool.Name)
	live.CommitDue = stored.Problem.DueFor(pool.Name)
	culprit, blocked := stored.Blocked()
	// A pool that rests, and is not part of that commit, has nothing to be kept from.
	uncleared := pool.Spec.Configuration.Name != stored.Rollout.Pools[pool.Name].Target
	partOfCommit := stored.Mismatches[pool.Name].Held || (uncleared && pool.Hold != nil)
	if blocked && partOfCommit {
		live.Blocked = status.MismatchWait(culprit, stored.Mismatches[culprit])
	}
	return live
}

// policyStale says that a daemon that started now would wait for the operator, and then fail.
// Without the stock controller, a status that was never written means that there is no operator.
func policyStale(configuration *operatorv1.MachineConfiguration, mode state.Mode) bool {
	if configuration == nil {
		return false
	}
	observed := configuration.Status.ObservedGeneration
	return observed < configuration.Generation && (observed > 0 || mode.BesideStock())
}

// stateAndPools reads the pools between two equal reads of the state. Older
// pools would pair a new target with the policy from before it; newer ones
// would let a hold be lifted that a sync has just come to rely on.
func (o *Observer) stateAndPools() (*state.State, []*cluster.Pool, error) {
	for {
		before, _ := o.Watch.State()
		pools := o.Watch.Pools()
		if after, err := o.Watch.State(); err != nil || after == before {
			return after, pools, err
		}
	}
}

// Status says where the cluster stands, by making the decision that an agent
// would make now, from what the agent last saw. It writes nothing.
func (o *Observer) Status(ctx context.Context, now time.Time) (*status.Status, error) {
	v, err := o.observe(ctx, now)
	if err != nil {
		return nil, err
	}
	seen := v.state.Seen
	v.StuckDrains, v.EtcdLeader, v.Gates = seen.StuckDrains, seen.EtcdLeader, maps.Clone(seen.Gates)
	for pool, gate := range v.Gates {
		gate.Checked = now
		v.Gates[pool] = gate
	}
	for _, answer := range seen.Upstreams {
		answer.Checked = now
		v.Upstreams = append(v.Upstreams, answer)
	}
	decision := rollout.Next(v.Observation)
	return o.describe(ctx, v, &decision), nil
}

func (o *Observer) describe(ctx context.Context, v *view, decision *rollout.Decision) *status.Status {
	current := status.Of(v.state, decision, o.Watch)
	for i := range current.Pools {
		pool := &current.Pools[i]
		pool.Action = o.Dearest(ctx, pool.Runs, pool.Target)
	}
	return current
}

// PriceAfresh is Dearest with nothing remembered, and so may be called beside a running Roller.
func PriceAfresh(ctx context.Context, watch *kube.Watch, stored *state.State, from []string, to string) diff.Action {
	observer := Observer{Watch: watch}
	observer.prices.use(watch, stored)
	return observer.Dearest(ctx, from, to)
}

// Dearest gives the most that it costs a node to get from any of some configs to another, or "" if all have it.
func (o *Observer) Dearest(ctx context.Context, from []string, to string) diff.Action {
	var dearest diff.Action
	for _, config := range from {
		if config == to || to == "" {
			continue
		}
		if action := o.prices.of(ctx, config, to).action; dearest == "" || action.Exceeds(dearest) {
			dearest = action
		}
	}
	return dearest
}
