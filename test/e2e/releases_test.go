package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-git/go-git/v5"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/mco"
	"github.com/poolsync/poolsync/test/sandbox"
)

// forAnyRelease declares one object of each generator, in a form that every release takes.
func forAnyRelease(version int) files {
	all := fourKinds(version)
	all["time.yaml"] = strings.Replace(all["time.yaml"], "3.5.0", "3.4.0", 1)
	all["kubelet.yaml"] = strings.Replace(all["kubelet.yaml"], "{maxPods", `{reservedSystemCPUs: "0-1", maxPods`, 1)
	return all
}

// checkOut makes a clone with these files written over it the directory of later commands.
func (w *world) checkOut(edits files) {
	w.workDir = w.t.TempDir()
	_, err := git.PlainClone(w.workDir, false, &git.CloneOptions{URL: w.Git.URL})
	w.must(err)
	for name, contents := range edits {
		w.must(os.WriteFile(filepath.Join(w.workDir, name), []byte(contents), 0o644))
	}
}

func TestACommitCostsOneRebootOnEachRelease(t *testing.T) {
	t.Parallel()
	for release, ownObjects := range map[string]files{
		"4.18.54": nil,
		"4.20.35": nil,
		"4.23.0": with(partialPool("worker", "osImageStream: {name: rhel-10}"), files{
			"provider.yaml": credentialProvider,
			// The control plane is not paused, and the stand-in is quick enough to render between two writes to it.
			"image.yaml": forAnyRelease(1)["image.yaml"],
		}),
	} {
		t.Run(release, func(t *testing.T) {
			w := managed(t, alongside, sandbox.Options{Release: release, Nodes: map[string]int{"master": 1, "worker": 2}}, forAnyRelease(1))
			next := with(forAnyRelease(2), ownObjects)
			w.checkOut(next)

			w.start("check", "--strict").exits(0)
			w.admin("check", "--strict").exits(0)
			var planned struct {
				Pools                []struct{ Name, To string }
				Unknown, Provisional bool
			}
			w.must(json.Unmarshal([]byte(w.admin("plan", "--against", "main", "-o", "json").exits(0).stdout.String()), &planned))
			want(w, "the plan is in doubt", planned.Unknown || planned.Provisional, false)
			want(w, "pools that change", len(planned.Pools), 2)
			w.start("plan", "--against", "main").exits(0, "Reboots 2 nodes in worker")

			w.Git.Push(next)
			output := w.sync("--wait").exits(0).output()
			for _, falseAlarm := range []string{"mismatch", "stock-lag", "other-release", "unmodelled-gate"} {
				want(w, "the sync speaks of "+falseAlarm, strings.Contains(output, falseAlarm), false)
			}
			for _, pool := range planned.Pools {
				want(w, "the target of "+pool.Name, w.pool(pool.Name).Spec.Configuration.Name, pool.To)
			}
			w.wantRebootsEach(1, "worker-0", "worker-1")
			w.wantFile("worker", "/etc/kubernetes/kubelet.conf", "reservedSystemCPUs: 0-1", "maxPods: 302")
			w.wantQuiet("--wait")
		})
	}
}

func TestWhatAnUpgradeLeavesBehindIsNeitherLagNorOurs(t *testing.T) {
	t.Parallel()
	w := managed(t, alongside, sandbox.Options{Release: "4.20.35", Nodes: map[string]int{"worker": 1}}, forAnyRelease(1))
	w.checkOut(nil)
	w.start("plan", "--upgrade-to", "4.21").exits(0, "from 4.20 to 4.21 reboots 1 node", "psi=0")

	w.Daemon.OnSent(nil)
	upgrade, err := w.Stock.BeginUpgrade(w.ctx, "4.21.30")
	w.must(err)
	w.must(upgrade.Finish(w.ctx))
	w.quiesce()
	w.sync("--wait").exits(0)
	w.admin("check", "--strict").exits(0)
	w.checkOut(nil)
	w.start("check", "--strict").exits(0)
	w.wantIn("the workers' arguments", strings.Join(w.config(w.pool("worker").Spec.Configuration.Name).Spec.KernelArguments, " "), "psi=0")

	imported := t.TempDir()
	w.admin("import", "--out", imported).exits(0)
	want(w, "the operator's MachineConfigs are imported", strings.Contains(manifests(readTree(w, imported)), "auto-sizing-disabled"), false)
	want(w, "they are pruned", w.config("50-worker-auto-sizing-disabled") == nil, false)
}

func TestDirectModeAppliesNothingWhereTheModelFails(t *testing.T) {
	t.Parallel()
	templates, err := filepath.Abs("../../templates/tree")
	if err != nil {
		t.Fatal(err)
	}
	w := emptyWorld(t, sandbox.Options{Nodes: map[string]int{"worker": 1}, Stock: true})
	w.must(w.Stock.Scale(w.ctx, 0))
	w.patchConfig("97-worker-generated-kubelet", `{"spec":{"config":{"storage":{"files":[{"path":"/etc/later","contents":{"source":"data:,"}}]}}}}`)
	w.Git.Push(timeServer("a.example.com"))

	w.sync("--adopt", "--wait", "--templates", templates).exits(1, "97-worker-generated-kubelet differs")
	want(w, "the commit is applied", w.config("50-worker-time") != nil, false)
	w.wantNoneMoved()
}

func TestDirectModeGoesOnServingDrainsOnAnUnknownRelease(t *testing.T) {
	t.Parallel()
	w := managed(t, direct, workers(1), timeServer("a.example.com"))
	_, err := w.clientOf(decl.KindFeatureGate).Patch(w.ctx, "cluster", types.JSONPatchType,
		[]byte(`[{"op":"replace","path":"/status/featureGates/0/version","value":"5.1.0"}]`), metav1.PatchOptions{}, "status")
	w.must(err)
	_, err = w.clientOf(decl.KindControllerConfig).Patch(w.ctx, mco.ControllerConfigName, types.MergePatchType,
		[]byte(`{"metadata":{"annotations":{"`+mco.ReleaseVersionAnnotation+`":"5.1.0"}}}`), metav1.PatchOptions{})
	w.must(err)
	w.Git.Push(timeServer("b.example.com"))
	w.run()
	w.wantIn("the problem", w.awaitProblem("model-mismatch").Message, "5.1")
	w.wantNoneMoved()
	w.wantIn("the MachineConfig", string(w.config("50-worker-time").Spec.Config.Raw), "a.example.com")

	const drain = mco.OperatorPrefix + "desiredDrain"
	w.annotateNode("worker-0", map[string]string{drain: "drain-" + w.node("worker-0").Annotations[currentConfig]})
	w.eventually("the drain is served", func() bool { return w.node("worker-0").Spec.Unschedulable })
}

func TestAnOlderReleaseIsObservedAndGuarded(t *testing.T) {
	t.Parallel()
	for mode, release := range map[string]string{observe: "4.16.30", guard: "4.17.20"} {
		t.Run(mode, func(t *testing.T) {
			declared := forAnyRelease(1)
			w := newWorld(t, mode, sandbox.Options{Release: release, Nodes: map[string]int{"worker": 1}, Manifests: manifests(declared)})
			w.Git.Push(declared)
			w.sync("--wait").exits(0, "other-release")
			w.wantNoneMoved()

			policy := "{apiVersion: operator.openshift.io/v1, kind: MachineConfiguration, metadata: {name: cluster}, " +
				"spec: {nodeDisruptionPolicy: {files: [{path: " + chrony + ", actions: [{type: None}]}]}}}"
			w.checkOut(files{"time.yaml": forAnyRelease(2)["time.yaml"], "policy.yaml": policy})
			var planned struct {
				Pools       []struct{ Action string }
				Provisional bool
			}
			w.must(json.Unmarshal([]byte(w.admin("plan", "--against", "main", "-o", "json").exits(0).stdout.String()), &planned))
			want(w, "names are provisional", planned.Provisional, true)
			// 4.16 ignores the policy.
			want(w, "the cost", planned.Pools[0].Action, map[string]string{"4.16.30": "reboot", "4.17.20": "none"}[release])
		})
	}
}
