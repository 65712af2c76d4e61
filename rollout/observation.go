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
	// Watching is true if no pool is ours to hold or roll: in observe mode, and after a release.
	Watching bool
	// Unattended is true if no decision will follow this one. No node starts, and open pools are held.
	Unattended bool
	// Nodes may be in any order. Each may lag behind others' writes, but never behind our own.
	Nodes []*Node
	Pools []LivePool
	// State is as it was last stored.
	State State
	// Memory is that of the last Decision whose State was stored, or nil after a start.
	Memory *Memory
	// Applying is Sync's mark: no node starts and no hold lifts. Drains in hand go on.
	Applying bool
	// Price says what a move between two configs costs. It is asked once per pair and decision. Nil
	// means that every move disrupts.
	Price func(from, to string) Cost
	// ReleaseOf gives the OpenShift version that a config was rendered for. It is asked during an Upgrade.
	ReleaseOf func(config string) string
	// Upgrade is the version that the cluster is on its way to, or "".
	Upgrade string
	// CommitAwaitsUpgrade is true while a commit is kept back until an upgrade has ended.
	CommitAwaitsUpgrade bool
	// DisruptionPolicyStale is true until the operator has copied that policy to where the daemons read it.
	DisruptionPolicyStale bool
	// ErrorGrace is the least time that a daemon's error must stand to be a failure, since it reports
	// every passing one too. With zero each error is one.
	ErrorGrace time.Duration
	// Gates holds the last answer to each pool's gate query, by pool.
	Gates map[string]Gate
	// Upstreams holds the last answers on the clusters that pools come after.
	Upstreams []Upstream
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
	// PausedByPerson is true for any pause but our own hold. PauseOutlastsHold adds that the pause
	// is in spec.paused under another's name, and so stays when our hold goes.
	PausedByPerson, PauseOutlastsHold bool
	// PausedByOperator names an operator that has the pool paused for work of its own, or is "".
	PausedByOperator string
	Mark             Mark
	// Expected is the target that a sync under way is giving the pool, or "".
	Expected string
	// InputChanged and PolicyChanged are true until a sync has looked at that change.
	InputChanged, PolicyChanged bool
	// Blocked is Sync's reason why no node may go forward and no hold may lift. A rollback still may.
	Blocked *Wait
	// AppliedByOthers is true where another tool applies Git, so that any change may be a commit's.
	AppliedByOthers bool
	// AwaitsTuning is true while a change of its tuning is kept back that may reboot its nodes.
	AwaitsTuning bool
	// CommitDue is when a commit that waits for the control plane will give this pool a new target, or zero.
	CommitDue time.Time
	// Layered is true when a MachineOSConfig names the pool. Only the stock controller can move its nodes.
	Layered bool
}

// Mark is what the annotation poolsync.io/hold says.
type Mark string

// The marks. The last two are the annotation's very value.
const (
	MarkNone Mark = ""
	MarkHeld Mark = "held"
	// MarkOpen is on a pool that we have unpaused for the stock controller to roll.
	MarkOpen Mark = "open"
	// MarkReleased is how a person frees a pool until its present target is done.
	MarkReleased Mark = "released"
)

// Cost is what a move between two configs means for a node.
type Cost struct {
	// Disrupts is true for a drain or a reboot, and when that is not known.
	Disrupts bool
	// Refused is true if the daemon would fail on the move.
	Refused bool
	// Upgrades is true if the two differ in their release, or in the OS image that comes with it.
	Upgrades bool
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
