package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/poolsync/poolsync/agent/status"
	"github.com/poolsync/poolsync/test/sandbox"
	"github.com/poolsync/poolsync/test/sandbox/daemon"
)

func TestReleaseAfterARollbackPutsTheOldTargetBack(t *testing.T) {
	t.Parallel()
	for _, running := range []bool{false, true} {
		t.Run(fmt.Sprint("agent running ", running), func(t *testing.T) {
			w := managed(t, alongside, workers(3), with(timeServer("good.example.com"), partialPool("worker", "", "on-failure", "rollback")))
			good := w.pool("worker").Spec.Configuration.Name
			w.Daemon.Fail(daemon.When{Path: chrony, Contains: "bad"})
			w.Git.Push(timeServer("bad.example.com"))
			w.sync("--wait").exits(1, "rolled-back")
			w.quiesce()
			w.Daemon.ResetRecords()
			if running {
				w.run().says("leading")
			}

			w.admin("release", "--settle", settle).exits(0, "MachineConfig/50-worker-time", "No node has to move")
			want(w, "the target", w.pool("worker").Spec.Configuration.Name, good)
			w.wantPaused("worker", false)
			w.wantNoneMoved()
			want(w, "released", w.status().Released, true)
			if !running {
				w.wantQuiet("--wait")
				w.Git.Push(timeServer("next.example.com"))
				w.sync("--wait").exits(1, "--adopt")
				w.sync("--wait", "--adopt").exits(0, "3/3")
			}
		})
	}
}

func TestReleaseAsksBeforeItMovesNodes(t *testing.T) {
	t.Parallel()
	w := managed(t, alongside, workers(3), timeServer("a.example.com"))
	w.Git.Push(with(timeServer("b.example.com"), partialPool("worker", "", "canary", "1", "soak", "1h")))
	agent := w.run()
	w.awaitReason("worker", "soak")
	agent.kill()

	w.admin("release", "--settle", settle).exits(1, "reboot 1 node", "--yes")
	w.wantPaused("worker", true)
	w.admin("release", "--settle", settle, "--yes").exits(0)
	w.quiesce()
	w.must(w.Daemon.WaitDone(w.ctx))
	w.wantFile("worker", chrony, "a.example.com")
	want(w, "nodes touched", len(w.touched()), 1)
}

func TestAHoldGivesWayToAnUpgrade(t *testing.T) {
	t.Parallel()
	w := managed(t, alongside, sandbox.Options{Nodes: map[string]int{"master": 1, "worker": 2}}, timeServer("a.example.com"))
	w.Daemon.OnSent(nil)
	commit := w.Git.Push(with(timeServer("b.example.com"), partialPool("worker", "", closedWindow...)))
	w.run()
	w.awaitReason("worker", "window")

	upgrade, err := w.Stock.BeginUpgrade(w.ctx, "4.22.1")
	w.must(err)
	w.eventually("the hold is lifted", func() bool { return !w.pool("worker").Spec.Paused })
	w.wantIn("the problem", w.awaitProblem("upgrade-running").Message, "4.22.1")
	w.wantNoneMoved()

	w.must(upgrade.ReachOperator(w.ctx))
	w.eventually("the upgrade reaches every node", func() bool { return len(w.Daemon.Reached()) == 3 })
	w.wantFile("worker", chrony, "a.example.com")
	w.eventually("the upgrade is recorded as theirs", func() bool { return strings.Contains(w.renders()[0].Subject, "by others") })

	w.must(upgrade.Finish(w.ctx))
	w.awaitStatus("the commit is applied again", func(current *status.Status) bool {
		return current.Commit == commit && current.Problem == nil && poolIn(current, "worker").Reason == "window"
	})
	w.wantRebootsEach(1)
}

func TestReleaseLeavesAPersonsPauseAndShowsWhatItsEndCosts(t *testing.T) {
	t.Parallel()
	w := managed(t, alongside, workers(2), timeServer("a.example.com"))
	w.admin("pause", "worker").exits(0)
	w.Git.Push(with(timeServer("b.example.com"), partialPool("worker", "", closedWindow...)))
	w.sync("--wait").exits(0, "paused")

	// The rollout counts as finished by now, so there is nothing to put back.
	w.admin("resume", "worker").exits(0)
	w.admin("release", "--settle", settle).exits(1, "reboot 2 nodes", "--yes")

	w.admin("pause", "worker").exits(0)
	w.admin("release", "--settle", settle).exits(0, "No node has to move")
	w.wantPaused("worker", true)
	want(w, "our mark", w.pool("worker").Annotations["poolsync.io/hold"], "")
	w.wantNoneMoved()
}

func TestOneCordonedNodeDoesNotMakeAReleaseUndoARollout(t *testing.T) {
	t.Parallel()
	w := managed(t, alongside, workers(4), with(timeServer("a.example.com"), partialPool("worker", "maxUnavailable: 2")))
	w.must(w.Cordon(w.ctx, "worker-1", true))
	w.Git.Push(timeServer("b.example.com"))
	w.sync("--wait").exits(1, "3/4")
	w.admin("release", "--settle", settle, "--yes").exits(0, "reboot 1 node")
	w.wantIn("the MachineConfig", string(w.config("50-worker-time").Spec.Config.Raw), "b.example.com")
	w.wantRebootsEach(1, "worker-0", "worker-2", "worker-3")
}

func TestAReleaseThatFailsKeepsThePauseAndCanBeCalledOff(t *testing.T) {
	t.Parallel()
	w := managed(t, alongside, workers(1), timeServer("a.example.com"))
	w.Git.Push(with(timeServer("b.example.com"), partialPool("worker", "", closedWindow...)))
	w.sync().exits(0)
	lift := w.Stock.Skew("worker", "/etc/surprise.conf", "unexpected")
	w.admin("release", "--settle", settle).exits(1, "stay paused")
	w.wantPaused("worker", true)
	w.wantNoneMoved()

	lift()
	w.sync("--adopt", "--wait").exits(0, "window")
	w.wantNoneMoved()
}
