package e2e

import (
	"encoding/json"
	"slices"
	"strings"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

func (w *world) apply(manager string, manifests ...string) {
	w.t.Helper()
	w.must(w.Apply(w.ctx, manager, strings.Join(manifests, "\n---\n")))
}

func (w *world) pool(name string) *mcfgv1.MachineConfigPool {
	w.t.Helper()
	pool, err := w.Pools.Get(w.ctx, name, metav1.GetOptions{})
	w.must(err)
	return pool
}

// patchPool does what "oc patch --type merge" does.
func (w *world) patchPool(name, patch string) {
	w.t.Helper()
	_, err := w.Pools.Patch(w.ctx, name, types.MergePatchType, []byte(patch), metav1.PatchOptions{FieldManager: "kubectl-patch"})
	w.must(err)
}

func (w *world) patchConfig(name, patch string) {
	w.t.Helper()
	_, err := w.MachineConfigs.Patch(w.ctx, name, types.MergePatchType, []byte(patch), metav1.PatchOptions{FieldManager: "kubectl-edit"})
	w.must(err)
}

// config gives a MachineConfig, or nil.
func (w *world) config(name string) *mcfgv1.MachineConfig {
	config, err := w.MachineConfigs.Get(w.ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil
	}
	return config
}

func (w *world) node(name string) *corev1.Node {
	w.t.Helper()
	node, err := w.Kube.CoreV1().Nodes().Get(w.ctx, name, metav1.GetOptions{})
	w.must(err)
	return node
}

func (w *world) annotateNode(name string, annotations map[string]string) {
	w.t.Helper()
	patch, err := json.Marshal(metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Annotations: annotations}})
	w.must(err)
	_, err = w.Kube.CoreV1().Nodes().Patch(w.ctx, name, types.MergePatchType, patch, metav1.PatchOptions{})
	w.must(err)
}

func (w *world) awaitEvent(reason string, mentions ...string) {
	w.t.Helper()
	w.eventually("there is an event "+reason+" on "+strings.Join(mentions, ", "), func() bool {
		list, err := w.Kube.CoreV1().Events("").List(w.ctx, metav1.ListOptions{FieldSelector: "reason=" + reason})
		return err == nil && slices.ContainsFunc(list.Items, func(event corev1.Event) bool {
			return !slices.ContainsFunc(mentions, func(text string) bool { return !strings.Contains(event.Message, text) })
		})
	})
}
