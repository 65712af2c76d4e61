package e2e

import (
	"flag"
	"os/exec"
	"strings"
	"testing"

	"github.com/poolsync/poolsync/agent/status"
	"github.com/poolsync/poolsync/test/faultproxy"
	"github.com/poolsync/poolsync/test/sandbox"
)

// The snapshots in testdata/first-release are what the program of commit 3723eeb left behind.
// They are never edited. They were made by: go test ./test/e2e -run TestRecord -record-with PROGRAM
var recordWith = flag.String("record-with", "", "make the snapshots anew with this `PROGRAM`")

func snapshotFile(name string) string { return "testdata/first-release/" + name + ".json.gz" }

const credentialProvider = "{apiVersion: config.openshift.io/v1, kind: CRIOCredentialProviderConfig, metadata: {name: cluster}, spec: {matchImages: [a.example.com]}}"

// earlier starts the program that records.
func (w *world) earlier(args ...string) *exec.Cmd {
	args = append(args, "--kubeconfig", w.proxy.Kubeconfig)
	command, output := exec.CommandContext(w.ctx, *recordWith, args...), &lockedBuffer{}
	command.Env, command.Stdout, command.Stderr = []string{"HOME=" + w.t.TempDir(), "POOLSYNC_SETTLE=" + settle}, output, output
	w.must(command.Start())
	w.t.Cleanup(func() { w.t.Logf("%s\n%s", args, output) })
	return command
}

func kill(command *exec.Cmd) {
	_ = command.Process.Kill()
	_ = command.Wait()
}

func TestRecordSnapshots(t *testing.T) {
	if *recordWith == "" {
		t.Skip("it needs -record-with")
	}
	soak := func(w *world) {
		w.Git.Push(with(fourKinds(2), partialPool("worker", "", "canary", "1", "soak", "1h")), "old.yaml")
		agent := w.earlier("run", "--repo", w.proxy.GitURL, "--listen", "127.0.0.1:0")
		w.eventually("the canary soaks", func() bool { return strings.Contains(w.storedState(), `"soakFrom"`) })
		kill(agent)
	}
	// The program dies once it has put the first MachineConfig back.
	putBack := func(w *world, args ...string) {
		w.proxy.On(faultproxy.And(faultproxy.Writes, faultproxy.To("machineconfigs")), faultproxy.CutAfter)
		command := w.earlier(args...)
		w.eventually("the put-back is cut short", func() bool {
			select {
			case <-w.proxy.Dead():
				return true
			default:
				return false
			}
		})
		kill(command)
	}
	first := with(fourKinds(1), files{"old.yaml": machineConfig("50-old", "worker", "/etc/old", "x")})
	for name, story := range map[string]struct {
		mode, release string
		first         files
		then          func(*world)
	}{
		"direct-mid-rollout":    {direct, "4.22", first, soak},
		"alongside-mid-rollout": {alongside, "4.22", first, soak},
		"put-back-for-release": {alongside, "4.22", first, func(w *world) {
			soak(w)
			putBack(w, "release", "--yes")
		}},
		"put-back-for-upgrade": {alongside, "4.22", first, func(w *world) {
			soak(w)
			_, err := w.Stock.BeginUpgrade(w.ctx, "4.22.1")
			w.must(err)
			putBack(w, "sync", "--repo", w.proxy.GitURL)
		}},
		"rendered-as-another-release": {direct, "4.20", timeServer("a.example.com"), func(*world) {}},
		"skipped-kind":                {alongside, "4.23", with(timeServer("a.example.com"), files{"provider.yaml": credentialProvider}), func(*world) {}},
	} {
		t.Run(name, func(t *testing.T) {
			options := sandbox.Options{Release: story.release, Installed: true, Stock: story.mode == alongside, Nodes: map[string]int{"worker": 3}}
			w := emptyWorld(t, options)
			w.mode = story.mode
			w.Git.Push(story.first)
			sync := func() error { return w.earlier("sync", "--repo", w.proxy.GitURL, "--adopt", "--wait").Wait() }
			if err := sync(); err != nil {
				// It knew no OS streams, so on 4.23 people had to approve each stock render.
				for _, pool := range []string{"master", "worker"} {
					w.must(w.earlier("approve", pool, w.pool(pool).Spec.Configuration.Name).Wait())
				}
				w.must(sync())
			}
			w.must(w.Daemon.WaitDone(w.ctx))
			story.then(w)
			w.saveSnapshot(snapshotFile(name), story.release)
		})
	}
}

func TestARolloutOfTheFirstReleaseGoesOnWhereItStood(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"direct-mid-rollout", "alongside-mid-rollout", "put-back-for-release", "put-back-for-upgrade"} {
		t.Run(name, func(t *testing.T) {
			w := restored(t, snapshotFile(name))
			runs := map[string][]string{}
			for _, node := range w.NodeNames() {
				config := w.node(node).Annotations[currentConfig]
				runs[config] = append(runs[config], node)
			}
			target := w.poolStatus("worker").Target
			if len(runs) != 2 || len(runs[target]) != 1 {
				t.Fatalf("the snapshot is not of one canary on %s: %v", target, runs)
			}
			w.checkOut(timeServer("next.example.com"))
			w.start("plan", "--against", "main").exits(0, "recorded in origin/rendered", "next.example.com")
			if name == "put-back-for-upgrade" {
				_, err := w.Stock.BeginUpgrade(w.ctx, "4.22.1")
				w.must(err)
			}

			agent := w.run()
			w.eventually("this release has synced", func() bool {
				stored := w.storedState()
				return !strings.Contains(stored, `"applying"`) && !strings.Contains(stored, `"finished"`) && strings.Contains(stored, `"version"`)
			})
			w.awaitStatus("the pool waits", func(current *status.Status) bool { return poolIn(current, "worker").Reason != "" })
			w.wantNoneMoved()
			want(w, "the pool's target", w.pool("worker").Spec.Configuration.Name, target)
			want(w, "what was put back stays", w.config("50-old") != nil, false)
			if name == "put-back-for-upgrade" {
				return
			}

			w.awaitReason("worker", "soak")
			last := w.Git.Push(partialPool("worker", ""))
			w.notify(agent)
			w.awaitDone(last)
			w.wantRebootsEach(0, runs[target]...)
			want(w, "reboots of the others", w.Daemon.Reboots(), 2)
			w.wantFile("worker", "/etc/kubernetes/kubelet.conf", "maxPods: 302")
		})
	}
}

// The first release rendered for 4.20 as for 4.22.
func TestARenderThatIsNowRightMovesNoNodeUntilApproved(t *testing.T) {
	t.Parallel()
	w := restored(t, snapshotFile("rendered-as-another-release"))
	target := w.pool("worker").Spec.Configuration.Name
	for range 2 {
		w.sync("--wait").exits(1, "renders-otherwise", "approve --reread")
	}
	w.wantNoneMoved()
	want(w, "the pool's target", w.pool("worker").Spec.Configuration.Name, target)

	w.admin("approve", "--reread").exits(0)
	w.sync("--wait").exits(0)
	w.wantRebootsEach(1)
	w.wantFile("worker", "/etc/node-sizing-enabled.env", "ENABLED=false")
	want(w, "the operator's own MachineConfig of 4.20 is missing", w.config("50-worker-auto-sizing-disabled") == nil, false)
	w.wantQuiet("--wait")
}

// The first release skipped a CRIOCredentialProviderConfig in Git.
func TestAnObjectThatIsNowReadMovesNoNodeUntilSomeoneAsks(t *testing.T) {
	t.Parallel()
	const providerFile = "/etc/kubernetes/credential-providers/generic-credential-provider.yaml"
	for name, ask := range map[string]func(*world){
		"approved": func(w *world) { w.admin("approve", "--reread").exits(0) },
		"edited": func(w *world) {
			w.Git.Push(files{"provider.yaml": strings.Replace(credentialProvider, "[", "[b.example.com, ", 1)})
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := restored(t, snapshotFile("skipped-kind"))
			w.sync("--wait").exits(0, "CRIOCredentialProviderConfig/cluster", "approve --reread")
			// A commit about something else does not bring it along.
			w.Git.Push(files{"README.md": "More.\n"})
			w.sync("--wait").exits(0, "approve --reread")
			w.wantNoneMoved()

			ask(w)
			w.sync("--wait").exits(0)
			w.wantFile("worker", providerFile, "a.example.com")
			w.wantRebootsEach(0)
			w.wantQuiet("--wait")
		})
	}
}
