package e2e

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/poolsync/poolsync/agent/status"
	"github.com/poolsync/poolsync/test/faultproxy"
	"github.com/poolsync/poolsync/test/sandbox"
	"github.com/poolsync/poolsync/test/sandbox/daemon"
)

var rollsBack = partialPool("worker", "", "on-failure", "rollback")

func TestAPassingErrorIsNoFailure(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(t *testing.T, mode string) {
		w := managed(t, mode, workers(3), with(timeServer("a.example.com"), rollsBack))
		w.Daemon.Stumble(daemon.When{}, 300*time.Millisecond)
		w.Git.Push(timeServer("b.example.com"))
		w.sync("--wait", "--error-grace", "30s").exits(0, "3/3")
		w.wantRebootsEach(1)
	})
}

func TestADaemonThatTiresOfABlockedDrainHasNotFailed(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(t *testing.T, mode string) {
		options := workers(3)
		options.Pods = true
		w := managed(t, mode, options, with(timeServer("a.example.com"), rollsBack))
		w.must(w.SetBudget(w.ctx, sandbox.Apps, "web", 0))
		w.Daemon.SetDrainTimeout(100 * time.Millisecond)
		commit := w.Git.Push(timeServer("b.example.com"))
		w.run("--error-grace", "1ms")
		w.awaitStatus("the daemon has tired", func(current *status.Status) bool {
			return poolIn(current, "worker").Degraded == 1 && poolIn(current, "worker").Reason == "drain-stuck"
		})

		w.Daemon.SetDrainTimeout(time.Hour)
		w.must(w.SetBudget(w.ctx, sandbox.Apps, "web", 3))
		w.awaitDone(commit)
		w.wantRebootsEach(1)
	})
}

func TestARollbackPaysForWhatIsOnTheDisk(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(t *testing.T, mode string) {
		w := managed(t, mode, workers(3), with(timeServer("good.example.com"), rollsBack))
		w.Daemon.FailAfterReboot(daemon.When{Path: chrony, Contains: "bad"})
		w.Git.Push(timeServer("bad.example.com"))
		w.sync("--wait").exits(1, "rolled-back")
		w.wantFile("worker", chrony, "good.example.com")
		want(w, "nodes touched", len(w.touched()), 1)
		want(w, "most down at once", w.Daemon.MaxUnavailable("worker"), 1)
	})
}

func TestATargetWaitsForItsDisruptionPolicy(t *testing.T) {
	t.Parallel()
	policy := func(service string) files {
		return files{"disruption.yaml": `{apiVersion: operator.openshift.io/v1, kind: MachineConfiguration, metadata: {name: cluster}, spec: {managementState: Managed,
  nodeDisruptionPolicy: {files: [{path: /etc/` + service + `.conf, actions: [{type: Restart, restart: {serviceName: ` + service + `.service}}]}]}}}`}
	}
	w := managed(t, alongside, workers(2), with(timeServer("a.example.com"), policy("other")))
	copyPolicy := w.Operator.HoldPolicy()
	commit := w.Git.Push(with(timeServer("b.example.com"), policy("chrony")))
	w.run()
	w.awaitReason("worker", "disruption-policy")
	w.wantNoneMoved()

	copyPolicy()
	w.awaitDone(commit)
	w.wantRebootsEach(0)
}

func TestAnEvictionThatFailsIsNamedAndStopsNoOther(t *testing.T) {
	t.Parallel()
	options := workers(3)
	options.Pods = true
	w := managed(t, direct, options, timeServer("a.example.com"))
	mend := w.proxy.On(faultproxy.And(faultproxy.To("pods/eviction"), func(request faultproxy.Request) bool {
		return strings.HasPrefix(request.Name, "web-")
	}), faultproxy.Answer(http.StatusInternalServerError))
	commit := w.Git.Push(timeServer("b.example.com"))
	w.run()
	w.wantIn("the message", w.awaitReason("worker", "drain-stuck").Message, "apps/web-")
	w.awaitEvent("DrainStuck", "apps/web-")

	mend()
	w.awaitDone(commit)
	w.wantRebootsEach(1)
}
