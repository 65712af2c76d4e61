package sandbox_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/poolsync/poolsync/test/sandbox"
	"github.com/poolsync/poolsync/test/sandbox/internal/kube"
	"github.com/poolsync/poolsync/test/sandbox/tuner"
)

const fastArguments = tuner.ArgumentsPrefix + "fast"

var fastPool = strings.Replace(customPool("fast", ""), "{name: fast}", "{name: fast, labels: {tier: fast}}", 1)

func profileWith(cpu string) string {
	return `
apiVersion: performance.openshift.io/v2
kind: PerformanceProfile
metadata: {name: lowlat}
spec:
  nodeSelector: {node-role.kubernetes.io/fast: ""}
  cpu: {` + cpu + "}\n"
}

var (
	fourReserved = profileWith(`reserved: 0-3, isolated: 4-15`)
	sixReserved  = profileWith(`reserved: 0-5, isolated: 6-15`)
)

func childTuned(annotations, selection string) string {
	return fmt.Sprintf(`
apiVersion: tuned.openshift.io/v1
kind: Tuned
metadata: {name: site, namespace: %s, annotations: {%s}}
spec:
  profile: [{name: site, data: "[main]\ninclude=openshift-node-performance-lowlat\n[bootloader]\ncmdline_site=+pci=realloc\n"}]
  recommend: [{profile: site, priority: 19, %s}]`, tuner.Namespace, annotations, selection)
}

const byFastLabels = "machineConfigLabels: {machineconfiguration.openshift.io/role: fast}"

func newTunedWorld(t *testing.T, release string, stock bool) world {
	return newWorld(t, sandbox.Options{
		Tuning: true, Installed: true, Stock: stock, Release: release, Nodes: map[string]int{"fast": 2}, Manifests: fastPool + "---" + fourReserved,
	})
}

func (w world) performanceProfile() *unstructured.Unstructured {
	w.t.Helper()
	profile, err := w.Dynamic.Resource(tuner.PerformanceProfiles).Get(w.ctx, "lowlat", metav1.GetOptions{})
	w.must(err)
	return profile
}

func (w world) nodeProfile(node string) *unstructured.Unstructured {
	w.t.Helper()
	profile, err := w.Dynamic.Resource(tuner.Profiles).Namespace(tuner.Namespace).Get(w.ctx, node, metav1.GetOptions{})
	w.must(err)
	return profile
}

func (w world) tuningCondition(object *unstructured.Unstructured, kind string) metav1.Condition {
	w.t.Helper()
	type conditioned struct {
		Status struct {
			Conditions []metav1.Condition `json:"conditions"`
		} `json:"status"`
	}
	if found := meta.FindStatusCondition(kube.Typed[conditioned](object).Status.Conditions, kind); found != nil {
		return *found
	}
	w.t.Fatalf("%s has no condition %s", object.GetName(), kind)
	return metav1.Condition{}
}

func (w world) configGeneration(name string) int64 {
	w.t.Helper()
	config, err := w.MachineConfigs.Get(w.ctx, name, metav1.GetOptions{})
	w.must(err)
	return config.Generation
}

func (w world) wantArgument(node, argument string, want bool) {
	w.t.Helper()
	if cmdline := w.file(node, "/proc/cmdline"); strings.Contains(cmdline, argument) != want {
		w.t.Errorf("%s has booted with %q; want %s there: %t", node, cmdline, argument, want)
	}
}

func TestAProfileCostsOneRebootFrom422(t *testing.T) {
	w := newTunedWorld(t, "4.22", true)
	w.wantArgument("fast-0", "nohz_full=4-15", true)
	w.wantReboots(0)

	w.Stock.SetDelay(time.Second) // Long enough for the three writes on a busy machine.
	w.apply(sixReserved)
	w.must(w.Tuner.WaitIdle(w.ctx))
	w.Stock.SetDelay(0)
	w.must(w.Settle(w.ctx))
	w.wantArgument("fast-1", "nohz_full=6-15", true)
	w.wantReboots(2)
	if got, want := w.node("fast-0").Annotations[tuner.BootcmdlineDeps], "4.22.0,default:1,openshift-node-performance-lowlat:2"; got != want {
		t.Errorf("the node's answer is for %q, want %q", got, want)
	}

	w.must(w.Dynamic.Resource(tuner.PerformanceProfiles).Delete(w.ctx, "lowlat", metav1.DeleteOptions{}))
	w.eventually("the profile is gone", func() bool {
		_, err := w.Dynamic.Resource(tuner.PerformanceProfiles).Get(w.ctx, "lowlat", metav1.GetOptions{})
		return apierrors.IsNotFound(err)
	})
	if _, err := w.KubeletConfigs.Get(w.ctx, "performance-lowlat", metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		t.Errorf("the KubeletConfig outlasts its profile: %v", err)
	}
	w.must(w.Settle(w.ctx))
	w.wantArgument("fast-1", "nohz_full", false)
}

func TestArgumentsComeLateUpTo421(t *testing.T) {
	w := newTunedWorld(t, "4.20", true)
	resume := w.Tuner.Silence("fast-1")
	// On a busy machine a node could else start between the operator's first two writes.
	w.pause("fast", true)
	w.apply(sixReserved)
	w.must(w.Settle(w.ctx))
	w.pause("fast", false)
	w.must(w.Settle(w.ctx))
	w.wantArgument("fast-0", "nohz_full=4-15", true)
	w.wantReboots(2)

	resume()
	w.must(w.Settle(w.ctx))
	w.wantArgument("fast-0", "nohz_full=6-15", true)
	w.wantReboots(4)
	if deps, has := w.node("fast-0").Annotations[tuner.BootcmdlineDeps]; has {
		t.Errorf("a node of 4.20 says that its answer is for %q", deps)
	}
}

func TestSomeArgumentsChangeOnlyAfterAReboot(t *testing.T) {
	w := newTunedWorld(t, "4.22", true)
	w.apply(childTuned("tuned.openshift.io/deferred: always", byFastLabels))
	w.must(w.Settle(w.ctx))
	if applied := w.tuningCondition(w.nodeProfile("fast-0"), "Applied"); applied.Status != metav1.ConditionFalse || applied.Reason != "Deferred" {
		t.Errorf("a deferred profile is %+v", applied)
	}
	w.wantReboots(0)

	w.apply(profileWith(`reserved: 0-1, isolated: 4-15, offlined: 2-3`))
	w.must(w.Settle(w.ctx))
	w.wantArgument("fast-0", "systemd.cpu_affinity=0,1 ", true)
	w.wantArgument("fast-0", "pci=realloc", true)
	if reboots := w.Daemon.Reboots("fast-0"); reboots < 2 || len(w.Tuner.Loads()) > 0 {
		t.Errorf("%d reboots and the loads %v, want two and none", reboots, w.Tuner.Loads())
	}
}

func TestTheTunerStallsWithoutASign(t *testing.T) {
	w := newTunedWorld(t, "4.22", false)
	w.Tuner.SetDelay(0)
	hardware := func(h tuner.Hardware) func() (end func()) {
		return func() func() {
			w.Tuner.SetHardware("fast-1", h)
			return func() { w.Tuner.SetHardware("fast-1", tuner.Hardware{}) }
		}
	}
	for cause, begin := range map[string]func() (end func()){
		"a node does not answer":        func() func() { return w.Tuner.Silence("fast-1") },
		"nodes disagree":                hardware(tuner.Hardware{Generation: "skylake"}),
		"an isolated CPU is not online": hardware(tuner.Hardware{CPUs: "0-7"}),
		"a Tuned wins by match": func() func() {
			w.apply(childTuned("", "match: [{label: node-role.kubernetes.io/fast}]"))
			return func() {
				w.must(w.Dynamic.Resource(tuner.Tuneds).Namespace(tuner.Namespace).Delete(w.ctx, "site", metav1.DeleteOptions{}))
			}
		},
		"the labels reach two pools": func() func() {
			w.apply(strings.Replace(customPool("other", ""), "[worker, other]", "[worker, fast]", 1))
			return func() { w.must(w.Pools.Delete(w.ctx, "other", metav1.DeleteOptions{})) }
		},
	} {
		generations := func() [2]int64 {
			w.must(w.Tuner.WaitIdle(w.ctx))
			return [2]int64{w.configGeneration("50-performance-lowlat"), w.configGeneration(fastArguments)}
		}
		end := begin()
		before := generations()
		w.apply(sixReserved)
		if generations() != before || w.tuningCondition(w.performanceProfile(), "Available").Status != metav1.ConditionTrue {
			t.Errorf("while %s, the operator has written or has given a sign", cause)
		}
		end()
		if after := generations(); after != [2]int64{before[0] + 1, before[1] + 1} {
			t.Errorf("after %s, the generations went from %v to %v", cause, before, after)
		}
		w.apply(fourReserved)
		generations()
	}
}

func TestTuningKindsGoWithTheirSandbox(t *testing.T) {
	t.Run("with", func(t *testing.T) { newWorld(t, sandbox.Options{Tuning: true}) })
	w := newWorld(t, sandbox.Options{})
	if _, err := w.Dynamic.Resource(tuner.Tuneds).List(w.ctx, metav1.ListOptions{}); !apierrors.IsNotFound(err) {
		t.Errorf("listing Tuneds gives %v, want no such kind", err)
	}
}
