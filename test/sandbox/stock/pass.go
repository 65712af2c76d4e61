package stock

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/test/sandbox/internal/kube"
)

const customLabelsApplied = kube.Prefix + "customPoolLabelsApplied"

var (
	updateTaint = corev1.Taint{Key: "UpdateInProgress", Effect: corev1.TaintEffectPreferNoSchedule}
	masterTaint = corev1.Taint{Key: kube.RoleLabel + kube.Master, Effect: corev1.TaintEffectNoSchedule}
)

// goal is what a pool's nodes are to run.
type goal struct {
	config, image string
	// unbuilt says that the pool is layered, and waits for its image.
	unbuilt bool
}

func (g goal) wasGivenTo(node *corev1.Node) bool {
	return !g.unbuilt && node.Annotations[kube.DesiredConfig] == g.config && node.Annotations[kube.DesiredImage] == g.image
}

// passOver is the node controller. It reads its pool once, so a pass that has
// begun runs to its end, and it writes the pool's status last.
func (c *controller) passOver(ctx context.Context, name string) error {
	pool := c.pools.Get(name)
	if pool == nil || pool.Spec.Configuration.Name == "" {
		return nil
	}
	g := c.goalOf(pool)
	if !pool.Spec.Paused && !g.unbuilt {
		if err := c.moveNodes(ctx, pool, g); err != nil {
			return err
		}
	}
	nodes := c.nodesOf(pool)
	return c.editStatus(ctx, name, func(status *mcfgv1.MachineConfigPoolStatus) { countNodes(status, pool, g, nodes) })
}

func (c *controller) nodesOf(pool *mcfgv1.MachineConfigPool) []*corev1.Node {
	membership := kube.NewMembership(c.pools.List())
	return slices.DeleteFunc(c.nodes.List(), func(node *corev1.Node) bool {
		own := membership.PoolOf(node)
		return own == nil || own.Name != pool.Name
	})
}

func (c *controller) moveNodes(ctx context.Context, pool *mcfgv1.MachineConfigPool, g goal) error {
	nodes := c.nodesOf(pool)
	chosen, err := c.choose(ctx, pool, g, nodes)
	if err != nil {
		return err
	}
	if len(chosen) > 0 {
		c.knobs.waitIfHeld(ctx)
	}
	for _, node := range nodes {
		if err := c.editNode(ctx, node, func(node *corev1.Node) { c.dress(node, pool, g) }); err != nil {
			return err
		}
	}
	for _, node := range chosen {
		if err := c.editNode(ctx, node, func(node *corev1.Node) { c.send(node, g) }); err != nil {
			return err
		}
	}
	return nil
}

// choose has no cap of its own for the control plane, as the real one has none.
func (c *controller) choose(ctx context.Context, pool *mcfgv1.MachineConfigPool, g goal, nodes []*corev1.Node) ([]*corev1.Node, error) {
	capacity, err := intstr.GetScaledValueFromIntOrPercent(cmp.Or(pool.Spec.MaxUnavailable, &intstr.IntOrString{}), len(nodes), false)
	if err != nil {
		return nil, err
	}
	capacity = max(capacity, 1)
	var candidates []*corev1.Node
	for _, node := range nodes {
		onTarget := g.wasGivenTo(node)
		if isUnavailable(node) {
			capacity--
		}
		if onTarget && isFailing(node) {
			capacity--
		}
		if !onTarget && kube.IsReady(node) && kube.HasJoined(node) {
			candidates = append(candidates, node)
		}
	}
	slices.SortStableFunc(candidates, func(a, b *corev1.Node) int {
		const noZone = "\xff"
		return cmp.Or(
			cmp.Compare(cmp.Or(a.Labels[kube.ZoneLabel], noZone), cmp.Or(b.Labels[kube.ZoneLabel], noZone)),
			a.CreationTimestamp.Compare(b.CreationTimestamp.Time),
		)
	})
	if pool.Name == kube.Master && len(candidates) > 1 {
		operators, err := c.Kube.CoreV1().Pods(Namespace).List(ctx, metav1.ListOptions{LabelSelector: "k8s-app=machine-config-operator", Limit: 1})
		if err != nil {
			return nil, err
		}
		for _, pod := range operators.Items {
			candidates = slices.DeleteFunc(candidates, func(node *corev1.Node) bool { return node.Name == pod.Spec.NodeName })
		}
	}
	return candidates[:min(len(candidates), max(capacity, 0))], nil
}

func isFailing(node *corev1.Node) bool {
	return kube.IsDegraded(node) && !kube.HasArrived(node)
}

func isUnavailable(node *corev1.Node) bool {
	working := !kube.IsDone(node) && !isFailing(node)
	return working || !kube.IsReady(node)
}

// dress gives a node its topology, its taints and its labels.
func (c *controller) dress(node *corev1.Node, pool *mcfgv1.MachineConfigPool, g goal) {
	if !kube.HasJoined(node) {
		return
	}
	if config := c.inputs[decl.KindControllerConfig].Get(Name); config != nil {
		node.Annotations[kube.Topology], _, _ = unstructured.NestedString(config.Object, "spec", "infra", "status", "controlPlaneTopology")
	}
	setTaint(node, updateTaint, !g.wasGivenTo(node))
	if pool.Name != kube.Master {
		return
	}
	node.Labels[kube.RoleLabel+"control-plane"] = ""
	if scheduler := c.schedulers.Get(kube.Singleton); scheduler != nil {
		schedulable, _, _ := unstructured.NestedBool(scheduler.Object, "spec", "mastersSchedulable")
		setTaint(node, masterTaint, !schedulable)
		delete(node.Labels, kube.RoleLabel+kube.Worker)
		if schedulable {
			node.Labels[kube.RoleLabel+kube.Worker] = ""
		}
	}
}

func setTaint(node *corev1.Node, taint corev1.Taint, wanted bool) {
	switch at := slices.IndexFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&taint) }); {
	case wanted && at < 0:
		node.Spec.Taints = append(node.Spec.Taints, taint)
	case !wanted && at >= 0:
		node.Spec.Taints = slices.Delete(node.Spec.Taints, at, at+1)
	}
}

// send gives a node its target. From 4.22, one that first booted into a custom pool
// is, once, given that pool's labels instead.
func (c *controller) send(node *corev1.Node, g goal) {
	_, labelled := node.Annotations[customLabelsApplied]
	if first := c.customPoolOf(node.Annotations[kube.FirstPivotConfig]); first != nil && !labelled && c.release() >= 22 {
		maps.Copy(node.Labels, first.Spec.NodeSelector.MatchLabels)
		node.Annotations[customLabelsApplied] = ""
		return
	}
	node.Annotations[kube.DesiredConfig] = g.config
	delete(node.Annotations, kube.DesiredImage)
	if g.image != "" {
		node.Annotations[kube.DesiredImage] = g.image
	}
}

func (c *controller) customPoolOf(rendered string) *mcfgv1.MachineConfigPool {
	config := c.configs.Get(rendered)
	if config == nil || len(config.OwnerReferences) == 0 {
		return nil
	}
	pool := c.pools.Get(config.OwnerReferences[0].Name)
	if pool == nil || pool.Name == kube.Master || pool.Name == kube.Worker || pool.Spec.NodeSelector == nil {
		return nil
	}
	return pool
}

// editNode writes only if the edit changes something, and meets a conflict by editing again.
func (c *controller) editNode(ctx context.Context, node *corev1.Node, edit func(*corev1.Node)) error {
	for {
		next := node.DeepCopy()
		edit(next)
		if equality.Semantic.DeepEqual(node, next) {
			return nil
		}
		if err := kube.Sleep(ctx, time.Duration(c.knobs.writeDelay.Load())); err != nil {
			return err
		}
		written, err := c.Kube.CoreV1().Nodes().Update(ctx, next, metav1.UpdateOptions{})
		if err == nil {
			return c.nodes.Await(ctx, written)
		}
		if !apierrors.IsConflict(err) {
			return err
		}
		if node, err = c.Kube.CoreV1().Nodes().Get(ctx, node.Name, metav1.GetOptions{}); err != nil {
			return err
		}
	}
}
