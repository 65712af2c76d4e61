package e2e

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/poolsync/poolsync/test/faultproxy"
	"github.com/poolsync/poolsync/test/sandbox"
	"github.com/poolsync/poolsync/test/sandbox/gitserver"
)

func TestOneCommitOfFourKindsCostsOneReboot(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(t *testing.T, mode string) {
		options := sandbox.Options{Nodes: map[string]int{"master": 3, "worker": 6}, Pods: true}
		w := managed(t, mode, options, with(fourKinds(1), partialPool("worker", "maxUnavailable: 2")))
		before := w.renderedCommits()

		commit := w.Git.Push(fourKinds(2))
		w.sync("--wait").exits(0, "worker", "6/6")

		want(w, "new rendered commits", w.renderedCommits()-before, 1)
		w.wantIn("the rendered commit", w.renders()[0].Message, "worker", "reboot", "Source-Commit: "+commit)
		w.wantRebootsEach(1, w.Daemon.Members("worker")...)
		// The blocked registry drains the masters, but does not reboot them.
		w.wantRebootsEach(0, w.Daemon.Members("master")...)
		want(w, "most workers down at once", w.Daemon.MaxUnavailable("worker"), 2)
		want(w, "most masters down at once", w.Daemon.MaxUnavailable("master"), 1)
		w.wantFile("worker", chrony, "ntp2.example.com")
		w.wantFile("worker", "/etc/kubernetes/kubelet.conf", "maxPods: 302")
		w.wantFile("worker", "/etc/crio/crio.conf.d/01-ctrcfg-logLevel", "error")
		w.wantFile("master", "/etc/containers/registries.conf", "blocked2.example.com")
		w.wantPaused("worker", false)
		w.wantPaused("master", false)
		w.wantQuiet("--wait")
		w.admin("history", "worker").exits(0, commit[:8], "worker-5")
	})
}

func TestAnEmptyClusterGetsPoolsAndTheEmbeddedBase(t *testing.T) {
	t.Parallel()
	w := emptyWorld(t, sandbox.Options{Nodes: map[string]int{"master": 1, "worker": 2}})
	w.Git.Push(fourKinds(1))
	w.sync("--wait").exits(0, "direct mode")

	w.must(w.Daemon.WaitDone(w.ctx))
	w.wantFile("worker", chrony, "ntp1.example.com")
	w.wantFile("master", "/etc/kubernetes/kubelet.conf", "maxPods: 250")
	w.wantIn("the record", w.Git.Files("rendered")["pools/worker/files/etc/chrony.conf"], "ntp1.example.com")
	w.wantQuiet()
	want(w, "rendered commits", w.renderedCommits(), 1)
}

func TestSyncAloneMovesNoNode(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(t *testing.T, mode string) {
		w := managed(t, mode, workers(2), timeServer("a.example.com"))
		w.Git.Push(timeServer("b.example.com"))
		w.sync().exits(0, "reboot 2 nodes for "+chrony, "0/2", "No node was moved")
		w.wantNoneMoved()
		w.wantQuiet()

		w.sync("--wait").exits(0)
		w.wantRebootsEach(1)
	})
}

func TestADryRunWritesNothing(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(t *testing.T, mode string) {
		w := managed(t, mode, workers(2), timeServer("a.example.com"))
		w.sync("--dry-run", "--exit-code").exits(0, "Nothing to apply")
		w.Git.Push(timeServer("b.example.com"))
		w.sync("--dry-run", "--exit-code").exits(3, "MachineConfig/50-worker-time", "reboot 2 nodes", "+server b.example.com")
		w.wantNoWrites()
		want(w, "requests for the Lease", len(w.proxy.Requests(faultproxy.To("leases"), faultproxy.Verb("create", "update"))), 0)
	})
}

func TestABrokenCommitChangesNothing(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(t *testing.T, mode string) {
		w := managed(t, mode, workers(1), timeServer("a.example.com"))
		for name, test := range map[string]struct {
			file     string
			mentions []string
		}{
			"syntax": {"kind: MachineConfig\nmetadata:\n  name: [\n", []string{"bad.yaml:"}},
			"render": {strings.Replace(kubeletConfig("dns", 1), "maxPods: 1", "clusterDNS: [192.0.2.1]", 1), []string{"bad.yaml:6", "KubeletConfig/dns", "clusterDNS"}},
			"policy": {partialPool("worker", "", "window", "never")["pool-worker.yaml"], []string{"bad.yaml:3", "poolsync.io/window"}},
			// Only the API server knows that the namespace is missing.
			"server": {`apiVersion: config.openshift.io/v1
kind: ImagePolicy
metadata: {name: signed, namespace: nowhere}
spec:
  scopes: [registry.example.com/shop]
  policy: {rootOfTrust: {policyType: PublicKey, publicKey: {keyData: ` + publicKey(w) + `}}}
`, []string{"bad.yaml:1", "nowhere", "not found"}},
		} {
			w.proxy.ClearLog()
			w.Git.Push(with(timeServer(name+".example.com"), files{"bad.yaml": test.file}))
			w.sync("--wait").exits(1, test.mentions...)
			if writes := w.proxy.Requests(faultproxy.Writes); len(writes) > 0 {
				t.Errorf("a commit with a %s error caused %v", name, writes)
			}
		}
		w.wantNoneMoved()
	})
}

func publicKey(w *world) string {
	key, _, err := ed25519.GenerateKey(nil)
	w.must(err)
	encoded, err := x509.MarshalPKIXPublicKey(key)
	w.must(err)
	return base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: encoded}))
}

func TestABrokenFirstCommitLeavesNoTrace(t *testing.T) {
	t.Parallel()
	w := emptyWorld(t, workers(1))
	w.Git.Push(files{"bad.yaml": machineConfig("50-bad", "worker", "relative/path", "x")})
	w.sync("--namespace", "never-made").exits(1, "bad.yaml", "50-bad")
	w.wantNoWrites()
}

func TestWhatCannotBeReachedIsNamed(t *testing.T) {
	t.Parallel()
	w := emptyWorld(t, sandbox.Options{})
	w.Git.Push(timeServer("a.example.com"))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	w.must(err)
	closed := listener.Addr().String()
	w.must(listener.Close())
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	w.must(os.WriteFile(kubeconfig, []byte(`{apiVersion: v1, kind: Config, current-context: c,
  contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: "https://`+closed+`"}}]}`), 0o600))

	w.sync("--repo", "http://"+closed+"/nodes.git").exits(1, closed, "refused")
	w.sync("--branch", "trunk").exits(1, "trunk")
	w.sync("--path", "clusters/west").exits(1, "clusters/west")
	w.sync("--kubeconfig", kubeconfig).exits(1, "cannot reach the API server", closed)
	w.sync("--rendered-branch", "main").exits(1, "overwrite the declarations")
	w.start("sync").exits(2, "--repo")
	w.start("status").exits(1, "--kubeconfig")
	w.wantNoWrites()
}

func TestMissingCRDsAreNamed(t *testing.T) {
	t.Parallel()
	w := emptyWorld(t, sandbox.Options{NoCRDs: true})
	w.Git.Push(timeServer("a.example.com"))
	w.sync().exits(1, "lacks the CRD machineconfigpools")
}

func TestSettingsComeFromTheEnvironmentAndAFile(t *testing.T) {
	t.Parallel()
	w := emptyWorld(t, sandbox.Options{})
	w.Git.Commit(gitserver.Change{Branch: "trunk", Files: files{"east/time.yaml": timeServer("a.example.com")["time.yaml"]}})
	config := filepath.Join(t.TempDir(), "poolsync.toml")
	w.must(os.WriteFile(config, []byte("branch = \"trunk\"\npath = \"east\"\nrendered-branch = \"from-file\"\n"), 0o600))
	w.start("sync", "--config", config, "POOLSYNC_REPO="+w.Git.URL, "POOLSYNC_KUBECONFIG="+w.Kubeconfig, "POOLSYNC_RENDERED_BRANCH=record").exits(0)
	w.wantIn("the record", w.Git.Files("record")["east/pools/worker/files/etc/chrony.conf"], "a.example.com")
}

func TestTheRenderedBranchIsMendedAndAForcePushFollowed(t *testing.T) {
	t.Parallel()
	w := managed(t, direct, workers(1), timeServer("a.example.com"))
	const recorded = "pools/worker/files/etc/chrony.conf"
	agent := w.run()
	agent.says("leading")

	w.Git.Commit(gitserver.Change{Branch: "rendered", Files: files{recorded: "edited by hand\n"}})
	w.notify(agent)
	w.eventually("the edit is undone", func() bool { return strings.Contains(w.Git.Files("rendered")[recorded], "a.example.com") })
	w.Git.DeleteBranch("rendered")
	w.notify(agent)
	w.eventually("the branch is back", func() bool { return w.Git.Files("rendered")[recorded] != "" })
	w.wantNoneMoved()

	commit := w.Git.Commit(gitserver.Change{Orphan: true, Files: timeServer("b.example.com")})
	w.notify(agent)
	w.awaitDone(commit)
	w.wantFile("worker", chrony, "b.example.com")
}

func TestNothingIsAppliedUnlessItIsRecorded(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(t *testing.T, mode string) {
		w := managed(t, mode, workers(1), timeServer("a.example.com"))
		w.Git.Push(timeServer("b.example.com"))
		w.proxy.On(faultproxy.Verb("push"), faultproxy.Answer(403))
		w.sync("--wait").exits(1, "recording on the branch rendered")
		w.wantIn("the MachineConfig", string(w.config("50-worker-time").Spec.Config.Raw), "a.example.com")
		w.wantNoneMoved()
	})
}
