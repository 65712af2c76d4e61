package sandbox

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolsync/poolsync/test/sandbox/internal/kube"
)

const arbiter = "arbiter"

var zones = []string{"zone-a", "zone-b", "zone-c"}

func (s *Sandbox) addFirstNodes(ctx context.Context) error {
	for _, role := range slices.Sorted(maps.Keys(s.options.Nodes)) {
		if _, err := s.AddNodes(ctx, role, s.options.Nodes[role]); err != nil {
			return err
		}
	}
	return nil
}

// AddNodes creates nodes of a role, and gives their names. Each joins its pool
// as soon as that has a target; Daemon.WaitDone waits for that.
func (s *Sandbox) AddNodes(ctx context.Context, role string, count int) ([]string, error) {
	labels := map[string]string{kube.RoleLabel + role: ""}
	if role == kube.Master {
		labels[kube.RoleLabel+"control-plane"] = ""
	} else if role != arbiter {
		labels[kube.RoleLabel+kube.Worker] = ""
	}
	return s.AddLabelledNodes(ctx, role, count, labels)
}

// AddNodesBootedFor creates nodes that are served a custom pool's config, and
// register as plain workers. The stock controller gives them the pool's labels,
// but not while the worker pool is paused.
func (s *Sandbox) AddNodesBootedFor(ctx context.Context, pool string, count int) ([]string, error) {
	return s.AddLabelledNodes(ctx, pool, count, map[string]string{kube.RoleLabel + kube.Worker: "", kube.BootsFor: pool})
}

// AddLabelledNodes is AddNodes for nodes named "<prefix>-<n>" that have no role but in the given labels.
func (s *Sandbox) AddLabelledNodes(ctx context.Context, prefix string, count int, labels map[string]string) ([]string, error) {
	s.mu.Lock()
	first := s.nodesMade[prefix]
	s.nodesMade[prefix] += count
	s.mu.Unlock()

	var names []string
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for i := first; i < first+count; i++ {
		node := newNode(fmt.Sprintf("%s-%d", prefix, i), zones[i%len(zones)], labels)
		names = append(names, node.Name)
		group.Go(func() error {
			if s.options.RealisticNodes {
				makeRealistic(node, i)
			}
			created, err := s.Kube.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{FieldManager: "kubelet"})
			if err != nil {
				return fmt.Errorf("adding node %s: %w", node.Name, err)
			}
			return s.nodes.Await(ctx, created)
		})
	}
	return names, group.Wait()
}

// RemoveNode deletes a node. Its pods go with it.
func (s *Sandbox) RemoveNode(ctx context.Context, name string) error {
	if err := s.Kube.CoreV1().Nodes().Delete(ctx, name, metav1.DeleteOptions{}); err != nil {
		return err
	}
	return s.nodes.Until(ctx, func() bool { return s.nodes.Get(name) == nil })
}

// Relabel sets and removes labels of a node.
func (s *Sandbox) Relabel(ctx context.Context, name string, set map[string]string, remove ...string) error {
	patch := &kube.NodePatch{}
	patch.Metadata.Labels = map[string]*string{}
	for key, value := range set {
		patch.Metadata.Labels[key] = &value
	}
	for _, key := range remove {
		patch.Metadata.Labels[key] = nil
	}
	return s.patchNode(ctx, name, patch)
}

// Cordon cordons or uncordons a node, as a person would.
func (s *Sandbox) Cordon(ctx context.Context, name string, cordoned bool) error {
	patch := &kube.NodePatch{}
	patch.Spec.Unschedulable = &cordoned
	return s.patchNode(ctx, name, patch)
}

func (s *Sandbox) patchNode(ctx context.Context, name string, patch *kube.NodePatch) error {
	written, err := patch.Send(ctx, s.Kube, name)
	if err != nil {
		return err
	}
	return s.nodes.Await(ctx, written)
}

// NodeNames lists the nodes, sorted.
func (s *Sandbox) NodeNames() (names []string) {
	for _, node := range s.nodes.List() {
		names = append(names, node.Name)
	}
	return names
}

func newNode(name, zone string, labels map[string]string) *corev1.Node {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{
		corev1.LabelHostname: name, corev1.LabelOSStable: "linux", corev1.LabelArchStable: "amd64", kube.ZoneLabel: zone,
	}}}
	maps.Copy(node.Labels, labels)
	if _, master := labels[kube.RoleLabel+kube.Master]; master {
		node.Spec.Taints = []corev1.Taint{{Key: kube.RoleLabel + kube.Master, Effect: corev1.TaintEffectNoSchedule}}
	}
	node.Status.Conditions = []corev1.NodeCondition{kube.ReadyCondition(true)}
	return node
}

// makeRealistic adds what a kubelet and the network operator report, above
// all the list of images, which the kubelet cuts at 50.
func makeRealistic(node *corev1.Node, index int) {
	address := fmt.Sprintf("10.0.%d.%d", index/250, index%250+1)
	id := fmt.Sprintf("%x", sha256.Sum256([]byte(node.Name)))
	node.Annotations = map[string]string{
		"k8s.ovn.org/host-cidrs":                                 fmt.Sprintf(`["%s/16"]`, address),
		"k8s.ovn.org/l3-gateway-config":                          fmt.Sprintf(`{"default":{"mode":"shared","bridge-id":"br-ex","interface-id":"br-ex_%s","ip-addresses":["%s/16"],"next-hops":["10.0.255.254"],"node-port-enable":"true"}}`, node.Name, address),
		"k8s.ovn.org/node-chassis-id":                            id[:36],
		"volumes.kubernetes.io/controller-managed-attach-detach": "true",
	}
	node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: address}, {Type: corev1.NodeHostName, Address: node.Name}}
	node.Status.Capacity = corev1.ResourceList{
		corev1.ResourceCPU: resource.MustParse("32"), corev1.ResourceMemory: resource.MustParse("128Gi"),
		corev1.ResourceEphemeralStorage: resource.MustParse("480Gi"), corev1.ResourcePods: resource.MustParse("250"),
	}
	node.Status.NodeInfo = corev1.NodeSystemInfo{
		MachineID: id[:32], SystemUUID: id[16:48], BootID: id[32:], Architecture: "amd64", OperatingSystem: "linux",
		KernelVersion: "5.14.0", OSImage: "Sandbox OS", ContainerRuntimeVersion: "cri-o://1.35.0", KubeletVersion: "v1.35.0",
	}
	for _, pressure := range []corev1.NodeConditionType{corev1.NodeMemoryPressure, corev1.NodeDiskPressure, corev1.NodePIDPressure} {
		node.Status.Conditions = append(node.Status.Conditions, corev1.NodeCondition{
			Type: pressure, Status: corev1.ConditionFalse, Reason: "KubeletHasNo" + string(pressure), Message: "kubelet has no " + string(pressure),
			LastHeartbeatTime: metav1.Now(), LastTransitionTime: metav1.Now(),
		})
	}
	for i := range 50 {
		repository := fmt.Sprintf("images.example.com/platform/release/component-%d", i)
		node.Status.Images = append(node.Status.Images, corev1.ContainerImage{
			Names:     []string{fmt.Sprintf("%s@sha256:%x", repository, sha256.Sum256([]byte(repository))), repository + ":v4.22.0"},
			SizeBytes: int64(400_000_000 + i),
		})
	}
}
