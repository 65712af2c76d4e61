package stock

import (
	"context"
	"fmt"
	"strings"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolsync/poolsync/test/sandbox/internal/kube"
)

func (c *controller) editStatus(ctx context.Context, name string, edit func(*mcfgv1.MachineConfigPoolStatus)) error {
	pool := c.pools.Get(name)
	if pool == nil {
		return nil
	}
	next := pool.DeepCopy()
	edit(&next.Status)
	if equality.Semantic.DeepEqual(pool.Status, next.Status) {
		return nil
	}
	written, err := c.Pools.UpdateStatus(ctx, next, metav1.UpdateOptions{})
	if err != nil {
		return err
	}
	return c.pools.Await(ctx, written)
}

// countNodes fills in a status from the pool as the pass saw it.
func countNodes(status *mcfgv1.MachineConfigPoolStatus, pool *mcfgv1.MachineConfigPool, g goal, nodes []*corev1.Node) {
	count := func(counts func(*corev1.Node) bool) (n int32) {
		for _, node := range nodes {
			if counts(node) {
				n++
			}
		}
		return n
	}
	target := pool.Spec.Configuration.Name
	updated := func(node *corev1.Node) bool {
		return kube.IsDone(node) && g.wasGivenTo(node)
	}
	status.ObservedGeneration = pool.Generation
	status.MachineCount = int32(len(nodes))
	status.UpdatedMachineCount = count(updated)
	status.ReadyMachineCount = count(func(node *corev1.Node) bool { return updated(node) && kube.IsReady(node) })
	status.UnavailableMachineCount = count(isUnavailable)
	status.DegradedMachineCount = count(kube.IsDegraded)

	finished := status.ReadyMachineCount == status.MachineCount
	if finished {
		status.Configuration = pool.Spec.Configuration
	}
	setCondition(status, mcfgv1.MachineConfigPoolUpdated, finished, "", "All nodes are updated with "+target)
	setCondition(status, mcfgv1.MachineConfigPoolUpdating, !finished && !pool.Spec.Paused, "", "All nodes are updating to "+target)

	var reports []string
	for _, node := range nodes {
		if kube.IsDegraded(node) {
			reports = append(reports, fmt.Sprintf("Node %s is reporting: %q", node.Name, node.Annotations[kube.Reason]))
		}
	}
	setCondition(status, mcfgv1.MachineConfigPoolNodeDegraded, len(reports) > 0,
		fmt.Sprintf("%d nodes are reporting degraded status on sync", len(reports)), strings.Join(reports, ", "))
	sumUpDegraded(status)
}

func sumUpDegraded(status *mcfgv1.MachineConfigPoolStatus) {
	byNode, _ := kube.PoolCondition(status, mcfgv1.MachineConfigPoolNodeDegraded)
	byRender, _ := kube.PoolCondition(status, mcfgv1.MachineConfigPoolRenderDegraded)
	setCondition(status, mcfgv1.MachineConfigPoolDegraded, byNode || byRender, "", "")
}

// setCondition keeps the reason and the message only while the condition holds.
func setCondition(status *mcfgv1.MachineConfigPoolStatus, kind mcfgv1.MachineConfigPoolConditionType, holds bool, reason, message string) {
	next := mcfgv1.MachineConfigPoolCondition{Type: kind, Status: corev1.ConditionFalse, LastTransitionTime: metav1.Now()}
	if holds {
		next.Status, next.Reason, next.Message = corev1.ConditionTrue, reason, message
	}
	for i, old := range status.Conditions {
		if old.Type == kind {
			if old.Status == next.Status {
				next.LastTransitionTime = old.LastTransitionTime
			}
			status.Conditions[i] = next
			return
		}
	}
	status.Conditions = append(status.Conditions, next)
}
