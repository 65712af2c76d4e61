package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	configv1 "github.com/openshift/api/config/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolsync/poolsync/agent/status"
	"github.com/poolsync/poolsync/test/faultproxy"
	"github.com/poolsync/poolsync/test/sandbox"
)

const addArgument = `{"spec":{"kernelArguments":["nosmt"]}}`

// slowStock gives the agent about as long, beside a busy test machine, as the real controller's five seconds would.
func (w *world) slowStock() []string {
	if w.Stock == nil {
		return nil
	}
	w.Stock.SetDelay(1500 * time.Millisecond)
	return []string{"--settle", "4s"}
}

func (w *world) awaitUndone(commit string) {
	w.t.Helper()
	w.eventually("the drift is undone", func() bool {
		config := w.config("50-worker-time")
		return config != nil && len(config.Spec.KernelArguments) == 0
	})
	w.awaitDone(commit)
}

func TestDriftIsUndoneAtOnceAndBlamed(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(t *testing.T, mode string) {
		w := managed(t, mode, workers(2), timeServer("a.example.com"))
		commit, recorded := w.Git.Head("main"), w.renderedCommits()
		agent := w.run(w.slowStock()...)
		w.awaitMetric(agent, `poolsync_sync_last_result{result="unchanged"} 1`)
		// Undoing drift must not wait for Git.
		w.proxy.On(faultproxy.To(faultproxy.Git), faultproxy.Hang)
		w.notify(agent)

		w.patchConfig("50-worker-time", addArgument)
		w.awaitUndone(commit)
		agent.says("kubectl-edit changed spec.kernelArguments")
		w.awaitEvent("Drift", "50-worker-time", "kubectl-edit", "spec.kernelArguments")
		w.awaitMetric(agent, `poolsync_drift_total{kind="MachineConfig"} 1`)

		w.must(w.MachineConfigs.Delete(w.ctx, "50-worker-time", metav1.DeleteOptions{}))
		w.awaitUndone(commit)
		w.wantNoneMoved()
		want(w, "rendered commits", w.renderedCommits(), recorded)
	})
}

func TestDriftIsUndoneWhileAPushHangs(t *testing.T) {
	t.Parallel()
	w := managed(t, alongside, workers(1), timeServer("a.example.com"))
	good := w.Git.Head("main")
	w.proxy.On(faultproxy.Verb("push"), faultproxy.Hang)
	w.Git.Push(files{"new.yaml": machineConfig("60-new", "worker", "/etc/new", "x")})
	// With the stock controller stopped, only the agent's own patience decides the outcome.
	w.must(w.Stock.Stop(w.ctx))
	w.run("--git-timeout", "1h")
	w.eventually("the push hangs", func() bool { return len(w.proxy.Requests(faultproxy.Verb("push"))) > 0 })
	w.patchConfig("50-worker-time", addArgument)
	w.eventually("the pool is paused", func() bool { return w.pool("worker").Spec.Paused })
	w.must(w.Stock.Start(w.ctx))
	w.eventually("the drift is undone", func() bool { return len(w.config("50-worker-time").Spec.KernelArguments) == 0 })
	want(w, "the commit", w.status().Commit, good)
	w.wantNoneMoved()
}

func TestDriftOfEveryKindIsUndone(t *testing.T) {
	t.Parallel()
	w := managed(t, direct, workers(1), with(fourKinds(1), partialPool("worker", "maxUnavailable: 2")))
	target := w.pool("worker").Spec.Configuration.Name
	w.patchPool("worker", `{"metadata":{"labels":{"team":"theirs"}},"spec":{"maxUnavailable":9,"configuration":{"name":"elsewhere"}}}`)
	w.patchConfig("50-worker-time", `{"metadata":{"labels":{"machineconfiguration.openshift.io/role":"master","backup":"yes"}}}`)
	w.patchConfig("00-worker", addArgument)
	w.patchConfig(target, addArgument)
	w.apply("someone", strings.Replace(kubeletConfig("pods", 301), "spec:", "spec:\n  logLevel: 9", 1), imageConfig("other.example.com"))

	w.sync("--dry-run", "--exit-code").exits(3, "drifted", "spec.maxUnavailable", "MachineConfig/00-worker")
	w.sync("--wait").exits(0, "kubectl-patch changed spec.maxUnavailable", "someone changed spec.logLevel", "Image/cluster", "MachineConfig/00-worker", target)
	pool := w.pool("worker")
	want(w, "maxUnavailable", pool.Spec.MaxUnavailable.IntValue(), 2)
	want(w, "the target", pool.Spec.Configuration.Name, target)
	want(w, "a label that Git does not declare", pool.Labels["team"]+w.config("50-worker-time").Labels["backup"], "theirsyes")
	want(w, "logLevel is set", w.kubeletConfig("pods").Spec.LogLevel != nil, false)
	want(w, "kernel arguments", len(w.config("00-worker").Spec.KernelArguments), 0)
	w.wantNoneMoved()
	w.wantQuiet()
}

func TestDriftCanBeOnlyReported(t *testing.T) {
	t.Parallel()
	w := managed(t, direct, workers(1), timeServer("a.example.com"))
	w.patchConfig("50-worker-time", addArgument)
	w.sync("--drift", "report", "--exit-code", "--wait").exits(3, "drifted", "kubectl-edit")
	agent := w.run("--drift", "report")
	w.awaitMetric(agent, `poolsync_drifted_objects{kind="MachineConfig"} 1`)
	want(w, "writes", len(w.proxy.Requests(faultproxy.Writes)), 0)
	w.wantNoneMoved()
}

func TestTheLastGoodCommitIsEnforcedAfterARestart(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(t *testing.T, mode string) {
		w := managed(t, mode, workers(1), timeServer("a.example.com"))
		good := w.Git.Head("main")
		bad := w.Git.Push(files{"time.yaml": "kind: MachineConfig\nspec: [\n"})
		agent := w.run(w.slowStock()...)
		want(w, "the bad commit", w.awaitProblem("invalid-commit").Commit, bad)
		w.admin("status").exits(0, bad[:8], "time.yaml")

		w.patchConfig("50-worker-time", addArgument)
		w.awaitUndone(good)
		w.notify(agent)
		w.wantNoneMoved()
		want(w, "times that it was reported", strings.Count(agent.output(), "invalid-commit"), 1)
	})
}

func TestDriftOnANodesDiskShowsInStatus(t *testing.T) {
	t.Parallel()
	w := managed(t, direct, workers(2), timeServer("a.example.com"))
	w.must(w.Daemon.Drift("worker-1", chrony, "edited on the node\n"))
	w.awaitStatus("the drift shows", func(current *status.Status) bool { return len(poolIn(current, "worker").Drifted) == 1 })
	w.admin("status").exits(0, "worker-1", "disk")
}

func TestPruningRemovesOnlyWhatIsOurs(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(t *testing.T, mode string) {
		kept := strings.Replace(machineConfig("50-kept", "worker", "/etc/kept", "x"), "  labels:", "  annotations: {poolsync.io/prune: \"false\"}\n  labels:", 1)
		options := workers(1)
		options.Manifests = machineConfig("50-theirs", "worker", "/etc/theirs", "x") + "---\n" +
			`{apiVersion: config.openshift.io/v1, kind: Image, metadata: {name: cluster}, spec: {externalRegistryHostnames: [theirs.example.com]}}`
		w := managed(t, mode, options, with(fourKinds(1), partialPool("worker", "maxUnavailable: 2"), files{"kept.yaml": kept}))

		commit := w.Git.Push(nil, "time.yaml", "kubelet.yaml", "runtime.yaml", "image.yaml", "pool-worker.yaml", "kept.yaml")
		w.sync("--wait").exits(1, "declares nothing", "--confirm-prune", "MachineConfig/50-worker-time")
		w.wantNoWrites()
		w.run()
		w.awaitProblem("prune-needs-confirmation")
		w.admin("approve", "--prune", commit[:8]).exits(0)
		w.awaitDone(commit)

		want(w, "ours is gone", w.config("50-worker-time") == nil, true)
		want(w, "theirs stays", w.config("50-theirs") != nil, true)
		want(w, "labels on the kept one", len(w.config("50-kept").Labels), 1)
		w.wantFile("worker", "/etc/kept", "x")
		pool := w.pool("worker")
		want(w, "the pool keeps its selectors and loses our budget", pool.Spec.NodeSelector != nil && pool.Spec.MaxUnavailable == nil, true)
		image, err := w.Dynamic.Resource(configv1.GroupVersion.WithResource("images")).Get(w.ctx, "cluster", metav1.GetOptions{})
		w.must(err)
		want(w, "the Image", fmt.Sprint(image.Object["spec"]), "map[externalRegistryHostnames:[theirs.example.com]]")
		w.wantRebootsEach(1)
	})
}

func TestRemovingMostNeedsConfirming(t *testing.T) {
	t.Parallel()
	w := managed(t, direct, sandbox.Options{}, fourKinds(1))
	w.Git.Push(nil, "time.yaml", "kubelet.yaml", "runtime.yaml")
	w.sync().exits(1, "3 of the 4")
	w.sync("--confirm-prune").exits(0, "deleted")
	w.wantQuiet()
}

func TestAFieldTakenOverFromAPersonGoesWhenItLeavesGit(t *testing.T) {
	t.Parallel()
	w := newWorld(t, alongside, sandbox.Options{Manifests: imageConfig("blocked.example.com")})
	w.patchPool("worker", `{"spec":{"maxUnavailable":3}}`)
	selector := `nodeSelector: {matchLabels: {node-role.kubernetes.io/worker: "", zone: east}}, `
	w.Git.Push(with(partialPool("worker", selector+"maxUnavailable: 3"), files{"image.yaml": imageConfig("blocked.example.com")}))
	w.sync("--wait").exits(0)
	w.Git.Push(with(partialPool("worker", ""), files{"image.yaml": `{apiVersion: config.openshift.io/v1, kind: Image, metadata: {name: cluster}, spec: {}}`}))
	w.sync("--wait").exits(0)

	pool := w.pool("worker")
	want(w, "maxUnavailable is set", pool.Spec.MaxUnavailable != nil, false)
	want(w, "the selector", metav1.FormatLabelSelector(pool.Spec.NodeSelector), "node-role.kubernetes.io/worker=")
	want(w, "the registry is blocked", strings.Contains(manifests(w.Git.Files("rendered")), "blocked.example.com"), false)
	w.wantQuiet()
}

func TestACustomPoolGoesOnlyAfterItsNodes(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(t *testing.T, mode string) {
		edge := with(customPool("edge", "edge"), files{"edge.yaml": machineConfig("50-edge", "edge", "/etc/edge", "yes")})
		w := managed(t, mode, sandbox.Options{Nodes: map[string]int{"worker": 1, "edge": 1}}, with(edge, timeServer("a.example.com")))
		w.Git.Push(nil, "pool-edge.yaml", "edge.yaml")
		w.sync("--wait").exits(0, "Pool edge has left Git")
		w.wantNoneMoved()
		w.wantQuiet()

		w.must(w.Relabel(w.ctx, "edge-0", nil, "node-role.kubernetes.io/edge"))
		w.sync("--wait").exits(0)
		_, err := w.Pools.Get(w.ctx, "edge", metav1.GetOptions{})
		want(w, "the pool and its MachineConfig are gone", err != nil && w.config("50-edge") == nil, true)
		w.wantRebootsEach(1, "edge-0")
		w.wantQuiet()
	})
}
