package membership

import (
	"slices"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolsync/poolsync/rollout/internal/model"
)

// matcher finds the pools that select a set of labels. It reads selectors as they are, because
// compiling them validates every key anew and would cost more than all the matching.
type matcher struct {
	pools []*mcfgv1.MachineConfigPool
	// byKey files each pool under a label key that its selector requires; anyKey has the rest.
	byKey  map[string][]int32
	anyKey []int32
	// hostnames holds the host names that a selector mentions.
	hostnames map[string]bool
	found     []int32
}

func newMatcher(pools []*mcfgv1.MachineConfigPool) *matcher {
	m := &matcher{pools: pools, byKey: make(map[string][]int32, len(pools))}
	for i, pool := range pools {
		selector := pool.Spec.NodeSelector
		if selector == nil || len(selector.MatchLabels)+len(selector.MatchExpressions) == 0 {
			continue // an empty selector matches nothing here
		}
		required := ""
		for key, value := range selector.MatchLabels {
			required = max(required, key)
			m.mention(key, value)
		}
		for _, e := range selector.MatchExpressions {
			if required == "" && (e.Operator == metav1.LabelSelectorOpIn || e.Operator == metav1.LabelSelectorOpExists) {
				required = e.Key
			}
			m.mention(e.Key, e.Values...)
		}
		if required == "" {
			m.anyKey = append(m.anyKey, int32(i))
		} else {
			m.byKey[required] = append(m.byKey[required], int32(i))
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
func (m *matcher) byHostname(n *model.Node) bool {
	return m.hostnames != nil && m.hostnames[n.Labels.Get(corev1.LabelHostname)]
}

// matching gives the pools that select labels. The result is valid until the next call.
func (m *matcher) matching(labels model.Labels) []int32 {
	m.found = append(m.found[:0], m.anyKey...)
	for key := range labels.All() {
		m.found = append(m.found, m.byKey[key]...)
	}
	return slices.DeleteFunc(m.found, func(pool int32) bool { return !selects(m.pools[pool].Spec.NodeSelector, labels) })
}

func selects(selector *metav1.LabelSelector, labels model.Labels) bool {
	for key, want := range selector.MatchLabels {
		if value, has := labels.Lookup(key); !has || value != want {
			return false
		}
	}
	for _, e := range selector.MatchExpressions {
		value, has := labels.Lookup(e.Key)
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
