package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/poolsync/poolsync/agent/status"
	"github.com/poolsync/poolsync/test/sandbox/daemon"
	"github.com/poolsync/poolsync/test/sandbox/gitserver"
)

func (w *world) awaitOwedUpgrade(pool, reason string) status.PoolStatus {
	w.t.Helper()
	return poolIn(w.awaitStatus("pool "+pool+" owes an upgrade", func(current *status.Status) bool {
		return poolIn(current, pool).OwesUpgrade && poolIn(current, pool).Reason == reason
	}), pool)
}

func TestAnUpgradePutsNothingBack(t *testing.T) {
	t.Parallel()
	w := managed(t, alongside, mastersAndWorkers(3, 2), timeServer("a.example.com"))
	w.Git.Push(with(masterChange("x"), timeServer("b.example.com"), partialPool("worker", "", closedWindow...)))
	w.sync("--wait").exits(0, "3/3", "window")
	w.Daemon.ResetRecords()
	w.Daemon.OnSent(nil)
	w.run().says("leading")

	upgrade, err := w.Stock.BeginUpgrade(w.ctx, "4.22.1")
	w.must(err)
	later := w.Git.Push(files{"later.yaml": machineConfig("60-later", "worker", "/etc/later", "x")})
	w.notify(w.agent)
	w.wantIn("the problem", w.awaitProblem("upgrade-running").Message, "4.22.1")
	w.wantNoneMoved()

	w.must(upgrade.Finish(w.ctx))
	w.awaitStatus("the later commit is applied", func(current *status.Status) bool { return current.Commit == later && current.Applying == "" })
	want(w, "the origin", w.awaitOwedUpgrade("worker", "window").Origin.Upgrade, "4.22.1")
	w.admin("status").exits(0, "owes an upgrade")
	w.awaitEvent("UpgradeOwed", "4.22.1")
	want(w, "the upgrade is recorded as one", slices.ContainsFunc(w.renders(), func(commit gitserver.LogEntry) bool {
		return strings.Contains(commit.Subject, "an upgrade to 4.22.1")
	}), true)
	w.wantRebootsEach(1, w.Daemon.Members("master")...)
	w.wantRebootsEach(0, w.Daemon.Members("worker")...)
	w.wantFile("master", "/etc/master", "x")

	w.admin("resume", "worker", "--now").exits(0)
	w.awaitDone(later)
	w.wantRebootsEach(1)
	w.wantFile("worker", chrony, "b.example.com")
}

func TestNoNodeGoesBackAcrossARelease(t *testing.T) {
	t.Parallel()
	w := resting(t, mastersAndWorkers(1, 3), partialPool("worker", "", "on-failure", "rollback", "approval", "reboot"))
	w.Daemon.OnSent(nil)
	upgrade, err := w.Stock.BeginUpgrade(w.ctx, "4.22.1")
	w.must(err)
	w.must(upgrade.Finish(w.ctx))
	target := w.awaitOwedUpgrade("worker", "approval").Target

	workers := w.Daemon.Members("worker")
	// For ClusterVersion the upgrade is over. The second worker to get it fails.
	w.Daemon.OnSent(func(move daemon.Move) {
		if w.Daemon.Reboots(workers...) == 1 {
			w.Daemon.Fail(daemon.When{Node: move.Node})
		}
	})
	w.admin("approve", "worker", target).exits(0)
	w.awaitStatus("the pool has failed", func(current *status.Status) bool {
		return poolIn(current, "worker").Failed && poolIn(current, "worker").Settled
	})
	w.quiesce()
	want(w, "workers on the new release", w.poolStatus("worker").Updated, 1)
	want(w, "reboots of workers", w.Daemon.Reboots(workers...), 1)
}
