package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"

	"github.com/poolsync/poolsync/agent"
	"github.com/poolsync/poolsync/gitsource"
	"github.com/poolsync/poolsync/test/sandbox"
	"github.com/poolsync/poolsync/test/sandbox/daemon"
	"github.com/poolsync/poolsync/test/tools"
)

func (w *world) touched() []string {
	var nodes []string
	for _, move := range w.Daemon.Sent() {
		nodes = append(nodes, move.Node)
	}
	slices.Sort(nodes)
	return slices.Compact(nodes)
}

// optionsAt are those of an agent in this process whose clock starts at the given time.
func (w *world) optionsAt(start time.Time) agent.Options {
	offset := time.Until(start)
	quiet, _ := time.ParseDuration(settle)
	return agent.Options{
		Connection: agent.Connection{Kubeconfig: w.proxy.Kubeconfig}, Git: gitsource.Options{URL: w.proxy.GitURL},
		Settle: quiet, Now: func() time.Time { return time.Now().Add(offset) },
	}
}

func (w *world) syncAt(start time.Time) *agent.Result {
	w.t.Helper()
	result, err := agent.Sync(w.ctx, agent.SyncOptions{Options: w.optionsAt(start), Wait: true})
	w.must(err)
	return result
}

func TestABadCommitTouchesOneCanaryAndIsRolledBack(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(t *testing.T, mode string) {
		policy := partialPool("worker", "maxUnavailable: 5", "canary", "1", "on-failure", "rollback")
		w := managed(t, mode, workers(20), with(timeServer("good.example.com"), policy))
		w.Daemon.Fail(daemon.When{Path: chrony, Contains: "bad"})

		w.Git.Push(timeServer("bad.example.com"))
		w.sync("--wait").exits(1, "rolled-back")
		w.quiesce()
		want(w, "nodes touched", len(w.touched()), 1)
		w.wantFile("worker", chrony, "good.example.com")
		want(w, "the canary is cordoned", w.node(w.touched()[0]).Spec.Unschedulable, false)
		w.wantPaused("worker", mode == alongside)

		w.Daemon.ResetRecords()
		w.proxy.ClearLog()
		w.sync("--wait").exits(1, "rolled-back")
		w.wantNoWrites()
		w.wantNoneMoved()

		w.Git.Push(timeServer("better.example.com"))
		w.sync("--wait").exits(0, "20/20")
		w.wantRebootsEach(1)
		w.wantFile("worker", chrony, "better.example.com")
		// A pool with a canary is held at rest.
		w.wantPaused("worker", mode == alongside)
	})
}

func TestAHaltStopsLaterPoolsAndARevertHeals(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(t *testing.T, mode string) {
		options := sandbox.Options{Nodes: map[string]int{"worker": 2, "early": 2}}
		w := managed(t, mode, options, with(timeServer("good.example.com"), customPool("early", "early"), partialPool("worker", "", "after", "early")))
		w.Daemon.Fail(daemon.When{Path: chrony, Contains: "bad"})

		w.Git.Push(timeServer("bad.example.com"))
		w.sync("--wait").exits(1, "halted")
		want(w, "why the workers wait", w.poolStatus("worker").Reason, "after-halted")
		want(w, "nodes touched", len(w.touched()), 1)

		commit := w.Git.Push(timeServer("good.example.com"))
		w.sync("--wait").exits(0)
		w.awaitDone(commit)
		w.wantRebootsEach(0)
		want(w, "the failed node is cordoned", w.node(w.touched()[0]).Spec.Unschedulable, false)
	})
}

func TestAnOldErrorThatQuotesASecretNeitherLeaksNorHaltsTheFix(t *testing.T) {
	t.Parallel()
	w := managed(t, direct, workers(2), timeServer("good.example.com"))
	release := w.Daemon.Hang(daemon.When{Node: "worker-0"})
	w.Git.Push(timeServer("bad.example.com"))
	first := w.run()
	w.eventually("the node is drained", func() bool {
		return strings.HasPrefix(w.node("worker-0").Annotations["machineconfiguration.openshift.io/lastAppliedDrain"], "drain-")
	})
	w.annotateNode("worker-0", map[string]string{
		"machineconfiguration.openshift.io/state":  "Degraded",
		"machineconfiguration.openshift.io/reason": "cannot log in with " + sandbox.PullSecretPassword,
	})
	w.admin("status").exits(0, "cannot log in with")
	w.awaitReason("worker", "halted")
	first.says("cannot log in with")

	fix := w.Git.Push(timeServer("better.example.com"))
	w.notify(first)
	w.eventually("the node is sent to the fix", func() bool { return len(w.Daemon.Sent("worker-0")) == 2 })
	first.kill()
	w.newProxy()
	w.awaitMetric(w.run(), `poolsync_sync_last_result{result="unchanged"} 1`)
	release()
	w.awaitDone(fix)
	w.wantFile("worker", chrony, "better.example.com")
}

func TestRetryLiftsTheBar(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(t *testing.T, mode string) {
		w := managed(t, mode, workers(3), with(timeServer("a.example.com"), partialPool("worker", "", "on-failure", "rollback")))
		w.admin("retry", "worker").exits(0, "nothing to retry")
		mend := w.Daemon.Fail(daemon.When{Path: chrony, Contains: "b.example"})
		w.Git.Push(timeServer("b.example.com"))
		w.sync("--wait").exits(1)
		mend()
		w.admin("retry", "worker").exits(0)
		w.sync("--wait").exits(0, "3/3")
		w.wantFile("worker", chrony, "b.example.com")
	})
}

func TestANodeThatTurnsNotReadyInTheSoakHalts(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(t *testing.T, mode string) {
		w := managed(t, mode, workers(3), timeServer("a.example.com"))
		w.Git.Push(with(timeServer("b.example.com"), partialPool("worker", "", "canary", "1", "soak", "1h")))
		sync := w.sync("--wait")
		w.awaitReason("worker", "soak")
		w.must(w.Daemon.SetReady(w.ctx, w.touched()[0], false))
		sync.exits(1, "halted", w.touched()[0])
		want(w, "nodes touched", len(w.touched()), 1)
	})
}

func TestThreeCommitsOutsideAWindowCostOneRebootInsideIt(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(t *testing.T, mode string) {
		w := managed(t, mode, workers(3), timeServer("a.example.com"))
		thursday := time.Date(2040, time.March, 1, 12, 0, 0, 0, time.UTC)
		for version := range 3 {
			w.Git.Push(with(fourKinds(version), partialPool("worker", "", "window", "0 2 * * SAT for 4h", "timezone", "Europe/Berlin")))
			pool := poolIn(w.syncAt(thursday).Status, "worker")
			want(w, "why the pool waits", pool.Reason, "window")
			want(w, "until when", pool.Until.UTC(), time.Date(2040, time.March, 3, 1, 0, 0, 0, time.UTC))
		}
		w.wantNoneMoved()

		w.syncAt(time.Date(2040, time.March, 3, 1, 5, 0, 0, time.UTC))
		w.wantRebootsEach(1)
		w.wantFile("worker", chrony, "ntp2.example.com")
	})
}

func TestResumeNowOverridesAWindow(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(t *testing.T, mode string) {
		w := managed(t, mode, workers(2), timeServer("a.example.com"))
		w.Git.Push(with(timeServer("b.example.com"), partialPool("worker", "", closedWindow...)))
		w.sync("--wait").exits(0, "window")
		w.wantNoneMoved()
		w.admin("resume", "worker", "--now").exits(0)
		w.sync("--wait").exits(0)
		w.wantRebootsEach(1)

		w.Git.Push(timeServer("c.example.com"))
		w.sync("--wait").exits(0, "window")
		w.wantRebootsEach(1)
	})
}

func TestAChangeWithoutARebootIgnoresTheWindow(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(t *testing.T, mode string) {
		policy := `{apiVersion: operator.openshift.io/v1, kind: MachineConfiguration, metadata: {name: cluster}, spec: {managementState: Managed,
  nodeDisruptionPolicy: {files: [{path: /etc/chrony.conf, actions: [{type: Restart, restart: {serviceName: chronyd.service}}]}]}}}`
		w := managed(t, mode, workers(2), with(timeServer("a.example.com"), files{"disruption.yaml": policy}))
		w.Git.Push(with(timeServer("b.example.com"), partialPool("worker", "", closedWindow...)))
		w.sync("--wait").exits(0, "restart services on 2 nodes")
		w.wantFile("worker", chrony, "b.example.com")
		w.wantRebootsEach(0)
		w.wantQuiet()
	})
}

func TestAnApprovalIsBoundToTheRenderedName(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(t *testing.T, mode string) {
		w := managed(t, mode, workers(2), timeServer("a.example.com"))
		w.Git.Push(with(timeServer("b.example.com"), partialPool("worker", "", "approval", "reboot")))
		w.sync("--wait").exits(0, "approval")
		first := w.poolStatus("worker").Target
		w.admin("approve", "worker", "rendered-worker-0").exits(1, first)
		w.admin("approve", "nobody", first).exits(1, "no pool")
		w.admin("approve", "worker", first).exits(0)

		w.Git.Push(timeServer("c.example.com"))
		w.sync("--wait").exits(0, "approval")
		w.wantNoneMoved()
		w.admin("approve", "worker", w.poolStatus("worker").Target).exits(0)
		w.sync("--wait").exits(0)
		w.wantRebootsEach(1)
	})
}

func TestPeoplesPausesAndCordonsStay(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(t *testing.T, mode string) {
		w := managed(t, mode, workers(3), with(timeServer("a.example.com"), partialPool("worker", "maxUnavailable: 2")))
		w.patchPool("worker", `{"spec":{"paused":true}}`)
		w.Git.Push(timeServer("b.example.com"))
		w.sync("--wait").exits(0, "paused")
		w.wantNoneMoved()
		w.wantQuiet("--wait")

		w.must(w.Cordon(w.ctx, "worker-1", true))
		w.admin("resume", "worker").exits(0)
		// Alongside, our hold takes over, or the stock controller would roll the pool.
		w.wantPaused("worker", mode == alongside)
		w.sync("--wait").exits(1, "worker-1")
		w.wantRebootsEach(1, "worker-0", "worker-2")
		want(w, "worker-1 is cordoned", w.node("worker-1").Spec.Unschedulable, true)
		want(w, "most down at once", w.Daemon.MaxUnavailable("worker"), 2)

		w.admin("pause", "worker").exits(0)
		w.must(w.Cordon(w.ctx, "worker-1", false))
		w.sync("--wait").exits(0, "paused")
		w.wantRebootsEach(0, "worker-1")
		w.admin("resume", "worker").exits(0)
		w.sync("--wait").exits(0, "3/3")
		w.wantPaused("worker", false)
	})
}

func TestAPauseInGitHoldsUntilItLeavesGit(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(t *testing.T, mode string) {
		w := managed(t, mode, workers(2), timeServer("a.example.com"))
		w.Git.Push(with(timeServer("b.example.com"), partialPool("worker", "paused: true")))
		w.sync("--wait").exits(0, "paused")
		w.admin("resume", "worker").exits(1, "paused in Git")
		w.wantQuiet("--wait")

		w.Git.Push(partialPool("worker", "paused: false", closedWindow...))
		w.sync("--wait").exits(0, "window")
		w.wantNoneMoved()
		w.Git.Push(partialPool("worker", ""))
		w.sync("--wait").exits(0)
		w.wantRebootsEach(1)
		w.wantPaused("worker", false)
	})
}

func TestAStuckDrainNamesThePodAndTheBudget(t *testing.T) {
	t.Parallel()
	options := workers(3)
	options.Pods = true
	w := managed(t, direct, options, timeServer("a.example.com"))
	w.must(w.SetBudget(w.ctx, sandbox.Apps, "web", 0))
	commit := w.Git.Push(timeServer("b.example.com"))
	agent := w.run()

	w.awaitReason("worker", "drain-stuck")
	w.admin("status").exits(0, "drain-stuck", "pod apps/web-", "disruption budget apps/web")
	w.awaitEvent("DrainStuck", "apps/web")
	w.awaitMetric(agent, `budget="apps/web"`)
	w.wantRebootsEach(0)

	w.must(w.SetBudget(w.ctx, sandbox.Apps, "web", 3))
	w.awaitDone(commit)
	w.wantRebootsEach(1)
}

func TestPoolStatusSaysWhatOcWaitsFor(t *testing.T) {
	t.Parallel()
	w := managed(t, direct, workers(2), timeServer("a.example.com"))
	check := func(updated string, count int32) {
		t.Helper()
		pool := w.pool("worker")
		i := slices.IndexFunc(pool.Status.Conditions, func(c mcfgv1.MachineConfigPoolCondition) bool { return c.Type == mcfgv1.MachineConfigPoolUpdated })
		want(w, "the condition Updated", string(pool.Status.Conditions[i].Status), updated)
		want(w, "updatedMachineCount", pool.Status.UpdatedMachineCount, count)
		want(w, "observedGeneration", pool.Status.ObservedGeneration, pool.Generation)
		want(w, "the status has the target", pool.Status.Configuration.Name == pool.Spec.Configuration.Name, count == 2)
	}
	w.Git.Push(timeServer("b.example.com"))
	w.sync().exits(0)
	check("False", 0)
	w.sync("--wait").exits(0)
	check("True", 2)
	want(w, "taints left", len(w.node("worker-1").Spec.Taints), 0)
}

func prometheusFlags(p *tools.Prometheus) []string {
	return []string{"--prometheus-url", p.URL, "--prometheus-token-file", p.TokenFile, "--prometheus-ca-file", p.CAFile}
}

func TestTheControlPlaneKeepsItsQuorumAndTheEtcdLeaderGoesLast(t *testing.T) {
	t.Parallel()
	etcd := tools.StartEtcd(t, "master-0", "master-1", "master-2")
	etcd.MoveLeader(t, "master-0")
	prometheus := tools.StartPrometheus(t, etcd.Targets()...)
	inBothModes(t, func(t *testing.T, mode string) {
		w := managed(t, mode, sandbox.Options{Nodes: map[string]int{"master": 3}}, nil)
		w.Git.Push(with(partialPool("master", "maxUnavailable: 3"), files{"time.yaml": machineConfig("50-master-time", "master", chrony, "a")}))
		w.sync(append(prometheusFlags(prometheus), "--wait", "--node-name", "master-1")...).exits(0)
		w.wantRebootsEach(1)
		want(w, "most down at once", w.Daemon.MaxUnavailable("master"), 1)
		sent := w.Daemon.Sent()
		want(w, "the order", [3]string{sent[0].Node, sent[1].Node, sent[2].Node}, [3]string{"master-2", "master-1", etcd.Leader(t)})

		w.Git.Push(files{"time.yaml": machineConfig("50-master-time", "master", chrony, "b")})
		w.sync("--wait").exits(0, "etcd leader is not known")
		w.wantRebootsEach(2)
	})
}

func TestAGateHoldsNodesBack(t *testing.T) {
	t.Parallel()
	signal := tools.StartSignal(t)
	signal.Set(1)
	prometheus := tools.StartPrometheus(t, signal.Target)
	w := managed(t, direct, workers(2), timeServer("a.example.com"))
	commit := w.Git.Push(with(timeServer("b.example.com"), partialPool("worker", "", "gate", "test_signal > 0")))

	w.sync("--wait").exits(1, "gate-unknown", "--prometheus-url")
	w.run(prometheusFlags(prometheus)...)
	w.awaitReason("worker", "gate-closed")
	w.wantNoneMoved()
	signal.Set(0)
	w.awaitDone(commit)
}
