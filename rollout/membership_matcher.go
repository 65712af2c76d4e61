package rollout

import (
	"maps"
	"slices"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// matcher finds the pools that select a set of labels. It reads selectors as they are, because
// compiling them validates every key anew and would cost more than all the matching.
type matcher struct {
	pools []*mcfgv1.MachineConfigPool
	// hostnames holds the host names that a selector mentions.
	hostnames map[string]bool
	// labels and found are scratch space.
	labels map[string]string
	found  []int32
}

func newMatcher(pools []*mcfgv1.MachineConfigPool) *matcher {
	m := &matcher{pools: pools, labels: map[string]string{}}
	for _, pool := range pools {
		if selector := pool.Spec.NodeSelector; selector != nil {
			if name, has := selector.MatchLabels[corev1.LabelHostname]; has {
				m.mention(corev1.LabelHostname, name)
			}
			for _, e := range selector.MatchExpressions {
				m.mention(e.Key, e.Values...)
			}
		}
	}
	return m
}

func (m *matcher) mention(key string, values ...string) {
	if key != corev1.LabelHostname {
		return
	}
	if m.hostnames == nil {
		m.hostnames = map[string]bool{"": true} // for a node without the label
	}
	for _, value := range values {
		m.hostnames[value] = true
	}
}

// byHostname reports whether the node's host name may set it apart from nodes with its other labels.
func (m *matcher) byHostname(n *Node) bool {
	return m.hostnames != nil && m.hostnames[n.Labels.Get(corev1.LabelHostname)]
}

// matching gives the pools that select labels. The result is valid until the next call.
func (m *matcher) matching(labels Labels) []int32 {
	clear(m.labels)
	maps.Insert(m.labels, labels.All())
	m.found = m.found[:0]
	for i, pool := range m.pools {
		if selects(pool.Spec.NodeSelector, m.labels) {
			m.found = append(m.found, int32(i))
		}
	}
	return m.found
}

func selects(selector *metav1.LabelSelector, labels map[string]string) bool {
	if selector == nil || len(selector.MatchLabels)+len(selector.MatchExpressions) == 0 {
		return false // unlike elsewhere in Kubernetes, an empty selector matches nothing
	}
	for key, want := range selector.MatchLabels {
		if value, has := labels[key]; !has || value != want {
			return false
		}
	}
	for _, e := range selector.MatchExpressions {
		value, has := labels[e.Key]
		listed := has && slices.Contains(e.Values, value)
		holds := e.Operator == metav1.LabelSelectorOpIn && listed ||
			e.Operator == metav1.LabelSelectorOpNotIn && !listed ||
			e.Operator == metav1.LabelSelectorOpExists && has ||
			e.Operator == metav1.LabelSelectorOpDoesNotExist && !has
		if !holds {
			return false
		}
	}
	return true
}
