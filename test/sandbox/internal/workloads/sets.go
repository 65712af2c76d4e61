package workloads

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolsync/poolsync/test/sandbox/internal/kube"
)

// Workload is a ReplicaSet or a DaemonSet. It never has two pods on one node.
// They have the label app=<Name>.
type Workload struct {
	Namespace, Name string
	// Replicas is ignored for a DaemonSet, which runs on every node.
	Replicas  int
	DaemonSet bool
	// Nodes limits where replicas run. If it is empty they run on workers.
	Nodes []string
}

type set struct {
	Workload
	owner *metav1.OwnerReference
}

// fits keeps pods off a node from the moment that it is sent somewhere, so
// that none can land just behind a drain.
func (s *set) fits(node *corev1.Node) bool {
	if s.DaemonSet {
		return true
	}
	_, worker := node.Labels[kube.RoleLabel+kube.Worker]
	allowedAsWorker := len(s.Nodes) == 0 && worker
	allowed := allowedAsWorker || slices.Contains(s.Nodes, node.Name)
	return allowed && kube.IsReady(node) && (kube.IsDone(node) || !kube.HasJoined(node))
}

func podLabels(name string) map[string]string { return map[string]string{"app": name} }

func podTemplate(name string) corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: podLabels(name)},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: name, Image: "images.example.com/" + name}}},
	}
}

// Deploy creates a workload, and waits until the pods that fit are running.
func (c *Controllers) Deploy(ctx context.Context, w Workload) error {
	owner, err := c.createOwner(ctx, w)
	if err != nil {
		return fmt.Errorf("deploying %s/%s: %w", w.Namespace, w.Name, err)
	}
	s, key := &set{Workload: w, owner: owner}, w.Namespace+"/"+w.Name
	if err := c.place(ctx, key, s); err != nil {
		return fmt.Errorf("deploying %s: %w", key, err)
	}
	c.mu.Lock()
	c.sets[key] = s
	c.mu.Unlock()
	c.replicator.Add(key)
	return c.pods.Until(ctx, func() bool {
		return !slices.ContainsFunc(c.pods.List(), func(pod *corev1.Pod) bool { return ownerKey(pod) == key && !isHealthy(pod) })
	})
}

func (c *Controllers) createOwner(ctx context.Context, w Workload) (*metav1.OwnerReference, error) {
	name, selector := metav1.ObjectMeta{Name: w.Name}, &metav1.LabelSelector{MatchLabels: podLabels(w.Name)}
	if w.DaemonSet {
		spec := appsv1.DaemonSetSpec{Selector: selector, Template: podTemplate(w.Name)}
		created, err := c.client.AppsV1().DaemonSets(w.Namespace).Create(ctx, &appsv1.DaemonSet{ObjectMeta: name, Spec: spec}, metav1.CreateOptions{})
		if err != nil {
			return nil, err
		}
		return metav1.NewControllerRef(created, appsv1.SchemeGroupVersion.WithKind("DaemonSet")), nil
	}
	spec := appsv1.ReplicaSetSpec{Selector: selector, Template: podTemplate(w.Name), Replicas: new(int32(w.Replicas))}
	created, err := c.client.AppsV1().ReplicaSets(w.Namespace).Create(ctx, &appsv1.ReplicaSet{ObjectMeta: name, Spec: spec}, metav1.CreateOptions{})
	if err != nil {
		return nil, err
	}
	return metav1.NewControllerRef(created, appsv1.SchemeGroupVersion.WithKind("ReplicaSet")), nil
}

func (c *Controllers) set(key string) *set {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.sets[key]
}

func (c *Controllers) replicate(ctx context.Context, key string) error {
	if s := c.set(key); s != nil {
		return c.place(ctx, key, s)
	}
	return nil
}

// place creates as many of the missing pods as there is room for.
func (c *Controllers) place(ctx context.Context, key string, s *set) error {
	c.placing.RLock()
	defer c.placing.RUnlock()
	c.mu.Lock()
	missing := s.Replicas - c.ownedPods[key]
	c.mu.Unlock()

	var group errgroup.Group
	group.SetLimit(8)
	for _, node := range c.nodes.List() {
		if missing <= 0 && !s.DaemonSet {
			break
		}
		if s.fits(node) && !c.hosts(node.Name, func(pod *corev1.Pod) bool { return ownerKey(pod) == key }) {
			missing--
			group.Go(func() error { return c.createPod(ctx, s, node.Name) })
		}
	}
	return group.Wait()
}

func (c *Controllers) createPod(ctx context.Context, s *set, node string) error {
	template := podTemplate(s.Name)
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.GenerateName, pod.OwnerReferences, pod.Spec.NodeName = s.Name+"-", []metav1.OwnerReference{*s.owner}, node
	created, err := c.client.CoreV1().Pods(s.Namespace).Create(ctx, pod, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	return c.pods.Await(ctx, created)
}
