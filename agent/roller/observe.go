package roller

import (
	"context"
	"maps"
	"time"

	configv1 "github.com/openshift/api/config/v1"

	"github.com/poolsync/poolsync/agent/kube"
	"github.com/poolsync/poolsync/agent/state"
	"github.com/poolsync/poolsync/agent/state/cluster"
	"github.com/poolsync/poolsync/agent/status"
	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/render/diff"
	"github.com/poolsync/poolsync/rollout"
)

// Observer turns the live view into what a decision is made from.
type Observer struct {
	Watch *kube.Watch
	// Redact, if set, is applied to the daemons' error texts, which may quote a file.
	Redact func(string) string

	costs map[move]bool
	// policy is the disruption policy that the costs were worked out under.
	policy *decl.Object
}

type move struct{ from, to string }

// maxCosts bounds the cache of costs over an agent's life.
const maxCosts = 1024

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
	topology := o.Watch.Topology()
	v := &view{state: stored, pools: map[string]*cluster.Pool{}, Observation: rollout.Observation{
		Now: now, Alongside: stored.Mode == state.Alongside, Nodes: o.Watch.Nodes(), State: stored.Rollout,
		Applying:   stored.Applying != nil || stored.Handback != nil && (!stored.Handback.Ready || stored.Mode == state.Direct),
		Disrupts:   func(from, to string) bool { return o.disrupts(ctx, move{from, to}) },
		SingleNode: topology == configv1.SingleReplicaTopologyMode, Topology: string(topology),
		MastersSchedulable: o.Watch.MastersSchedulable(),
	}}
	for i, node := range v.Nodes {
		if node.Reason != "" && o.Redact != nil {
			redacted := *node
			redacted.Redacted = o.Redact(node.Reason)
			v.Nodes[i] = &redacted
		}
	}
	culprit, blocked := stored.Blocked()
	for _, pool := range pools {
		v.pools[pool.Name] = pool
		observed := rollout.LivePool{
			Object: pool.MachineConfigPool, PausedByPerson: len(pool.PausedBy) > 0, Held: pool.Hold != nil, Layered: o.Watch.Layered(pool.Name),
		}
		if blocked && observed.Held {
			observed.Blocked = status.MismatchWait(culprit, stored.Mismatches[culprit])
		}
		v.Pools = append(v.Pools, observed)
	}
	return v, nil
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

// disrupts says true when it cannot tell.
func (o *Observer) disrupts(ctx context.Context, m move) bool {
	if policy := o.Watch.DisruptionPolicy(); o.costs == nil || !kube.SameObject(policy, o.policy) || len(o.costs) > maxCosts {
		o.costs, o.policy = map[move]bool{}, policy
	}
	if cost, known := o.costs[m]; known || m.from == "" || m.to == "" {
		return cost || !known
	}
	from, fromErr := o.Watch.Config(ctx, m.from)
	to, toErr := o.Watch.Config(ctx, m.to)
	if fromErr != nil || toErr != nil {
		return true
	}
	o.costs[m] = true
	if from != nil && to != nil {
		var objects []*decl.Object
		if o.policy != nil {
			objects = append(objects, o.policy)
		}
		if difference, err := diff.Compare(from, to, objects); err == nil {
			o.costs[m] = difference.Action.Disrupts()
		}
	}
	return o.costs[m]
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
	decision := rollout.Next(v.Observation)
	return status.Of(v.state, &decision, o.Watch), nil
}
