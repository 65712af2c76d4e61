package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/poolsync/poolsync/agent/status"
	"github.com/poolsync/poolsync/test/faultproxy"
	"github.com/poolsync/poolsync/test/sandbox"
	"github.com/poolsync/poolsync/test/sandbox/tuner"
)

const cmdline = "/proc/cmdline"

var fastNodes = []string{"fast-0", "fast-1"}

// fastPool has a label of its own, as the operator requires.
func fastPool(policy ...string) files {
	return files{"pool-fast.yaml": strings.Replace(customPool("fast", "fast", policy...)["pool-fast.yaml"], "{name: fast,", "{name: fast, labels: {tier: fast},", 1)}
}

// performanceProfile has no machineConfigPoolSelector, so the operator copies the pool's labels, poolsync's too.
func performanceProfile(role string, reserved int) files {
	return files{"profile.yaml": fmt.Sprintf(`apiVersion: performance.openshift.io/v2
kind: PerformanceProfile
metadata: {name: lowlat}
spec:
  nodeSelector: {node-role.kubernetes.io/%s: ""}
  cpu: {reserved: 0-%d, isolated: %d-15}
`, role, reserved-1, reserved)}
}

// childTuned adds a section to the profile's own.
func childTuned(section string) files {
	return files{"tuned.yaml": fmt.Sprintf(`apiVersion: tuned.openshift.io/v1
kind: Tuned
metadata: {name: site, namespace: %s}
spec:
  profile: [{name: site, data: %q}]
  recommend: [{profile: site, priority: 19, machineConfigLabels: {machineconfiguration.openshift.io/role: fast}}]
`, tuner.Namespace, "[main]\ninclude=openshift-node-performance-lowlat\n"+section+"\n")}
}

// retuned changes the profile, and adds a Tuned and a MachineConfig.
var retuned = with(performanceProfile("fast", 6), childTuned("[bootloader]\ncmdline_site=+pci=realloc"), timeServer("b.example.com"))

func tunedSite(release string, installed ...files) sandbox.Options {
	var manifests []string
	for _, set := range append([]files{fastPool()}, installed...) {
		for _, text := range set {
			manifests = append(manifests, text)
		}
	}
	return sandbox.Options{Tuning: true, Release: release, Nodes: map[string]int{"fast": 2, "worker": 1}, Manifests: strings.Join(manifests, "---\n")}
}

// tuned gives a cluster that had a profile before poolsync came, and has been adopted.
func tuned(t *testing.T, mode, release string, policy ...string) *world {
	t.Helper()
	w := newWorld(t, mode, tunedSite(release, performanceProfile("fast", 4)))
	w.Git.Push(with(fastPool(policy...), performanceProfile("fast", 4)))
	w.sync("--wait").exits(0)
	w.wantNoneMoved()
	w.requireRecordedFirst()
	w.Tuner.ResetRecords()
	// Slower than the stock controller, as on a real cluster before 4.22.
	w.Tuner.SetDelay(time.Second)
	return w
}

func (w *world) wantNoneRetuned() {
	w.t.Helper()
	w.must(w.Tuner.WaitIdle(w.ctx))
	if loads := w.Tuner.Loads(); len(loads) > 0 {
		w.t.Errorf("TuneD has loaded a change: %v", loads)
	}
}

func inBothOrders(t *testing.T, test func(t *testing.T, release string)) {
	for _, release := range []string{"4.20", "4.22"} {
		t.Run(release, func(t *testing.T) {
			t.Parallel()
			test(t, release)
		})
	}
}

var approvable = regexp.MustCompile(`poolsync approve fast (\S+)`)

func (w *world) awaitedByFast() string {
	w.t.Helper()
	problem := w.awaitStatus("an approval is asked for", func(current *status.Status) bool {
		return current.Problem != nil && approvable.MatchString(current.Problem.Message)
	}).Problem
	want(w, "the problem", problem.Reason, "tuning-waits")
	return approvable.FindStringSubmatch(problem.Message)[1]
}

func TestAProfileATunedAndAMachineConfigCostOneRebootInTheWindow(t *testing.T) {
	inBothOrders(t, func(t *testing.T, release string) {
		w := tuned(t, alongside, release, closedWindow...)
		w.wantQuiet()
		w.Git.Push(retuned)
		w.sync("--wait").exits(0, "tuning-waits", "outside its windows")
		w.wantNoneRetuned()
		w.wantRebootsEach(0, fastNodes...)
		w.wantRebootsEach(1, "worker-0")
		w.wantIn("the record", w.Git.Files("rendered")["pools/fast/pool.yaml"]+w.Git.Files("rendered")["pools/fast/machineconfig.yaml"], "pci=realloc")

		// The window opens, but the name that is asked for is that of the whole commit.
		w.Git.Push(fastPool("window", "* * * * * for 1h", "approval", "always"))
		w.run()
		predicted := w.awaitedByFast()
		w.wantNoneRetuned()
		w.admin("approve", "fast", predicted).exits(0)
		w.awaitDone(w.Git.Head("main"))
		w.must(w.Settle(w.ctx))
		w.wantRebootsEach(1)
		w.wantFile("fast", cmdline, "nohz_full=6-15", "pci=realloc")
		w.wantFile("fast", chrony, "b.example.com")
		want(w, "the stock render", w.pool("fast").Spec.Configuration.Name, predicted)
	})
}

func TestANodeThatNeverAnswersIsNamedAndNoOtherMoves(t *testing.T) {
	inBothOrders(t, func(t *testing.T, release string) {
		w := tuned(t, alongside, release)
		answer := w.Tuner.Silence("fast-1")
		w.Git.Push(retuned)
		w.sync("--wait", "--tuning-timeout", "3s").exits(1, "tuning-stalled", "node fast-1")
		w.wantIn("the status", w.poolStatus("fast").Message, "node fast-1")
		w.awaitEvent("TuningStalled", "fast-1")
		w.wantNoneMoved()

		w.run()
		answer()
		w.awaitDone(w.Git.Head("main"))
		w.must(w.Settle(w.ctx))
		w.wantRebootsEach(1)
		w.wantFile("fast", cmdline, "nohz_full=6-15", "pci=realloc")
	})
}

func TestAPersonMayGoOnWithoutASilentNode(t *testing.T) {
	t.Parallel()
	w := tuned(t, alongside, "4.22")
	w.Tuner.Silence("fast-1")
	commit := w.Git.Push(retuned)
	w.run("--tuning-timeout", "2s")
	w.awaitReason("fast", "tuning-stalled")
	w.admin("resume", "fast", "--now").exits(0)
	w.awaitDone(commit)
	w.wantFile("fast", chrony, "b.example.com")
}

func TestAnApprovalOfAProvisionalNameCoversTheOperatorsRender(t *testing.T) {
	t.Parallel()
	w := managed(t, alongside, tunedSite("4.22"), fastPool("approval", "always"))
	commit := w.Git.Push(performanceProfile("fast", 4))
	w.run()
	provisional := w.awaitedByFast()
	w.admin("approve", "fast", provisional).exits(0)
	w.awaitDone(commit)
	w.wantRebootsEach(1, fastNodes...)
	w.wantFile("fast", cmdline, "nohz_full=4-15")
	want(w, "whether the name was only provisional", w.pool("fast").Spec.Configuration.Name != provisional, true)

	// Without the profile, the nodes are as they were.
	w.Git.Push(nil, "profile.yaml")
	w.notify(w.agent)
	w.admin("approve", "fast", w.awaitedByFast()).exits(0)
	w.awaitDone(w.Git.Head("main"))
	w.wantRebootsEach(2, fastNodes...)
	want(w, "whether the arguments are left", w.config(tuner.ArgumentsPrefix+"fast") != nil, false)
}

func TestWhatTuneDOnlyReloadsWaitsForTheWindow(t *testing.T) {
	t.Parallel()
	w := tuned(t, alongside, "4.22", closedWindow...)
	w.Git.Push(childTuned("[sysctl]\nvm.swappiness=5"))
	w.sync("--wait").exits(0, "tuning-waits")
	w.wantNoneRetuned()
	w.admin("resume", "fast", "--now").exits(0)
	w.sync("--wait").exits(0)
	w.must(w.Tuner.WaitIdle(w.ctx))
	want(w, "loads", len(w.Tuner.Loads(fastNodes...)), 2)
	w.wantNoneMoved()

	// The override was for that change alone.
	w.Git.Push(childTuned("[sysctl]\nvm.swappiness=7"))
	w.sync("--wait").exits(0, "tuning-waits")
}

func TestASyncThatIsFinishedBehindABrokenCommitTunesNoPausedPool(t *testing.T) {
	t.Parallel()
	w := tuned(t, alongside, "4.22")
	w.Git.Push(with(childTuned("[sysctl]\nvm.swappiness=5"), timeServer("b.example.com")))
	w.proxy.On(faultproxy.And(faultproxy.Writes, faultproxy.To("tuneds")), faultproxy.CutBefore)
	process := w.sync("--wait")
	<-w.proxy.Dead()
	process.kill()

	w.newProxy()
	w.admin("pause", "fast").exits(0)
	w.Git.Push(files{"broken.yaml": "kind: MachineConfig\nspec: [\n"})
	w.run()
	w.awaitProblem("invalid-commit")
	w.awaitRolled("worker")
	w.wantNoneRetuned()

	w.admin("resume", "fast").exits(0)
	fixed := w.Git.Push(nil, "broken.yaml")
	w.notify(w.agent)
	w.awaitDone(fixed)
	w.must(w.Tuner.WaitIdle(w.ctx))
	want(w, "loads", len(w.Tuner.Loads(fastNodes...)), 2)
	w.wantRebootsEach(1)
}

func TestAnApprovedRereadLastsUntilItsTuningIsWritten(t *testing.T) {
	t.Parallel()
	w := tuned(t, alongside, "4.22", closedWindow...)
	synced := w.Git.Head("main")
	// As a release that skipped the kind would have left it.
	w.storeState(strings.ReplaceAll(w.storedState(), synced, w.Git.Push(childTuned("[sysctl]\nvm.swappiness=5"))))
	w.sync("--wait").exits(0, "approve --reread")
	w.admin("approve", "--reread").exits(0)
	for range 2 {
		w.sync("--wait").exits(0, "tuning-waits")
	}
}

func TestGuardModeWaitsForTheTuningOperator(t *testing.T) {
	t.Parallel()
	first := with(fastPool("guard", "true"), performanceProfile("fast", 4))
	w := newWorld(t, guard, tunedSite("4.20", performanceProfile("fast", 4)))
	w.apply("argocd-controller", first["pool-fast.yaml"])
	commit := w.Git.Push(first)
	w.run()
	w.awaitDone(commit)
	answer := w.Tuner.Silence("fast-0")
	commit = w.Git.Push(performanceProfile("fast", 6))
	w.notify(w.agent)
	w.apply("argocd-controller", performanceProfile("fast", 6)["profile.yaml"])
	w.awaitStatus("fast-0 is waited for", func(current *status.Status) bool {
		return strings.Contains(poolIn(current, "fast").Message, "node fast-0")
	})
	// Longer than any wait but this one.
	time.Sleep(3 * time.Second)
	w.wantNoneMoved()
	answer()
	w.awaitDone(commit)
	w.must(w.Settle(w.ctx))
	w.wantRebootsEach(1, fastNodes...)
	w.wantFile("fast", cmdline, "nohz_full=6-15")
}

func TestASingleNodeIsHeldWhileTheOperatorWrites(t *testing.T) {
	t.Parallel()
	options := sandbox.Options{Tuning: true, Release: "4.20", Nodes: map[string]int{"master": 1}}
	w := managed(t, alongside, options, nil)
	w.Tuner.SetDelay(time.Second)
	w.Git.Push(performanceProfile("master", 4))
	w.sync("--wait").exits(0)
	w.must(w.Settle(w.ctx))
	w.wantRebootsEach(1)
	w.wantFile("master", cmdline, "nohz_full=4-15")
	w.wantPaused("master", false)
}

func TestDirectModeRendersWhatTheOperatorMakes(t *testing.T) {
	t.Parallel()
	w := managed(t, direct, tunedSite("4.22"), fastPool())
	w.Git.Push(retuned)
	w.sync("--wait").exits(0)
	w.wantRebootsEach(1)
	w.wantFile("fast", cmdline, "nohz_full=6-15", "pci=realloc")
	w.wantFile("fast", "/etc/kubernetes/kubelet.conf", "0-5")
	w.wantQuiet()
}

func TestImportWritesTuningAndProvesIt(t *testing.T) {
	t.Parallel()
	w := newWorld(t, alongside, tunedSite("4.22", performanceProfile("fast", 4), childTuned("[bootloader]\ncmdline_site=+pci=realloc")))
	said := w.admin("import", "--out", t.TempDir()).exits(0, "lowlat", "site", "moves no node").stdout.String()
	for _, made := range []string{tuner.ArgumentsPrefix + "fast", "50-performance-lowlat", "performance-lowlat", "default"} {
		want(w, "whether it wrote "+made, strings.Contains(said, made+".yaml"), false)
	}
}

func TestAClusterWithoutTheTuningOperatorSkipsItsKinds(t *testing.T) {
	t.Parallel()
	w := managed(t, alongside, workers(1), nil)
	w.Git.Push(with(performanceProfile("worker", 4), timeServer("a.example.com")))
	w.sync("--wait").exits(0, "PerformanceProfile/lowlat counts for nothing")
	w.wantRebootsEach(1)
	w.wantQuiet()
}
