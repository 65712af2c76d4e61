package status

import (
	"testing"
	"time"

	"github.com/poolsync/poolsync/render/record"
	"github.com/poolsync/poolsync/rollout"
)

func TestAPoolThatIsStuckKeepsNoOtherFromTheRecord(t *testing.T) {
	now := time.Date(2027, 3, 1, 9, 0, 0, 0, time.UTC)
	worker := PoolStatus{Name: "worker", Commit: "good", Target: "w", Phase: rollout.PhaseDone, recorded: record.PoolStatus{Name: "worker", State: record.Done}}
	for name, test := range map[string]struct {
		pool       PoolStatus
		isRecorded bool
	}{
		"it never got a target":            {PoolStatus{Reason: rollout.ReasonNoTarget}, true},
		"its first render is a mismatch":   {PoolStatus{Reason: rollout.ReasonMismatch}, true},
		"a sync found another render":      {PoolStatus{Target: "i", Reason: rollout.ReasonStockTarget, Mismatch: &Mismatch{}}, true},
		"no sync has cleared it for long":  {PoolStatus{Target: "i", Reason: rollout.ReasonStockTarget, Since: now.Add(-time.Hour)}, true},
		"a sync is about to look at it":    {PoolStatus{Target: "i", Reason: rollout.ReasonStockTarget, Since: now}, false},
		"a node of it has failed to join":  {PoolStatus{Target: "i", Reason: rollout.ReasonNodesJoining, Settled: true}, true},
		"a node of it is expected to join": {PoolStatus{Target: "i", Reason: rollout.ReasonNodesJoining}, false},
	} {
		test.pool.Phase, test.pool.recorded = rollout.PhaseWaiting, record.PoolStatus{Name: "infra", State: record.Waiting}
		recorded := (&Status{Mode: "alongside", Commit: "good", Pools: []PoolStatus{test.pool, worker}}).Record(now)
		switch {
		case (recorded != nil) != test.isRecorded:
			t.Errorf("%s: the record is %+v", name, recorded)
		case recorded == nil:
		case recorded.Pool("worker").State != record.Done || recorded.Pool("infra").Reason != test.pool.Reason:
			t.Errorf("%s: the pools are %+v", name, recorded.Pools)
		case len(recorded.Runs()) > 0:
			t.Errorf("%s: other clusters would take the commit for run", name)
		}
	}
	unsynced := &Status{Mode: "alongside", Pools: []PoolStatus{{Name: "worker", Phase: rollout.PhaseWaiting, Reason: rollout.ReasonNoTarget}}}
	if recorded := unsynced.Record(now); recorded != nil {
		t.Errorf("before the first sync the record is %+v", recorded)
	}
}
