package rollout_test

import (
	"testing"
	"time"

	"github.com/poolsync/poolsync/rollout"
)

func TestAStuckDrainIsNamedOnceAndNeverTimesOut(t *testing.T) {
	w := newWorld(t, direct)
	w.addPool("worker", 2, "node-timeout=20m")
	w.budgetBlocks["worker-0"] = true
	w.commit("b")
	w.run(time.Hour)
	w.restart()
	w.run(time.Hour)
	wait := w.expectWait("worker", "drain-stuck", "worker-0", "pod shop/db-0", "disruption budget shop/db")
	expect(w, "the start of the wait", wait.Since, monday)
	expect(w, "the node of the event", w.expectEvents(rollout.EventDrainStuck, 1).Node, "worker-0")
	clear(w.budgetBlocks)
	w.run(time.Hour)
	w.expectDone("worker", "b")
	expect(w, "the time that a node takes", w.state.Pools["worker"].NodeTime, nodeTime)
}

func TestTheTimeoutRunsFromTheEndOfTheStockControllersDrain(t *testing.T) {
	w := newWorld(t, alongside)
	w.addPool("worker", 1, "node-timeout=20m")
	w.budgetBlocks["worker-0"] = true
	w.commit("hang")
	w.run(3 * time.Hour)
	clear(w.budgetBlocks)
	w.run(19 * time.Minute)
	w.expectEvents(rollout.EventHalted, 0)
	w.run(time.Minute)
	w.expectWait("worker", "halted", "did not finish within 20m")
}

func TestADrainIsNotCancelledByARevert(t *testing.T) {
	w := newWorld(t, direct)
	w.addPool("worker", 2)
	w.budgetBlocks["worker-0"] = true
	w.commit("b")
	w.run(time.Minute)
	w.commit("a")
	w.run(time.Hour)
	expect(w, "the request standing", w.node("worker-0").WantsDrain(), true)
	w.expectReboots("worker", 0)
	clear(w.budgetBlocks)
	w.run(time.Hour)
	w.expectDone("worker", "a")
}

func TestADaemonThatTiredOfWaitingForTheAgentHasNotFailed(t *testing.T) {
	w := newWorld(t, direct)
	w.addPool("worker", 2)
	w.commit("b")
	w.run(time.Minute)
	w.agentDown = true
	w.run(5 * time.Hour)
	w.node("worker-0").report(rollout.StateDegraded, "failed to uncordon node: timed out")
	w.restart()
	w.agentDown = false
	w.agentPass()
	w.agentPass() // the daemon has not yet tried again
	w.run(time.Hour)
	w.expectDone("worker", "b")
}

func TestAPersonsCordonOutlastsTheUpdate(t *testing.T) {
	w := newWorld(t, direct)
	w.addPool("worker", 3, "maxUnavailable=2")
	w.commit("b")
	w.agentPass()
	w.node("worker-0").cordon()
	w.run(time.Hour)
	w.expectDone("worker", "b")
	expect(w, "the cordon", w.node("worker-0").Cordoned, true)
}

func TestADrainCountsOnlyWhileTheCordonHolds(t *testing.T) {
	w := newWorld(t, direct)
	w.addPool("worker", 1)
	w.budgetBlocks["worker-0"] = true
	w.commit("b")
	w.run(time.Minute)
	m := w.node("worker-0")
	m.uncordon()
	late := rollout.Drained(m.Node, w.now)
	expect(w, "the answer being empty", late.Empty(), true)
	w.run(time.Minute)
	expect(w, "the cordon", m.Cordoned, true)
}

func TestACordonAfterAPersonLiftedOursIsTheirs(t *testing.T) {
	w := newWorld(t, direct)
	w.addPool("worker", 1)
	w.commit("b")
	w.run(time.Minute)
	w.node("worker-0").uncordon()
	w.run(time.Minute)
	w.node("worker-0").cordon()
	w.run(time.Hour)
	expect(w, "the cordon", w.node("worker-0").Cordoned, true)
}

func TestDrainsThatOthersCauseKeepToTheBudget(t *testing.T) {
	w := newWorld(t, direct)
	w.addPool("worker", 3).pause()
	w.commit("b")
	for _, m := range w.nodes {
		m.edit(func(n *rollout.Node) { n.DesiredConfig = config("worker", "b") })
	}
	w.run(15 * time.Minute)
	w.expectNodes("worker", "2 a>b, 1 b")
	expect(w, "the cordon of the third", w.node("worker-2").Cordoned, false)
	w.run(time.Hour)
	w.expectDone("worker", "b")
}

func TestASingleNodeIsNotDrained(t *testing.T) {
	for _, topology := range []string{"SingleReplica", ""} {
		w := newWorld(t, direct)
		w.addPool("master", 1)
		w.given.SingleNode, w.given.Topology, w.given.OwnNode, w.given.EtcdLeader = true, topology, "master-0", "master-0"
		w.budgetBlocks["master-0"] = true
		w.commit("b")
		w.run(time.Minute)
		expect(w, "the cordon", w.node("master-0").Cordoned, false)
		w.run(time.Hour)
		w.expectDone("master", "b")
	}
}

func TestAnOrdinaryWaitForADisruptionBudgetIsPartOfANodesTime(t *testing.T) {
	w := newWorld(t, direct)
	w.addPool("worker", 2)
	w.budgetBlocks["worker-0"] = true
	w.commit("b")
	w.run(7 * time.Minute)
	clear(w.budgetBlocks)
	w.run(time.Hour)
	expect(w, "the time that a node takes", w.state.Pools["worker"].NodeTime, 7*time.Minute+nodeTime)
}
