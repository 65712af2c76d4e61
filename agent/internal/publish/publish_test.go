package publish

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/poolsync/poolsync/agent/internal/status"
	"github.com/poolsync/poolsync/gitsource/forge"
	"github.com/poolsync/poolsync/rollout"
)

func TestACommitIsGreenOnlyWhenEveryNodeRunsIt(t *testing.T) {
	done := status.Pool{Name: "master", Commit: "good", Phase: rollout.PhaseDone, Nodes: 3, Updated: 3}
	beside := func(pool status.Pool) []status.Pool {
		pool.Name, pool.Nodes = "worker", 5
		return []status.Pool{done, pool}
	}
	green := forge.Status{State: forge.Success, Description: "All 3 nodes run this commit"}
	for name, test := range map[string]struct {
		status status.Status
		want   map[string]forge.Status
	}{
		"done": {status.Status{Pools: []status.Pool{done}}, map[string]forge.Status{"good": green}},
		"paused": {
			status.Status{Pools: beside(status.Pool{Commit: "good", Phase: rollout.PhaseWaiting, Updated: 1, Reason: "paused", Message: "paused by a person"})},
			map[string]forge.Status{"good": {State: forge.Pending, Description: "4 of 8 nodes run this commit; worker: paused by a person"}},
		},
		"a pool is done with an older commit": {
			status.Status{Pools: beside(status.Pool{Commit: "older", Phase: rollout.PhaseDone, Updated: 5})},
			map[string]forge.Status{"good": {State: forge.Pending, Description: "3 of 8 nodes run this commit"}},
		},
		"halted": {
			status.Status{Pools: beside(status.Pool{Commit: "good", Phase: rollout.PhaseHalted, Failed: true, Message: "worker-0 degraded"})},
			map[string]forge.Status{"good": {State: forge.Failure, Description: "worker: worker-0 degraded"}},
		},
		"a broken commit follows": {
			status.Status{Pools: []status.Pool{done}, Problem: &status.Problem{Commit: "bad", Reason: "invalid-commit", Message: "a.yaml:1: first\nb.yaml:2: second"}},
			map[string]forge.Status{"good": green, "bad": {State: forge.Failure, Description: "a.yaml:1: first"}},
		},
		"a commit waits for an upgrade": {
			status.Status{Pools: []status.Pool{done}, Problem: &status.Problem{Commit: "next", Waiting: true, Message: "upgrading"}},
			map[string]forge.Status{"good": green, "next": {State: forge.Pending, Description: "upgrading"}},
		},
		"a passing fault": {
			status.Status{Pools: []status.Pool{done}, Problem: &status.Problem{Commit: "good", Reason: "sync-failed", Message: "timed out"}},
			map[string]forge.Status{"good": green},
		},
	} {
		test.status.Commit = "good"
		if difference := cmp.Diff(test.want, commitStatuses(&test.status)); difference != "" {
			t.Errorf("%s:\n%s", name, difference)
		}
	}
}
