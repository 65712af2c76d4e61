package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	configv1 "github.com/openshift/api/config/v1"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/poolsync/poolsync/agent"
	"github.com/poolsync/poolsync/test/faultproxy"
	"github.com/poolsync/poolsync/test/sandbox"
)

func (w *world) kubeletConfig(name string) *mcfgv1.KubeletConfig {
	w.t.Helper()
	config, err := w.KubeletConfigs.Get(w.ctx, name, metav1.GetOptions{})
	w.must(err)
	return config
}

func (w *world) poolCondition(pool string, kind mcfgv1.MachineConfigPoolConditionType) mcfgv1.MachineConfigPoolCondition {
	for _, condition := range w.pool(pool).Status.Conditions {
		if condition.Type == kind {
			return condition
		}
	}
	return mcfgv1.MachineConfigPoolCondition{}
}

func TestDirectModeWritesStatusesAndOwners(t *testing.T) {
	t.Parallel()
	w := managed(t, direct, workers(1), fourKinds(1))
	w.Git.Push(fourKinds(2))
	w.sync("--wait").exits(0)

	kubelet := w.kubeletConfig("pods")
	want(w, "observedGeneration", kubelet.Status.ObservedGeneration, 2)
	want(w, "conditions, repeats merged", len(kubelet.Status.Conditions), 1)
	want(w, "the condition", kubelet.Status.Conditions[0].Type, mcfgv1.KubeletConfigSuccess)
	want(w, "the generated config's owner", metav1.GetControllerOf(w.config("99-worker-generated-kubelet")).UID, kubelet.UID)
	want(w, "the rendered config's owner", metav1.GetControllerOf(w.config(w.pool("worker").Spec.Configuration.Name)).UID, w.pool("worker").UID)
	controller, err := w.ControllerConfigs.Get(w.ctx, "machine-config-controller", metav1.GetOptions{})
	w.must(err)
	want(w, "the base's owner", metav1.GetControllerOf(w.config("00-worker")).UID, controller.UID)
	want(w, "the ControllerConfig is complete", controller.Status.ObservedGeneration == controller.Generation &&
		slices.ContainsFunc(controller.Status.Conditions, func(c mcfgv1.ControllerConfigStatusCondition) bool {
			return c.Type == mcfgv1.TemplateControllerCompleted && c.Status == "True"
		}), true)

	// The stock controller leaves such finalizers behind.
	_, err = w.KubeletConfigs.Patch(w.ctx, "pods", types.MergePatchType,
		[]byte(`{"metadata":{"finalizers":["99-worker-generated-kubelet","99-gone-generated-kubelet"]}}`), metav1.PatchOptions{})
	w.must(err)
	w.sync().exits(0)
	want(w, "finalizers", strings.Join(w.kubeletConfig("pods").Finalizers, " "), "99-worker-generated-kubelet")
	w.Git.Push(nil, "kubelet.yaml")
	w.sync("--wait").exits(0, "deleted")
	_, err = w.KubeletConfigs.Get(w.ctx, "pods", metav1.GetOptions{})
	want(w, "the KubeletConfig is gone", err != nil, true)
	want(w, "its MachineConfig is gone", w.config("99-worker-generated-kubelet") == nil, true)
	w.wantFile("worker", "/etc/kubernetes/kubelet.conf", "maxPods: 250")
}

func TestSuffixesFollowTheOrderOfCreation(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(t *testing.T, mode string) {
		w := managed(t, mode, workers(1), files{"z.yaml": kubeletConfig("z-first", 301)})
		w.Git.Push(files{"a.yaml": kubeletConfig("a-second", 302)})
		w.sync("--wait").exits(0)
		w.wantFile("worker", "/etc/kubernetes/kubelet.conf", "maxPods: 302")
		w.wantQuiet()

		// The new object takes the name of the MachineConfig that the old ones take with them.
		w.Git.Push(files{"b.yaml": kubeletConfig("b-third", 303)}, "a.yaml", "z.yaml")
		w.sync("--wait", "--confirm-prune").exits(0)
		w.wantFile("worker", "/etc/kubernetes/kubelet.conf", "maxPods: 303")
		w.wantRebootsEach(2)
	})
}

func TestDirectModeRendersAgainWhenTheClusterChanges(t *testing.T) {
	t.Parallel()
	w := managed(t, direct, workers(1), timeServer("a.example.com"))
	agent := w.run()
	agent.says("leading")
	arrives := func(path, text string) {
		t.Helper()
		w.eventually(text+" reaches "+path, func() bool {
			contents, _ := w.Daemon.ReadFile("worker-0", path)
			return strings.Contains(contents, text)
		})
	}
	const kubelet = "/etc/kubernetes/kubelet.conf"

	w.must(w.SetPullSecret(w.ctx, `{"auths":{"second.example.com":{"auth":"`+sandbox.PullSecretAuth+`"}}}`))
	arrives("/var/lib/kubelet/config.json", "second.example.com")
	w.apply("admin", `{apiVersion: config.openshift.io/v1, kind: APIServer, metadata: {name: cluster}, spec: {tlsSecurityProfile: {type: Modern, modern: {}}}}`)
	arrives(kubelet, "VersionTLS13")
	_, err := w.ControllerConfigs.Patch(w.ctx, "machine-config-controller", types.MergePatchType, []byte(`{"spec":{"clusterDNSIP":"192.0.2.53"}}`), metav1.PatchOptions{})
	w.must(err)
	arrives(kubelet, "192.0.2.53")
	gates := w.Dynamic.Resource(configv1.GroupVersion.WithResource("featuregates"))
	_, err = gates.Patch(w.ctx, "cluster", types.JSONPatchType, []byte(`[{"op":"add","path":"/status/featureGates/0/enabled","value":[{"name":"NewGate"}]}]`), metav1.PatchOptions{}, "status")
	w.must(err)
	arrives(kubelet, "NewGate: true")
	w.apply("someone", machineConfig("60-theirs", "worker", "/etc/theirs", "by hand")+"  osImageURL: registry.example.com/custom/os:1\n")
	arrives("/etc/theirs", "by hand")
	w.awaitEvent("OSImageURLOverridden", "registry.example.com/custom/os:1")
	w.awaitMetric(agent, `poolsync_pool_os_image_overridden{pool="worker"} 1`)
}

func TestSomeoneElsesBadObjectDegradesTheRender(t *testing.T) {
	t.Parallel()
	w := managed(t, direct, workers(1), timeServer("a.example.com"))
	w.run().says("leading")
	degraded := func(pool string) bool {
		return w.poolCondition(pool, mcfgv1.MachineConfigPoolRenderDegraded).Status == "True"
	}

	for round, setting := range []string{"clusterDNS: [192.0.2.1]", "maxPods: 250", "clusterDomain: example.com", "maxPods: 251"} {
		w.apply("someone", strings.Replace(kubeletConfig("theirs", 1), "maxPods: 1", setting, 1))
		bad := round%2 == 0
		w.eventually("the conditions follow "+setting, func() bool {
			status := w.kubeletConfig("theirs").Status
			return degraded("worker") == bad && (w.poolCondition("worker", mcfgv1.MachineConfigPoolDegraded).Status == "True") == bad &&
				status.ObservedGeneration == int64(round+1) && (status.Conditions[len(status.Conditions)-1].Type == mcfgv1.KubeletConfigFailure) == bad
		})
		want(w, "master is degraded", degraded("master"), false)
		want(w, "conditions kept", len(w.kubeletConfig("theirs").Status.Conditions), min(round+1, 3))
	}
}

func TestDirectModeTakesOverFromTheStockControllerAndStopsWhenItIsBack(t *testing.T) {
	t.Parallel()
	templates, err := filepath.Abs("../../templates/tree")
	if _, statErr := os.Stat(templates); err != nil || statErr != nil {
		t.Fatal(err, statErr)
	}
	w := emptyWorld(t, sandbox.Options{Nodes: map[string]int{"worker": 2}, Stock: true, Manifests: manifests(fourKinds(1))})
	version := w.config("00-worker").Annotations["machineconfiguration.openshift.io/generated-by-controller-version"]
	w.must(w.Stock.Scale(w.ctx, 0))
	w.Git.Push(fourKinds(1))
	w.sync("--wait").exits(1, "--templates")
	w.sync("--wait", "--templates", templates).exits(0, "direct mode")
	want(w, "nodes moved", len(w.Daemon.Sent()), 0)
	want(w, "the base's version", w.config("00-worker").Annotations["machineconfiguration.openshift.io/generated-by-controller-version"], version)
	w.proxy.ClearLog()
	w.sync("--templates", templates).exits(0)
	w.wantNoWrites()
	w.sync().exits(1, "--templates")

	agent := w.run("--templates", templates)
	agent.says("leading")
	w.must(w.Stock.Scale(w.ctx, 1))
	agent.says("cannot run beside")
	w.proxy.ClearLog()
	fetches := w.Git.Fetches()
	w.Git.Push(fourKinds(2))
	w.notify(agent)
	w.eventually("the agent has fetched", func() bool { return w.Git.Fetches() > fetches })
	w.admin("status").exits(0, "stopped writing")
	want(w, "writes", len(w.proxy.Requests(faultproxy.Writes)), 0)
}

func TestUnusedRenderedConfigsAreCollected(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(t *testing.T, mode string) {
		w := managed(t, mode, workers(2), timeServer("0.example.com"))
		names := []string{w.pool("worker").Spec.Configuration.Name}
		for _, host := range []string{"1", "2", "3", "4"} {
			policy := partialPool("worker", "")
			if host > "1" {
				policy = partialPool("worker", "", closedWindow...)
			}
			// Creation times count in seconds.
			time.Sleep(time.Second)
			w.Git.Push(with(timeServer(host+".example.com"), policy))
			w.sync("--wait").exits(0)
			names = append(names, w.pool("worker").Spec.Configuration.Name)
		}
		left := func() (found string) {
			for i, name := range names {
				if w.config(name) != nil {
					found += string(rune('0' + i))
				}
			}
			return found
		}
		w.sync("--gc", "--gc-keep", "1").exits(0)
		want(w, "left while the target is young", left(), "01234")
		w.sync("--gc-keep", "2", "--gc-min-age", "0").exits(0)
		want(w, "left by default", left(), map[string]string{direct: "134", alongside: "01234"}[mode])
		w.sync("--gc", "--gc-keep", "1", "--gc-min-age", "0").exits(0)
		want(w, "left: what the nodes run, and the target", left(), "14")
	})
}

// A machine that was served the old config during a long wait may still be booting.
func TestAConfigAgesOnlyFromTheEndOfItsRollout(t *testing.T) {
	t.Parallel()
	w := managed(t, direct, workers(1), timeServer("a.example.com"))
	old := w.pool("worker").Spec.Configuration.Name
	w.Git.Push(with(timeServer("b.example.com"), partialPool("worker", "", "window", "0 2 * * SAT for 4h")))
	stays := func(at time.Time) bool {
		options := w.optionsAt(at)
		options.Garbage.Keep = 1
		_, err := agent.Sync(w.ctx, agent.SyncOptions{Options: options, Wait: true})
		w.must(err)
		return w.config(old) != nil
	}
	// Creation times count in seconds.
	time.Sleep(time.Second)
	saturday := time.Date(2040, time.March, 3, 2, 5, 0, 0, time.UTC)
	want(w, "it stays while the pool waits", stays(saturday.AddDate(0, 0, -3)), true)
	want(w, "it stays through the rollout", stays(saturday), true)
	w.wantRebootsEach(1)
	want(w, "it stays just after", stays(saturday.Add(time.Hour)), true)
	want(w, "it stays past --gc-min-age", stays(saturday.Add(agent.DefaultGarbageAge+time.Hour)), false)
}
