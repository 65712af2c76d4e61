package rollout_test

import (
	"testing"
	"time"
)

func TestTheEstimateCountsEverySoakAhead(t *testing.T) {
	w := newWorld(t, direct)
	w.addPool("early", 1, "soak=1h")
	w.addPool("worker", 1, "after=early")
	w.commit("b")
	w.run(time.Minute)
	expect(w, "the estimate of a pool that soaks at its end", w.report("early").Estimate, nodeTime+time.Hour)
	expect(w, "the estimate of the pool after it", w.report("worker").Estimate, 2*nodeTime+time.Hour)
	w.run(nodeTime + 30*time.Minute)
	if early, after := w.report("early").Estimate, w.report("worker").Estimate; early < 29*time.Minute || after != early+nodeTime {
		t.Errorf("half way through the soak the estimates are %s and %s", early, after)
	}
}
