package upgrade

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/poolsync/poolsync/agent/plan/review"
	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/mco"
	"github.com/poolsync/poolsync/render"
	"github.com/poolsync/poolsync/render/diff"
	"github.com/poolsync/poolsync/render/generate"
	"github.com/poolsync/poolsync/rollout/policy"
)

// findReboots gives every pool its reboot, with all that rides along.
func (f *forecaster) findReboots(last *stage) {
	if last.result == nil {
		f.Pools, f.Unknown = nil, true
		return
	}
	riding, files := map[string][]diff.Change{}, f.fileChanges(last)
	for _, pool := range f.Pools {
		riding[pool.Name] = pool.Changes
	}
	f.Pools = nil
	for _, pool := range last.result.Pools {
		name := pool.Object.Name
		difference := diff.PoolDifference{Name: name, Change: diff.Changed}
		difference.Action, difference.Changes = diff.Reboot, slices.Concat([]diff.Change{f.newOS(pool)}, riding[name], files[name])
		if count, known := f.present.Facts.Nodes[name]; known {
			difference.Nodes = &count
		}
		if f.present.Result != nil && f.present.Result.Pool(name) != nil {
			difference.From = f.present.Result.Pool(name).Rendered.Name
		}
		for _, change := range riding[name] {
			difference.Action = diff.Max(difference.Action, change.Action)
		}
		isPending := slices.ContainsFunc(f.Pending, func(pending review.Pending) bool { return pending.Pool == name })
		if len(riding[name]) > 0 || isPending {
			f.note("What else is ahead of pool %s rides along, with no reboot of its own, if it waits until the upgrade rolls that pool.", name)
		}
		f.Pools = append(f.Pools, review.PoolReview{PoolDifference: difference})
	}
	f.noteLag()
	if f.Findings.Err() == nil {
		review.Schedules(f.Pools, f.asUpgradeRolls(last.result), f.proposal.Now)
	}
}

// isStopped says whether a person has paused the pool, in Git or on the cluster.
func (f *forecaster) isStopped(pool *render.PoolRender) bool {
	_, isHeld := pool.Object.Annotations[policy.HoldKey]
	recorded := f.proposal.Known.Status.Pool(pool.Object.Name)
	return (pool.Object.Spec.Paused && !isHeld) || (recorded != nil && !recorded.Paused.IsZero())
}

// newOS is the change that every upgrade brings.
func (f *forecaster) newOS(pool *render.PoolRender) diff.Change {
	change := diff.Change{Kind: diff.OSImage, Path: "osImageURL", Change: diff.Changed, Action: diff.Reboot, Source: "the upgrade"}
	detail := "every upgrade brings a new OS image, so each node drains and reboots once"
	switch steps := len(f.Steps); {
	case f.isStopped(pool):
		detail = "the pool is paused, so it stays on its release; once it is unpaused, each node reboots once for all steps"
	case steps > 1 && mco.IsRequiredForUpgrade(pool.Object):
		detail = fmt.Sprintf("each node reboots %d times, once for each release on the way; the schedule shows the first", steps)
	case steps > 1:
		detail = fmt.Sprintf("each node reboots %d times, or once if the pool is paused or frozen until the last step; the schedule shows one", steps)
	}
	change.Details = []string{detail}
	if pool.Rendered.Annotations[mco.OSImageOverriddenAnnotation] != "" {
		change.Details = append(change.Details, "a MachineConfig overrides the OS image, so the nodes get the new release's only when that image is built on it")
	}
	return change
}

// fileChanges compares the present with the target, if the target's templates are known.
func (f *forecaster) fileChanges(last *stage) map[string][]diff.Change {
	if f.proposal.Options.Templates == nil || f.present.Result == nil {
		return nil
	}
	if !slices.ContainsFunc(slices.Concat(f.present.Declarations.Objects, f.present.Facts.Objects), generate.IsBase) {
		f.note("The cluster's present base is not known here, so the target's files are compared with poolsync's own small tree.")
	}
	changes := map[string][]diff.Change{}
	for _, pool := range diff.Results(f.present.Result, last.result) {
		changes[pool.Name] = slices.DeleteFunc(pool.Changes, func(change diff.Change) bool { return change.Pointless })
	}
	return changes
}

func (f *forecaster) noteLag() {
	for _, finding := range f.present.Findings {
		if finding.Code == decl.CodeStockLag {
			f.note("The stock controller lags behind for %s. The new one catches up, so that change rides along; poolsync check names it.", finding.Object)
		}
	}
}

// asUpgradeRolls takes the policy off the control plane, which does not wait during an upgrade,
// and pauses the pools that only the record knows to be paused.
func (f *forecaster) asUpgradeRolls(result *render.Result) *render.Result {
	rolled := *result
	rolled.Pools = nil
	for _, pool := range result.Pools {
		own := *pool
		own.Object = pool.Object.DeepCopy()
		own.Object.Spec.Paused = f.isStopped(pool)
		if mco.IsRequiredForUpgrade(pool.Object) {
			maps.DeleteFunc(own.Object.Annotations, func(key, _ string) bool { return strings.HasPrefix(key, "poolsync.io/") })
		}
		rolled.Pools = append(rolled.Pools, &own)
	}
	return &rolled
}
