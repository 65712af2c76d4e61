package state

import "time"

// Reason is the stable code of a Problem.
type Reason string

// The reasons for which a commit is not applied. Their comments are the manual's.
const (
	SourceUnavailable Reason = "source-unavailable"       // The repository, branch, tag or a remote base cannot be fetched. It is tried again, up to 2 minutes apart.
	Unverified        Reason = "unverified-commit"        // It lacks a signature by a trusted key.
	Invalid           Reason = "invalid-commit"           // It fails to load, check or render, or the API server refuses it. Fix it.
	Conflict          Reason = "ownership-conflict"       // Another tool manages one of its objects. Sync with "--adopt", or use guard mode.
	NeedsAdopt        Reason = "needs-adopt"              // It is a first sync, and would move nodes. Sync with "--adopt".
	NeedsConfirmation Reason = "prune-needs-confirmation" // It would remove most of what poolsync manages. Run "poolsync approve --prune COMMIT".
	Rejected          Reason = "rejected"                 // The cluster refused it halfway, and it was put back. Fix it, or run "poolsync retry".
	SyncFailed        Reason = "sync-failed"              // The rendered branch cannot be pushed, or the API server failed. The same.
	ControlPlaneWaits Reason = "control-plane-waits"      // A control-plane pool that it changes may not start yet.
	TuningWaits       Reason = "tuning-waits"             // A pool whose tuning it changes may not start yet. The rest of it is applied.
	UpgradeRunning    Reason = "upgrade-running"          // The cluster is upgrading. It is applied afterwards.
	DiffersFromGit    Reason = "differs-from-git"         // In guard or observe mode, the other tool has not applied all of it.
	RendersOtherwise  Reason = "renders-otherwise"        // In direct mode, a new poolsync renders the last commit otherwise. Run "poolsync approve --reread".
	ModelMismatch     Reason = "model-mismatch"           // In direct mode, the cluster's own renders contradict poolsync's model of its release, or tuning has drifted and its render would be a guess.
)

// Problem is a commit that is not applied, and why.
type Problem struct {
	Commit  string    `json:"commit,omitempty"`
	Reason  Reason    `json:"reason"`
	Message string    `json:"message"`
	Since   time.Time `json:"since"`
	Until   time.Time `json:"until,omitzero"`
	// Awaited holds the name of what each pool that the commit waits for would get.
	Awaited map[string]string `json:"awaited,omitempty"`
	// Renders holds the name that the waiting commit would give each pool that it changes.
	Renders map[string]string `json:"renders,omitempty"`
	// BroughtBy holds the first commit that gave each of those.
	BroughtBy map[string]string `json:"broughtBy,omitempty"`
	// Tunings holds a stamp of what those names do not show of each tuned pool's tuning.
	Tunings map[string]string `json:"tunings,omitempty"`
	// Unpromoted names those of the Awaited pools that wait for another cluster.
	Unpromoted []string `json:"unpromoted,omitempty"`
	// AdoptsFor is the source for which a person has allowed the waiting commit to adopt, if any.
	AdoptsFor string `json:"adoptsFor,omitempty"`
	// Cause is set for a fault that a retry may cure. It is not stored.
	Cause error `json:"-"`
}

// Waiting says that nothing is wrong: the commit only waits its turn.
func (p *Problem) Waiting() bool {
	return p.Reason == ControlPlaneWaits || p.Reason == TuningWaits || p.Reason == UpgradeRunning || p.Reason == DiffersFromGit
}

func (p *Problem) Error() string { return p.Message }
func (p *Problem) Unwrap() error { return p.Cause }

// DueFor gives when a commit that waits for the control plane is to be applied, if it then gives
// another pool a new target. Else it is zero. p may be nil.
func (p *Problem) DueFor(pool string) time.Time {
	if p == nil || p.Reason != ControlPlaneWaits || p.Renders[pool] == "" || p.Awaited[pool] != "" {
		return time.Time{}
	}
	return p.Until
}
