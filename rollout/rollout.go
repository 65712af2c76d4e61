// Package rollout decides which nodes move to a pool's target, when, and why the others wait.
//
// It is pure: no network, disk or clock. The caller observes the cluster, calls Next, stores the
// State that it returns, and only then performs the rest. Each decision is derived afresh, so the
// caller may be killed between any two writes, and any write but the first may fail.
package rollout

import mcfgv1 "github.com/openshift/api/machineconfiguration/v1"

// Assign sorts nodes into pools: master before all, a custom pool before worker, and none for a
// Windows node or one that matches two custom pools. Every pool has an entry.
func Assign(nodes []*Node, pools []*mcfgv1.MachineConfigPool) (byPool map[string][]*Node, conflicts []Conflict) {
	assigned := assignHomes(nodes, pools, nil)
	byPool = make(map[string][]*Node, len(pools))
	for i, pool := range pools {
		byPool[pool.Name] = assigned.Members[i]
	}
	return byPool, assigned.Conflicts
}
