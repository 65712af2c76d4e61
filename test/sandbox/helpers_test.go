package sandbox_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	"github.com/vincent-petithory/dataurl"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/poolsync/poolsync/test/sandbox"
	"github.com/poolsync/poolsync/test/sandbox/internal/kube"
)

func TestMain(m *testing.M) { sandbox.Main(m) }

// world is a sandbox whose helpers fail the test.
type world struct {
	*sandbox.Sandbox
	t   testing.TB
	ctx context.Context
}

func newWorld(t testing.TB, o sandbox.Options) world {
	t.Helper()
	s := sandbox.New(t, o)
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	return world{s, t, ctx}
}

func (w world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

// soon gives a context for a call that must not finish.
func (w world) soon() context.Context {
	ctx, cancel := context.WithTimeout(w.ctx, 300*time.Millisecond)
	w.t.Cleanup(cancel)
	return ctx
}

func (w world) eventually(what string, holds func() bool) {
	w.t.Helper()
	if wait.PollUntilContextCancel(w.ctx, 5*time.Millisecond, true, func(context.Context) (bool, error) { return holds(), nil }) != nil {
		w.t.Fatalf("timed out waiting until %s", what)
	}
}

func (w world) apply(manifests ...string) {
	w.t.Helper()
	for _, manifest := range manifests {
		w.must(w.Apply(w.ctx, "admin", manifest))
	}
}

func (w world) node(name string) *corev1.Node {
	w.t.Helper()
	node, err := w.Kube.CoreV1().Nodes().Get(w.ctx, name, metav1.GetOptions{})
	w.must(err)
	return node
}

func (w world) pool(name string) *mcfgv1.MachineConfigPool {
	w.t.Helper()
	pool, err := w.Pools.Get(w.ctx, name, metav1.GetOptions{})
	w.must(err)
	return pool
}

func (w world) annotate(node, key, value string) {
	w.t.Helper()
	_, err := kube.Annotate(map[string]string{key: value}).Send(w.ctx, w.Kube, node)
	w.must(err)
}

func (w world) waitFor(node, key, value string) {
	w.t.Helper()
	w.eventually(fmt.Sprintf("%s has %s=%s", node, key, value), func() bool { return w.node(node).Annotations[key] == value })
}

func (w world) file(node, path string) string {
	w.t.Helper()
	contents, err := w.Daemon.ReadFile(node, path)
	w.must(err)
	return contents
}

func (w world) wantReboots(want int, nodes ...string) {
	w.t.Helper()
	if got := w.Daemon.Reboots(nodes...); got != want {
		w.t.Errorf("%d reboots of %v, want %d", got, nodes, want)
	}
}

func machineConfig(name, path, contents string) string {
	return fmt.Sprintf(`
apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfig
metadata: {name: %s, labels: {machineconfiguration.openshift.io/role: worker}}
spec:
  config:
    ignition: {version: 3.5.0}
    storage: {files: [{path: %s, contents: {source: "data:,%s"}}]}
`, name, path, dataurl.EscapeString(contents))
}

func customPool(name, spec string) string {
	return fmt.Sprintf(`
apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfigPool
metadata: {name: %[1]s}
spec:
  nodeSelector: {matchLabels: {node-role.kubernetes.io/%[1]s: ""}}
  machineConfigSelector:
    matchExpressions: [{key: machineconfiguration.openshift.io/role, operator: In, values: [worker, %[1]s]}]
  %s
`, name, spec)
}
