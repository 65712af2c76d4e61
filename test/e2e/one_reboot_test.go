package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/poolsync/poolsync/agent"
	"github.com/poolsync/poolsync/agent/status"
	"github.com/poolsync/poolsync/test/sandbox"
	"github.com/poolsync/poolsync/test/sandbox/daemon"
	"github.com/poolsync/poolsync/test/sandbox/operator"
)

// friday is a day before a Saturday's window is open.
var friday = time.Date(2040, time.March, 2, 2, 30, 0, 0, time.UTC)

// runWithClock runs an agent in this process until the test ends. It fetches every second, and skip moves its clock.
func (w *world) runWithClock(base agent.Options) (skip func(time.Duration)) {
	var skipped atomic.Int64
	options := agent.RunOptions{Options: base}
	steady := options.Now
	options.Now = func() time.Time { return steady().Add(time.Duration(skipped.Load())) }
	options.Schedule = "@every 1s"
	ctx, stop := context.WithCancel(w.ctx)
	var running sync.WaitGroup
	w.t.Cleanup(running.Wait)
	w.t.Cleanup(stop)
	running.Go(func() {
		if err := agent.Run(ctx, options); err != nil && ctx.Err() == nil {
			w.t.Error(err)
		}
	})
	return func(duration time.Duration) {
		skipped.Add(int64(duration))
		// The agent looks at its clock once a minute, or when anything changes.
		w.patchPool("worker", fmt.Sprintf(`{"metadata":{"labels":{"touched":"%d"}}}`, skipped.Load()))
	}
}

// upgradeControlPlane returns when ClusterVersion says Completed. The control plane waits for no record.
func (w *world) upgradeControlPlane(version string) {
	w.t.Helper()
	w.Daemon.OnSent(nil)
	upgrade, err := w.Stock.BeginUpgrade(w.ctx, version)
	w.must(err)
	w.must(upgrade.Finish(w.ctx))
	w.quiesce()
	w.requireRecordedFirst()
}

func (w *world) wantRelease(version string, nodes ...string) {
	w.t.Helper()
	const prefix = "machineconfiguration.openshift.io/"
	for _, node := range nodes {
		want(w, "the release of "+node, w.config(w.node(node).Annotations[prefix+"currentConfig"]).Annotations[prefix+"release-image-version"], version)
	}
}

func (w *world) wantOperatorNeverDegraded() {
	w.t.Helper()
	w.must(w.Operator.WaitIdle(w.ctx))
	want(w, "why the operator was Degraded", fmt.Sprint(w.Operator.Degradations(operator.NewRelease)), "[]")
}

// rotatePullSecret returns when the nodes have the new one.
func (w *world) rotatePullSecret(nodes ...string) (registry string) {
	w.t.Helper()
	registry, err := w.Others.RotatePullSecret(w.ctx)
	w.must(err)
	w.eventually("the pull secret has arrived", func() bool {
		return !slices.ContainsFunc(nodes, func(node string) bool {
			secret, _ := w.Daemon.ReadFile(node, pullSecretFile) // It may be being written.
			return !strings.Contains(secret, registry)
		})
	})
	w.must(w.Daemon.WaitDone(w.ctx))
	return registry
}

func TestAllThatWaitsForAWindowCostsEachWorkerOneReboot(t *testing.T) {
	t.Parallel()
	first := timeServer("a.example.com")
	w := managed(t, alongside, sandbox.Options{Nodes: map[string]int{"master": 1, "worker": 3}, Pods: true}, first)
	workerNodes := w.Daemon.Members("worker")
	skip := w.runWithClock(w.optionsAt(friday))
	push := func(change files) string {
		commit := w.Git.Push(change)
		w.awaitStatus("the agent has applied "+commit, func(current *status.Status) bool { return current.Commit == commit && current.Applying == "" })
		return commit
	}
	push(partialPool("worker", "", "window", "0 2 * * SAT for 4h"))
	w.eventually("the pool is held at rest", func() bool { return w.pool("worker").Spec.Paused })

	// A change without a drain waits neither for the window nor for Git.
	w.Daemon.OnSent(nil)
	w.rotatePullSecret(w.NodeNames()...)
	w.wantRebootsEach(0)
	w.Daemon.ResetRecords()

	push(timeServer("b.example.com"))
	push(files{"kubelet.yaml": kubeletConfig("pods", 350)})
	commit := push(files{"runtime.yaml": runtimeConfig("debug")})
	w.must(w.Others.Tune(w.ctx, "worker", "nosmt"))
	registry := w.rotatePullSecret("master-0")
	w.upgradeControlPlane("4.22.1")
	w.awaitStatus("the workers owe the upgrade, and wait for their window", func(current *status.Status) bool {
		pool := poolIn(current, "worker")
		return pool.OwesUpgrade && pool.Reason == "window" && !pool.HarmlessSince.IsZero()
	})
	w.wantRebootsEach(1, "master-0")
	want(w, "moves of workers before their window", len(w.Daemon.Sent(workerNodes...)), 0)

	skip(24 * time.Hour)
	w.eventually("the workers are updated", func() bool { return len(w.Daemon.Reached(workerNodes...)) >= len(workerNodes) })
	w.awaitDone(commit)
	w.wantRebootsEach(1)
	want(w, "most workers down at once", w.Daemon.MaxUnavailable("worker"), 1)
	w.wantRelease("4.22.1", workerNodes...)
	w.wantFile("worker", chrony, "b.example.com")
	w.wantFile("worker", "/etc/kubernetes/kubelet.conf", "maxPods: 350")
	w.wantFile("worker", "/etc/crio/crio.conf.d/01-ctrcfg-logLevel", "debug")
	w.wantFile("worker", "/proc/cmdline", "nosmt")
	w.wantFile("worker", pullSecretFile, registry)
	w.eventually("the pool is held again", func() bool { return w.pool("worker").Spec.Paused })
	w.wantOperatorNeverDegraded()
}

func TestAChangeToTheMastersInTheirWindowNeverDegradesTheOperator(t *testing.T) {
	t.Parallel()
	w := managed(t, alongside, mastersAndWorkers(3, 1), nil)
	// The control plane is not paused for a commit, whose writes must so land within the stock controller's delay.
	w.Stock.SetDelay(raceMargin)
	options := w.optionsAt(friday)
	options.Settle = 3 * raceMargin
	skip := w.runWithClock(options)
	commit := w.Git.Push(with(fourKinds(1), partialPool("master", "", "window", "0 2 * * SAT for 4h"),
		files{"motd.yaml": machineConfig("50-master-motd", "master", "/etc/motd", "hello")}))
	w.awaitProblem("control-plane-waits")
	want(w, "moves of masters before their window", len(w.Daemon.Sent(w.Daemon.Members("master")...)), 0)

	skip(24 * time.Hour)
	w.awaitDone(commit)
	w.wantRebootsEach(1)
	w.wantFile("master", "/etc/motd", "hello")
	w.wantOperatorNeverDegraded()
}

func TestAnAgentKilledBetweenWavesNearTheWindowsEndLeavesNoNodeToStart(t *testing.T) {
	t.Parallel()
	// A node that has not been timed is given ten minutes. One fits into what is left, and three do not.
	opened := time.Now().UTC().Add(20*time.Minute - 4*time.Hour)
	policy := partialPool("worker", "", "window", fmt.Sprintf("%d %d * * * for 4h", opened.Minute(), opened.Hour()))
	w := managed(t, alongside, workers(3), policy)
	finishWave := w.Daemon.Hang(daemon.When{})
	commit := w.Git.Push(timeServer("b.example.com"))
	running := w.run("POD_NAME=agent")
	w.eventually("the pool is held behind its first wave", func() bool { return len(w.Daemon.Sent()) > 0 && w.pool("worker").Spec.Paused })
	running.kill()

	finishWave()
	w.must(w.Daemon.WaitDone(w.ctx))
	w.quiesce()
	want(w, "nodes started", len(w.Daemon.Sent()), 1)
	w.wantPaused("worker", true)

	w.run("POD_NAME=agent")
	w.awaitDone(commit)
	w.wantRebootsEach(1)
}
