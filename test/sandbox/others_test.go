package sandbox_test

import (
	"fmt"
	"strings"
	"testing"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"

	"github.com/poolsync/poolsync/test/sandbox"
	"github.com/poolsync/poolsync/test/sandbox/internal/kube"
	"github.com/poolsync/poolsync/test/sandbox/others"
)

// admitOnly puts a policy on updates of pools in force.
func (w world) admitOnly(expression string) {
	w.t.Helper()
	w.apply(fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: pools}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [machineconfiguration.openshift.io], apiVersions: [v1], resources: [machineconfigpools], operations: [UPDATE]}]
  validations: [{expression: %q}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: pools}
spec: {policyName: pools, validationActions: [Deny]}`, expression))
	w.must(w.AwaitAdmission(w.ctx))
}

func TestSelfHealUnpausesUntilItIsRefused(t *testing.T) {
	w := newWorld(t, sandbox.Options{})
	healers := map[string]*others.Healer{}
	for _, style := range []others.Style{others.ClientSide, others.ServerSide, others.Replace} {
		pool := string(style)
		w.apply(customPool(pool, ""))
		healer, err := w.Others.SelfHeal(w.ctx, pool, style)
		w.must(err)
		healers[pool] = healer
		w.must(w.patchPool(pool, `{"metadata":{"annotations":{"example.com/hold":"yes"}},"spec":{"paused":true}}`))
		w.eventually("the pause is lifted", func() bool { return healer.Unpauses() == 1 })
		_, kept := w.pool(pool).Annotations["example.com/hold"]
		if w.pool(pool).Spec.Paused || kept == (style == others.Replace) || healer.Refusals() != 0 {
			t.Errorf("%s left %+v", style, w.pool(pool))
		}
	}
	w.admitOnly("!request.userInfo.username.startsWith('system:serviceaccount:openshift-gitops:')")
	for pool, healer := range healers {
		w.pause(pool, true)
		w.eventually("the tool is refused again", func() bool { return healer.Refusals() > 1 })
		healer.Stop()
		if !w.pool(pool).Spec.Paused || healer.Unpauses() != 1 {
			t.Errorf("%s got past the policy", pool)
		}
	}
}

func TestOthersMoveTheRender(t *testing.T) {
	w := newStockWorld(t, sandbox.Options{Nodes: map[string]int{"worker": 1}})
	registry, err := w.Others.RotatePullSecret(w.ctx)
	w.must(err)
	w.waitUpdated("worker")
	if got := w.file(worker, "/var/lib/kubelet/config.json"); !strings.Contains(got, registry) || strings.Count(got, sandbox.PullSecretAuth) != 2 {
		t.Errorf("the node's pull secret is %s", got)
	}
	w.wantReboots(0)

	w.must(w.Others.Tune(w.ctx, "worker", "nosmt"))
	w.waitUpdated("worker")
	if got := w.file(worker, "/proc/cmdline"); !strings.Contains(got, "nosmt") {
		t.Errorf("the node booted with %s", got)
	}
	w.wantReboots(1)
}

func TestTheSRIOVOperatorStallsPausesAndRetries(t *testing.T) {
	w := newWorld(t, sandbox.Options{Manifests: customPool("worker", "configuration: {name: two}") + "status: {configuration: {name: one}}"})
	if _, err := w.Others.PauseForSRIOV(w.soon(), "worker"); err == nil || w.pool("worker").Spec.Paused {
		t.Fatal("a waiting target did not stall the operator")
	}
	w.apply(customPool("worker", "configuration: {name: one}"))
	pause, err := w.Others.PauseForSRIOV(w.ctx, "worker")
	w.must(err)
	if pool := w.pool("worker"); !pool.Spec.Paused || pool.Annotations[others.SRIOVState] != "Paused" {
		t.Errorf("the pool is %+v", pool)
	}

	w.admitOnly("object.spec.paused == true")
	ended := make(chan error)
	go func() { ended <- pause.End(w.ctx) }()
	w.eventually("the operator is refused again", func() bool { return pause.Refusals() > 1 })
	w.admitOnly("true")
	w.must(<-ended)
	if pool := w.pool("worker"); pool.Spec.Paused || pool.Annotations[others.SRIOVState] != "Idle" {
		t.Errorf("the pool is %+v", pool)
	}
}

func TestAdmissionSeesTheRenderControllersEmptyUpdatesAndEndsWithItsSandbox(t *testing.T) {
	first := newStockWorld(t, sandbox.Options{Nodes: map[string]int{}})
	first.admitOnly("!request.userInfo.username.endsWith(':machine-config-controller')")
	first.pause("worker", true)
	first.target("worker")
	if degraded, message := first.condition("worker", mcfgv1.MachineConfigPoolRenderDegraded); !degraded || !strings.Contains(message, "denied") {
		t.Errorf("RenderDegraded is %t: %s", degraded, message)
	}
	first.Stop()
	if next := newStockWorld(t, sandbox.Options{Nodes: map[string]int{}}); next.Config.Host != first.Config.Host {
		t.Errorf("a new server was started at %s", next.Config.Host)
	}
}

func TestTheOperatorsAdmissionPolicies(t *testing.T) {
	w := newWorld(t, sandbox.Options{})
	pool := func(selector string) string {
		return "{apiVersion: machineconfiguration.openshift.io/v1, kind: MachineConfigPool, metadata: {name: a}, spec: {" +
			strings.ReplaceAll(selector, "ROLE", kube.Prefix+"role") + "}}"
	}
	for selector, admitted := range map[string]bool{
		"paused: true": false,
		"machineConfigSelector: {matchLabels: {ROLE: arbiter}}":                                       true,
		"machineConfigSelector: {matchLabels: {ROLE: infra}}":                                         false,
		"machineConfigSelector: {matchLabels: {other: worker}}":                                       false,
		"machineConfigSelector: {matchExpressions: [{key: ROLE, operator: In, values: [a, worker]}]}": true,
		"machineConfigSelector: {matchExpressions: [{key: ROLE, operator: In, values: [a, master]}]}": false,
		"machineConfigSelector: {matchExpressions: [{key: ROLE, operator: NotIn, values: [master]}]}": true,
		"machineConfigSelector: {matchExpressions: [{key: ROLE, operator: NotIn, values: [worker]}]}": false,
		"machineConfigSelector: {matchExpressions: [{key: ROLE, operator: Exists}]}":                  false,
	} {
		err := w.Apply(w.ctx, "admin", pool(selector))
		refused := err != nil && strings.Contains(err.Error(), "a pool must select")
		if (err == nil) != admitted || refused == admitted {
			t.Errorf("%s gave %v", selector, err)
		}
	}
	w.must(w.ApplyBeforePolicies(w.ctx, "admin", pool("machineConfigSelector: {matchLabels: {ROLE: infra}}")))
	if err := w.patchPool("a", `{"spec":{"paused":true}}`); !kube.IsRefusal(err) {
		t.Errorf("pausing an older pool gave %v", err)
	}
	err := w.Apply(w.ctx, "admin", "{apiVersion: operator.openshift.io/v1, kind: MachineConfiguration, metadata: {name: cluster}, spec: {managedBootImages: {machineManagers: []}}}")
	if !kube.IsRefusal(err) || !strings.Contains(err.Error(), "only for AWS") {
		t.Errorf("managed boot images gave %v", err)
	}
}
