package kube

import (
	"cmp"
	"slices"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// The stand-ins spell the protocol out for themselves, and share none of it
// with the code under test, so that a mistake there shows.

// Prefix starts every annotation of the Machine Config Operator.
const Prefix = "machineconfiguration.openshift.io/"

// The annotations of a node.
const (
	DesiredConfig    = Prefix + "desiredConfig"
	CurrentConfig    = Prefix + "currentConfig"
	DesiredImage     = Prefix + "desiredImage"
	CurrentImage     = Prefix + "currentImage"
	FirstPivotConfig = Prefix + "firstPivotConfig"
	State            = Prefix + "state"
	Reason           = Prefix + "reason"
	DesiredDrain     = Prefix + "desiredDrain"
	LastAppliedDrain = Prefix + "lastAppliedDrain"
	Topology         = Prefix + "controlPlaneTopology"
	PostConfigAction = Prefix + "post-config-action"
)

// The values of State.
const (
	Done           = "Done"
	Working        = "Working"
	Degraded       = "Degraded"
	Unreconcilable = "Unreconcilable"
)

// The starts of the values of DesiredDrain.
const (
	DrainRequest    = "drain-"
	UncordonRequest = "uncordon-"
)

// The built-in pools, and the labels that a node's role and zone go in.
const (
	Master    = "master"
	Worker    = "worker"
	RoleLabel = "node-role.kubernetes.io/"
	ZoneLabel = "topology.kubernetes.io/zone"
)

// BootsFor is a label of the sandbox's own. It names the pool whose config a new machine asks the config server for.
const BootsFor = "sandbox.example.com/boots-for"

// RequiredForUpgrade labels the pools that the operator waits for.
const RequiredForUpgrade = "operator." + Prefix + "required-for-upgrade"

// PoolCondition says whether a condition of a pool is true, and gives its message.
func PoolCondition(status *mcfgv1.MachineConfigPoolStatus, kind mcfgv1.MachineConfigPoolConditionType) (holds bool, message string) {
	for _, condition := range status.Conditions {
		if condition.Type == kind {
			return condition.Status == corev1.ConditionTrue, condition.Message
		}
	}
	return false, ""
}

// IsReady says that a node is healthy and not cordoned.
func IsReady(node *corev1.Node) bool {
	return !node.Spec.Unschedulable && !slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		switch c.Type {
		case corev1.NodeReady:
			return c.Status != corev1.ConditionTrue
		case corev1.NodeDiskPressure, corev1.NodeNetworkUnavailable:
			return c.Status != corev1.ConditionFalse
		default:
			return false
		}
	})
}

// HasJoined says that a node's daemon has reported a config.
func HasJoined(node *corev1.Node) bool { return node.Annotations[CurrentConfig] != "" }

// HasArrived says that a node reports the config and the image that it was sent to.
func HasArrived(node *corev1.Node) bool {
	return node.Annotations[CurrentConfig] == node.Annotations[DesiredConfig] && node.Annotations[CurrentImage] == node.Annotations[DesiredImage]
}

// IsDone says that a node runs what it was sent to, and has no error.
func IsDone(node *corev1.Node) bool {
	return HasJoined(node) && HasArrived(node) && node.Annotations[State] == Done
}

// IsDegraded says that a node's daemon reports an error.
func IsDegraded(node *corev1.Node) bool {
	return node.Annotations[State] == Degraded || node.Annotations[State] == Unreconcilable
}

// DrainPending says that the daemon has made a request that is not yet served.
func DrainPending(node *corev1.Node) bool {
	return node.Annotations[DesiredDrain] != node.Annotations[LastAppliedDrain]
}

// IsEvictable says that a drain must remove the pod.
func IsEvictable(pod *corev1.Pod) bool {
	_, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]
	owner := metav1.GetControllerOf(pod)
	return !mirror && (owner == nil || owner.Kind != "DaemonSet")
}

// Selector parses a selector. One that is absent, empty or invalid matches nothing.
func Selector(s *metav1.LabelSelector) labels.Selector {
	selector, err := metav1.LabelSelectorAsSelector(s)
	if err != nil || selector.Empty() {
		return labels.Nothing()
	}
	return selector
}

// Membership assigns nodes to pools.
type Membership struct {
	pools     []*mcfgv1.MachineConfigPool
	selectors []labels.Selector
}

// NewMembership parses the pools' selectors once.
func NewMembership(pools []*mcfgv1.MachineConfigPool) *Membership {
	m := &Membership{pools: pools}
	for _, pool := range pools {
		m.selectors = append(m.selectors, Selector(pool.Spec.NodeSelector))
	}
	return m
}

// PoolOf gives a node's pool, or nil.
func (m *Membership) PoolOf(node *corev1.Node) *mcfgv1.MachineConfigPool {
	if node.Labels[corev1.LabelOSStable] == "windows" {
		return nil
	}
	var master, custom, worker *mcfgv1.MachineConfigPool
	for i, pool := range m.pools {
		switch {
		case !m.selectors[i].Matches(labels.Set(node.Labels)):
		case pool.Name == Master:
			master = pool
		case pool.Name == Worker:
			worker = pool
		case custom != nil:
			return nil
		default:
			custom = pool
		}
	}
	return cmp.Or(master, custom, worker)
}
