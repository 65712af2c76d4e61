package stock

import (
	"context"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolsync/poolsync/test/sandbox/internal/kube"
)

const shortestDrainPause = 10 * time.Millisecond

// serveDrainRequest is the drain controller. It serves whoever sent the node
// anywhere, also in a paused pool, and looks at no budget of nodes.
func (c *controller) serveDrainRequest(ctx context.Context, name string) error {
	for {
		node := c.nodes.Get(name)
		if node == nil || !kube.DrainPending(node) || c.membership.Load().PoolOf(node) == nil {
			return nil
		}
		if err := c.takeDrainStep(ctx, node); err != nil {
			return err
		}
	}
}

func (c *controller) takeDrainStep(ctx context.Context, node *corev1.Node) error {
	request := node.Annotations[kube.DesiredDrain]
	draining := strings.HasPrefix(request, kube.DrainRequest)
	patch := kube.Annotate(map[string]string{kube.LastAppliedDrain: request})
	if node.Spec.Unschedulable != draining {
		patch = &kube.NodePatch{}
		patch.Spec.Unschedulable = &draining
	} else if draining {
		found, err := c.evictPods(ctx, node.Name)
		if err != nil {
			return err
		}
		if found {
			return kube.Sleep(ctx, max(time.Duration(c.knobs.delay.Load()), shortestDrainPause))
		}
	}
	// Conditional, so that the request is copied only if the cordon still holds.
	patch.Metadata.ResourceVersion = node.ResourceVersion
	written, err := patch.Send(ctx, c.Kube, node.Name)
	if err != nil {
		return err
	}
	return c.nodes.Await(ctx, written)
}

// evictPods says whether the node had pods to evict. A budget's refusal is no error.
func (c *controller) evictPods(ctx context.Context, node string) (found bool, err error) {
	pods, err := c.Kube.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + node})
	if err != nil {
		return false, err
	}
	for _, pod := range pods.Items {
		if !kube.IsEvictable(&pod) {
			continue
		}
		found = true
		err := c.Kube.PolicyV1().Evictions(pod.Namespace).Evict(ctx, &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: pod.Name, Namespace: pod.Namespace}})
		if err != nil && !apierrors.IsTooManyRequests(err) && !apierrors.IsNotFound(err) {
			return true, err
		}
	}
	return found, nil
}
