package status

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/poolsync/poolsync/gitsource/forge"
	"github.com/poolsync/poolsync/rollout"
)

func TestACommitIsGreenOnlyWhenEveryNodeRunsIt(t *testing.T) {
	done := PoolStatus{Name: "master", Commit: "good", Phase: rollout.PhaseDone, Nodes: 3, Updated: 3}
	beside := func(pool PoolStatus) []PoolStatus {
		pool.Name, pool.Nodes = "worker", 5
		return []PoolStatus{done, pool}
	}
	green := forge.Status{State: forge.Success, Description: "All 3 nodes run this commit"}
	for name, test := range map[string]struct {
		status Status
		want   map[string]forge.Status
	}{
		"done": {Status{Pools: []PoolStatus{done}}, map[string]forge.Status{"good": green}},
		"paused": {
			Status{Pools: beside(PoolStatus{Commit: "good", Phase: rollout.PhaseWaiting, Updated: 1, Reason: "paused", Message: "paused by a person"})},
			map[string]forge.Status{"good": {State: forge.Pending, Description: "4 of 8 nodes run this commit; worker: paused by a person"}},
		},
		"a pool is done with an older commit": {
			Status{Pools: beside(PoolStatus{Commit: "older", Phase: rollout.PhaseDone, Updated: 5})},
			map[string]forge.Status{"good": {State: forge.Pending, Description: "3 of 8 nodes run this commit"}},
		},
		"halted": {
			Status{Pools: beside(PoolStatus{Commit: "good", Phase: rollout.PhaseHalted, Failed: true, Message: "worker-0 degraded"})},
			map[string]forge.Status{"good": {State: forge.Failure, Description: "worker: worker-0 degraded"}},
		},
		"the pool that failed comes before one that waits for it": {
			Status{Pools: []PoolStatus{
				{Name: "infra", Phase: rollout.PhaseWaiting, Reason: rollout.ReasonAfterHalted, Failed: true, Message: "rolls after worker"},
				{Name: "worker", Phase: rollout.PhaseRollingBack, Reason: rollout.ReasonRollingBack, Failed: true, Message: "worker-0 degraded"},
			}},
			map[string]forge.Status{"good": {State: forge.Failure, Description: "worker: worker-0 degraded"}},
		},
		"a broken commit follows": {
			Status{Pools: []PoolStatus{done}, Problem: &Problem{Commit: "bad", Reason: "invalid-commit", Message: "a.yaml:1: first\nb.yaml:2: second"}},
			map[string]forge.Status{"good": green, "bad": {State: forge.Failure, Description: "a.yaml:1: first"}},
		},
		"a commit waits for an upgrade": {
			Status{Pools: []PoolStatus{done}, Problem: &Problem{Commit: "next", Waiting: true, Message: "upgrading"}},
			map[string]forge.Status{"good": green, "next": {State: forge.Pending, Description: "upgrading"}},
		},
		"a passing fault": {
			Status{Pools: []PoolStatus{done}, Problem: &Problem{Commit: "good", Reason: "sync-failed", Message: "timed out"}},
			map[string]forge.Status{"good": green},
		},
	} {
		test.status.Commit = "good"
		if difference := cmp.Diff(test.want, commitStatuses(&test.status)); difference != "" {
			t.Errorf("%s:\n%s", name, difference)
		}
	}
}
