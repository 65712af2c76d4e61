package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/poolsync/poolsync/agent/status"
	"github.com/poolsync/poolsync/rollout"
	"github.com/poolsync/poolsync/test/faultproxy"
	"github.com/poolsync/poolsync/test/sandbox"
)

const (
	// raceMargin stands for the stock controller's 5 s, where a hold has to land before it acts.
	raceMargin     = 1500 * time.Millisecond
	pullSecretFile = "/var/lib/kubelet/config.json"
)

// resting gives a cluster with nothing pending, whose agent runs.
func resting(t *testing.T, options sandbox.Options, declared files) *world {
	t.Helper()
	w := newWorld(t, alongside, options)
	w.Git.Push(with(declared, files{"README.md": "Nodes.\n"}))
	w.sync("--adopt", "--wait").exits(0)
	w.quiesce()
	w.Daemon.ResetRecords()
	w.requireRecordedFirst()
	w.run().says("leading")
	return w
}

func (w *world) awaitRolled(pool string) {
	w.t.Helper()
	w.awaitStatus("pool "+pool+" runs the stock target", func(current *status.Status) bool {
		rolled := poolIn(current, pool)
		return rolled.Phase == rollout.PhaseDone && rolled.Target == w.pool(pool).Spec.Configuration.Name
	})
}

func TestOthersChangesAreRecordedAsTheirs(t *testing.T) {
	t.Parallel()
	w := managed(t, alongside, workers(2), timeServer("a.example.com"))
	w.Daemon.OnSent(nil)
	w.run().says("leading")
	w.apply("cluster-node-tuning-operator", machineConfig("50-tuned-worker", "worker", "/etc/tuned.conf", "their-own-content"))
	w.eventually("it is recorded", func() bool { return strings.Contains(w.renders()[0].Subject, "by others") })
	w.eventually("the stock controller rolls it", func() bool { return len(w.Daemon.Reached()) == 2 })
	want(w, "a commit is credited", strings.Contains(w.renders()[0].Message, "Source-Commit"), false)
	want(w, "their content is recorded", strings.Contains(manifests(w.Git.Files("rendered")), "their-own-content"), false)
	if writes := w.proxy.Requests(faultproxy.Writes, faultproxy.To("nodes", "machineconfigpools", "machineconfigs")); len(writes) > 0 {
		t.Errorf("we took part, in a pool with no policy: %v", writes)
	}
}

func TestAnOperatorsChangeWaitsForTheWindowAndForApproval(t *testing.T) {
	t.Parallel()
	w := resting(t, workers(2), partialPool("worker", "", slices.Concat(closedWindow, []string{"approval", "reboot"})...))
	w.must(w.Others.Tune(w.ctx, "worker", "nosmt"))
	pool := w.awaitReason("worker", "approval")
	w.wantIn("its origin", strings.Join(pool.Origin.Others, " "), "-worker")
	w.admin("status").exits(0, "comes from", pool.Origin.Others[0])

	w.admin("approve", "worker", pool.Target).exits(0)
	w.awaitReason("worker", "window")
	w.wantNoneMoved()
	w.admin("resume", "worker", "--now").exits(0)
	w.awaitRolled("worker")
	w.wantRebootsEach(1)
	w.awaitEvent("RolloutStarted", pool.Origin.Others[0])
}

func TestARelabelledNodeWaitsForTheWindow(t *testing.T) {
	t.Parallel()
	infra := with(customPool("infra", "infra", closedWindow...), files{"infra.yaml": machineConfig("50-infra", "infra", "/etc/infra", "yes")})
	w := resting(t, workers(2), infra)
	w.must(w.Relabel(w.ctx, "worker-0", map[string]string{"node-role.kubernetes.io/infra": ""}))
	w.awaitReason("infra", "window")
	w.wantNoneMoved()
}

func TestARestartOfTheStockControllerWaitsForTheWindow(t *testing.T) {
	t.Parallel()
	w := managed(t, alongside, sandbox.Options{Nodes: map[string]int{"worker": 1, "infra": 2}}, files{"kubelet.yaml": kubeletConfig("pods", 300)})
	w.Git.Push(customPool("infra", "infra"))
	w.sync("--wait").exits(0, "stock-lag")
	w.Git.Push(customPool("infra", "infra", closedWindow...))
	w.sync("--wait").exits(0)
	w.quiesce()
	w.Daemon.ResetRecords()

	// The new pool now gets a kubelet configuration of its own, in place of the workers'.
	w.must(w.Stock.Restart(w.ctx))
	w.quiesce()
	w.sync("--wait").exits(0, "window")
	w.wantNoneMoved()
}

func TestANewPullSecretWaitsOnlyBehindAReboot(t *testing.T) {
	t.Parallel()
	w := resting(t, workers(2), partialPool("worker", "", closedWindow...))
	w.Daemon.OnSent(nil)
	registry, err := w.Others.RotatePullSecret(w.ctx)
	w.must(err)
	w.eventually("the nodes have it", func() bool { return len(w.Daemon.Reached(w.Daemon.Members("worker")...)) == 2 })
	w.wantFile("worker", pullSecretFile, registry)
	w.wantPaused("worker", true)

	w.Git.Push(timeServer("b.example.com"))
	w.notify(w.agent)
	w.awaitReason("worker", "window")
	_, err = w.Others.RotatePullSecret(w.ctx)
	w.must(err)
	w.awaitStatus("it is known to wait", func(current *status.Status) bool { return !poolIn(current, "worker").HarmlessSince.IsZero() })
	w.admin("status").exits(0, "such as a new pull secret, has waited")
	w.awaitEvent("HarmlessChangeWaits", "the pull secret")
	w.awaitMetric(w.agent, `poolsync_pool_harmless_wait_start_timestamp_seconds{pool="worker"}`)
	w.wantRebootsEach(0)
}

func TestANewPullSecretDoesNotWaitForGit(t *testing.T) {
	t.Parallel()
	w := resting(t, workers(1), partialPool("worker", "", closedWindow...))
	w.Daemon.OnSent(nil)
	w.proxy.On(faultproxy.To(faultproxy.Git), faultproxy.Answer(500))
	registry, err := w.Others.RotatePullSecret(w.ctx)
	w.must(err)
	w.eventually("the node has it", func() bool { return len(w.Daemon.Reached("worker-0")) == 1 })
	w.wantFile("worker", pullSecretFile, registry)

	w.must(w.Others.Tune(w.ctx, "worker", "nosmt"))
	w.admin("resume", "worker", "--now").exits(0)
	w.awaitReason("worker", "stock-target")
	w.wantRebootsEach(0)
}

func TestAWindowRemovedOnTheClusterStartsNoNode(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(t *testing.T, mode string) {
		w := managed(t, mode, workers(2), timeServer("a.example.com"))
		w.Git.Push(with(timeServer("b.example.com"), partialPool("worker", "", closedWindow...)))
		w.run()
		w.awaitReason("worker", "window")
		w.patchPool("worker", `{"metadata":{"annotations":{"poolsync.io/window":null}}}`)
		w.eventually("the window is back", func() bool { return w.pool("worker").Annotations["poolsync.io/window"] != "" })
		w.awaitReason("worker", "window")
		w.wantNoneMoved()
	})
}
