package rollout

import (
	"time"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
)

// Observation is everything that a decision depends on. Nothing in it is changed.
type Observation struct {
	Now time.Time
	// Alongside is true beside a running stock controller, and false in direct mode.
	Alongside bool
	// Nodes may be in any order. Each may lag behind others' writes, but never behind our own.
	Nodes []*Node
	Pools []LivePool
	// State is as it was last stored.
	State State
	// Memory is that of the last Decision whose State was stored, or nil after a start.
	Memory *Memory
	// Applying is Sync's mark: no node starts and no hold lifts. Drains in hand go on.
	Applying bool
	// Disrupts says whether a move between two configs drains or reboots, and true when it does not
	// know. It is asked once per pair and decision. Nil means that every move does.
	Disrupts func(from, to string) bool
	// Gates holds the last answer to each pool's gate query, by pool.
	Gates map[string]Gate
	// EtcdLeader and OwnNode are node names, "" when unknown.
	EtcdLeader, OwnNode string
	// SingleNode is true on a single-node cluster, which is never drained.
	SingleNode bool
	// Topology is the control-plane topology that nodes are told in direct mode; "" tells nothing.
	Topology string
	// MastersSchedulable is the Scheduler's setting, for direct mode; nil leaves masters as they are.
	MastersSchedulable *bool
	// StuckDrains says by node what blocks its drain, such as
	// "pod ns/x is protected by disruption budget ns/y".
	StuckDrains map[string]string
}

// LivePool is a live pool and what the agent knows about it.
type LivePool struct {
	// Object gives the selector, the budget and, in its annotations, the policy.
	Object *mcfgv1.MachineConfigPool
	// PausedByPerson is true for any pause but our own hold.
	PausedByPerson bool
	// Held is true when our hold annotation is on the pool, whether or not it is still paused.
	Held bool
	// Blocked is Sync's reason why no node may go forward and no hold may lift. A rollback still may.
	Blocked *Wait
	// Layered is true when a MachineOSConfig names the pool. Its nodes are not ours to move.
	Layered bool
}

// Gate is an answer to a pool's gate query.
type Gate struct {
	Query   string
	Checked time.Time
	// Closed is true when the query returned something, and Failed when it could not be asked.
	Closed, Failed bool
	// Detail says what was returned, or what went wrong.
	Detail string
}

// An answer is asked for again after GateRefresh, and no longer counts after GateMaxAge.
const (
	GateRefresh = 15 * time.Second
	GateMaxAge  = 2 * GateRefresh
)
