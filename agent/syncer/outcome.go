package syncer

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/poolsync/poolsync/agent/plan"
	"github.com/poolsync/poolsync/agent/state"
	"github.com/poolsync/poolsync/internal/decl"
)

// Outcome is what one pass found and did.
type Outcome struct {
	Mode state.Mode
	// Commit is the commit that is now enforced, or would be after a dry run.
	Commit string
	// Recorded is the commit that this pass added to the rendered branch, and Subject its subject.
	Recorded, Subject string
	Changes           []Change
	Pools             []PoolChange
	// Findings are the newest commit's, errors included.
	Findings decl.Findings
	Notes    []string
	// Problem says why the newest commit is not applied.
	Problem *state.Problem
	// WakeAt is when another pass is due even if nothing changes.
	WakeAt time.Time
	// OSImageOverridden names the pools that do not run the release's OS image.
	OSImageOverridden []string
}

// Change is one object that a pass changes, or would.
type Change struct {
	Object string
	Verb   string
	Fields []string
	// Drift is set if the cluster had left what was applied. By names who did that, if known.
	Drift bool
	By    string
	// Left is set for drift that is only reported.
	Left bool
}

// PoolChange is a pool whose target changes.
type PoolChange struct {
	plan.Move
	// Diff is the decoded difference, with secrets withheld. Only a dry run has it.
	Diff string
}

func (o *Outcome) due(now time.Time) bool { return !o.WakeAt.IsZero() && !now.Before(o.WakeAt) }

// Changed says whether the pass did, or would do, anything.
func (o *Outcome) Changed() bool { return o.Recorded != "" || len(o.Changes) > 0 || len(o.Pools) > 0 }

// Then gives one outcome for this pass and a later one. Either may be nil.
func (o *Outcome) Then(next *Outcome) *Outcome {
	if o == nil || next == nil {
		return cmp.Or(next, o)
	}
	both := *next
	if both.Recorded == "" {
		both.Recorded, both.Subject = o.Recorded, o.Subject
	}
	if next.Problem == nil || next.Problem.Reason != state.Rejected {
		// The first pass saw the pools before anything was applied.
		both.Pools = slices.Clone(next.Pools)
		for i, pool := range both.Pools {
			if first := slices.IndexFunc(o.Pools, func(first PoolChange) bool { return first.To == pool.To }); first >= 0 {
				both.Pools[i] = o.Pools[first]
			}
		}
		both.Changes = slices.Clone(o.Changes)
		for _, change := range next.Changes {
			if !slices.ContainsFunc(both.Changes, func(known Change) bool { return known.Object == change.Object }) {
				both.Changes = append(both.Changes, change)
			}
		}
	}
	return &both
}

// Cause says how a drifted object came to differ.
func (c Change) Cause() string {
	if c.Verb == string(plan.Create) {
		return "someone deleted it"
	}
	return cmp.Or(c.By, "someone") + " changed " + strings.Join(c.Fields, ", ")
}
