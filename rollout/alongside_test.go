package rollout_test

import (
	"testing"
	"time"

	"github.com/poolsync/poolsync/rollout"
)

func TestNoNodeMovesUntilThePauseHasTakenHoldAndTheTargetsAgree(t *testing.T) {
	w := newWorld(t, alongside)
	worker := w.addPool("worker", 1)
	w.commit("b")
	w.agentPass()
	w.expectWait("worker", "hold-pending")
	worker.Object.Spec.Configuration.Name = config("worker", "intermediate")
	w.run(time.Hour)
	w.expectWait("worker", "stock-target", "rendered-worker-intermediate; as with any change")
	w.expectOrder("")
	worker.Object.Spec.Configuration.Name = config("worker", "b")
	w.run(time.Hour)
	w.expectDone("worker", "b")
}

func TestTheHoldOfAFinishedPoolStaysWhileLiftingItWouldBeWrong(t *testing.T) {
	for reason, toggle := range map[string]func(w *world, p *fakePool, on bool){
		"applying": func(w *world, _ *fakePool, on bool) { w.given.Applying = on },
		"paused":   func(_ *world, p *fakePool, on bool) { p.PausedByPerson = on },
		"stock-target": func(_ *world, p *fakePool, on bool) {
			p.Object.Spec.Configuration.Name = config("worker", map[bool]string{true: "theirs", false: "b"}[on])
		},
	} {
		w := newWorld(t, alongside)
		worker := w.addPool("worker", 1, "driver=poolsync")
		w.commit("b")
		w.run(time.Minute)
		toggle(w, worker, true)
		w.run(time.Hour)
		w.expectWait("worker", reason)
		expect(w, "the hold", worker.held(), true)
		toggle(w, worker, false)
		w.run(time.Minute)
		w.expectDone("worker", "b")
	}
}

func TestALayeredNodeIsNotOursToMove(t *testing.T) {
	inBothModes(t, func(w *world) {
		w.addPool("worker", 2, "driver=poolsync")
		w.node("worker-0").edit(func(n *rollout.Node) { n.Layered = true })
		w.commit("b")
		w.run(time.Hour)
		if w.mode == direct {
			w.expectOrder("worker-1")
			w.expectWait("worker", "nodes-unavailable", "worker-0 runs a layered image")
		} else {
			w.expectOrder("worker-1 worker-0")
			w.expectDone("worker", "b")
		}
	})
}

func TestTheStockDriverIsUnpausedOnlyInsideWindows(t *testing.T) {
	w := newWorld(t, alongside)
	worker := w.addPool("worker", 5, "driver=stock", "window=0 2 * * * for 35m", "approval=reboot", "canary=1", "soak=5h")
	w.commit("b")
	w.run(time.Hour)
	w.expectWait("worker", "approval")
	w.state = w.state.Approve("worker", config("worker", "b"))
	w.runUntil("2027-03-02 02:01")
	w.expectNodes("worker", "4 a, 1 a>b")
	expect(w, "held between two waves, and not settled", worker.held() && !w.report("worker").Settled, true)
	w.restart()
	w.runUntil("2027-03-02 12:00")
	w.expectNodes("worker", "2 a, 3 b")
	w.expectWait("worker", "window")
	w.runUntil("2027-03-03 02:20")
	w.expectDone("worker", "b")
	w.expectReboots("worker", 1)
	for _, m := range w.nodes {
		expect(w, "our patches of "+m.Name, m.patches, 0)
	}
	w.expectEvents(rollout.EventStarted, 1)
	w.expectEvents(rollout.EventCompleted, 1)
}

func TestTheStockDriverIsPausedByAFailureOrAClosedGate(t *testing.T) {
	w := newWorld(t, alongside)
	worker := w.addPool("worker", 3, "driver=stock", "gate=ALERTS")
	w.node("worker-0").immune = true
	w.commit("bad")
	w.run(time.Minute)
	w.gate = rollout.Gate{Closed: true, Detail: "1 series"}
	w.run(time.Hour)
	w.expectNodes("worker", "2 a, 1 bad")
	w.gate.Closed = false
	w.run(time.Hour)
	w.expectWait("worker", "halted", "worker-1")
	expect(w, "the hold", worker.held(), true)
	w.commit("a")
	w.run(time.Hour)
	w.expectWait("worker", "node-stuck", "set its annotation machineconfiguration.openshift.io/desiredConfig to rendered-worker-a")
}

func TestTheStockDriverIsNotTrustedWithTheQuorum(t *testing.T) {
	w := newWorld(t, alongside)
	master := w.addPool("master", 2, "driver=stock", "maxUnavailable=2")
	w.addPool("arbiter", 1, "driver=stock")
	w.commit("b")
	w.run(time.Minute)
	w.expectWait("master", "quorum", "lower maxUnavailable")
	configure(master.Object, []string{"maxUnavailable=1"})
	w.run(time.Minute)
	w.expectWait("master", "quorum", "arbiter-0 is updating")
	w.run(time.Hour)
	w.expectDone("master", "b")
}

func TestOurMastersWaitWhileTheStockControllerMayStartTheArbiter(t *testing.T) {
	w := newWorld(t, alongside)
	w.addPool("master", 2)
	w.addPool("arbiter", 1, "driver=stock")
	w.commit("b")
	w.run(time.Minute)
	w.expectNodes("arbiter", "1 a>b")
	w.expectNodes("master", "2 a")
	w.run(time.Hour)
	w.expectDone("master", "b")
}

func TestInDirectModeTheStockDriverMeansNothing(t *testing.T) {
	w := newWorld(t, direct)
	w.addPool("worker", 2, "driver=stock")
	w.commit("b")
	w.run(time.Hour)
	w.expectDone("worker", "b")
}
