package render

import (
	"errors"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"

	"github.com/poolsync/poolsync/render/internal/cost"
	"github.com/poolsync/poolsync/render/internal/diff"
	"github.com/poolsync/poolsync/render/internal/veil"
)

type (
	// Action is the most that a change does to a node. Its method Exceeds orders actions.
	Action = cost.Action
	// Difference is all that differs between two rendered MachineConfigs.
	Difference = diff.Difference
	// Change is one thing that differs on a node.
	Change = diff.Change
	// PoolDifference is how one pool differs between two renders.
	PoolDifference = diff.Pool
)

// The actions, cheapest first.
const (
	None    = cost.None
	Reload  = cost.Reload
	Restart = cost.Restart
	Drain   = cost.Drain
	Reboot  = cost.Reboot
	Refused = cost.Refused
)

// What can happen to a pool, or to a thing on a node.
const (
	Added   = diff.Added
	Changed = diff.Changed
	Removed = diff.Removed
)

// Compare says what a node does to go from one rendered MachineConfig to
// another, under the disruption policy of the MachineConfiguration among the
// objects. The changes name paths, and hold neither contents nor sources.
func Compare(before, after *mcfgv1.MachineConfig, objects []*Object) (*Difference, error) {
	return diff.Configs(before, after, objects, nil)
}

// Describe gives the decoded difference of two rendered MachineConfigs, safe to
// show and to store. It shows only text that r vouches for, and other versions
// of the files that only controllers set in r.
func Describe(before, after *mcfgv1.MachineConfig, r *Result) string {
	cover := veil.NewForVariants(r, nil)
	difference, err := diff.Configs(before, after, r.Objects, cover)
	switch {
	case err != nil:
		return cover.Secrets.Redact(err.Error()) + "\n"
	case len(difference.Changes) == 0 && before.Name != after.Name:
		return "the same files and units, in another order\n"
	}
	return cover.Secrets.Redact(difference.Text())
}

// Diff gives the pools that differ between two renders, sorted by name, with
// decoded differences and the declarations behind them. Secrets and the
// contents of others' MachineConfigs are withheld.
func Diff(before, after *Result) []PoolDifference { return diff.Results(before, after) }

// Standing gives the pools' current renders as a Result, for Diff to compare
// next with when the declarations behind them are not at hand.
func Standing(f *Facts, next *Result) (*Result, error) {
	if len(f.Current) == 0 {
		return nil, errors.New("the facts hold no current render")
	}
	return diff.Standing(f, next)
}
