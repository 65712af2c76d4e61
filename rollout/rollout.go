// Package rollout decides which nodes move to a pool's target, when, and why the others wait.
//
// It is pure: no network, disk or clock. The caller observes the cluster, calls Next, stores the
// State that it returns, and only then performs the rest. Each decision is derived afresh, so the
// caller may be killed between any two writes, and any write but the first may fail.
package rollout

import (
	"time"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/poolsync/poolsync/rollout/internal/decide"
	"github.com/poolsync/poolsync/rollout/internal/forecast"
	"github.com/poolsync/poolsync/rollout/internal/membership"
	"github.com/poolsync/poolsync/rollout/internal/model"
	"github.com/poolsync/poolsync/rollout/internal/policy"
)

// ObserveNode keeps what decisions need of a node, and no reference to it.
func ObserveNode(node *corev1.Node) *Node { return model.ObserveNode(node) }

// Assign sorts nodes into pools: master before all, a custom pool before worker, and none for a
// Windows node or one that matches two custom pools. Every pool has an entry.
func Assign(nodes []*Node, pools []*mcfgv1.MachineConfigPool) (byPool map[string][]*Node, conflicts []Conflict) {
	assigned := membership.Assign(nodes, pools, nil)
	byPool = make(map[string][]*Node, len(pools))
	for i, pool := range pools {
		byPool[pool.Name] = assigned.Members[i]
	}
	return byPool, assigned.Conflicts
}

// Next decides what to do now. With nothing to do it asks for no write of any kind.
func Next(o Observation) Decision { return decide.Next(&o) }

// Drained tells a node's daemon that its pods are gone. Give it the node as last seen: if its cordon
// or its request no longer stands, the update is Empty.
func Drained(node *Node, now time.Time) NodeUpdate { return decide.Drained(node, now) }

// MayStart says what would keep a pool from starting on config now: a bad policy, a bar, a missing
// approval, a freeze or a window. It gives nil if nothing would. The config need not be cleared.
func MayStart(pool *mcfgv1.MachineConfigPool, s State, config string, disrupts bool, now time.Time) *Wait {
	return decide.MayStart(pool, s, config, disrupts, now)
}

// CheckPolicies reports the errors in the policies of a cluster's pools and between them, and warns
// of what is probably not meant.
func CheckPolicies(pools []*mcfgv1.MachineConfigPool) []Problem { return policy.Check(pools) }

// Simulate forecasts a rollout by running Next against nodes that never fail.
func Simulate(s Simulation) Schedule { return forecast.Run(s) }
