package rollout_test

import (
	"testing"
	"time"

	"github.com/poolsync/poolsync/rollout"
)

const saturdays = "window=0 2 * * SAT for 4h"

func TestThreeCommitsOutsideAWindowCostOneRebootInsideIt(t *testing.T) {
	inBothModes(t, func(w *world) {
		w.addPool("worker", 4, saturdays, "timezone=Europe/Berlin")
		for _, version := range []string{"b", "c", "d"} {
			w.commit(version)
			w.run(24 * time.Hour)
		}
		w.expectUntil(w.expectWait("worker", "window", "Sat 2027-03-06 02:00 CET"), "2027-03-06 01:00")
		expect(w, "settled", w.report("worker").Settled, true)
		expect(w, "the number of tainted nodes", w.tainted(), 0)
		w.expectQuiet()
		w.runUntil("2027-03-06 00:59")
		w.expectOrder("")
		w.runUntil("2027-03-06 01:40")
		w.expectDone("worker", "d")
		w.expectReboots("worker", 1)
	})
}

func TestARolloutThatDoesNotFitStopsInTimeAndResumes(t *testing.T) {
	inBothModes(t, func(w *world) {
		w.addPool("worker", 4, "window=0 2 * * * for 1h")
		for _, m := range w.nodes {
			m.rebootTime = 25 * time.Minute
		}
		w.commit("b")
		w.runUntil("2027-03-02 02:55")
		w.expectNodes("worker", "2 a, 2 b")
		w.expectUntil(w.expectWait("worker", "window-closing", "a node needs 25m"), "2027-03-03 02:00")
		w.restart()
		w.runUntil("2027-03-02 03:05")
		w.expectWait("worker", "window")
		w.runUntil("2027-03-03 02:50")
		w.expectDone("worker", "b")
	})
}

func TestAFreshPoolStartsInAShortWindowButNotAtItsVeryEnd(t *testing.T) {
	for minutesIn, want := range map[time.Duration]string{2: "1 a>b", 7: "1 a"} {
		w := newWorld(t, direct)
		w.addPool("worker", 1, "window=0 12 * * * for 8m")
		w.run(minutesIn * time.Minute)
		w.commit("b")
		w.run(time.Second)
		w.expectNodes("worker", want)
	}
}

func TestNodesSlowerThanAnyWindowGoAtItsOpening(t *testing.T) {
	w := newWorld(t, direct)
	w.addPool("worker", 3, "window=0 2 * * * for 8m")
	w.commit("b")
	w.runUntil("2027-03-03 12:00")
	w.expectNodes("worker", "1 a, 2 b")
}

func TestAFreezeBeatsAWindow(t *testing.T) {
	inBothModes(t, func(w *world) {
		w.addPool("worker", 1, saturdays, "freeze=2027-03-01/2027-03-06")
		w.commit("b")
		w.runUntil("2027-03-06 03:00")
		w.expectUntil(w.expectWait("worker", "freeze"), "2027-03-13 02:00")
		w.runUntil("2027-03-13 02:10")
		w.expectDone("worker", "b")
	})
}

func TestAChangeWithoutADrainWaitsForNoWindowFreezeOrRebootApproval(t *testing.T) {
	inBothModes(t, func(w *world) {
		w.addPool("worker", 3, saturdays, "freeze=2027-03-01", "approval=reboot")
		w.addNode("behind", config("worker", "older"), "worker")
		w.commit("a.1")
		w.run(time.Minute)
		w.expectNodes("worker", "3 a.1, 1 older")
		w.expectWait("worker", "approval")
		w.expectReboots("worker", 0)
	})
}

func TestResumeNowSetsWindowsAsideForOneTarget(t *testing.T) {
	inBothModes(t, func(w *world) {
		w.addPool("worker", 2, saturdays, "freeze=2027-03-01")
		w.commit("b")
		w.resumeNow("worker")
		w.run(time.Minute)
		w.expectNote("worker", "windows and freezes aside")
		w.run(time.Hour)
		w.expectDone("worker", "b")
		w.commit("c")
		w.run(time.Hour)
		w.expectWait("worker", "freeze")
	})
}

func TestCanariesGoFirstAndSoak(t *testing.T) {
	for canary, first := range map[string]string{
		"2": "worker-0 worker-1", "15%": "worker-0 worker-1", "tier=edge": "worker-7", "tier=absent": "worker-0",
	} {
		t.Run(canary, func(t *testing.T) {
			inBothModes(t, func(w *world) {
				w.addPool("worker", 10, "maxUnavailable=5", "canary="+canary, "soak=30m")
				w.node("worker-7").relabel("worker", "tier=edge")
				w.commit("b")
				w.run(time.Minute)
				w.expectWait("worker", "canary")
				expect(w, "the estimate", w.report("worker").Estimate, 3*nodeTime+30*time.Minute)
				w.run(15 * time.Minute)
				w.restart()
				w.runUntil("2027-03-01 12:39")
				w.expectOrder(first)
				w.expectUntil(w.expectWait("worker", "soak"), "2027-03-01 12:40")
				expect(w, "settled, or a taint", w.report("worker").Settled || w.tainted() > 0, false)
				w.runUntil("2027-03-01 13:00")
				w.expectDone("worker", "b")
			})
		})
	}
}

func TestANodeThatJoinsOnTheTargetIsNoCanary(t *testing.T) {
	w := newWorld(t, direct)
	w.addPool("worker", 3, "maxUnavailable=3", "canary=1")
	w.commit("b")
	w.addNode("worker-new", config("worker", "b"), "worker")
	w.run(time.Minute)
	w.expectOrder("worker-0")
}

func TestACanaryThatLeavesIsReplaced(t *testing.T) {
	w := newWorld(t, direct)
	w.addPool("worker", 3, "maxUnavailable=3", "canary=1", "soak=30m")
	w.commit("b")
	w.run(35 * time.Minute)
	w.nodes = w.nodes[1:]
	w.run(15 * time.Minute)
	w.expectUntil(w.expectWait("worker", "soak"), "2027-03-01 13:15")
	w.expectOrder("worker-0 worker-1")
}

func TestTheRestWaitForAChosenCanaryThatIsDown(t *testing.T) {
	w := newWorld(t, direct)
	w.addPool("worker", 3, "maxUnavailable=3", "canary=tier=edge")
	w.node("worker-2").relabel("worker", "tier=edge")
	w.node("worker-2").cordon()
	w.commit("b")
	w.run(time.Hour)
	w.expectWait("worker", "canary", "worker-2 is cordoned")
}

func TestAFlapThatNobodySawStartsTheSoakAnew(t *testing.T) {
	w := newWorld(t, direct)
	w.addPool("worker", 2, "canary=1", "soak=30m")
	w.commit("b")
	w.run(35 * time.Minute)
	w.node("worker-0").power(false, w.now)
	w.node("worker-0").power(true, w.now)
	w.run(10 * time.Minute)
	w.expectUntil(w.expectWait("worker", "soak"), "2027-03-01 13:05")
}

func TestAfterWaitsForTheOtherPoolAndItsSoak(t *testing.T) {
	inBothModes(t, func(w *world) {
		w.addPool("early", 2, "soak=30m")
		w.addPool("empty", 0, "soak=5h", "after=early")
		w.addPool("worker", 1, "after=empty")
		w.commit("b")
		w.run(25 * time.Minute)
		w.expectUntil(w.expectWait("worker", "after", "early", "2 of 2 nodes"), "2027-03-01 12:50")
		expect(w, "settled", w.report("worker").Settled, false)
		w.runUntil("2027-03-01 13:00")
		w.expectDone("worker", "b")
	})
}

func TestAPoolThatWaitsForAPausedOneIsSettled(t *testing.T) {
	w := newWorld(t, direct)
	w.addPool("early", 1).pause()
	w.addPool("worker", 1, "after=early")
	w.commit("b")
	w.run(time.Hour)
	w.expectWait("worker", "after")
	expect(w, "settled", w.report("worker").Settled, true)
}

func TestAfterWaitsUntilTheOtherPoolHasTheSameCommit(t *testing.T) {
	w := newWorld(t, direct)
	w.addPool("early", 1)
	w.addPool("worker", 1, "after=early")
	w.commit("b", "worker")
	w.state = w.state.Clear("early", config("early", "a"), "a", true, w.now)
	w.run(time.Hour)
	w.expectWait("worker", "after")
}

func TestABrokenPolicyOnALivePoolMovesNoNode(t *testing.T) {
	for setting, phrase := range map[string]string{
		"window=whenever":     "poolsync.io/window is not valid",
		"windwo=x":            "poolsync.io/windwo",
		"maxUnavailable=many": `maxUnavailable is "many"`,
		"after=gone":          "gone, which does not exist",
		"after=infra":         "worker after infra after worker",
	} {
		w := newWorld(t, direct)
		w.addPool("infra", 1, "after=worker")
		w.addPool("worker", 1, setting)
		w.commit("b")
		w.run(time.Hour)
		w.expectWait("worker", "invalid-policy", phrase)
		w.expectOrder("")
	}
}

func TestAPolicyEditTakesEffectAtOnce(t *testing.T) {
	w := newWorld(t, direct)
	worker := w.addPool("worker", 1, saturdays)
	w.commit("b")
	w.run(time.Hour)
	configure(worker.Object, []string{"window=0 13 * * * for 1h"})
	w.run(time.Hour)
	w.expectDone("worker", "b")
}

func TestNoNodeStartsWhileTheGateIsClosedOrCannotBeAsked(t *testing.T) {
	inBothModes(t, func(w *world) {
		w.addPool("worker", 2, "gate=ALERTS")
		w.gate = rollout.Gate{Failed: true, Detail: "connection refused"}
		w.commit("b")
		w.run(time.Hour)
		w.expectWait("worker", "gate-unknown", "connection refused")
		w.gate = rollout.Gate{}
		w.run(time.Minute)
		w.gate = rollout.Gate{Closed: true, Detail: "EtcdSlow\x1b[2J is firing\nand more"}
		w.run(20 * time.Minute)
		writes := w.stateWrites
		w.run(time.Hour)
		w.expectNodes("worker", "1 a, 1 b")
		w.expectWait("worker", "gate-closed", "EtcdSlow [2J is firing")
		expect(w, "the writes of State while it stays closed", w.stateWrites, writes)
		w.gate = rollout.Gate{}
		w.run(time.Hour)
		w.expectDone("worker", "b")
	})
}

func TestAnOldAnswerOrOneToAnotherQueryOpensNoGate(t *testing.T) {
	for _, gate := range []rollout.Gate{{Query: "ALERTS", Checked: monday.Add(-time.Minute)}, {Query: "up", Checked: monday}} {
		w := newWorld(t, direct)
		w.addPool("worker", 1, "gate=ALERTS")
		w.commit("b")
		w.given.Gates = map[string]rollout.Gate{"worker": gate}
		w.agentPass()
		w.expectOrder("")
		expect(w, "the query to ask", w.report("worker").NeedsGate, "ALERTS")
	}
}

func TestApprovalIsBoundToTheRenderedName(t *testing.T) {
	inBothModes(t, func(w *world) {
		w.addPool("worker", 1, "approval=always")
		w.commit("a.1")
		w.run(time.Hour)
		w.expectWait("worker", "approval", "poolsync approve worker rendered-worker-a.1")
		w.expectQuiet()
		w.state = w.state.Approve("worker", config("worker", "a.1"))
		w.commit("b")
		w.run(time.Hour)
		w.expectWait("worker", "approval", "rendered-worker-b")
		w.expectEvents(rollout.EventAwaitingApproval, 2)

		w.state = w.state.Approve("worker", config("worker", "c"))
		w.commit("c")
		w.run(time.Hour)
		w.expectDone("worker", "c")
		w.expectEvents(rollout.EventStarted, 1)
	})
}

func TestMayStartJudgesATargetThatIsNotAppliedYet(t *testing.T) {
	pool := poolObject("master", saturdays, "approval=reboot")
	saturday := time.Date(2027, 3, 6, 3, 0, 0, 0, time.UTC)
	approved := rollout.State{}.Approve("master", "next")
	barred := rollout.State{Pools: map[string]rollout.PoolState{"master": {
		Target: "next", Good: "good", Progress: rollout.Progress{Halt: &rollout.Halt{Node: "master-0"}},
	}}}
	for _, c := range []struct {
		name, config string
		state        rollout.State
		disrupts     bool
		now          time.Time
		want         string
	}{
		{"no reboot", "next", rollout.State{}, false, monday, ""},
		{"not approved", "next", rollout.State{}, true, saturday, "approval"},
		{"outside the window", "next", approved, true, monday, "window"},
		{"inside it", "next", approved, true, saturday, ""},
		{"overridden", "next", approved.OverrideFor("master", "next"), true, monday, ""},
		{"barred", "next", barred, false, saturday, "halted"},
		{"a revert of a barred target", "good", barred, true, saturday, ""},
	} {
		got := ""
		if wait := rollout.MayStart(pool, c.state, c.config, c.disrupts, nil, c.now); wait != nil {
			got = wait.Reason
		}
		if got != c.want {
			t.Errorf("%s: the reason is %q, want %q", c.name, got, c.want)
		}
	}
}

func TestAFreezeUntilFurtherNoticeHasNoEnd(t *testing.T) {
	w := newWorld(t, direct)
	p := w.addPool("worker", 1, "freeze=2027-01-01/9999-12-31")
	w.commit("b")
	w.run(time.Hour)
	expect(w, "the end of the wait", w.expectWait("worker", "freeze", "no start is in sight").Until, time.Time{})
	forecast := rollout.Simulate(rollout.Simulation{Start: monday, Pools: []rollout.SimulatedPool{{Object: p.Object, Nodes: 1, Disrupts: true}}})
	expect(w, "the forecast", describeSchedule(forecast.Pools[0]), "blocked: freeze")
}

func TestAWindowOfNoLengthToSpeakOfIsStillClosed(t *testing.T) {
	w := newWorld(t, direct)
	w.addPool("worker", 1, "window=@daily for 1ns")
	w.commit("b")
	w.run(time.Hour)
	w.expectWait("worker", "window")
}

func TestAfterAPoolThatSyncLeavesAloneWaitsForItsOwnTarget(t *testing.T) {
	w := newWorld(t, direct)
	early := w.addPool("early", 1)
	w.addPool("worker", 1, "after=early")
	w.commit("b")
	w.state = w.state.Forget("early")
	w.run(time.Hour)
	w.expectWait("worker", "after")
	early.Object.Spec.Configuration.Name = config("early", "a")
	w.run(time.Hour)
	w.expectDone("worker", "b")
}
