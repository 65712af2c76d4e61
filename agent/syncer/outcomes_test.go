package syncer

import (
	"slices"
	"testing"

	"github.com/poolsync/poolsync/render/diff"
	"github.com/poolsync/poolsync/render/record"
)

func TestAnOutcomeCostsWhatItTookFromWhatTheNodesRan(t *testing.T) {
	type pool = record.PoolStatus
	// Leaving a reboots a node. From b to c is free.
	price := func(from []string, _ string) diff.Action {
		if slices.Contains(from, "a") {
			return diff.Reboot
		}
		return diff.None
	}
	done := pool{Runs: []string{"c"}, Target: "c", State: record.Done}
	for name, story := range map[string][]pool{
		"the last target was never recorded as waiting": {{Runs: []string{"a"}, Target: "b", Action: diff.Reboot, State: record.Waiting}, done},
		"it was recorded before it had a price":         {{Runs: []string{"a"}, Target: "c", State: record.Waiting}, done},
		"the nodes that were left cost less": {
			{Runs: []string{"a", "b"}, Target: "c", Action: diff.Reboot, State: record.Rolling},
			{Runs: []string{"b", "c"}, Target: "c", Action: diff.None, State: record.Waiting},
			done,
		},
	} {
		var recorded *record.Status
		for _, step := range story {
			recorded = continuing(recorded, record.Status{Pools: []pool{step}}, price)
		}
		if got := recorded.Pools[0].Action; got != diff.Reboot {
			t.Errorf("%s: the action is %q", name, got)
		}
	}
}
