// Package workloads does for pods what the kubelet, the scheduler and the
// controller manager would, as far as a drain can tell.
package workloads

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/poolsync/poolsync/test/sandbox/internal/kube"
)

// Controllers keeps pods running and disruption budgets up to date.
type Controllers struct {
	client  kubernetes.Interface
	tasks   *kube.Tasks
	nodes   *kube.Cache[*corev1.Node]
	pods    *kube.Cache[*corev1.Pod]
	budgets *kube.Cache[*policyv1.PodDisruptionBudget]

	kubelet, replicator, disruption *kube.Queue

	// placing is held for reading from the choice of a node until its pod is in the cache.
	placing sync.RWMutex

	mu        sync.Mutex
	sets      map[string]*set                   // by namespace and name
	podsOn    map[string]map[string]*corev1.Pod // by node, then by key
	ownedPods map[string]int                    // by the key of their set
}

// New makes controllers that do nothing until they are started. The caller starts nodes.
func New(config *rest.Config, tasks *kube.Tasks, nodes *kube.Cache[*corev1.Node]) (*Controllers, error) {
	client, err := kubernetes.NewForConfig(kube.As(config, "kube-controller-manager"))
	if err != nil {
		return nil, err
	}
	c := &Controllers{
		client: client, tasks: tasks, nodes: nodes,
		pods:    kube.NewCache[*corev1.Pod](client.CoreV1().Pods("")),
		budgets: kube.NewCache[*policyv1.PodDisruptionBudget](client.PolicyV1().PodDisruptionBudgets("")),
		sets:    map[string]*set{}, podsOn: map[string]map[string]*corev1.Pod{}, ownedPods: map[string]int{},
	}
	c.kubelet = kube.NewQueue(tasks, "kubelet stand-in", 8, kube.AtOnce, c.runPod)
	c.replicator = kube.NewQueue(tasks, "workload stand-in", 4, kube.AtOnce, c.replicate)
	c.disruption = kube.NewQueue(tasks, "disruption budget stand-in", 4, kube.AtOnce, c.countBudget)
	nodes.OnChange(c.nodeChanged)
	c.pods.OnChange(c.podChanged)
	c.budgets.OnChange(func(before, after *policyv1.PodDisruptionBudget) { c.disruption.Add(kube.Key(cmp.Or(after, before))) })
	return c, nil
}

// Start begins to watch pods and budgets.
func (c *Controllers) Start(ctx context.Context) error {
	for _, cache := range []kube.Mirror{c.pods, c.budgets} {
		if err := cache.Start(ctx, c.tasks); err != nil {
			return fmt.Errorf("starting the workload stand-ins: %w", err)
		}
	}
	return nil
}

func (c *Controllers) nodeChanged(before, after *corev1.Node) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if after == nil {
		for key := range c.podsOn[before.Name] {
			c.kubelet.Add(key)
		}
		return
	}
	for key, s := range c.sets {
		needsDaemonPod := s.DaemonSet && before == nil
		canPlaceReplica := !s.DaemonSet && c.ownedPods[key] < s.Replicas && s.fits(after)
		if needsDaemonPod || canPlaceReplica {
			c.replicator.Add(key)
		}
	}
}

func (c *Controllers) podChanged(before, after *corev1.Pod) {
	c.mu.Lock()
	if before != nil {
		delete(c.podsOn[before.Spec.NodeName], kube.Key(before))
		c.ownedPods[ownerKey(before)]--
	}
	if after != nil {
		if c.podsOn[after.Spec.NodeName] == nil {
			c.podsOn[after.Spec.NodeName] = map[string]*corev1.Pod{}
		}
		c.podsOn[after.Spec.NodeName][kube.Key(after)] = after
		c.ownedPods[ownerKey(after)]++
	}
	c.mu.Unlock()

	pod := cmp.Or(after, before)
	if after != nil {
		c.kubelet.Add(kube.Key(pod))
	} else {
		c.replicator.Add(ownerKey(pod))
	}
	for _, budget := range c.budgets.List() {
		if covers(budget)(pod) {
			c.disruption.Add(kube.Key(budget))
		}
	}
}

func ownerKey(pod *corev1.Pod) string {
	if owner := metav1.GetControllerOf(pod); owner != nil {
		return pod.Namespace + "/" + owner.Name
	}
	return ""
}

// Quiesce returns once no pod is on its way to a node that is known to be updating.
func (c *Controllers) Quiesce() {
	c.placing.Lock()
	defer c.placing.Unlock()
}

// Evictable counts the pods on a node that a drain would remove.
func (c *Controllers) Evictable(ctx context.Context, node string) (int, error) {
	if !c.hosts(node, kube.IsEvictable) {
		return 0, nil
	}
	// The cache may not have seen the last deletions yet.
	live, err := c.client.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + node})
	if err != nil {
		return 0, err
	}
	return len(slices.DeleteFunc(live.Items, func(pod corev1.Pod) bool { return !kube.IsEvictable(&pod) })), nil
}

func (c *Controllers) hosts(node string, wanted func(*corev1.Pod) bool) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, pod := range c.podsOn[node] {
		if wanted(pod) {
			return true
		}
	}
	return false
}
