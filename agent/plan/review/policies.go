package review

import (
	"slices"

	"github.com/poolsync/poolsync/render/diff"
	"github.com/poolsync/poolsync/rollout/policy"
)

// PolicyChange is a setting of one pool's rollout policy that the proposal changes.
type PolicyChange struct {
	Pool string `json:"name"`
	policy.Change
}

func (r *reviewer) comparePolicies() {
	for _, next := range r.after.Pools {
		name := next.Object.Name
		nodes, known := r.after.Facts.Nodes[name]
		if !known {
			nodes = uncounted
		}
		if old := r.before.Pool(name); old != nil {
			for _, change := range policy.Compare(old.Object, next.Object, nodes, r.Now) {
				r.review.Policies = append(r.review.Policies, PolicyChange{name, change})
			}
		}
	}
	r.review.Disruption = diff.CompareRules(diff.DaemonOf(r.before), diff.DaemonOf(r.after))
}

// doubtUnseenWaits is for the pools of which nobody can tell from here whether a change waits.
func (r *reviewer) doubtUnseenWaits() {
	dearer := slices.ContainsFunc(r.review.Disruption, func(rule diff.RuleChange) bool { return rule.To.Exceeds(rule.From) })
	var pools []string
	for _, pool := range r.after.Pools {
		name := pool.Object.Name
		released := slices.ContainsFunc(r.review.Policies, func(p PolicyChange) bool { return p.Pool == name && p.Releases() })
		if c := r.courses[name]; c != nil && !c.tracked && (dearer || released) {
			pools = append(pools, name)
		}
	}
	if len(pools) > 0 {
		r.review.suspect(Suspect{"a change that waits", pools},
			"Without the status on the rendered branch, or the cluster, it is not known whether a change waits. One that does may now start sooner or cost more.")
	}
}
