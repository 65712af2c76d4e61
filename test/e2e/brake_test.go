package e2e

import (
	"fmt"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/poolsync/poolsync/agent/status"
	"github.com/poolsync/poolsync/rollout"
	"github.com/poolsync/poolsync/test/sandbox/daemon"
	"github.com/poolsync/poolsync/test/sandbox/others"
	"github.com/poolsync/poolsync/test/tools"
)

const (
	pause    = `{"spec":{"paused":true}}`
	unpause  = `{"spec":{"paused":false}}`
	freePool = `{"metadata":{"annotations":{"poolsync.io/hold":"released"}},"spec":{"paused":false}}`
)

func (w *world) kubectl(input string, args ...string) {
	w.t.Helper()
	command := exec.CommandContext(w.ctx, tools.Find(w.t, "kubectl"), append(args, "--kubeconfig", w.Kubeconfig, "--cache-dir", w.t.TempDir())...)
	command.Stdin = strings.NewReader(input)
	if output, err := command.CombinedOutput(); err != nil {
		w.t.Fatalf("kubectl %s: %v\n%s", args[0], err, output)
	}
}

// refusalOf gives what "kubectl patch" is told, and fails the test if the patch goes through.
func (w *world) refusalOf(pool, patch string) string {
	w.t.Helper()
	_, err := w.Pools.Patch(w.ctx, pool, types.MergePatchType, []byte(patch), metav1.PatchOptions{FieldManager: "kubectl-patch"})
	if err == nil {
		w.t.Fatalf("the patch %s of pool %s is admitted", patch, pool)
	}
	return err.Error()
}

func (w *world) removeAdmissionPolicy() {
	w.t.Helper()
	w.must(w.Kube.AdmissionregistrationV1().ValidatingAdmissionPolicyBindings().Delete(w.ctx, "poolsync-holds", metav1.DeleteOptions{}))
	w.must(w.AwaitAdmission(w.ctx))
}

func (w *world) awaitControl(pool string, control rollout.Control) {
	w.t.Helper()
	w.awaitStatus(fmt.Sprintf("pool %s is %s", pool, control), func(current *status.Status) bool { return poolIn(current, pool).Control == control })
}

// waitingForAWindow gives a running agent whose workers are held, with a commit pending.
func waitingForAWindow(t *testing.T, count int) (w *world, commit string) {
	t.Helper()
	w = managed(t, alongside, workers(count), timeServer("a.example.com"))
	commit = w.Git.Push(with(timeServer("b.example.com"), partialPool("worker", "", closedWindow...)))
	w.run()
	w.awaitReason("worker", "window")
	return w, commit
}

func TestTheEmergencyBrakeStopsARollout(t *testing.T) {
	t.Parallel()
	w := managed(t, alongside, workers(4), timeServer("a.example.com"))
	goOn := w.Daemon.Hang(daemon.When{})
	commit := w.Git.Push(timeServer("b.example.com"))
	w.run()
	w.eventually("the first node is under way", func() bool { return len(w.Daemon.Sent()) == 1 })

	w.patchPool("worker", pause)
	w.awaitControl("worker", rollout.Stopped)
	goOn()
	w.awaitStatus("the first node is done", func(current *status.Status) bool { return poolIn(current, "worker").Updated == 1 })
	w.quiesce()
	want(w, "nodes touched", len(w.touched()), 1)
	w.wantPaused("worker", true)

	w.admin("resume", "worker").exits(0)
	w.awaitDone(commit)
	w.wantRebootsEach(1)
}

func TestAnAgentThatStopsHoldsThePoolThatItHadOpened(t *testing.T) {
	t.Parallel()
	w := managed(t, alongside, workers(3), with(timeServer("a.example.com"), partialPool("worker", "", "guard", "true")))
	goOn := w.Daemon.Hang(daemon.When{})
	w.Git.Push(timeServer("b.example.com"))
	w.run()
	w.eventually("the first node is under way", func() bool { return len(w.Daemon.Sent()) == 1 })
	w.wantPaused("worker", false)

	w.agent.signal(syscall.SIGTERM)
	w.agent.exits(0)
	w.wantPaused("worker", true)
	goOn()
	w.must(w.Daemon.WaitDone(w.ctx))
	w.quiesce()
	want(w, "nodes touched", len(w.touched()), 1)
}

func TestAPersonsStopOfAHeldPoolOutlastsItsWait(t *testing.T) {
	t.Parallel()
	const paused = "apiVersion: machineconfiguration.openshift.io/v1\nkind: MachineConfigPool\nmetadata: {name: worker}\nspec: {paused: true}\n"
	for name, stop := range map[string]func(*world){
		"annotate":          func(w *world) { w.kubectl("", "annotate", "mcp", "worker", "poolsync.io/paused=true") },
		"apply":             func(w *world) { w.kubectl(paused, "apply", "-f", "-") },
		"server-side apply": func(w *world) { w.kubectl(paused, "apply", "--server-side", "-f", "-") },
		"pause --all":       func(w *world) { w.admin("pause", "--all").exits(0, "master", "worker") },
	} {
		t.Run(name, func(t *testing.T) {
			w, _ := waitingForAWindow(t, 2)
			w.wantIn("the refusal", w.refusalOf("worker", pause), "changes nothing", "kubectl annotate mcp worker poolsync.io/paused=true")
			stop(w)
			w.awaitControl("worker", rollout.Stopped)

			open := w.Git.Push(partialPool("worker", ""))
			w.notify(w.agent)
			w.awaitStatus("the window is gone", func(current *status.Status) bool { return current.Commit == open && current.Applying == "" })
			want(w, "why the pool waits", w.poolStatus("worker").Reason, "paused")
			w.wantNoneMoved()
			w.wantPaused("worker", true)
		})
	}
}

func TestOnlyAReleaseFreesAHeldPool(t *testing.T) {
	t.Parallel()
	w, commit := waitingForAWindow(t, 2)
	w.wantIn("our mark", w.pool("worker").Annotations["poolsync.io/hold"], commit[:8], "since")
	w.wantIn("the refusal", w.refusalOf("worker", unpause), "kubectl patch mcp worker --type=merge -p '"+freePool+"'")
	w.refusalOf("worker", `{"metadata":{"annotations":{"poolsync.io/hold":null}}}`)
	_, err := w.Pools.Patch(w.ctx, "worker", types.MergePatchType, []byte(unpause), metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}})
	w.must(err)
	w.wantNoneMoved()

	w.patchPool("worker", freePool)
	w.awaitDone(commit)
	w.awaitEvent("HoldOverridden")
	w.wantRebootsEach(1)

	// The release was for that target alone.
	w.awaitControl("worker", rollout.Held)
	w.Git.Push(timeServer("c.example.com"))
	w.notify(w.agent)
	w.awaitReason("worker", "window")
	w.wantRebootsEach(1)
}

func TestAToolThatKeepsUnpausingIsRefused(t *testing.T) {
	t.Parallel()
	w, _ := waitingForAWindow(t, 2)
	for _, style := range []others.Style{others.ClientSide, others.ServerSide, others.Replace} {
		healer, err := w.Others.SelfHeal(w.ctx, "worker", style)
		w.must(err)
		healer.Stop()
		want(w, string(style)+" is refused", healer.Refusals() > 0, true)
		want(w, "unpauses by "+string(style), healer.Unpauses(), 0)
	}
	w.wantNoneMoved()
}

func TestWithoutTheAdmissionPolicyTheHoldIsTakenAgain(t *testing.T) {
	t.Parallel()
	w, _ := waitingForAWindow(t, 2)
	w.removeAdmissionPolicy()
	w.admin("status").exits(0, "The admission policy is missing")

	w.Stock.SetDelay(raceMargin)
	w.patchPool("worker", unpause)
	w.awaitEvent("HoldRestored")
	w.wantPaused("worker", true)
	want(w, "why the pool waits", w.awaitReason("worker", "window").Control, rollout.Held)
	w.wantNoneMoved()
}

func TestEndingAnEarlierPauseDoesNotEndThePolicy(t *testing.T) {
	t.Parallel()
	w := managed(t, alongside, workers(2), timeServer("a.example.com"))
	w.patchPool("worker", pause)
	w.Git.Push(with(timeServer("b.example.com"), partialPool("worker", "", closedWindow...)))
	w.sync("--wait").exits(0, "paused")

	w.wantIn("the refusal", w.refusalOf("worker", unpause), "poolsync resume worker")
	w.admin("resume", "worker").exits(0)
	w.sync("--wait").exits(0, "window")
	w.wantNoneMoved()
}

func TestNoNodeStartsWhileTheSRIOVOperatorHasThePoolPaused(t *testing.T) {
	t.Parallel()
	w := managed(t, alongside, workers(2), with(timeServer("a.example.com"), partialPool("worker", "", "guard", "true")))
	theirs, err := w.Others.PauseForSRIOV(w.ctx, "worker")
	w.must(err)
	commit := w.Git.Push(timeServer("b.example.com"))
	w.run()
	w.awaitReason("worker", "operator-pause")
	w.wantNoneMoved()

	w.must(theirs.End(w.ctx))
	want(w, "refusals", theirs.Refusals(), 0)
	w.awaitDone(commit)
	w.wantRebootsEach(1)
}
