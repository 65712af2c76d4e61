package sandbox_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/poolsync/poolsync/test/sandbox"
	"github.com/poolsync/poolsync/test/sandbox/daemon"
	"github.com/poolsync/poolsync/test/sandbox/internal/kube"
	"github.com/poolsync/poolsync/test/sandbox/stock"
)

const kubeletConf = "/etc/kubernetes/kubelet.conf"

func newStockWorld(t testing.TB, o sandbox.Options) world {
	o.Stock, o.StockDelay = true, time.Millisecond
	if o.Nodes == nil {
		o.Nodes = map[string]int{"master": 1, "worker": 3}
	}
	return newWorld(t, o)
}

func kubeletConfig(name string, maxPods int) string {
	return fmt.Sprintf(`
apiVersion: machineconfiguration.openshift.io/v1
kind: KubeletConfig
metadata: {name: %s, annotations: {example.com/note: kept by nobody}}
spec:
  machineConfigPoolSelector: {matchLabels: {pools.operator.machineconfiguration.openshift.io/worker: ""}}
  kubeletConfig: {maxPods: %d}
`, name, maxPods)
}

func (w world) pause(pool string, paused bool) {
	w.t.Helper()
	_, err := w.Pools.Patch(w.ctx, pool, types.MergePatchType, fmt.Appendf(nil, `{"spec":{"paused":%t}}`, paused), metav1.PatchOptions{})
	w.must(err)
}

// target waits for the stand-in, and gives the pool's target.
func (w world) target(pool string) string {
	w.t.Helper()
	w.must(w.Stock.WaitIdle(w.ctx))
	return w.pool(pool).Spec.Configuration.Name
}

func (w world) condition(pool string, kind mcfgv1.MachineConfigPoolConditionType) (holds bool, message string) {
	return kube.PoolCondition(&w.pool(pool).Status, kind)
}

func (w world) waitUpdated(pool string) {
	w.t.Helper()
	w.eventually(pool+" is updated", func() bool {
		w.must(w.Stock.WaitIdle(w.ctx))
		updated, _ := w.condition(pool, mcfgv1.MachineConfigPoolUpdated)
		return updated
	})
	w.must(w.Daemon.CatchUp(w.ctx))
}

func TestStockRollsAPoolWithDrains(t *testing.T) {
	w := newStockWorld(t, sandbox.Options{Pods: true})
	if updated, _ := w.condition("worker", mcfgv1.MachineConfigPoolUpdated); !updated || w.pool("worker").Status.MachineCount != 3 {
		t.Fatalf("a new sandbox has the status %+v", w.pool("worker").Status)
	}
	if got := w.file(worker, "/var/lib/kubelet/config.json"); !strings.Contains(got, sandbox.PullSecretAuth) {
		t.Errorf("the node's pull secret is %q", got)
	}
	w.apply(machineConfig("50-motd", motd, "hello"))
	w.waitUpdated("worker")

	w.wantReboots(3)
	w.wantReboots(0, "master-0")
	if peak := w.Daemon.MaxUnavailable("worker"); peak != 1 || len(w.Daemon.Undrained()) != 0 || w.file("worker-2", motd) != "hello" {
		t.Errorf("peak %d, undrained %v", peak, w.Daemon.Undrained())
	}
	if taints := w.node("worker-2").Spec.Taints; len(taints) != 0 {
		t.Errorf("%v are left", taints)
	}
	if source := w.pool("worker").Status.Configuration.Source; !slices.ContainsFunc(source, func(r corev1.ObjectReference) bool { return r.Name == "50-motd" }) {
		t.Errorf("the source is %v", source)
	}
}

func TestStockRendersAPausedPoolAndPullsBackOnUnpause(t *testing.T) {
	w := newStockWorld(t, sandbox.Options{})
	w.pause("worker", true)
	first := w.target("worker")
	w.apply(machineConfig("50-motd", motd, "hello"))
	second := w.target("worker")
	w.must(w.Daemon.CatchUp(w.ctx))
	if updating, _ := w.condition("worker", mcfgv1.MachineConfigPoolUpdating); second == first || updating || len(w.Daemon.Sent()) != 0 {
		t.Fatalf("target %s, updating %t, sent %v", second, updating, w.Daemon.Sent())
	}

	w.annotate(worker, kube.DesiredConfig, second)
	w.waitFor(worker, kube.CurrentConfig, second)
	w.must(w.MachineConfigs.Delete(w.ctx, "50-motd", metav1.DeleteOptions{}))
	if got := w.target("worker"); got != first {
		t.Fatalf("after a revert the target is %s, want %s", got, first)
	}
	w.pause("worker", false)
	w.waitUpdated("worker")
	w.wantReboots(2, worker)
	w.wantReboots(2)
}

func TestStockFinishesAPassThatAPauseComesTooLateFor(t *testing.T) {
	w := newStockWorld(t, sandbox.Options{})
	pass := w.Stock.HoldNextPass()
	w.apply(machineConfig("50-motd", motd, "hello"))
	<-pass.Begun
	w.pause("worker", true)
	if pool := w.pool("worker"); pool.Status.ObservedGeneration == pool.Generation {
		t.Error("the pause was observed in the middle of a pass")
	}
	pass.Release()
	w.eventually("the pause is observed", func() bool { pool := w.pool("worker"); return pool.Status.ObservedGeneration == pool.Generation })
	w.must(w.Daemon.WaitDone(w.ctx))
	w.wantReboots(1)
	if len(w.node("worker-2").Spec.Taints) != 1 {
		t.Error("the pause stranded no taint")
	}
}

func TestStockLeavesAFailedNodeHoldingItsSlot(t *testing.T) {
	w := newStockWorld(t, sandbox.Options{})
	w.Daemon.Fail(daemon.When{Path: motd})
	w.apply(machineConfig("50-motd", motd, "hello"))
	w.eventually("the pool is degraded", func() bool { holds, _ := w.condition("worker", mcfgv1.MachineConfigPoolDegraded); return holds })
	w.must(w.MachineConfigs.Delete(w.ctx, "50-motd", metav1.DeleteOptions{}))
	w.target("worker")
	w.must(w.Daemon.CatchUp(w.ctx))
	if sent := w.Daemon.Sent(); len(sent) != 1 || !w.node(sent[0].Node).Spec.Unschedulable {
		t.Errorf("sent %v, want one node that stays cordoned", sent)
	}
}

func TestStockSuffixesFinalizesAndStalls(t *testing.T) {
	w := newStockWorld(t, sandbox.Options{Nodes: map[string]int{}})
	w.apply(kubeletConfig("z-first", 300))
	w.target("worker")
	w.apply(kubeletConfig("a-second", 400))
	before := w.target("worker")
	second, err := w.KubeletConfigs.Get(w.ctx, "a-second", metav1.GetOptions{})
	w.must(err)
	const generated = "99-worker-generated-kubelet-1"
	if len(second.Annotations) != 1 || second.Annotations[kube.Prefix+"mc-name-suffix"] != "1" || !slices.Equal(second.Finalizers, []string{generated}) {
		t.Errorf("annotations %v, finalizers %v", second.Annotations, second.Finalizers)
	}

	w.Stock.Reject("KubeletConfig", "a-second", "no, thank you")
	w.apply(kubeletConfig("a-second", 500), machineConfig("50-motd", motd, "hello"))
	stalled := w.target("worker")
	second, err = w.KubeletConfigs.Get(w.ctx, "a-second", metav1.GetOptions{})
	w.must(err)
	last := second.Status.Conditions[len(second.Status.Conditions)-1]
	if degraded, _ := w.condition("worker", mcfgv1.MachineConfigPoolDegraded); stalled != before || degraded || !strings.Contains(last.Message, "no, thank you") {
		t.Errorf("target %s (was %s), degraded %t, condition %v", stalled, before, degraded, last)
	}

	w.apply(kubeletConfig("a-second", 400))
	putBack := w.target("worker")
	if putBack == before {
		t.Error("with the old spec put back, rendering is still stalled")
	}

	w.must(w.KubeletConfigs.Delete(w.ctx, "a-second", metav1.DeleteOptions{}))
	w.eventually("the deletion is rendered", func() bool { return w.target("worker") != putBack })
	if _, err := w.MachineConfigs.Get(w.ctx, generated, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		t.Errorf("getting %s gave %v", generated, err)
	}
}

func TestStockLagsForANewPoolUntilItRestarts(t *testing.T) {
	w := newStockWorld(t, sandbox.Options{Nodes: map[string]int{"infra": 1}, Manifests: kubeletConfig("more-pods", 300)})
	w.apply(customPool("infra", ""))
	w.waitUpdated("infra")
	if !strings.Contains(w.file("infra-0", kubeletConf), "maxPods: 300") {
		t.Error("the new pool did not inherit the worker's KubeletConfig")
	}
	w.must(w.Stock.Restart(w.ctx))
	w.waitUpdated("infra")
	if !strings.Contains(w.file("infra-0", kubeletConf), "maxPods: 250") {
		t.Error("after a restart the pool still has the worker's KubeletConfig")
	}
}

func TestStockKeepsAnOldTLSProfileUntilTheKubeletConfigChanges(t *testing.T) {
	w := newStockWorld(t, sandbox.Options{Nodes: map[string]int{"worker": 1}, Manifests: kubeletConfig("more-pods", 300)})
	w.apply("{apiVersion: config.openshift.io/v1, kind: APIServer, metadata: {name: cluster}, spec: {tlsSecurityProfile: {type: Modern, modern: {}}}}")
	w.must(w.Stock.Restart(w.ctx))
	w.waitUpdated("worker")
	if strings.Contains(w.file(worker, kubeletConf), "VersionTLS13") {
		t.Error("the KubeletConfig followed the profile")
	}
	w.apply(kubeletConfig("more-pods", 301))
	w.waitUpdated("worker")
	if !strings.Contains(w.file(worker, kubeletConf), "VersionTLS13") {
		t.Error("an edit did not bring the new profile")
	}
}

func TestStockRefusesAndSkewsRenders(t *testing.T) {
	w := newStockWorld(t, sandbox.Options{})
	before := w.target("worker")
	w.apply(machineConfig("50-motd", motd, "hello") + "  fips: true")
	after := w.target("worker")
	if degraded, message := w.condition("worker", mcfgv1.MachineConfigPoolRenderDegraded); after != before || !degraded || !strings.Contains(message, "50-motd") {
		t.Errorf("target %s (was %s), RenderDegraded %t: %s", after, before, degraded, message)
	}
	lift := w.Stock.Reject("MachineConfig", "50-motd", "no, thank you")
	w.apply(machineConfig("50-motd", motd, "hello"))
	after = w.target("worker")
	if _, message := w.condition("worker", mcfgv1.MachineConfigPoolRenderDegraded); after != before || !strings.Contains(message, "no, thank you") {
		t.Errorf("target %s (was %s), RenderDegraded: %s", after, before, message)
	}
	w.Stock.Skew("worker", "/etc/surprise", "boo")
	lift()
	w.waitUpdated("worker")
	if degraded, _ := w.condition("worker", mcfgv1.MachineConfigPoolDegraded); degraded || w.file(worker, "/etc/surprise") != "boo" {
		t.Errorf("degraded %t", degraded)
	}
}

func TestStockReleasesItsLeaseWhenScaledDown(t *testing.T) {
	w := newStockWorld(t, sandbox.Options{})
	holder := func() string {
		lease, err := w.Kube.CoordinationV1().Leases(stock.Namespace).Get(w.ctx, stock.Name, metav1.GetOptions{})
		w.must(err)
		return *lease.Spec.HolderIdentity
	}
	before := w.target("worker")
	w.must(w.Stock.Scale(w.ctx, 0))
	w.apply(machineConfig("50-motd", motd, "hello"))
	if holder() != "" || w.target("worker") != before {
		t.Errorf("scaled to 0, the Lease is held by %q and the target is %s", holder(), w.target("worker"))
	}
	w.must(w.Stock.Scale(w.ctx, 1))
	if holder() == "" || w.target("worker") == before {
		t.Error("the controller did not come back")
	}
}

// BenchmarkRoll shows how much of a rollout's time is the sandbox's own.
func BenchmarkRoll(b *testing.B) {
	w := newStockWorld(b, sandbox.Options{Nodes: map[string]int{"worker": 100}})
	_, err := w.Pools.Patch(w.ctx, "worker", types.MergePatchType, []byte(`{"spec":{"maxUnavailable":10}}`), metav1.PatchOptions{})
	w.must(err)
	for i := 0; b.Loop(); i++ {
		w.apply(machineConfig("50-motd", motd, fmt.Sprint(i)))
		w.waitUpdated("worker")
	}
}
