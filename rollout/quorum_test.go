package rollout_test

import (
	"testing"
	"time"

	"github.com/poolsync/poolsync/rollout"
)

// mostNotReady lets an hour pass, and gives the most nodes that were NotReady at once.
func (w *world) mostNotReady() (most int) {
	for range 60 {
		w.run(time.Minute)
		notReady := 0
		for _, m := range w.nodes {
			if !m.Ready {
				notReady++
			}
		}
		most = max(most, notReady)
	}
	return most
}

func TestDegradedMastersAreHealedOnlyAsTheQuorumAllows(t *testing.T) {
	inBothModes(t, func(w *world) {
		w.addPool("master", 5, "maxUnavailable=2")
		w.commit("refused")
		w.run(time.Minute)
		w.expectNodes("master", "3 a, 2 a>refused")
		w.node("master-4").power(false, w.now)
		w.commit("c")
		if w.mode == alongside {
			w.stockPass()
		}
		// The second decision finds the first node sent, and still degraded by its old error.
		w.agentPass()
		w.agentPass()
		w.expectNodes("master", "3 a, 1 a>c, 1 a>refused")
		expect(w, "the most masters down at once", w.mostNotReady(), 2)
		w.node("master-4").power(true, w.now)
		w.run(time.Hour)
		w.expectDone("master", "c")
	})
}

func TestMastersThatStartedTogetherDrainInTurnOnceAnotherHasFailed(t *testing.T) {
	w := newWorld(t, direct)
	w.addPool("master", 5, "maxUnavailable=2")
	w.commit("b")
	w.agentPass()
	w.expectNodes("master", "3 a, 2 a>b")
	w.node("master-4").power(false, w.now)
	expect(w, "the most masters down at once", w.mostNotReady(), 2)
	w.expectNodes("master", "1 a, 4 b")
}

func TestADrainedMasterCountsBeforeItIsSeenToBeGone(t *testing.T) {
	w := newWorld(t, direct)
	w.addPool("master", 5, "maxUnavailable=2")
	w.commit("b")
	w.agentPass()
	w.node("master-4").power(false, w.now)
	w.run(time.Second)
	// A node that reboots stays Ready until its heartbeats are missed.
	w.node("master-0").setReady(true, w.now)
	w.run(time.Minute)
	expect(w, "the reboots of the second master", w.node("master-1").reboots, 0)
	w.expectWait("master", "quorum", "master-0 is updating, master-4 is not ready")
}

func TestDrainsThatOthersCauseKeepToTheQuorum(t *testing.T) {
	w := newWorld(t, direct)
	w.addPool("master", 2, "maxUnavailable=2").pause()
	w.addPool("arbiter", 1).pause()
	w.commit("b")
	for _, m := range w.nodes {
		m.edit(func(n *rollout.Node) { n.DesiredConfig = config(m.pool, "b") })
	}
	expect(w, "the most members down at once", w.mostNotReady(), 1)
	w.expectDone("master", "b")
	w.expectDone("arbiter", "b")
}

func TestAMasterThatLostItsPoolIsNotDrainedOnceAnotherHasFailed(t *testing.T) {
	w := newWorld(t, direct)
	w.addPool("master", 3)
	w.addPool("gpu", 0)
	w.addPool("infra", 0)
	w.commit("b")
	w.agentPass()
	w.node("master-0").relabel("master", rolePrefix+"gpu=", rolePrefix+"infra=")
	w.node("master-2").power(false, w.now)
	expect(w, "the most masters down at once", w.mostNotReady(), 1)
	w.node("master-2").power(true, w.now)
	w.run(time.Hour)
	w.expectReboots("master", 1)
}
