package kube

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// slowToStop is how far past its grace period a pod may be before it is named.
const slowToStop = time.Minute

// Obstacle is a pod that keeps a node from being emptied.
type Obstacle struct {
	Pod string
	// Budget is the disruption budget that protects it, if that is the cause.
	Budget string
	Detail string
}

func (o Obstacle) String() string {
	if o.Budget != "" {
		return fmt.Sprintf("pod %s is protected by disruption budget %s", o.Pod, o.Budget)
	}
	return fmt.Sprintf("pod %s %s", o.Pod, o.Detail)
}

// Evict makes one round of a drain: it asks every pod that must leave the node
// to do so, the pod named last only once it is alone. It never bypasses a
// disruption budget. kubectl's drain helper is not used because it reads a
// DaemonSet for each of its pods on every round, and cannot name the budget.
func (c *Client) Evict(ctx context.Context, node, last string) (empty bool, obstacles []Obstacle, err error) {
	list, err := c.core.Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + node})
	if err != nil {
		return false, nil, fmt.Errorf("listing the pods of node %s: %w", node, err)
	}
	pods := slices.DeleteFunc(list.Items, staysOnNode)
	for _, pod := range pods {
		name := pod.Namespace + "/" + pod.Name
		switch {
		case pod.DeletionTimestamp != nil:
			if time.Since(pod.DeletionTimestamp.Time) > slowToStop {
				obstacles = append(obstacles, Obstacle{Pod: name, Detail: "was evicted but does not stop"})
			}
		case pod.Name == last && pod.Namespace == c.namespace && len(pods) > 1:
		default:
			obstacle, err := c.evict(ctx, &pod)
			if err != nil {
				return false, obstacles, fmt.Errorf("evicting pod %s: %w", name, err)
			} else if obstacle != nil {
				obstacles = append(obstacles, *obstacle)
			}
		}
	}
	return len(pods) == 0, obstacles, nil
}

// staysOnNode is true of pods that the kubelet or a DaemonSet would put straight back.
func staysOnNode(pod corev1.Pod) bool {
	_, static := pod.Annotations[corev1.MirrorPodAnnotationKey]
	owner := metav1.GetControllerOf(&pod)
	return static || owner != nil && owner.Kind == "DaemonSet"
}

func (c *Client) evict(ctx context.Context, pod *corev1.Pod) (*Obstacle, error) {
	eviction := &policyv1.Eviction{
		ObjectMeta:    metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
		DeleteOptions: &metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(pod.UID))},
	}
	// The client would sit out a refusal's Retry-After ten times before telling us.
	err := c.policy.RESTClient().Post().AbsPath("/api/v1").Namespace(pod.Namespace).Resource("pods").Name(pod.Name).
		SubResource("eviction").MaxRetries(0).Body(eviction).Do(ctx).Error()
	obstacle := &Obstacle{Pod: pod.Namespace + "/" + pod.Name}
	switch {
	case err == nil || apierrors.IsNotFound(err) || apierrors.IsConflict(err):
		return nil, nil
	case apierrors.HasStatusCause(err, policyv1.DisruptionBudgetCause) || strings.Contains(err.Error(), "more than one PodDisruptionBudget"):
		obstacle.Detail = "is protected by a disruption budget"
		obstacle.Budget, err = c.budgetsOf(ctx, pod)
		return obstacle, err
	case ctx.Err() != nil:
		return nil, err
	}
	// Whatever is wrong with this pod's eviction, the others can go meanwhile.
	obstacle.Detail = "cannot be evicted: " + err.Error()
	return obstacle, nil
}

func (c *Client) budgetsOf(ctx context.Context, pod *corev1.Pod) (string, error) {
	list, err := c.policy.PodDisruptionBudgets(pod.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return "", err
	}
	var names []string
	for _, budget := range list.Items {
		if selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector); err == nil && selector.Matches(labels.Set(pod.Labels)) {
			names = append(names, budget.Namespace+"/"+budget.Name)
		}
	}
	return strings.Join(names, " and "), nil
}
