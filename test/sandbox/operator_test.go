package sandbox_test

import (
	"fmt"
	"slices"
	"testing"

	configv1 "github.com/openshift/api/config/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolsync/poolsync/test/sandbox"
	"github.com/poolsync/poolsync/test/sandbox/daemon"
	"github.com/poolsync/poolsync/test/sandbox/internal/kube"
	"github.com/poolsync/poolsync/test/sandbox/operator"
)

func configObject[T any](w world, plural, name string) *T {
	w.t.Helper()
	object, err := w.Dynamic.Resource(configv1.GroupVersion.WithResource(plural)).Get(w.ctx, name, metav1.GetOptions{})
	w.must(err)
	return kube.Typed[T](object)
}

// waitOperatorSays waits for the message of the ClusterOperator's Degraded condition, which is true if there is one.
func (w world) waitOperatorSays(message string) {
	w.t.Helper()
	w.eventually(fmt.Sprintf("the operator says %q", message), func() bool {
		conditions := configObject[configv1.ClusterOperator](w, "clusteroperators", operator.ClusterOperator).Status.Conditions
		return slices.ContainsFunc(conditions, func(c configv1.ClusterOperatorStatusCondition) bool {
			return c.Type == configv1.OperatorDegraded && c.Message == message && (c.Status == configv1.ConditionTrue) == (message != "")
		})
	})
}

func (w world) wantDegradations(want string, except ...operator.Cause) {
	w.t.Helper()
	w.must(w.Operator.WaitIdle(w.ctx))
	if got := fmt.Sprint(w.Operator.Degradations(except...)); got != want {
		w.t.Errorf("the operator was Degraded for %s, want %s", got, want)
	}
}

func TestTheOperatorMindsAPauseOnlyOfTheControlPlane(t *testing.T) {
	w := newStockWorld(t, sandbox.Options{})
	w.pause("worker", true)
	w.apply(machineConfig("50-motd", motd, "hello"), "{apiVersion: machineconfiguration.openshift.io/v1, kind: MachineConfig, spec: {kernelArguments: [a]},"+
		"metadata: {name: 50-a, labels: {machineconfiguration.openshift.io/role: master}}}")
	w.waitUpdated("master")
	w.wantReboots(1)
	w.wantDegradations("[]")

	w.pause("master", true)
	w.target("master")
	w.wantDegradations("[pool master is paused, and its status lags behind its spec]")
	w.waitOperatorSays("")
	w.Operator.ResetRecords()

	w.must(w.Cordon(w.ctx, "master-0", true))
	w.waitOperatorSays("pool master is paused and not updated")
	w.pause("master", false)
	w.waitOperatorSays("")
	w.wantDegradations("[pool master is paused and not updated]")
}

func TestAnyDegradedPoolDegradesTheOperator(t *testing.T) {
	w := newStockWorld(t, sandbox.Options{})
	lift := w.Daemon.Fail(daemon.When{Path: motd})
	w.apply(machineConfig("50-motd", motd, "hello"))
	w.waitOperatorSays("pool worker has a degraded node")
	lift()
	w.waitOperatorSays("")
	w.apply(machineConfig("50-motd", motd, "hello") + "  fips: true")
	w.waitOperatorSays("pool worker does not render")
}
