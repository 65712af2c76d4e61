package sandbox_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolsync/poolsync/test/sandbox"
	"github.com/poolsync/poolsync/test/sandbox/daemon"
	"github.com/poolsync/poolsync/test/sandbox/internal/kube"
)

const (
	worker = "worker-0"
	motd   = "/etc/motd"
)

// newDaemonWorld has two workers on the config "one". The test is their controller.
func newDaemonWorld(t *testing.T, o sandbox.Options) world {
	o.Nodes = map[string]int{"worker": 2}
	w := newWorld(t, o)
	w.apply(machineConfig("one", motd, "1"), machineConfig("two", motd, "2"), machineConfig("three", motd, "3"),
		customPool("worker", "configuration: {name: one}"))
	w.must(w.Daemon.WaitDone(w.ctx))
	return w
}

// serve waits for a request of the daemon, and does as it asks.
func (w world) serve(request string) {
	w.t.Helper()
	w.waitFor(worker, kube.DesiredDrain, request)
	w.must(w.Cordon(w.ctx, worker, strings.HasPrefix(request, kube.DrainRequest)))
	w.annotate(worker, kube.LastAppliedDrain, request)
}

func (w world) wantSettledOn(config, contents string, reboots int) {
	w.t.Helper()
	w.must(w.Daemon.WaitDone(w.ctx))
	if got := w.node(worker).Annotations; got[kube.CurrentConfig] != config || got[kube.Reason] != "" {
		w.t.Errorf("the node has %v, want it on %s", got, config)
	}
	if got := w.file(worker, motd); got != contents {
		w.t.Errorf("%s holds %q, want %q", motd, got, contents)
	}
	w.wantReboots(reboots, worker)
}

func TestDaemonJoinsAndUpdates(t *testing.T) {
	w := newDaemonWorld(t, sandbox.Options{RebootTime: time.Millisecond})
	w.wantSettledOn("one", "1", 0)
	var hooked []string
	w.Daemon.OnSent(func(m daemon.Move) { hooked = append(hooked, m.Node+" "+m.From+" "+m.Config) })

	w.annotate(worker, kube.DesiredConfig, "two")
	w.waitFor(worker, kube.State, kube.Working)
	if w.file(worker, motd) != "1" {
		t.Error("the node changed before it was drained")
	}
	w.serve("drain-two")
	w.serve("uncordon-two")
	w.wantSettledOn("two", "2", 1)

	if !kube.IsReady(w.node(worker)) || len(w.Daemon.Undrained()) != 0 || w.Daemon.MaxUnavailable("worker") != 1 {
		t.Errorf("undrained %v, peak %d, node %v", w.Daemon.Undrained(), w.Daemon.MaxUnavailable("worker"), w.node(worker))
	}
	if !slices.Equal(hooked, []string{"worker-0 one two"}) || len(w.Daemon.Sent()) != 1 || len(w.Daemon.Reached(worker)) != 1 {
		t.Errorf("the hook saw %v; sent %v; reached %v", hooked, w.Daemon.Sent(), w.Daemon.Reached())
	}
}

func TestDaemonCountsNodesThatAreDownTogether(t *testing.T) {
	w := newDaemonWorld(t, sandbox.Options{})
	w.must(w.Cordon(w.ctx, worker, true))
	w.must(w.Daemon.SetReady(w.ctx, "worker-1", false))
	w.must(w.Cordon(w.ctx, worker, false))
	if got := w.Daemon.MaxUnavailable("worker"); got != 2 {
		t.Errorf("the peak is %d, want 2", got)
	}
	w.Daemon.ResetRecords()
	if got := w.Daemon.MaxUnavailable("worker"); got != 1 {
		t.Errorf("after a reset the peak is %d, want the 1 that is still down", got)
	}
}

func TestDaemonAsksForAnUncordonWithoutADrain(t *testing.T) {
	w := newDaemonWorld(t, sandbox.Options{Manifests: `
apiVersion: operator.openshift.io/v1
kind: MachineConfiguration
metadata: {name: cluster}
spec: {nodeDisruptionPolicy: {files: [{path: /etc/motd, actions: [{type: None}]}]}}`})
	w.annotate(worker, kube.DesiredConfig, "two")
	w.serve("uncordon-two")
	w.wantSettledOn("two", "2", 0)
}

func TestDaemonNeverDrainsASingleNode(t *testing.T) {
	w := newDaemonWorld(t, sandbox.Options{})
	w.annotate(worker, kube.Topology, "SingleReplica")
	w.annotate(worker, kube.DesiredConfig, "two")
	w.serve("uncordon-two")
	w.wantSettledOn("two", "2", 1)
	if got := w.Daemon.Undrained(); len(got) != 0 {
		t.Errorf("%v are said to have rebooted undrained", got)
	}
}

func TestDaemonRebootsUndrainedWhenItsRequestIsOverwritten(t *testing.T) {
	w := newDaemonWorld(t, sandbox.Options{})
	w.annotate(worker, kube.DesiredConfig, "two")
	w.waitFor(worker, kube.DesiredDrain, "drain-two")
	w.annotate(worker, kube.DesiredDrain, "")
	w.serve("uncordon-two")
	if got := w.Daemon.Undrained(); !slices.Equal(got, []string{worker}) {
		t.Errorf("%v rebooted undrained, want %s", got, worker)
	}
}

func TestDaemonNoticesPodsThatADrainLeft(t *testing.T) {
	w := newDaemonWorld(t, sandbox.Options{Pods: true})
	w.annotate(worker, kube.DesiredConfig, "two")
	w.serve("drain-two")
	w.serve("uncordon-two")
	if got := w.Daemon.Undrained(); !slices.Equal(got, []string{worker}) {
		t.Errorf("%v rebooted undrained, want %s", got, worker)
	}
}

func TestDaemonFinishesTheUpdateInHandWhenRetargeted(t *testing.T) {
	w := newDaemonWorld(t, sandbox.Options{})
	w.annotate(worker, kube.DesiredConfig, "two")
	w.waitFor(worker, kube.DesiredDrain, "drain-two")
	w.annotate(worker, kube.DesiredConfig, "three")
	w.serve("drain-two")
	w.serve("drain-three")
	w.serve("uncordon-three")
	w.wantSettledOn("three", "3", 2)
	if got := w.Daemon.Reached(worker); len(got) != 1 {
		t.Errorf("the node reported %v, want only the last config", got)
	}
}

func TestDaemonGoesBackWithoutARebootAfterAnError(t *testing.T) {
	w := newDaemonWorld(t, sandbox.Options{})
	w.Daemon.Fail(daemon.When{Path: motd, Contains: "2"})
	w.annotate(worker, kube.DesiredConfig, "two")
	w.serve("drain-two")
	w.waitFor(worker, kube.State, kube.Degraded)
	w.annotate(worker, kube.DesiredConfig, "one")
	w.serve("uncordon-one")
	w.wantSettledOn("one", "1", 0)
}

func TestDaemonHangsAndComesBackNotReady(t *testing.T) {
	w := newDaemonWorld(t, sandbox.Options{})
	resume, recoverKubelet := w.Daemon.Hang(daemon.When{Node: worker}), w.Daemon.NotReady(daemon.When{Path: motd})
	w.annotate(worker, kube.DesiredConfig, "two")
	w.serve("drain-two")
	w.must(w.Daemon.CatchUp(w.ctx))
	w.wantReboots(0)
	resume()
	w.serve("uncordon-two")
	w.wantSettledOn("two", "2", 1)
	if kube.IsReady(w.node(worker)) {
		t.Error("the node came back ready")
	}
	recoverKubelet()
	w.eventually("the node is ready", func() bool { return kube.IsReady(w.node(worker)) })
}

func TestDaemonRefusesAnIrreconcilableChangeUndrained(t *testing.T) {
	w := newDaemonWorld(t, sandbox.Options{})
	w.apply(machineConfig("fips", motd, "1") + "  fips: true")
	w.annotate(worker, kube.DesiredConfig, "fips")
	w.waitFor(worker, kube.State, kube.Unreconcilable)
	if got := w.node(worker).Annotations[kube.DesiredDrain]; got != "" {
		t.Errorf("the node asked for %s", got)
	}
}

func TestDaemonDegradesOnDrift(t *testing.T) {
	w := newDaemonWorld(t, sandbox.Options{})
	w.must(w.Daemon.Drift(worker, motd, "edited"))
	w.waitFor(worker, kube.State, kube.Degraded)
	w.must(w.Daemon.Drift(worker, motd, "1"))
	w.serve("uncordon-one")
	w.wantSettledOn("one", "1", 0)

	w.must(w.Daemon.Drift(worker, motd, "edited"))
	w.waitFor(worker, kube.State, kube.Degraded)
	w.annotate(worker, kube.DesiredConfig, "two")
	w.must(w.Daemon.CatchUp(w.ctx))
	if got := w.node(worker).Annotations[kube.DesiredDrain]; got != "uncordon-one" {
		t.Errorf("a drifted node asked for %s", got)
	}
	w.must(w.Daemon.Force(worker))
	w.serve("drain-two")
	w.serve("uncordon-two")
	w.wantSettledOn("two", "2", 1)
}

func TestDaemonDegradesWhenItsConfigIsDeleted(t *testing.T) {
	w := newDaemonWorld(t, sandbox.Options{})
	w.must(w.MachineConfigs.Delete(w.ctx, "one", metav1.DeleteOptions{}))
	w.waitFor(worker, kube.State, kube.Degraded)
}

func TestNewNodesAreServedTheTargetOnceOneNodeHasIt(t *testing.T) {
	w := newDaemonWorld(t, sandbox.Options{})
	for updated, want := range []string{"one", "two"} {
		w.apply(customPool("worker", "configuration: {name: two}") +
			"status: {configuration: {name: one}, updatedMachineCount: " + string(rune('0'+updated)) + "}")
		w.must(w.Daemon.CatchUp(w.ctx))
		added, err := w.AddNodes(w.ctx, "worker", 1)
		w.must(err)
		w.waitFor(added[0], kube.FirstPivotConfig, want)
	}
}
