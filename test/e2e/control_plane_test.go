package e2e

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/poolsync/poolsync/agent"
	"github.com/poolsync/poolsync/agent/status"
	"github.com/poolsync/poolsync/rollout"
	"github.com/poolsync/poolsync/test/faultproxy"
	"github.com/poolsync/poolsync/test/sandbox"
	"github.com/poolsync/poolsync/test/sandbox/daemon"
)

func masterChange(contents string) files {
	return files{"master.yaml": machineConfig("50-master", "master", "/etc/master", contents)}
}

func mastersAndWorkers(masters, workers int) sandbox.Options {
	return sandbox.Options{Nodes: map[string]int{"master": masters, "worker": workers}}
}

func TestAControlPlaneCommitWaitsUnapplied(t *testing.T) {
	t.Parallel()
	w := managed(t, alongside, mastersAndWorkers(3, 1), timeServer("a.example.com"))
	commit := w.Git.Push(with(timeServer("b.example.com"), partialPool("master", "", "approval", "reboot"), masterChange("x")))
	w.sync("--wait").exits(0, "Recorded", "control-plane-waits")
	w.wantPaused("master", false)
	w.wantIn("the workers' MachineConfig", string(w.config("50-worker-time").Spec.Config.Raw), "a.example.com")
	w.wantNoneMoved()
	w.wantQuiet()

	w.run()
	_, rest, _ := strings.Cut(w.awaitProblem("control-plane-waits").Message, "approve master ")
	w.admin("approve", "master", rest[:len("rendered-master-")+32]).exits(0)
	w.awaitDone(commit)
	w.wantRebootsEach(1)
	want(w, "a problem is left", w.status().Problem != nil, false)
	w.must(w.Operator.WaitIdle(w.ctx))
	if degradations := w.Operator.Degradations(); len(degradations) > 0 {
		t.Errorf("the operator was Degraded: %v", degradations)
	}
}

func TestAFreezeOrAPauseInGitCountsWhileTheControlPlaneWaits(t *testing.T) {
	t.Parallel()
	day := func(offset int) string { return time.Now().AddDate(0, 0, offset).UTC().Format(time.DateOnly) }
	for reason, stop := range map[string]files{
		"freeze": partialPool("worker", "", "freeze", day(-1)+"/"+day(2)),
		"paused": partialPool("worker", "paused: true"),
	} {
		t.Run(reason, func(t *testing.T) {
			w := managed(t, alongside, mastersAndWorkers(1, 2), timeServer("a.example.com"))
			w.Git.Push(with(timeServer("b.example.com"), partialPool("worker", "", closedWindow...), partialPool("master", "", closedWindow...)))
			w.sync("--wait").exits(0, "window")

			// The same commit takes the workers' window away.
			w.Git.Push(with(masterChange("x"), stop))
			w.sync("--wait").exits(0, "control-plane-waits")
			want(w, "why the workers wait", w.poolStatus("worker").Reason, reason)
			w.wantNoneMoved()
		})
	}
}

func TestALaterCommitPassesOneThatWaitsForTheControlPlane(t *testing.T) {
	t.Parallel()
	w := managed(t, alongside, mastersAndWorkers(1, 2), timeServer("a.example.com"))
	w.Git.Push(with(masterChange("x"), timeServer("b.example.com"), partialPool("master", "", closedWindow...)))
	w.sync("--wait").exits(0, "control-plane-waits")
	w.admin("resume", "worker", "--now").exits(1, "nothing to roll", "poolsync resume master --now")

	before := w.renderedCommits()
	w.Git.Push(files{"urgent.yaml": machineConfig("60-urgent", "worker", "/etc/urgent", "now")})
	w.sync("--wait").exits(0, "control-plane-waits")
	// The branch shows the newest commit, and does not go back and forth to what is applied.
	want(w, "new renders", w.renderedCommits()-before, 1)
	w.wantIn("the record", w.Git.Files("rendered")["pools/worker/files/etc/chrony.conf"], "b.example.com")
	w.wantFile("worker", "/etc/urgent", "now")
	w.wantFile("worker", chrony, "a.example.com")
	w.wantRebootsEach(0, "master-0")
	w.wantQuiet("--wait")

	w.admin("resume", "master", "--now").exits(0)
	w.sync("--wait").exits(0)
	w.wantFile("master", "/etc/master", "x")
	w.wantFile("worker", chrony, "b.example.com")
}

func TestWorkersThatWaitTheirTurnAreTainted(t *testing.T) {
	t.Parallel()
	w := managed(t, alongside, workers(3), timeServer("a.example.com"))
	goOn := w.Daemon.Hang(daemon.When{})
	commit := w.Git.Push(timeServer("b.example.com"))
	w.run()
	tainted := func() (count int) {
		for _, name := range w.NodeNames() {
			for _, taint := range w.node(name).Spec.Taints {
				if taint.Key == "UpdateInProgress" {
					count++
				}
			}
		}
		return count
	}
	w.eventually("the others are tainted", func() bool { return tainted() >= 2 })
	goOn()
	w.awaitDone(commit)
	w.eventually("no taint is left", func() bool { return tainted() == 0 })
}

func TestAnotherChangeToTheControlPlaneIsHeldAtFirstSight(t *testing.T) {
	t.Parallel()
	w := resting(t, mastersAndWorkers(3, 0), partialPool("master", "", closedWindow...))
	w.wantPaused("master", false)
	w.Stock.SetDelay(raceMargin)
	w.must(w.Others.Tune(w.ctx, "master", "nosmt"))
	want(w, "who controls it", w.awaitReason("master", "window").Control, rollout.Held)
	w.admin("status").exits(0, "Degraded")
	w.wantNoneMoved()
}

func TestANodeThatStartsWhileNoAgentRunsIsABreach(t *testing.T) {
	t.Parallel()
	w := managed(t, alongside, mastersAndWorkers(3, 0), partialPool("master", "", closedWindow...))
	w.Daemon.OnSent(nil)
	goOn := w.Daemon.Hang(daemon.When{})
	w.must(w.Others.Tune(w.ctx, "master", "nosmt"))
	w.eventually("a node is under way", func() bool { return len(w.Daemon.Sent()) == 1 })

	w.run()
	w.awaitEvent("PolicyBreach", w.touched()[0])
	w.awaitMetric(w.agent, `poolsync_pool_breach_timestamp_seconds{pool="master"}`)
	w.awaitControl("master", rollout.Held)
	goOn()
	w.awaitStatus("it is done", func(current *status.Status) bool { return poolIn(current, "master").Updated == 1 })
	w.quiesce()
	want(w, "nodes touched", len(w.touched()), 1)
}

func TestAnAdoptionThatWaitsForTheControlPlaneIsRemembered(t *testing.T) {
	t.Parallel()
	w := newWorld(t, alongside, sandbox.Options{Nodes: map[string]int{"master": 1}})
	commit := w.Git.Push(with(partialPool("master", "", closedWindow...), files{"m.yaml": machineConfig("50-m", "master", "/etc/m", "x")}))
	w.sync("--adopt").exits(0, "control-plane-waits")
	w.run()
	w.admin("resume", "master", "--now").exits(0)
	w.awaitDone(commit)
	w.wantRebootsEach(1)
}

func TestALaterCommitAndOneThatWaitsForTheSameWindowCostOneReboot(t *testing.T) {
	t.Parallel()
	window := []string{"window", "0 2 * * SAT for 4h"}
	opens := time.Date(2040, time.March, 3, 2, 0, 0, 0, time.UTC)
	w := managed(t, alongside, mastersAndWorkers(1, 2), with(timeServer("a.example.com"), partialPool("master", "", window...), partialPool("worker", "", window...)))
	w.Git.Push(with(masterChange("x"), timeServer("b.example.com")))
	w.syncAt(opens.Add(-48 * time.Hour))
	commit := w.Git.Push(files{"later.yaml": machineConfig("60-later", "worker", "/etc/later", "x")})
	w.syncAt(opens.Add(-24 * time.Hour))
	w.wantNoneMoved()

	ctx, stop := context.WithCancel(w.ctx)
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	running.Go(func() {
		if err := agent.Run(ctx, agent.RunOptions{Options: w.optionsAt(opens.Add(-5 * time.Second))}); err != nil {
			t.Error(err)
		}
	})
	w.awaitDone(commit)
	w.wantRebootsEach(1)
}

func TestAnAgentThatIsStoppedBetweenTwoWritesLeavesTheControlPlaneHeld(t *testing.T) {
	t.Parallel()
	w := managed(t, alongside, mastersAndWorkers(1, 0), timeServer("a.example.com"))
	w.Stock.SetDelay(raceMargin)
	commit := w.Git.Push(with(masterChange("x"), files{"second.yaml": machineConfig("60-second", "master", "/etc/second", "x")}))
	secondWrite := faultproxy.And(faultproxy.Writes, func(request faultproxy.Request) bool { return request.Name == "60-second" })
	letThrough := w.proxy.On(secondWrite, faultproxy.Answer(http.StatusInternalServerError))
	first := w.run()
	w.eventually("half of the commit is written", func() bool { return len(w.proxy.Requests(secondWrite)) > 0 })
	first.signal(syscall.SIGTERM)
	first.exits(0)
	w.wantPaused("master", true)
	w.wantNoneMoved()

	letThrough()
	w.run()
	w.awaitDone(commit)
	w.wantRebootsEach(1)
}
