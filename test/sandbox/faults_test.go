package sandbox_test

import (
	"strings"
	"testing"
	"time"

	"github.com/poolsync/poolsync/test/sandbox"
	"github.com/poolsync/poolsync/test/sandbox/daemon"
	"github.com/poolsync/poolsync/test/sandbox/internal/kube"
)

const freeMotd = `
apiVersion: operator.openshift.io/v1
kind: MachineConfiguration
metadata: {name: cluster}
spec: {nodeDisruptionPolicy: {files: [{path: /etc/motd, actions: []}]}}`

// waitDegraded waits for a reason that has the given start.
func (w world) waitDegraded(reason string) {
	w.t.Helper()
	w.eventually("the node reports "+reason, func() bool {
		got := w.node(worker).Annotations
		return got[kube.State] == kube.Degraded && strings.HasPrefix(got[kube.Reason], reason)
	})
}

// wantStill gives the daemon a moment, in which it must ask for nothing new.
func (w world) wantStill(request string) {
	w.t.Helper()
	time.Sleep(100 * time.Millisecond)
	if got := w.node(worker).Annotations[kube.DesiredDrain]; got != request {
		w.t.Fatalf("the node asks for %q, want it still at %q", got, request)
	}
}

func TestAPassingErrorDegradesANodeUntilItIsDone(t *testing.T) {
	w := newDaemonWorld(t, sandbox.Options{})
	w.Daemon.Stumble(daemon.When{Path: motd}, time.Millisecond)
	w.annotate(worker, kube.DesiredConfig, "two")
	w.serve("drain-two")
	w.waitFor(worker, kube.DesiredDrain, "uncordon-two")
	w.waitDegraded("a request")
	w.serve("uncordon-two")
	w.wantSettledOn("two", "2", 1)
}

func TestAPassingErrorStrikesANodeAtRest(t *testing.T) {
	w := newDaemonWorld(t, sandbox.Options{})
	w.must(w.Daemon.StumbleNow(worker, time.Millisecond))
	w.waitDegraded("a request")
	w.serve("uncordon-one")
	w.wantSettledOn("one", "1", 0)
}

func TestAnUnservedDrainDegradesAndThenGoesOn(t *testing.T) {
	w := newDaemonWorld(t, sandbox.Options{})
	w.annotate(worker, kube.DesiredConfig, "two")
	w.waitFor(worker, kube.DesiredDrain, "drain-two")
	w.Daemon.SetDrainTimeout(time.Millisecond)
	w.waitDegraded("failed to drain node")
	w.serve("drain-two")
	w.serve("uncordon-two")
	w.wantSettledOn("two", "2", 1)
}

func TestTheWayBackFromAFailureAfterTheRebootCostsAnother(t *testing.T) {
	w := newDaemonWorld(t, sandbox.Options{})
	w.Daemon.FailAfterReboot(daemon.When{Node: worker})
	w.annotate(worker, kube.DesiredConfig, "two")
	w.serve("drain-two")
	w.waitDegraded("the daemon stand-in was told")
	if current := w.node(worker).Annotations[kube.CurrentConfig]; current != "one" || w.file(worker, motd) != "2" {
		t.Errorf("the node names %s and holds %q", current, w.file(worker, motd))
	}
	w.annotate(worker, kube.DesiredConfig, "one")
	w.serve("drain-one")
	w.serve("uncordon-one")
	w.wantSettledOn("one", "1", 2)
	if back := w.Daemon.Updates(worker)[1]; back.From != "two" || back.Action != daemon.Reboot {
		t.Errorf("the way back was %+v", back)
	}
}

func TestThereIsNoWayBackFromAFailedCheckOfTheDisk(t *testing.T) {
	w := newDaemonWorld(t, sandbox.Options{})
	w.Daemon.FailDiskCheck(daemon.When{Path: motd, Contains: "2"})
	w.annotate(worker, kube.DesiredConfig, "two")
	w.serve("drain-two")
	w.waitDegraded("unexpected on-disk state")
	w.annotate(worker, kube.DesiredConfig, "one")
	w.wantStill("drain-two")
	w.must(w.Daemon.Force(worker))
	w.serve("drain-one")
	w.serve("uncordon-one")
	w.wantSettledOn("one", "1", 2)
}

func TestAFailedWriteLeavesFilesThatBarEveryTarget(t *testing.T) {
	w := newDaemonWorld(t, sandbox.Options{})
	w.apply(strings.Replace(machineConfig("both", motd, "2"), "}}]}", "}}, {path: /etc/later}]}", 1))
	w.Daemon.FailWrite(daemon.When{Path: "/etc/later"})
	w.annotate(worker, kube.DesiredConfig, "both")
	w.serve("drain-both")
	w.waitDegraded("unexpected on-disk state")
	w.annotate(worker, kube.DesiredConfig, "one")
	w.wantStill("drain-both")
	w.must(w.Daemon.Drift(worker, motd, "1"))
	w.serve("uncordon-one")
	w.wantSettledOn("one", "1", 0)
}

func TestTheForceFileWaitsForTheNextUpdate(t *testing.T) {
	w := newDaemonWorld(t, sandbox.Options{Manifests: freeMotd})
	w.must(w.Daemon.Force(worker))
	w.wantStill("")
	w.annotate(worker, kube.DesiredConfig, "two")
	w.serve("drain-two")
	w.serve("uncordon-two")
	w.wantSettledOn("two", "2", 1)
}

func TestTheDaemonWaitsForThePolicysStatus(t *testing.T) {
	w := newDaemonWorld(t, sandbox.Options{})
	release := w.Operator.HoldPolicy()
	w.apply(freeMotd)
	w.annotate(worker, kube.DesiredConfig, "two")
	w.waitFor(worker, kube.State, kube.Working)
	w.Daemon.SetPolicyTimeout(time.Millisecond)
	w.waitDegraded("the operator has not copied")
	release()
	w.serve("uncordon-two")
	w.wantSettledOn("two", "2", 0)
}

func TestTheDaemonGoesByThePolicysStatusAndNotItsSpec(t *testing.T) {
	w := newDaemonWorld(t, sandbox.Options{})
	w.Operator.HoldPolicy()
	w.apply(freeMotd + "\nstatus: {observedGeneration: 1}")
	w.annotate(worker, kube.DesiredConfig, "two")
	w.serve("drain-two")
	w.serve("uncordon-two")
	w.wantSettledOn("two", "2", 1)
}

func TestAWaiverMakesAChangeOfDisksFree(t *testing.T) {
	w := newDaemonWorld(t, sandbox.Options{Installed: true, Release: "4.23"})
	w.apply(strings.Replace(machineConfig("disk", motd, "1"), "storage: {", "storage: {disks: [{device: /dev/sdb}], ", 1))
	w.annotate(worker, kube.DesiredConfig, "disk")
	w.waitFor(worker, kube.State, kube.Unreconcilable)
	w.apply(`{apiVersion: operator.openshift.io/v1, kind: MachineConfiguration, metadata: {name: cluster}, spec: {irreconcilableValidationOverrides: {storage: [Disks]}}}`)
	w.serve("uncordon-disk")
	w.wantSettledOn("disk", "1", 0)
}

func TestAPolicyThatIsCopiedLateStillCounts(t *testing.T) {
	w := newDaemonWorld(t, sandbox.Options{})
	const delay = 200 * time.Millisecond
	w.Operator.SetPolicyDelay(delay)
	edited := time.Now()
	w.apply(freeMotd)
	w.annotate(worker, kube.DesiredConfig, "two")
	w.serve("uncordon-two")
	w.wantSettledOn("two", "2", 0)
	if waited := w.Daemon.Updates(worker)[0].At.Sub(edited); waited < delay {
		t.Errorf("the node waited only %s for the policy", waited)
	}
}
