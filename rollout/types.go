package rollout

import (
	"github.com/poolsync/poolsync/rollout/internal/model"
	"github.com/poolsync/poolsync/rollout/internal/policy"
)

// What goes into a decision.
type (
	// Observation is everything that a decision depends on.
	Observation = model.Observation
	// Node is what a decision needs of a Kubernetes node.
	Node = model.Node
	// Pool is a live pool and what the agent knows about it.
	Pool = model.Pool
	// Gate is an answer to a pool's gate query.
	Gate = model.Gate
	// State is what rollouts must remember across restarts.
	State = model.State
	// PoolState is the State of one pool.
	PoolState = model.PoolState
	// Memory goes from one decision to the next, and may be lost.
	Memory = model.Memory
)

// What comes out of one.
type (
	// Decision is what to do now.
	Decision = model.Decision
	// NodeUpdate is one conditional patch of a node.
	NodeUpdate = model.NodeUpdate
	// Drain asks for a node's pods to be evicted.
	Drain = model.Drain
	// Conflict is a node that matches several custom pools.
	Conflict = model.Conflict
	// PoolReport is where a pool stands, and what is to be written to it.
	PoolReport = model.PoolReport
	// Phase is where a pool stands, in a word.
	Phase = model.Phase
	// Hold is what to do with our pause on a pool.
	Hold = model.Hold
	// Wait says why a pool does not go on.
	Wait = model.Wait
	// Event is something to tell people once.
	Event = model.Event
	// Visit records that a node reached a config.
	Visit = model.Visit
)

// Policies and forecasts.
type (
	// Problem is a fault in a policy.
	Problem = policy.Problem
	// Simulation is a change to forecast.
	Simulation = model.Simulation
	// SimulatedPool is a pool whose nodes all have to move.
	SimulatedPool = model.SimulatedPool
	// Schedule is the forecast of a rollout.
	Schedule = model.Schedule
	// PoolSchedule is the forecast for one pool.
	PoolSchedule = model.PoolSchedule
	// Wave is a number of nodes that move together.
	Wave = model.Wave
	// Span is a stretch of time.
	Span = model.Span
)

// HoldAnnotation marks our pause on a live pool. It does not belong in Git.
const HoldAnnotation = policy.HoldKey

// The phases of a pool.
const (
	PhaseDone        = model.PhaseDone
	PhaseRolling     = model.PhaseRolling
	PhaseSoaking     = model.PhaseSoaking
	PhaseWaiting     = model.PhaseWaiting
	PhaseRollingBack = model.PhaseRollingBack
	PhaseHalted      = model.PhaseHalted
)

// What can be done with a hold.
const (
	HoldKeep    = model.HoldKeep
	HoldTake    = model.HoldTake
	HoldLift    = model.HoldLift
	HoldAbandon = model.HoldAbandon
)

// The codes of Wait.Reason that callers act on. The manual lists them all.
const (
	ReasonPaused        = model.ReasonPaused
	ReasonWindow        = model.ReasonWindow
	ReasonWindowClosing = model.ReasonWindowClosing
	ReasonFreeze        = model.ReasonFreeze
	ReasonApproval      = model.ReasonApproval
	ReasonAfter         = model.ReasonAfter
	ReasonGateUnknown   = model.ReasonGateUnknown
	ReasonLayered       = model.ReasonLayered
	ReasonOverridden    = model.ReasonOverridden
	ReasonHoldPending   = model.ReasonHoldPending
)

// The values of Event.Reason that are worth a notification.
const (
	EventStarted          = model.EventStarted
	EventCompleted        = model.EventCompleted
	EventHalted           = model.EventHalted
	EventRolledBack       = model.EventRolledBack
	EventAwaitingApproval = model.EventAwaitingApproval
	EventOverridden       = model.EventOverridden
)

// CodeAfterUnknown is the Problem.Code of an "after" that names no known pool. A caller that may not
// know every pool of the cluster should make it a warning.
const CodeAfterUnknown = policy.CodeAfterUnknown
