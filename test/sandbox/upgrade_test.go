package sandbox_test

import (
	"testing"

	configv1 "github.com/openshift/api/config/v1"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolsync/poolsync/test/sandbox"
	"github.com/poolsync/poolsync/test/sandbox/internal/kube"
	"github.com/poolsync/poolsync/test/sandbox/operator"
)

// releaseOf gives the release that rendered a node's current config.
func (w world) releaseOf(node string) string {
	w.t.Helper()
	config, err := w.MachineConfigs.Get(w.ctx, w.node(node).Annotations[kube.CurrentConfig], metav1.GetOptions{})
	w.must(err)
	return config.Annotations[kube.ReleaseVersion]
}

func (w world) upgradeState() configv1.UpdateState {
	return configObject[configv1.ClusterVersion](w, "clusterversions", "version").Status.History[0].State
}

func TestAnUpgradeCompletesWithoutPausedWorkers(t *testing.T) {
	w := newStockWorld(t, sandbox.Options{Nodes: map[string]int{"master": 1, "worker": 1}, Manifests: kubeletConfig("more-pods", 300)})
	w.pause("worker", true)
	w.apply(machineConfig("50-motd", motd, "hello"))
	w.target("worker")
	renders := w.pool("worker").Generation
	upgrade, err := w.Stock.BeginUpgrade(w.ctx, "4.22.1")
	w.must(err)
	w.must(upgrade.Finish(w.ctx))
	if w.upgradeState() != configv1.CompletedUpdate || w.releaseOf("master-0") != "4.22.1" || w.releaseOf(worker) != "4.22.0" {
		t.Errorf("the upgrade is %s, the master on %s and the worker on %s", w.upgradeState(), w.releaseOf("master-0"), w.releaseOf(worker))
	}
	w.target("worker")
	if renders = w.pool("worker").Generation - renders; renders != 1 {
		t.Errorf("the paused pool got %d new targets, want 1", renders)
	}
	w.pause("worker", false)
	w.waitUpdated("worker")
	if w.releaseOf(worker) != "4.22.1" || w.file(worker, motd) != "hello" {
		t.Errorf("the worker is on %s", w.releaseOf(worker))
	}
	w.wantReboots(2)
	w.wantDegradations("[]", operator.NewRelease)
	if got := w.Operator.Degradations(); len(got) != 2 {
		t.Errorf("the operator was Degraded for %v, want once for each pool", got)
	}
}

func TestTheOldTargetIsLiveUntilTheNewControllerConfigComes(t *testing.T) {
	w := newStockWorld(t, sandbox.Options{Nodes: map[string]int{"worker": 1}})
	w.pause("worker", true)
	w.apply(machineConfig("50-motd", motd, "hello"))
	old := w.target("worker")
	upgrade, err := w.Stock.BeginUpgrade(w.ctx, "4.22.1")
	w.must(err)
	w.must(upgrade.ReplaceController(w.ctx))
	if degraded, _ := w.condition("worker", mcfgv1.MachineConfigPoolRenderDegraded); !degraded {
		t.Error("the pool is not RenderDegraded")
	}
	w.pause("worker", false)
	w.waitFor(worker, kube.CurrentConfig, old)
	w.must(upgrade.Finish(w.ctx))
	w.waitUpdated("worker")
	w.wantReboots(2, worker)
}

func TestAPausedMasterPoolBlocksAnUpgrade(t *testing.T) {
	w := newStockWorld(t, sandbox.Options{Nodes: map[string]int{"master": 1}})
	w.pause("master", true)
	upgrade, err := w.Stock.BeginUpgrade(w.ctx, "4.22.1")
	w.must(err)
	w.must(upgrade.ReachOperator(w.ctx))
	w.waitOperatorSays("pool master is paused and not updated")
	if upgrade.Finish(w.soon()) == nil || w.upgradeState() != configv1.PartialUpdate {
		t.Error("the upgrade finished")
	}
	w.pause("master", false)
	w.must(upgrade.Finish(w.ctx))
	w.wantReboots(1)
}
