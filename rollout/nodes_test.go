package rollout_test

import (
	"slices"
	"testing"
	"time"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolsync/poolsync/rollout"
)

func TestAdoptionMovesNoNodeAndThenAllIsQuiet(t *testing.T) {
	inBothModes(t, func(w *world) {
		w.addPool("master", 3)
		w.addPool("worker", 3, "approval=always", "canary=1", "soak=1h")
		w.run(time.Hour)
		w.expectDone("worker", "a")
		w.expectOrder("")
		expect(w, "the number of events", len(w.events), 0)
		expect(w, "the time to wake", w.last.WakeAt, time.Time{})
		w.expectQuiet()
	})
}

func TestAPoolRollsWithinItsBudget(t *testing.T) {
	for budget, moving := range map[string]string{"3": "7 a, 3 a>b", "25%": "8 a, 2 a>b", "5%": "9 a, 1 a>b", "0": "9 a, 1 a>b"} {
		t.Run(budget, func(t *testing.T) {
			inBothModes(t, func(w *world) {
				w.addPool("worker", 10, "maxUnavailable="+budget)
				w.commit("b")
				w.run(time.Minute)
				w.expectNodes("worker", moving)
				expect(w, "settled", w.report("worker").Settled, false)
				w.run(2 * time.Hour)
				w.expectDone("worker", "b")
				w.expectReboots("worker", 1)
				w.expectEvents(rollout.EventStarted, 1)
				w.expectEvents(rollout.EventCompleted, 1)
				w.expectQuiet()
			})
		})
	}
}

func TestARolloutCostsFewWrites(t *testing.T) {
	w := newWorld(t, direct)
	w.addPool("worker", 100, "maxUnavailable=10")
	w.commit("b")
	w.run(2 * time.Hour)
	w.expectDone("worker", "b")
	expect(w, "the patches of a node in the first wave", w.node("worker-0").patches, 4)
	expect(w, "the patches of a later node", w.node("worker-99").patches, 5)
	expect(w, "the writes of State", w.stateWrites, 3)
	w.expectEvents(rollout.EventWave, 10)
}

func TestNodesThatAreDownForAnyReasonCountAgainstTheBudget(t *testing.T) {
	inBothModes(t, func(w *world) {
		w.addPool("worker", 6, "maxUnavailable=4")
		w.node("worker-0").cordon()
		w.node("worker-1").power(false, w.now)
		w.node("worker-2").drift = true
		newcomer := w.addNode("worker-new", "", "worker")
		w.run(time.Minute)
		w.commit("b")
		w.run(time.Hour)
		w.expectOrder("")
		w.expectWait("worker", "budget", "worker-0 is cordoned, worker-1 is not ready, worker-2 has drifted and 1 more")
		expect(w, "the patches of a node that has not joined", newcomer.patches, 0)
		expect(w, "failed", w.report("worker").Failed, false)

		w.node("worker-1").power(true, w.now)
		w.run(2 * time.Hour)
		w.expectOrder("worker-1 worker-3 worker-4 worker-5")
		w.expectWait("worker", "nodes-unavailable", "2 nodes left", "worker-0 is cordoned")
		expect(w, "the number of tainted nodes", w.tainted(), 0)
	})
}

func TestNodesGoByZoneThenAgeAndTheAgentsOwnLate(t *testing.T) {
	w := newWorld(t, direct)
	w.addPool("worker", 5)
	for i, zone := range []string{"", "west", "east", "west", "east"} {
		w.nodes[i].edit(func(n *rollout.Node) { n.Zone = zone })
	}
	w.node("worker-3").edit(func(n *rollout.Node) { n.Created = 1 })
	w.given.OwnNode = "worker-2"
	w.commit("b")
	w.run(time.Hour)
	w.expectOrder("worker-4 worker-3 worker-1 worker-0 worker-2")
}

func TestTheControlPlaneKeepsItsQuorumAndTheLeaderGoesLast(t *testing.T) {
	inBothModes(t, func(w *world) {
		w.addPool("master", 2, "maxUnavailable=100%")
		w.addPool("arbiter", 1)
		w.given.EtcdLeader, w.given.OwnNode = "master-0", "master-1"
		w.commit("b")
		w.run(time.Minute)
		w.expectWait("master", "quorum", "can spare 1 of 3 nodes", "arbiter-0")
		expect(w, "settled", w.report("master").Settled, false)
		w.run(time.Hour)
		w.expectOrder("arbiter-0 master-1 master-0")
		w.expectEvents(rollout.EventLeaderUnknown, 0)
	})
}

func TestFiveMastersGoTwoAtATimeAndTheLeaderAlone(t *testing.T) {
	w := newWorld(t, direct)
	w.addPool("master", 5, "maxUnavailable=5")
	w.node("master-4").rebootTime = 15 * time.Minute
	w.given.EtcdLeader = "master-1"
	w.commit("b")
	w.agentPass()
	expect(w, "the need for the leader", w.report("master").NeedsLeader, true)
	w.expectNodes("master", "3 a, 2 a>b")
	w.run(22 * time.Minute)
	w.expectNodes("master", "1 a, 1 a>b, 3 b")
	w.run(time.Hour)
	w.expectOrder("master-0 master-2 master-3 master-4 master-1")
}

func TestAnUnknownLeaderIsMentionedAndStopsNothing(t *testing.T) {
	w := newWorld(t, direct)
	w.addPool("master", 3)
	w.commit("b")
	w.run(time.Minute)
	w.expectNote("master", "etcd leader is not known")
	w.run(time.Hour)
	w.expectDone("master", "b")
	w.expectEvents(rollout.EventLeaderUnknown, 1)
}

func TestAMasterIsNotDrainedOnceAnotherHasFailed(t *testing.T) {
	w := newWorld(t, direct)
	w.addPool("master", 3)
	w.commit("b")
	w.agentPass()
	w.node("master-2").power(false, w.now)
	w.run(30 * time.Minute)
	w.expectReboots("master", 0)
	w.expectWait("master", "quorum", "master-2 is not ready")
	w.node("master-2").power(true, w.now)
	w.run(time.Hour)
	w.expectDone("master", "b")
}

func TestAMasterInNoPoolStillCountsForTheQuorum(t *testing.T) {
	w := newWorld(t, direct)
	w.addPool("master", 3)
	w.addPool("gpu", 0)
	w.addPool("infra", 0)
	w.node("master-0").relabel("master", rolePrefix+"gpu=", rolePrefix+"infra=")
	w.node("master-0").power(false, w.now)
	w.commit("b")
	w.run(time.Hour)
	w.expectWait("master", "quorum", "1 of 3 nodes", "master-0 is not ready")
}

func TestANodeInTwoCustomPoolsIsReportedOnceAndLeftAlone(t *testing.T) {
	w := newWorld(t, direct)
	w.addPool("gpu", 3)
	w.addPool("infra", 0)
	w.commit("b")
	w.run(time.Minute)
	// One is in the middle of its update, and one waits with a taint.
	w.node("gpu-0").relabel("gpu", rolePrefix+"infra=")
	w.node("gpu-2").relabel("gpu", rolePrefix+"infra=")
	w.node("gpu-0").pool, w.node("gpu-2").pool = "", ""
	w.run(time.Hour)
	w.expectDone("gpu", "b")
	w.expectOrder("gpu-0 gpu-1")
	expect(w, "the first being done", w.node("gpu-0").Done(), true)
	expect(w, "a stranded cordon or taint", w.node("gpu-0").Cordoned || w.tainted() > 0, false)
	expect(w, "the node of the event", w.expectEvents(rollout.EventPoolConflict, 2).Node, "gpu-2")
	w.expectNote("infra", "node gpu-0 matches the custom pools gpu and infra")
	w.expectQuiet()
}

func TestWaitingNodesAreTaintedOnlyWhileThePoolMoves(t *testing.T) {
	w := newWorld(t, direct)
	worker := w.addPool("worker", 4)
	own := corev1.Taint{Key: "dedicated", Value: "db", Effect: corev1.TaintEffectNoSchedule}
	w.node("worker-3").edit(func(n *rollout.Node) { n.Taints = []corev1.Taint{own} })
	w.commit("b")
	w.run(time.Minute)
	expect(w, "the number of tainted nodes", w.tainted(), 3)
	worker.pause()
	w.run(time.Hour)
	expect(w, "the number of tainted nodes", w.tainted(), 0)
	worker.resume()
	w.run(time.Hour)
	w.expectDone("worker", "b")
	expect(w, "a person's taint", slices.Equal(w.node("worker-3").Taints, []corev1.Taint{own}), true)
}

func TestChoresComeInBatchesAfterTheStarts(t *testing.T) {
	w := newWorld(t, direct)
	w.addPool("worker", 250)
	w.commit("b")
	w.agentPass()
	expect(w, "the number of updates", len(w.last.Updates), 101)
	expect(w, "the first being the start", w.last.Updates[0].Starts, true)
	w.run(time.Minute)
	expect(w, "the number of tainted nodes", w.tainted(), 249)
}

func TestAPauseStopsStartsButNotTheNodeInHand(t *testing.T) {
	inBothModes(t, func(w *world) {
		worker := w.addPool("worker", 3)
		w.commit("b")
		w.step()
		w.step()
		worker.pause()
		w.run(time.Hour)
		w.expectNodes("worker", "2 a, 1 b")
		expect(w, "the start of the wait", w.expectWait("worker", "paused", "poolsync resume worker").Since, monday.Add(nodeTime))
		expect(w, "settled", w.report("worker").Settled, true)
		w.expectQuiet()
		worker.resume()
		w.run(time.Hour)
		w.expectDone("worker", "b")
	})
}

func TestNothingStartsWhileSyncAppliesOrObjects(t *testing.T) {
	inBothModes(t, func(w *world) {
		worker := w.addPool("worker", 2)
		w.given.Applying = true
		w.commit("b")
		w.run(time.Hour)
		w.expectWait("worker", "applying")
		w.given.Applying, worker.Blocked = false, &rollout.Wait{Reason: "render-mismatch", Message: "the renders differ"}
		w.run(time.Hour)
		w.expectWait("worker", "render-mismatch")
		w.expectOrder("")
		expect(w, "the number of events", len(w.events), 0)
	})
}

func TestANewTargetInMidRolloutSkipsTheOldOne(t *testing.T) {
	inBothModes(t, func(w *world) {
		w.addPool("worker", 3)
		w.commit("b")
		w.run(5 * time.Minute)
		w.commit("c")
		w.run(time.Minute)
		w.expectNodes("worker", "2 a, 1 a>b")
		w.run(time.Hour)
		w.expectDone("worker", "c")
		expect(w, "the reboots of a node that had not begun", w.node("worker-2").reboots, 1)
	})
}

func TestANodeThatHasNotBegunIsSentStraightToTheNewTarget(t *testing.T) {
	w := newWorld(t, direct)
	w.addPool("worker", 2)
	w.commit("b")
	w.agentPass()
	w.commit("c")
	w.run(time.Hour)
	w.expectDone("worker", "c")
	w.expectReboots("worker", 1)
}

func TestNodesJoinLeaveAndChangePoolInMidRollout(t *testing.T) {
	w := newWorld(t, direct)
	w.addPool("worker", 4)
	w.addPool("infra", 0, "window=0 2 * * * for 2h")
	w.commit("b")
	w.run(time.Minute)
	w.expectDone("infra", "b")
	w.nodes = w.nodes[1:] // worker-0 is deleted in the middle of its reboot
	w.addNode("worker-old", config("worker", "a"), "worker")
	w.addNode("worker-new", config("worker", "b"), "worker")
	w.node("worker-3").relabel("infra")
	w.run(time.Hour)
	w.expectDone("worker", "b")
	w.expectUntil(w.expectWait("infra", "window"), "2027-03-02 02:00")
	w.run(24 * time.Hour)
	w.expectDone("infra", "b")
	w.expectOrder("worker-0 worker-1 worker-2 worker-old worker-3")
}

func TestANodeThatNeverJoinsIsNotWaitedForForever(t *testing.T) {
	w := newWorld(t, direct)
	w.addPool("worker", 1)
	w.addNode("worker-new", "", "worker")
	w.run(time.Minute)
	w.expectWait("worker", "nodes-joining", "worker-new")
	expect(w, "settled", w.report("worker").Settled, false)
	w.run(10 * time.Minute)
	expect(w, "settled", w.report("worker").Settled, true)
}

func TestANodeThatBootedForACustomPoolGetsItsLabelsAndNoUpdate(t *testing.T) {
	w := newWorld(t, direct)
	w.addPool("worker", 1)
	w.addPool("infra", 0).Object.CreationTimestamp = metav1.NewTime(monday.Add(-time.Hour))
	m := w.addNode("new", config("infra", "a"), "worker")
	m.edit(func(n *rollout.Node) { n.AsBooted, n.Created = true, monday.Unix() })
	w.run(time.Hour)
	w.expectOrder("")
	expect(w, "the nodes of infra", w.report("infra").Nodes, 1)

	m.relabel("worker")
	w.run(time.Hour)
	w.expectDone("worker", "a")
}

func TestANodeOlderThanACustomPoolDidNotBootForIt(t *testing.T) {
	w := newWorld(t, direct)
	w.addPool("worker", 0)
	w.addPool("infra", 0).Object.CreationTimestamp = metav1.NewTime(monday)
	w.addNode("old", config("infra", "a"), "worker").edit(func(n *rollout.Node) { n.AsBooted = true })
	w.run(time.Hour)
	w.expectOrder("old")
	w.expectDone("worker", "a")
}

func TestMastersAreMadeSchedulableAndBack(t *testing.T) {
	w := newWorld(t, direct)
	w.addPool("master", 1)
	m := w.node("master-0")
	m.edit(func(n *rollout.Node) { n.Labels = rollout.NewLabels(map[string]string{rolePrefix + "master": ""}) })
	w.given.Topology = "HighlyAvailable"
	for _, schedulable := range []bool{false, true, false} {
		w.given.MastersSchedulable = &schedulable
		w.run(time.Minute)
		expect(w, "the worker label", m.Labels.Has(rolePrefix+"worker"), schedulable)
		expect(w, "the master taint", slices.Equal(m.Taints, []corev1.Taint{{Key: rolePrefix + "master", Effect: "NoSchedule"}}), !schedulable)
	}
	expect(w, "the control-plane label", m.Labels.Has(rolePrefix+"control-plane"), true)
	expect(w, "the topology", m.Topology, "HighlyAvailable")
	expect(w, "the number of patches", m.patches, 3)
}

func TestHistoryGetsEachVisitOnceAndMissesNoneOverARestart(t *testing.T) {
	inBothModes(t, func(w *world) {
		w.addPool("worker", 2)
		w.commit("b")
		w.run(15 * time.Minute)
		first := rollout.Visit{Node: "worker-0", Pool: "worker", Config: config("worker", "b"), Commit: "b", Started: monday, At: monday.Add(nodeTime)}
		expect(w, "the visits", slices.Equal(w.visits, []rollout.Visit{first}), true)
		w.agentDown = true
		w.run(time.Hour)
		w.restart()
		w.agentDown, w.visits = false, nil
		w.run(time.Hour)
		expect(w, "the number of visits", len(w.visits), 2)
		expect(w, "the start of the repeated visit", w.visits[0].Started, first.Started)
		expect(w, "the node that arrived unseen", w.visits[1].Node, "worker-1")
	})
}

func TestPoolStatusFollowsTheRollout(t *testing.T) {
	w := newWorld(t, direct)
	worker := w.addPool("worker", 3)
	summary := func() (text string) {
		for _, c := range worker.Object.Status.Conditions {
			if c.Status == corev1.ConditionTrue {
				text += string(c.Type) + " "
			}
		}
		return text + worker.Object.Status.Configuration.Name
	}
	w.run(time.Minute)
	expect(w, "the status", summary(), "Updated rendered-worker-a")
	w.given.Applying = true
	w.commit("bad")
	w.agentPass()
	expect(w, "the status once the target moves", summary(), "Updating rendered-worker-a")
	w.given.Applying = false
	w.run(time.Minute)
	expect(w, "the status", summary(), "Updating NodeDegraded Degraded rendered-worker-a")
	w.commit("c")
	w.run(time.Hour)
	expect(w, "the status", summary(), "Updated rendered-worker-c")
	expect(w, "the observed generation", worker.Object.Status.ObservedGeneration, worker.Object.Generation)
	worker.Object.Status.Conditions[0] = mcfgv1.MachineConfigPoolCondition{Type: mcfgv1.MachineConfigPoolRenderDegraded, Status: corev1.ConditionTrue}
	w.run(time.Minute)
	expect(w, "the status after a failed render", summary(), "RenderDegraded Updated Degraded rendered-worker-c")
}

func TestAPoolWithoutAClearedTargetMovesNoNode(t *testing.T) {
	inBothModes(t, func(w *world) {
		w.addPool("worker", 1)
		w.commit("b")
		w.state = w.state.Forget("worker")
		w.run(time.Hour)
		w.expectWait("worker", "no-target")
		w.expectNodes("worker", "1 a")
		expect(w, "the writes of State", w.stateWrites, 0)
	})
}
