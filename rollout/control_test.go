package rollout_test

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolsync/poolsync/rollout"
)

func (w *world) expectControl(pool string, want rollout.Control) {
	w.t.Helper()
	expect(w, "the control of "+pool, w.report(pool).Control, want)
	paused := want != rollout.Free && want != rollout.Open
	expect(w, "the pause of "+pool, w.pool(pool).Object.Spec.Paused, paused)
}

func TestWhichPoolsAreHeldAtRest(t *testing.T) {
	for _, c := range []struct {
		pool, settings string
		want           rollout.Control
	}{
		{"worker", "prune=false", rollout.Free},
		{"worker", saturdays, rollout.Held},
		{"worker", "approval=reboot", rollout.Held},
		{"worker", "canary=1", rollout.Held},
		{"worker", "gate=ALERTS", rollout.Held},
		{"worker", "after=other", rollout.Held},
		{"worker", "on-failure=rollback|soak=5m", rollout.Free},
		{"worker", "freeze=2027-03-01", rollout.Held},
		{"worker", "freeze=2027-03-09", rollout.Free},
		{"worker", "guard=true", rollout.Held},
		{"worker", "guard=false|" + saturdays, rollout.Free},
		{"worker", "window=soon", rollout.Held},
		{"worker", "paused=true", rollout.Stopped},
		{"master", "guard=true|" + saturdays, rollout.Free},
	} {
		t.Run(c.pool+" "+c.settings, func(t *testing.T) {
			w := newWorld(t, alongside)
			w.addPool("other", 1)
			w.addPool(c.pool, 1, strings.Split(c.settings, "|")...)
			w.run(time.Minute)
			w.expectControl(c.pool, c.want)
			w.expectQuiet()
		})
	}
}

func TestAPoolWithOnlyAFreezeIsHeldForItsLength(t *testing.T) {
	w := newWorld(t, alongside)
	w.addPool("worker", 1, "freeze=2027-03-03")
	w.runUntil("2027-03-03 00:01")
	w.expectControl("worker", rollout.Held)
	w.runUntil("2027-03-04 00:01")
	w.expectControl("worker", rollout.Free)
}

func TestTheStockControllerMovesTheNodesUnlessThePolicyNeedsMore(t *testing.T) {
	for _, c := range []struct {
		pool, settings, version string
		want                    rollout.Control
	}{
		{"worker", "driver=auto", "b", rollout.Open},
		{"worker", "on-failure=rollback", "b", rollout.Open},
		{"worker", "driver=poolsync", "b", rollout.Steered},
		{"worker", "canary=1", "b", rollout.Steered},
		{"master", "driver=auto", "b", rollout.Open},
		{"master", "maxUnavailable=2", "b", rollout.Steered},
	} {
		w := newWorld(t, alongside)
		w.addPool(c.pool, 3, c.settings)
		w.commit(c.version)
		w.run(time.Minute)
		w.expectControl(c.pool, c.want)
		w.run(time.Hour)
		w.expectDone(c.pool, c.version)
		w.expectReboots(c.pool, 1)
	}
}

func TestCanariesAreSteeredAndTheRestIsOpened(t *testing.T) {
	w := newWorld(t, alongside)
	w.addPool("worker", 3, "canary=1", "soak=30m")
	w.commit("b")
	w.run(20 * time.Minute)
	w.expectControl("worker", rollout.Steered)
	w.expectWait("worker", "soak")
	w.run(25 * time.Minute)
	w.expectControl("worker", rollout.Open)
	w.run(time.Hour)
	w.expectDone("worker", "b")
}

func TestOthersChangesRollUnderThePolicy(t *testing.T) {
	w := newWorld(t, alongside)
	w.addPool("worker", 2, saturdays)
	w.run(time.Minute)
	clear := w.theirs("worker", "theirs")
	w.run(time.Hour)
	w.expectWait("worker", "stock-target")
	clear()
	w.run(time.Hour)
	w.expectWait("worker", "window")
	w.runUntil("2027-03-06 04:00")
	w.expectDone("worker", "theirs")
	if started := w.expectEvents(rollout.EventStarted, 1); !strings.Contains(started.Message, "others (MachineConfig/theirs)") {
		t.Errorf("the event does not name the origin: %s", started.Message)
	}
	w.expectEvents(rollout.EventBreach, 0)
}

func TestAPoolWithoutAPolicyIsLeftAloneWithOthersChanges(t *testing.T) {
	w := newWorld(t, alongside)
	w.addPool("worker", 2)
	w.run(time.Minute)
	w.theirs("worker", "theirs")()
	w.run(time.Minute)
	w.expectWait("worker", "stock-rolling", "poolsync does not hold the pool")
	w.run(time.Hour)
	w.expectDone("worker", "theirs")
	expect(w, "the number of visits", len(w.visits), 2)
	expect(w, "events and patches", len(w.events)+w.node("worker-0").patches, 0)
}

func TestAChangeWithoutADrainIsSteeredUnderTheHoldOutsideTheWindow(t *testing.T) {
	w := newWorld(t, alongside)
	worker := w.addPool("worker", 3, saturdays)
	w.run(time.Minute)
	w.theirs("worker", "a.secret")()
	generation := worker.Object.Generation
	w.run(time.Minute)
	w.expectDone("worker", "a.secret")
	expect(w, "edits of the pool", worker.Object.Generation, generation)
}

func TestABareUnpauseIsUndoneAndAReleaseLastsForOneTarget(t *testing.T) {
	for _, driver := range []string{"auto", "poolsync", "stock"} {
		w := newWorld(t, alongside)
		worker := w.addPool("worker", 3, saturdays, "driver="+driver)
		w.commit("b")
		w.run(time.Hour)
		worker.unpause()
		w.run(time.Hour)
		w.expectControl("worker", map[bool]rollout.Control{true: rollout.Steered, false: rollout.Held}[driver == "poolsync"])
		w.expectNodes("worker", "3 a")

		worker.release()
		w.run(time.Minute)
		w.expectWait("worker", "overridden")
		w.restart()
		w.run(time.Hour)
		w.expectDone("worker", "b")
		w.expectEvents(rollout.EventOverridden, 1)
		w.expectEvents(rollout.EventBreach, 0)

		w.commit("c")
		w.run(time.Minute)
		worker.release()
		w.run(time.Minute)
		w.theirs("worker", "d")()
		w.run(time.Hour)
		w.expectWait("worker", "window")
		w.expectNodes("worker", "2 b, 1 c")
	}
}

func TestTheEndOfAPersonsPauseSetsNoNodeOff(t *testing.T) {
	w := newWorld(t, alongside)
	worker := w.addPool("worker", 4, "window=0 12 * * * for 2h")
	w.commit("b")
	w.run(time.Minute)
	worker.pause()
	w.run(3 * time.Hour)
	w.expectControl("worker", rollout.Stopped)
	w.expectNodes("worker", "3 a, 1 b")
	worker.resume()
	w.run(time.Hour)
	w.expectWait("worker", "window")
	w.expectNodes("worker", "3 a, 1 b")
}

func TestAnAgentThatDiesNearAWindowsEndLeavesNoNodeToStart(t *testing.T) {
	w := newWorld(t, alongside)
	w.addPool("worker", 6, "window=0 12 * * * for 45m")
	w.commit("b")
	w.run(15 * time.Minute)
	w.agentDown = true
	w.run(5 * time.Hour)
	w.expectNodes("worker", "4 a, 2 b")
}

func TestAnAgentThatLeavesHoldsWhatItHasOpened(t *testing.T) {
	w := newWorld(t, alongside)
	w.addPool("worker", 3)
	w.addPool("master", 3)
	w.commit("b")
	w.run(time.Minute)
	w.given.Unattended = true
	w.run(time.Hour)
	w.expectNodes("worker", "2 a, 1 b")
	w.expectNodes("master", "3 b")
}

func TestTheControlPlaneIsHeldForOthersOnlyIfThePolicyForbidsAStart(t *testing.T) {
	for settings, want := range map[string]bool{"window=0 12 * * * for 4h": false, saturdays: true, "approval=reboot": true, "canary=1": true, "prune=false": false} {
		w := newWorld(t, alongside)
		master := w.addPool("master", 3, settings)
		w.run(time.Minute)
		expect(w, "the hold at rest", rollout.MustHold(master.LivePool, w.state, w.now), false)
		master.InputChanged = true
		expect(w, "the hold at first sight with "+settings, rollout.MustHold(master.LivePool, w.state, w.now), want)
		w.run(time.Minute)
		expect(w, "the hold by decision with "+settings, master.held(), want)
	}
}

func TestOurChangeOfTheControlPlaneIsHeldOnlyIfItsTargetIsNotThePredictedOne(t *testing.T) {
	w := newWorld(t, alongside)
	master := w.addPool("master", 3, "approval=reboot")
	master.Expected = config("master", "b")
	for version, want := range map[string]bool{"a": false, "b": false, "half-of-b": true} {
		master.Object.Spec.Configuration.Name = config("master", version)
		expect(w, "the hold for "+version, rollout.MustHold(master.LivePool, w.state, w.now), want)
	}
}

func TestANodeThatWinsTheRaceIsABreach(t *testing.T) {
	for _, down := range []time.Duration{time.Minute, 2 * time.Hour} {
		w := newWorld(t, alongside)
		w.addPool("master", 3, saturdays)
		w.run(time.Minute)
		w.agentDown = true
		clear := w.theirs("master", "theirs")
		w.run(down)
		w.agentDown = false
		w.restart()
		w.run(time.Second)
		clear()
		w.run(time.Hour)
		w.expectEvents(rollout.EventBreach, 1)
		w.expectNote("master", "master-0")
	}
}

func TestAnUpgradeAndWhatWaitedCostOneRebootAndNeverGoBack(t *testing.T) {
	w := newWorld(t, alongside)
	w.addPool("master", 3, saturdays)
	w.addPool("worker", 2, "window=0 14 * * * for 4h")
	w.commit("b")
	w.run(time.Hour)
	w.given.Upgrade = "2"
	w.run(2 * time.Hour)
	w.expectWait("worker", "upgrade")
	w.upgradeArrives()
	w.run(time.Minute)
	w.expectControl("master", rollout.Free)
	expect(w, "an upgrade is owed", w.report("worker").OwesUpgrade, true)
	w.run(time.Hour)
	for _, pool := range []string{"master", "worker"} {
		w.expectDone(pool, upgraded+"b")
		w.expectReboots(pool, 1)
	}
	w.expectEvents(rollout.EventBreach, 0)
}

func TestARollbackIsPricedFirst(t *testing.T) {
	for version, why := range map[string]string{upgraded + "bad": "never crosses a release", "oneway-bad": "would refuse the way back"} {
		w := newWorld(t, alongside)
		w.addPool("worker", 3, "on-failure=rollback")
		w.node("worker-0").immune = true
		w.commit(version)
		w.run(2 * time.Hour)
		w.expectWait("worker", "halted", why)
		w.expectOrder("worker-0 worker-1")
	}
}

func TestTheStockControllersNodesAreTimedHaltedAndRolledBack(t *testing.T) {
	for _, version := range []string{"bad", "sick"} {
		w := newWorld(t, alongside)
		w.addPool("worker", 3, "on-failure=rollback", "node-timeout=20m")
		w.node("worker-0").immune = true
		w.commit(version)
		w.run(15 * time.Minute)
		w.restart()
		w.run(3 * time.Hour)
		w.expectWait("worker", "rolled-back", "worker-1")
		w.expectNodes("worker", "3 a")
	}
}

func TestAnErrorThatPassesBarsNothing(t *testing.T) {
	inBothModes(t, func(w *world) {
		w.given.ErrorGrace = 30 * time.Second
		w.addPool("worker", 3, "on-failure=rollback")
		w.node("worker-0").stumbles, w.node("worker-2").stumbles = true, true
		w.commit("b")
		w.run(5 * time.Second)
		w.expectWait("worker", "node-error", "connection refused")
		w.run(time.Hour)
		w.expectDone("worker", "b")
		w.expectReboots("worker", 1)

		w.commit("bad")
		w.run(time.Hour)
		w.expectWait("worker", "rolled-back")
	})
}

func TestADaemonThatTiresOfItsDrainHasNotFailed(t *testing.T) {
	inBothModes(t, func(w *world) {
		w.addPool("worker", 2, "on-failure=rollback")
		w.budgetBlocks["worker-1"] = true
		w.commit("b")
		w.run(2 * time.Hour)
		w.node("worker-1").report(rollout.StateDegraded, "failed to drain node: worker-1 after 1 hour")
		w.run(2 * time.Hour)
		w.expectWait("worker", "drain-stuck", "worker-1")
		clear(w.budgetBlocks)
		w.restart()
		w.run(time.Hour)
		w.expectDone("worker", "b")
		w.expectReboots("worker", 1)
	})
}

func TestNoNodeStartsWhileSomethingElseIsInTheWay(t *testing.T) {
	for reason, toggle := range map[string]func(w *world, on bool){
		"disruption-policy": func(w *world, on bool) { w.given.DisruptionPolicyStale = on },
		"state-lost":        func(w *world, on bool) { w.state = w.state.SetUnconfirmed("worker", on) },
		"applying":          func(w *world, on bool) { w.pool("worker").PolicyChanged = on },
		"upgrade":           func(w *world, on bool) { w.given.CommitAwaitsUpgrade = on },
		"tuning":            func(w *world, on bool) { w.pool("worker").AwaitsTuning = on },
		"operator-pause": func(w *world, on bool) {
			w.pool("worker").PausedByOperator = map[bool]string{true: "the SR-IOV operator"}[on]
		},
	} {
		inBothModes(t, func(w *world) {
			w.addPool("worker", 2)
			w.commit("b")
			toggle(w, true)
			w.run(time.Hour)
			w.expectWait("worker", reason)
			w.expectNodes("worker", "2 a")
			toggle(w, false)
			w.run(time.Hour)
			w.expectDone("worker", "b")
		})
	}
}

func TestALayeredPoolObeysItsWindow(t *testing.T) {
	inBothModes(t, func(w *world) {
		w.addPool("worker", 2, saturdays).Layered = true
		w.commit("a.harmless-elsewhere")
		w.run(time.Hour)
		w.expectNodes("worker", "2 a")
		if w.mode == direct {
			w.expectWait("worker", "layered")
			return
		}
		w.expectWait("worker", "window")
		w.runUntil("2027-03-06 04:00")
		w.expectDone("worker", "a.harmless-elsewhere")
		expect(w, "our patches", w.node("worker-0").patches, 0)
	})
}

func TestTheChoresOfAHeldPoolAreDone(t *testing.T) {
	w := newWorld(t, alongside)
	w.given.Topology = "SingleReplica"
	w.addPool("worker", 1, saturdays)
	w.addPool("master", 1)
	w.node("worker-0").edit(func(n *rollout.Node) {
		n.Tainted, n.Taints = true, []corev1.Taint{{Key: "UpdateInProgress", Effect: corev1.TaintEffectPreferNoSchedule}}
	})
	w.run(time.Minute)
	expect(w, "tainted nodes", w.tainted(), 0)
	expect(w, "the worker's topology", w.node("worker-0").Topology, "SingleReplica")
	expect(w, "patches of a pool that we do not hold", w.node("master-0").patches, 0)
}

func TestAWaitingTargetThatStallsSRIOVIsNamed(t *testing.T) {
	w := newWorld(t, alongside)
	w.addPool("worker", 1, saturdays)
	w.node("worker-0").edit(func(n *rollout.Node) { n.AwaitsSRIOV = true })
	w.commit("b")
	w.run(time.Minute)
	w.expectNote("worker", "SR-IOV")
}

func TestAnAgentThatLeavesHoldsAControlPlaneThatMayHaveHalfOfACommit(t *testing.T) {
	for _, leaves := range []bool{false, true} {
		w := newWorld(t, alongside)
		master := w.addPool("master", 3)
		w.run(time.Minute)
		master.Expected, w.given.Applying, w.given.Unattended = config("master", "b"), true, leaves
		w.run(time.Minute)
		expect(w, "the hold", master.held(), leaves)
	}
}

func TestAPoolWhoseWindowOpensWithTheControlPlanesWaitsForTheCommitThatIsDue(t *testing.T) {
	for _, synced := range []bool{true, false} {
		w := newWorld(t, alongside)
		worker := w.addPool("worker", 2, "window=0 2 * * * for 4h")
		w.commit("b")
		w.runUntil("2027-03-02 01:00")
		worker.CommitDue = w.now.Add(time.Hour)
		w.runUntil("2027-03-02 02:01")
		w.expectWait("worker", "applying", "one reboot")
		w.expectNodes("worker", "2 a")
		// A sync that never comes does not cost the pool its window.
		target := "b"
		if synced {
			target, worker.CommitDue = "c", time.Time{}
			w.commit(target)
		}
		w.run(time.Hour)
		w.expectDone("worker", target)
		w.expectReboots("worker", 1)
	}
}
