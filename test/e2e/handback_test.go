package e2e

import (
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolsync/poolsync/agent"
	"github.com/poolsync/poolsync/agent/status"
	"github.com/poolsync/poolsync/rollout/policy"
	"github.com/poolsync/poolsync/test/sandbox/daemon"
)

// rolledBack gives a cluster whose workers are held, with a stock target on which a node has failed.
func rolledBack(t *testing.T) *world {
	t.Helper()
	w := managed(t, alongside, workers(3), with(timeServer("good.example.com"), rollsBack))
	w.Daemon.Fail(daemon.When{Path: chrony, Contains: "bad"})
	w.Git.Push(timeServer("bad.example.com"))
	w.sync("--wait").exits(1, "rolled-back")
	w.quiesce()
	w.Daemon.ResetRecords()
	return w
}

// loseState deletes what went with the agent's namespace.
func (w *world) loseState() {
	w.t.Helper()
	core := w.Kube.CoreV1()
	w.must(core.ConfigMaps(agent.DefaultNamespace).DeleteCollection(w.ctx, metav1.DeleteOptions{}, metav1.ListOptions{}))
	w.must(core.Secrets(agent.DefaultNamespace).DeleteCollection(w.ctx, metav1.DeleteOptions{}, metav1.ListOptions{}))
}

func TestReleaseLeavesAPoolPausedWhoseTargetHasFailed(t *testing.T) {
	t.Parallel()
	w := rolledBack(t)
	w.admin("release", "--yes").exits(0, "stays paused", "No node has to move")
	w.wantPaused("worker", true)
	w.wantNoneMoved()
	want(w, "our mark", w.pool("worker").Annotations[policy.HoldKey], "")
	w.wantIn("why it waits", w.poolStatus("worker").Message, "if the pool is unpaused")
}

func TestReleaseSaysWhenItCannotTellWhetherATargetHasFailed(t *testing.T) {
	t.Parallel()
	w := rolledBack(t)
	w.loseState()
	w.admin("release").exits(1, "reboot 3 nodes", "was not rolled back")
	w.wantPaused("worker", true)
}

func TestReleaseAfterARollbackWarnsUntilItIsReverted(t *testing.T) {
	t.Parallel()
	for _, running := range []bool{false, true} {
		t.Run(fmt.Sprint("agent running ", running), func(t *testing.T) {
			w := rolledBack(t)
			w.admin("release").exits(1, "reboot 3 nodes", "worker-0, worker-1, worker-2", "revert it first", "--yes")
			w.wantPaused("worker", true)

			w.Git.Push(with(timeServer("good.example.com"), partialPool("worker", "", closedWindow...)))
			w.sync("--wait").exits(0)
			w.wantPaused("worker", true)
			if running {
				w.run().says("leading")
			}
			w.admin("release", "--settle", settle).exits(0, "No node has to move")
			w.wantPaused("worker", false)
			w.wantNoneMoved()
			want(w, "released", w.status().Released, true)
			if !running {
				w.wantQuiet("--wait")
				w.Git.Push(with(timeServer("next.example.com"), partialPool("worker", "")))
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
	w.run()
	w.awaitReason("worker", "soak")
	w.agent.kill()

	w.admin("release", "--settle", settle).exits(1, "reboot 2 nodes", "--yes")
	w.wantPaused("worker", true)
	w.admin("release", "--settle", settle, "--yes").exits(0)
	w.eventually("all nodes have moved", func() bool { return len(w.Daemon.Reached()) == 3 })
	w.wantFile("worker", chrony, "b.example.com")
	w.wantRebootsEach(1)
}

func TestReleaseLeavesAPersonsPauseAndShowsWhatItsEndCosts(t *testing.T) {
	t.Parallel()
	w := managed(t, alongside, workers(2), timeServer("a.example.com"))
	w.admin("pause", "worker").exits(0)
	w.Git.Push(with(timeServer("b.example.com"), partialPool("worker", "", closedWindow...)))
	w.sync("--wait").exits(0, "paused")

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

func TestAReleaseCanKeepThePauseAndBeCalledOff(t *testing.T) {
	t.Parallel()
	w := managed(t, alongside, workers(1), timeServer("a.example.com"))
	w.Git.Push(with(timeServer("b.example.com"), partialPool("worker", "", closedWindow...)))
	w.sync().exits(0)
	w.admin("release", "--keep-paused").exits(0, "stays paused; once unpaused, it would reboot 1 node")
	w.wantPaused("worker", true)
	want(w, "our mark", w.pool("worker").Annotations["poolsync.io/hold"], "")

	w.sync("--adopt", "--wait").exits(0, "paused")
	w.admin("resume", "worker").exits(0)
	w.sync("--wait").exits(0, "window")
	w.wantNoneMoved()
}

func TestWithNoAgentStatusPromisesNoStart(t *testing.T) {
	t.Parallel()
	w := managed(t, alongside, workers(1), timeServer("a.example.com"))
	w.Git.Push(with(timeServer("b.example.com"), partialPool("worker", "", closedWindow...)))
	w.sync().exits(0)
	w.admin("status").exits(0, "none is running", "these pools stay paused and get no change at all: worker")
}

func TestStatusAndReleaseNeedNoNamespace(t *testing.T) {
	t.Parallel()
	w := managed(t, alongside, workers(2), timeServer("a.example.com"))
	w.Git.Push(with(timeServer("b.example.com"), partialPool("worker", "", closedWindow...)))
	w.sync().exits(0)

	// A sandbox cannot finish deleting a namespace, and one that never was looks the same.
	w.admin("status", "--namespace", "gone").exits(0, "worker", "held by poolsync")
	w.admin("release", "--namespace", "gone").exits(1, "reboot 2 nodes")
	w.admin("release", "--namespace", "gone", "--yes").exits(0)
	w.wantPaused("worker", false)
	want(w, "our mark", w.pool("worker").Annotations["poolsync.io/hold"], "")
}

func TestAnAgentThatLostItsStateStartsNoNode(t *testing.T) {
	t.Parallel()
	w := rolledBack(t)
	w.loseState()
	w.run()
	w.awaitReason("worker", "state-lost")
	w.wantNoneMoved()

	fix := w.Git.Push(timeServer("better.example.com"))
	w.notify(w.agent)
	w.awaitStatus("the fix waits too", func(current *status.Status) bool {
		return current.Commit == fix && poolIn(current, "worker").Reason == "state-lost"
	})
	w.wantNoneMoved()
	w.admin("resume", "worker").exits(0)
	w.awaitDone(fix)
	w.wantRebootsEach(1)
}

func TestASyncInAnotherNamespaceDoesNotRunBesideTheLeader(t *testing.T) {
	t.Parallel()
	w := resting(t, workers(1), timeServer("a.example.com"))
	w.admin("sync", "--repo", w.Git.URL, "--namespace", "other").exits(1, "holds the Lease poolsync/poolsync")
}
