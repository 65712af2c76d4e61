package rollout

// The codes of Wait.Reason. They are part of the output of status and of the metrics, and their comments are the manual's.
const (
	ReasonNoTarget         = "no-target"         // No commit has been synced for the pool yet.
	ReasonApplying         = "applying"          // A commit is being applied. It ends with that sync.
	ReasonPaused           = "paused"            // A person, or Git, has paused it. Run "poolsync resume", or commit.
	ReasonInvalidPolicy    = "invalid-policy"    // Its live annotations or its maxUnavailable are wrong. Correct them.
	ReasonLayered          = "layered"           // It uses on-cluster layering, so only the stock controller moves its nodes.
	ReasonApproval         = "approval"          // Its target is not approved. Run "poolsync approve".
	ReasonWindow           = "window"            // It is outside its windows. Wait for the time given, or run "poolsync resume --now".
	ReasonWindowClosing    = "window-closing"    // A node would not finish before the window closes. The same.
	ReasonFreeze           = "freeze"            // It is in a freeze. The same.
	ReasonAfter            = "after"             // An earlier pool is not done.
	ReasonAfterHalted      = "after-halted"      // An earlier pool is halted. Fix, revert or retry there.
	ReasonAfterCluster     = "after-cluster"     // An earlier cluster has not run the commit for long enough, or has failed on it. "poolsync resume --now" overrides that.
	ReasonGateClosed       = "gate-closed"       // Its gate query returns something.
	ReasonGateUnknown      = "gate-unknown"      // Its gate cannot be asked.
	ReasonCanary           = "canary"            // Its canaries are under way, or cannot start.
	ReasonSoak             = "soak"              // Its canaries are soaking, until the time given.
	ReasonBudget           = "budget"            // Nodes that are down for other reasons use up maxUnavailable.
	ReasonQuorum           = "quorum"            // The control plane can spare no more nodes.
	ReasonDrainStuck       = "drain-stuck"       // A pod cannot be evicted. Free the pod or the disruption budget that is named.
	ReasonNodeStuck        = "node-stuck"        // A node is failing, and no config heals it. Take the step that is named.
	ReasonNodesUnavailable = "nodes-unavailable" // The nodes that are left are cordoned, NotReady or drifted.
	ReasonNodesJoining     = "nodes-joining"     // A node has no config yet.
	ReasonHalted           = "halted"            // A node failed, and the target is blocked. Fix it, revert it, or run "poolsync retry".
	ReasonRollingBack      = "rolling-back"      // The same, and nodes are going back.
	ReasonRolledBack       = "rolled-back"       // The same, and they are back.
	ReasonHoldPending      = "hold-pending"      // The stock controller has yet to see the pause. It takes seconds.
	ReasonStockTarget      = "stock-target"      // The pool's render has changed, and poolsync has yet to check it. This is the usual wait after another's change; in guard mode it lasts for `--quiet-period`.
	ReasonStockRolling     = "stock-rolling"     // The stock controller is moving its nodes.
	ReasonUpgrade          = "upgrade"           // An upgrade has begun, and is about to give it a new target.
	ReasonOperatorPause    = "operator-pause"    // The SR-IOV operator has paused it.
	ReasonDisruptionPolicy = "disruption-policy" // The operator has yet to copy a new node disruption policy to its status.
	ReasonStateLost        = "state-lost"        // The agent found its holds, but not its state. Check the target, and run "poolsync resume".
	ReasonRefused          = "refused"           // The node daemon would refuse the move. Fix or revert it.
	ReasonNodeError        = "node-error"        // A node reports an error that may yet pass.
	ReasonTuning           = "tuning"            // Its tuning is yet to be written, or the Node Tuning Operator is at work.
	ReasonTuningStalled    = "tuning-stalled"    // That operator has not finished in time. Fix the node that is named, revert, or run "poolsync resume --now".
	ReasonMismatch         = "render-mismatch"   // The stock render is not the predicted one. Read the difference, then fix Git or run "poolsync approve".
	ReasonOverridden       = "overridden"        // A person has released it, and the stock controller is moving its nodes.
)

// The values of Event.Reason.
const (
	EventStarted          = "RolloutStarted"      // The first node starts.
	EventWave             = "SetDesiredConfig"    // A wave starts, or a revert heals a node.
	EventSoaking          = "SoakStarted"         // The canaries are done and Ready.
	EventCompleted        = "RolloutCompleted"    // Every node runs the target.
	EventHalted           = "RolloutHalted"       // A node has failed.
	EventRolledBack       = "RolledBack"          // The last node is back.
	EventAwaitingApproval = "AwaitingApproval"    // A target first waits for approval.
	EventOverridden       = "HoldOverridden"      // A person has released a held pool.
	EventHoldRestored     = "HoldRestored"        // Someone unpaused a held pool, and poolsync has paused it again.
	EventBreach           = "PolicyBreach"        // The stock controller has started a node against the policy.
	EventUpgradeOwed      = "UpgradeOwed"         // A target that brings a new release first waits.
	EventHarmlessWaits    = "HarmlessChangeWaits" // A change that needs no drain first waits behind one that does.
	EventLeaderUnknown    = "EtcdLeaderUnknown"   // The control plane starts without knowing its leader.
	EventDrainStuck       = "DrainStuck"          // A node's drain is blocked.
	EventDrift            = "ConfigDrift"         // A node's daemon has found its disk changed.
	EventPoolConflict     = "PoolConflict"        // A node matches two custom pools.
)
