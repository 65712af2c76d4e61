package sandbox_test

import (
	"slices"
	"strings"
	"testing"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/poolsync/poolsync/test/sandbox"
	"github.com/poolsync/poolsync/test/sandbox/daemon"
	"github.com/poolsync/poolsync/test/sandbox/internal/kube"
)

func (w world) patchPool(name, patch string) error {
	_, err := w.Pools.Patch(w.ctx, name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	return err
}

// sentNodes waits for the stand-in, and names the nodes that it has sent anywhere.
func (w world) sentNodes() (nodes []string) {
	w.t.Helper()
	w.must(w.Stock.WaitIdle(w.ctx))
	w.must(w.Daemon.CatchUp(w.ctx))
	for _, move := range w.Daemon.Sent() {
		nodes = append(nodes, move.Node)
	}
	return nodes
}

func TestAPauseStrandsTaintsThroughARevert(t *testing.T) {
	w := newStockWorld(t, sandbox.Options{})
	w.Daemon.Hang(daemon.When{})
	w.apply(machineConfig("50-motd", motd, "hello"))
	w.target("worker")
	if len(w.node(worker).Spec.Taints) != 0 || len(w.node("worker-1").Spec.Taints) != 1 {
		t.Fatal("want a taint only on the nodes that wait")
	}
	w.pause("worker", true)
	w.must(w.MachineConfigs.Delete(w.ctx, "50-motd", metav1.DeleteOptions{}))
	w.target("worker")
	if len(w.node("worker-1").Spec.Taints) != 1 {
		t.Error("the taint came off while the pool was paused")
	}
	w.pause("worker", false)
	w.eventually("the taint is gone", func() bool { return len(w.node("worker-1").Spec.Taints) == 0 })
}

func TestNewNodesOfAPausedPoolGetNoTopologyAndNoLabels(t *testing.T) {
	w := newStockWorld(t, sandbox.Options{Nodes: map[string]int{}, Manifests: customPool("infra", "")})
	w.pause("worker", true)
	w.target("worker")
	added, err := w.AddNodesBootedFor(w.ctx, "infra", 1)
	w.must(err)
	w.waitFor(added[0], kube.CurrentConfig, w.target("infra"))
	w.target("worker")
	if node := w.node(added[0]); node.Annotations[kube.Topology] != "" || !slices.Equal(w.Daemon.Members("worker"), added) {
		t.Fatalf("in a paused pool the node got %v and %v", node.Annotations, node.Labels)
	}
	w.pause("worker", false)
	w.waitFor(added[0], kube.Topology, "HighlyAvailable")
	if sent := w.sentNodes(); sent != nil || !slices.Equal(w.Daemon.Members("infra"), added) {
		t.Errorf("sent %v; infra has %v", sent, w.Daemon.Members("infra"))
	}
}

func TestAnEditOfOnlyLabelsRendersAPausedPoolWithItsNextEdit(t *testing.T) {
	labelled := machineConfig("50-motd", motd, "hello")
	w := newStockWorld(t, sandbox.Options{Nodes: map[string]int{}, Manifests: strings.Replace(labelled, "role: worker", "role: nobody", 1)})
	w.pause("worker", true)
	before := w.target("worker")
	w.apply(labelled)
	if w.target("worker") != before {
		t.Error("the paused pool was rendered")
	}
	w.must(w.patchPool("worker", `{"metadata":{"annotations":{"example.com/touched":"yes"}}}`))
	if w.target("worker") == before {
		t.Error("an edit of the pool started no render")
	}
}

func TestTheMasterPoolHasNoCap(t *testing.T) {
	w := newStockWorld(t, sandbox.Options{Nodes: map[string]int{"master": 3}})
	w.must(w.patchPool("master", `{"spec":{"maxUnavailable":"100%"}}`))
	w.Daemon.Hang(daemon.When{})
	w.must(w.Others.Tune(w.ctx, "master", "nosmt"))
	if sent := w.sentNodes(); len(sent) != 3 {
		t.Errorf("sent %v, want all three at once", sent)
	}
}

func TestACordonedFailureTakesTwoSlots(t *testing.T) {
	w := newStockWorld(t, sandbox.Options{Nodes: map[string]int{"worker": 4}})
	w.Daemon.Fail(daemon.When{})
	w.apply(machineConfig("50-motd", motd, "hello"))
	w.waitDegraded("")
	w.must(w.patchPool("worker", `{"spec":{"maxUnavailable":"74%"}}`))
	if sent := w.sentNodes(); len(sent) != 1 {
		t.Fatalf("with two slots it sent %v", sent)
	}
	w.must(w.patchPool("worker", `{"spec":{"maxUnavailable":3}}`))
	if sent := w.sentNodes(); !slices.Equal(sent, []string{worker, "worker-3"}) {
		t.Errorf("with three slots it sent %v, want the other node of the first zone", sent)
	}
}

func TestALayeredPoolRollsWithTheBuildOfItsTarget(t *testing.T) {
	w := newStockWorld(t, sandbox.Options{Nodes: map[string]int{"worker": 1}})
	w.apply(`{apiVersion: machineconfiguration.openshift.io/v1, kind: MachineOSConfig, metadata: {name: worker}, spec: {machineConfigPool: {name: worker},
  imageBuilder: {imageBuilderType: Job}, renderedImagePushSecret: {name: push}, renderedImagePushSpec: "registry.example.com/os/built:latest"}}`)
	w.waitUpdated("worker")
	first := w.node(worker).Annotations[kube.CurrentImage]
	w.wantReboots(1)

	release := w.Stock.HoldBuilds()
	w.apply(machineConfig("50-motd", motd, "hello"))
	sent := w.sentNodes()
	if updated, _ := w.condition("worker", mcfgv1.MachineConfigPoolUpdated); sent != nil || updated {
		t.Errorf("before the build it sent %v, and Updated is %t", sent, updated)
	}
	release()
	w.waitUpdated("worker")
	if second := w.node(worker).Annotations[kube.CurrentImage]; first == "" || second == first || w.file(worker, motd) != "hello" {
		t.Errorf("the images were %q and %q", first, second)
	}
	w.wantReboots(2)

	w.must(w.OSConfigs.Delete(w.ctx, "worker", metav1.DeleteOptions{}))
	w.waitFor(worker, kube.CurrentImage, "")
	w.wantReboots(3)
}
