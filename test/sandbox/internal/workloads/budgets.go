package workloads

import (
	"cmp"
	"context"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	metaapply "k8s.io/client-go/applyconfigurations/meta/v1"
	policyapply "k8s.io/client-go/applyconfigurations/policy/v1"

	"github.com/poolsync/poolsync/test/sandbox/internal/kube"
)

func covers(budget *policyv1.PodDisruptionBudget) func(*corev1.Pod) bool {
	// The API server has validated it.
	selector, _ := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
	return func(pod *corev1.Pod) bool {
		return pod.Namespace == budget.Namespace && selector.Matches(labels.Set(pod.Labels))
	}
}

// countBudget keeps the status from which the API server decides evictions.
func (c *Controllers) countBudget(ctx context.Context, key string) error {
	budget := c.budgets.Get(key)
	if budget == nil {
		return nil
	}
	status, err := c.budgetStatus(budget)
	if err != nil || equality.Semantic.DeepEqual(status, budget.Status) {
		return err
	}
	budget = budget.DeepCopy()
	budget.Status = status
	written, err := c.client.PolicyV1().PodDisruptionBudgets(budget.Namespace).UpdateStatus(ctx, budget, metav1.UpdateOptions{})
	if err != nil {
		return err
	}
	return c.budgets.Await(ctx, written)
}

func (c *Controllers) budgetStatus(budget *policyv1.PodDisruptionBudget) (policyv1.PodDisruptionBudgetStatus, error) {
	status := policyv1.PodDisruptionBudgetStatus{ObservedGeneration: budget.Generation, DisruptedPods: map[string]metav1.Time{}}
	covered, counted := covers(budget), map[*set]bool{}
	for _, pod := range c.pods.List() {
		if !covered(pod) {
			continue
		}
		// A pod whose eviction was granted is as good as gone.
		if since, granted := budget.Status.DisruptedPods[pod.Name]; granted && pod.DeletionTimestamp == nil {
			status.DisruptedPods[pod.Name] = since
		} else if isHealthy(pod) {
			status.CurrentHealthy++
		}
		if s := c.set(ownerKey(pod)); s == nil || s.DaemonSet {
			status.ExpectedPods++
		} else if !counted[s] {
			counted[s] = true
			status.ExpectedPods += int32(s.Replicas)
		}
	}

	limit, err := intstr.GetScaledValueFromIntOrPercent(
		cmp.Or(budget.Spec.MaxUnavailable, budget.Spec.MinAvailable, &intstr.IntOrString{}), int(status.ExpectedPods), true)
	status.DesiredHealthy = int32(limit)
	if budget.Spec.MaxUnavailable != nil {
		status.DesiredHealthy = max(0, status.ExpectedPods-int32(limit))
	}
	status.DisruptionsAllowed = max(0, status.CurrentHealthy-status.DesiredHealthy)
	return status, err
}

// SetBudget gives a workload a disruption budget of its own name, or changes
// the one that it has, and waits until the budget is in force.
func (c *Controllers) SetBudget(ctx context.Context, namespace, name string, maxUnavailable int) error {
	budget := policyapply.PodDisruptionBudget(name, namespace).WithSpec(policyapply.PodDisruptionBudgetSpec().
		WithSelector(metaapply.LabelSelector().WithMatchLabels(podLabels(name))).
		WithMaxUnavailable(intstr.FromInt(maxUnavailable)))
	written, err := c.client.PolicyV1().PodDisruptionBudgets(namespace).Apply(ctx, budget, metav1.ApplyOptions{FieldManager: "admin", Force: true})
	if err != nil {
		return err
	}
	return c.budgets.Until(ctx, func() bool {
		seen := c.budgets.Get(kube.Key(written))
		return seen != nil && seen.Status.ObservedGeneration >= written.Generation
	})
}
