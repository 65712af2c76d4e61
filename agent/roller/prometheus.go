package roller

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/poolsync/poolsync/rollout"
)

// leaderLifetime is how long an answer on the etcd leader counts. A reboot of a member may move it.
const leaderLifetime = 2 * time.Second

// ErrNoPrometheus is why a gate or the etcd leader cannot be asked at all.
var ErrNoPrometheus = errors.New("no --prometheus-url is set")

// gates asks each pool's gate query in the background, so that a slow
// Prometheus holds up no other pool.
type gates struct {
	mutex   sync.Mutex
	byPool  map[string]rollout.Gate
	asking  map[string]bool
	running sync.WaitGroup
}

func (g *gates) answers() map[string]rollout.Gate {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	return maps.Clone(g.byPool)
}

func (r *Roller) askGate(ctx context.Context, pool, query string) {
	g := &r.gates
	g.mutex.Lock()
	defer g.mutex.Unlock()
	if g.asking[pool] {
		return
	}
	if g.asking == nil {
		g.asking, g.byPool = map[string]bool{}, map[string]rollout.Gate{}
	}
	g.asking[pool] = true
	g.running.Go(func() {
		gate := r.AskGate(ctx, query)
		g.mutex.Lock()
		g.byPool[pool] = gate
		delete(g.asking, pool)
		g.mutex.Unlock()
		r.Watch.RolloutChanged.Raise()
	})
}

// AskGate gives the present answer to a gate query. It may be called from any goroutine.
func (r *Roller) AskGate(ctx context.Context, query string) rollout.Gate {
	gate, err := rollout.Gate{Query: query}, ErrNoPrometheus
	if r.Prometheus != nil {
		gate.Closed, gate.Detail, err = r.Prometheus.Gate(ctx, query)
	}
	gate.Checked = r.Now()
	if err != nil {
		gate.Closed, gate.Failed, gate.Detail = true, true, err.Error()
	}
	return gate
}

// leader is the etcd leader's node, or why it is not known.
type leader struct {
	node, fault string
	asked       time.Time
}

// learnLeader asks if the decision depends on the answer, and says whether the answer is new.
func (r *Roller) learnLeader(ctx context.Context, decision *rollout.Decision) bool {
	needed := slices.ContainsFunc(decision.Pools, func(pool rollout.PoolReport) bool { return pool.NeedsLeader })
	if !needed || time.Since(r.leader.asked) < leaderLifetime {
		return false
	}
	before := r.leader
	node, err := r.askLeader(ctx)
	r.leader = leader{node: node, asked: time.Now()}
	if err != nil {
		r.leader.fault = err.Error()
		if before.fault == "" && r.Prometheus != nil {
			r.Log.Warn().Err(err).Msg("asking for the etcd leader")
		}
	}
	return node != before.node
}

func (r *Roller) askLeader(ctx context.Context) (string, error) {
	if r.Prometheus == nil {
		return "", ErrNoPrometheus
	}
	member, err := r.Prometheus.EtcdLeader(ctx)
	if err != nil {
		return "", err
	}
	for _, name := range member.NodeNames() {
		if r.Watch.Node(name) != nil {
			return name, nil
		}
	}
	return "", fmt.Errorf("no node is named any of %q", member.NodeNames())
}
