package e2e

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/poolsync/poolsync/agent"
	"github.com/poolsync/poolsync/agent/status"
)

// status gives what "poolsync status -o json" prints.
func (w *world) status() *status.Status {
	w.t.Helper()
	current := &status.Status{}
	w.must(json.Unmarshal([]byte(w.admin("status", "-o", "json").exits(0).stdout.String()), current))
	return current
}

func (w *world) poolStatus(name string) status.PoolStatus {
	w.t.Helper()
	return poolIn(w.status(), name)
}

func poolIn(current *status.Status, name string) status.PoolStatus {
	if i := slices.IndexFunc(current.Pools, func(pool status.PoolStatus) bool { return pool.Name == name }); i >= 0 {
		return current.Pools[i]
	}
	return status.PoolStatus{}
}

// awaitStatus follows the status in this process, which is cheaper than asking the program again and again.
func (w *world) awaitStatus(what string, holds func(*status.Status) bool) *status.Status {
	w.t.Helper()
	cluster, err := agent.Connect(w.ctx, agent.Connection{Kubeconfig: w.Kubeconfig})
	// On a busy machine the server may miss the few seconds that connecting allows.
	for err != nil && strings.Contains(err.Error(), "no answer in") && w.ctx.Err() == nil {
		w.t.Log(err)
		cluster, err = agent.Connect(w.ctx, agent.Connection{Kubeconfig: w.Kubeconfig})
	}
	w.must(err)
	defer cluster.Close()
	var last *status.Status
	for w.ctx.Err() == nil {
		if current, err := cluster.Status(w.ctx); err == nil && holds(current) {
			return current
		} else if err == nil {
			last = current
		}
		cluster.AwaitChange(w.ctx, 200*time.Millisecond)
	}
	text, _ := json.MarshalIndent(last, "", " ")
	w.t.Fatalf("timed out waiting until %s; the status is\n%s", what, text)
	return nil
}

// awaitDone waits until every node runs the commit and no hold is left but those that a policy keeps at rest.
func (w *world) awaitDone(commit string) {
	w.t.Helper()
	w.awaitStatus("all nodes run "+commit, func(current *status.Status) bool {
		return current.Commit == commit && current.Applying == "" && current.Done() &&
			!slices.ContainsFunc(current.Pools, w.needlesslyHeld)
	})
	w.quiesce()
}

func (w *world) awaitReason(pool, reason string) status.PoolStatus {
	w.t.Helper()
	return poolIn(w.awaitStatus("pool "+pool+" waits for "+reason, func(current *status.Status) bool { return poolIn(current, pool).Reason == reason }), pool)
}

func (w *world) awaitProblem(reason string) *status.Problem {
	w.t.Helper()
	return w.awaitStatus("the problem is "+reason, func(current *status.Status) bool {
		return current.Problem != nil && current.Problem.Reason == reason
	}).Problem
}

func (w *world) needlesslyHeld(pool status.PoolStatus) bool {
	if pool.HeldSince.IsZero() {
		return false
	}
	annotations := w.pool(pool.Name).Annotations
	restsHeld := slices.ContainsFunc([]string{"window", "freeze", "approval", "canary", "gate", "after", "after-cluster", "guard"}, func(key string) bool { return annotations["poolsync.io/"+key] != "" })
	return w.mode == direct || pool.Name == "master" || !restsHeld
}
