package rollout

// The codes of Wait.Reason. They are part of the output of status and of the metrics.
const (
	ReasonNoTarget         = "no-target"
	ReasonApplying         = "applying"
	ReasonPaused           = "paused"
	ReasonInvalidPolicy    = "invalid-policy"
	ReasonLayered          = "layered"
	ReasonApproval         = "approval"
	ReasonWindow           = "window"
	ReasonWindowClosing    = "window-closing"
	ReasonFreeze           = "freeze"
	ReasonAfter            = "after"
	ReasonAfterHalted      = "after-halted"
	ReasonGateClosed       = "gate-closed"
	ReasonGateUnknown      = "gate-unknown"
	ReasonCanary           = "canary"
	ReasonSoak             = "soak"
	ReasonBudget           = "budget"
	ReasonQuorum           = "quorum"
	ReasonDrainStuck       = "drain-stuck"
	ReasonNodeStuck        = "node-stuck"
	ReasonNodesUnavailable = "nodes-unavailable"
	ReasonNodesJoining     = "nodes-joining"
	ReasonHalted           = "halted"
	ReasonRollingBack      = "rolling-back"
	ReasonRolledBack       = "rolled-back"
	ReasonHoldPending      = "hold-pending"
	ReasonStockTarget      = "stock-target"
	ReasonStockRolling     = "stock-rolling"
	ReasonOverridden       = "overridden"
)

// The values of Event.Reason.
const (
	EventStarted          = "RolloutStarted"
	EventWave             = "SetDesiredConfig"
	EventSoaking          = "SoakStarted"
	EventCompleted        = "RolloutCompleted"
	EventHalted           = "RolloutHalted"
	EventRolledBack       = "RolledBack"
	EventAwaitingApproval = "AwaitingApproval"
	EventOverridden       = "HoldOverridden"
	EventLeaderUnknown    = "EtcdLeaderUnknown"
	EventDrainStuck       = "DrainStuck"
	EventDrift            = "ConfigDrift"
	EventPoolConflict     = "PoolConflict"
)
