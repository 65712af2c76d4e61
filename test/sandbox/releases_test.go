package sandbox_test

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolsync/poolsync/test/sandbox"
	"github.com/poolsync/poolsync/test/sandbox/internal/kube"
	"github.com/poolsync/poolsync/test/sandbox/operator"
)

func (w world) config(name string) *mcfgv1.MachineConfig {
	w.t.Helper()
	config, err := w.MachineConfigs.Get(w.ctx, name, metav1.GetOptions{})
	w.must(err)
	return config
}

func (w world) upgradeTo(version string) {
	w.t.Helper()
	upgrade, err := w.Stock.BeginUpgrade(w.ctx, version)
	w.must(err)
	w.must(upgrade.Finish(w.ctx))
	w.waitUpdated("worker")
}

func TestTheAPIServerFollowsTheRelease(t *testing.T) {
	object := func(group, kind, spec string) string {
		return fmt.Sprintf("{apiVersion: %s.openshift.io/v1, kind: %s, metadata: {name: cluster}, spec: {%s}}", group, kind, spec)
	}
	key := base64.StdEncoding.EncodeToString([]byte("-----BEGIN PUBLIC KEY-----\nbm90IGEgcmVhbCBrZXksIG9ubHkgdGVzdCBkYXRhOiBh\n-----END PUBLIC KEY-----\n"))
	cases := []struct {
		manifest string
		from, to int
	}{
		{object("config", "Node", "cgroupMode: v1"), 18, 18},
		{object("machineconfiguration", "ContainerRuntimeConfig", `containerRuntimeConfig: {defaultRuntime: ""}`), 18, 19},
		{object("machineconfiguration", "KubeletConfig", "logLevel: 11"), 18, 21},
		{object("config", "Image", "registrySources: {blockedRegistries: ['not a scope']}"), 18, 22},
		{object("config", "ClusterImagePolicy", "scopes: [a.example.com], policy: {rootOfTrust: {policyType: PublicKey, publicKey: {keyData: "+key+"}}}"), 20, 23},
		{object("machineconfiguration", "ContainerRuntimeConfig", "containerRuntimeConfig: {additionalImageStores: [{path: /a}]}"), 23, 23},
		{object("operator", "MachineConfiguration", "irreconcilableValidationOverrides: {storage: [Disks]}"), 23, 23},
		{customPool("infra", "osImageStream: {name: rhel-10}"), 23, 23},
	}
	for _, minor := range []int{18, 20, 23, 22} {
		w := newWorld(t, sandbox.Options{Release: fmt.Sprint("4.", minor)})
		for _, c := range cases {
			if err := w.Apply(w.ctx, "admin", c.manifest); (err == nil) != (c.from <= minor && minor <= c.to) {
				t.Errorf("4.%d answered %v to %s", minor, err, c.manifest)
			}
		}
		w.Stop()
	}
}

func TestAClusterIsUpgradedThroughEveryRelease(t *testing.T) {
	w := newStockWorld(t, sandbox.Options{Release: "4.18.54", Nodes: map[string]int{"worker": 1}, Manifests: kubeletConfig("more-pods", 300)})
	if got := string(w.config("00-worker").Spec.Config.Raw); !strings.Contains(got, `"3.4.0"`) || w.releaseOf(worker) != "4.18.54" {
		t.Errorf("the worker is on %s, with the base %.100s", w.releaseOf(worker), got)
	}
	for minor := 19; minor <= 23; minor++ {
		version := fmt.Sprintf("4.%d.0", minor)
		w.upgradeTo(version)
		if w.releaseOf(worker) != version || !strings.Contains(w.file(worker, kubeletConf), "maxPods: 300") {
			t.Fatalf("after the upgrade to %s the worker is on %s", version, w.releaseOf(worker))
		}
	}
	w.wantReboots(5)
	if got := w.file(worker, "/proc/cmdline"); !strings.Contains(got, "psi=0") {
		t.Errorf("the kernel arguments %q have lost that of the older releases", got)
	}
	var sources []string
	for _, source := range w.pool("worker").Status.Configuration.Source {
		sources = append(sources, source.Name)
	}
	for _, name := range []string{"00-override-worker-generated-crio-default-ulimits", "50-worker-auto-sizing-disabled", "97-worker-generated-credentialproviderconfig"} {
		if !slices.Contains(sources, name) {
			t.Errorf("%s is not among %v", name, sources)
		}
	}
}

func TestTheHabitsOf420(t *testing.T) {
	const ulimits, sizing = "00-override-worker-generated-crio-default-ulimits", "50-worker-auto-sizing-disabled"
	w := newStockWorld(t, sandbox.Options{Release: "4.20", Nodes: map[string]int{"worker": 1}})
	if pinned := w.config(ulimits); len(pinned.OwnerReferences)+len(pinned.Annotations) != 0 {
		t.Errorf("%s has %+v", ulimits, pinned.ObjectMeta)
	}
	w.apply(machineConfig("50-provider", "/etc/kubernetes/credential-providers/a.yaml", "a"))
	w.waitUpdated("worker")
	w.wantReboots(1)

	w.pause("worker", true)
	for _, name := range []string{ulimits, sizing, "00-worker"} {
		w.must(w.MachineConfigs.Delete(w.ctx, name, metav1.DeleteOptions{}))
	}
	w.target("worker")
	w.config("00-worker")
	w.must(w.Stock.Restart(w.ctx))
	w.config(sizing)
	if _, err := w.MachineConfigs.Get(w.ctx, ulimits, metav1.GetOptions{}); err == nil {
		t.Errorf("%s came back", ulimits)
	}

	w.Stock.Reject("KubeletConfig", "bad", "no")
	w.apply(kubeletConfig("bad", 300))
	if got := w.verdicts("bad"); got != "Failure=False" {
		t.Errorf("a refused KubeletConfig has %s", got)
	}
}

func (w world) verdicts(kubeletConfig string) string {
	w.t.Helper()
	w.target("worker")
	config, err := w.KubeletConfigs.Get(w.ctx, kubeletConfig, metav1.GetOptions{})
	w.must(err)
	var verdicts []string
	for _, condition := range config.Status.Conditions {
		verdicts = append(verdicts, fmt.Sprint(condition.Type, "=", condition.Status))
	}
	return strings.Join(verdicts, " ")
}

func TestTheHabitsOf423(t *testing.T) {
	w := newStockWorld(t, sandbox.Options{Release: "4.23", Nodes: map[string]int{}, Manifests: kubeletConfig("more-pods", 300) + "---" + customPool("infra", "")})
	if got := w.verdicts("more-pods"); got != "Accepted=True Success=True" {
		t.Errorf("a KubeletConfig has %s", got)
	}
	wantOS := func(pool, image string) {
		t.Helper()
		if got := w.config(w.target(pool)); got.Spec.OSImageURL != operator.Image(image, "4.23.0") || got.Annotations[kube.Prefix+"os-image-url-overridden"] != "" {
			t.Errorf("pool %s has the OS %s, and %v", pool, got.Spec.OSImageURL, got.Annotations)
		}
	}
	w.must(w.patchPool("worker", `{"spec":{"osImageStream":{"name":"rhel-10"}}}`))
	wantOS("worker", "os-10")
	wantOS("infra", "os-10")
	wantOS("master", "os")
	w.apply("{apiVersion: machineconfiguration.openshift.io/v1, kind: OSImageStream, metadata: {name: cluster}, spec: {defaultStream: rhel-10}}")
	wantOS("master", "os-10")
}
