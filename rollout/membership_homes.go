package rollout

import (
	"maps"
	"slices"
	"unique"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Labels and selectors change seldom and decisions come often, so each set of labels is matched once
// and the result is kept.

// recall fills in each node's home, and reports whether known had them all.
func (m *matcher) recall(nodes []*Node, known *Homes, homes []int32) bool {
	for i, n := range nodes {
		if m.byHostname(n) {
			homes[i] = m.home(n.Labels)
			continue
		}
		home, found := known.ByLabels[n.Labels.Shared()]
		if !found {
			return false
		}
		homes[i] = home
	}
	return true
}

// learn gives the homes of these nodes' labels and of no others, so that it cannot grow without end.
func (m *matcher) learn(nodes []*Node, known *Homes) *Homes {
	learned := &Homes{ByLabels: make(map[unique.Handle[string]]int32, len(known.ByLabels))}
	for _, pool := range m.pools {
		learned.Pools = append(learned.Pools, pool.Name)
		learned.Selectors = append(learned.Selectors, pool.Spec.NodeSelector.DeepCopy())
	}
	for _, n := range nodes {
		if _, done := learned.ByLabels[n.Labels.Shared()]; done || m.byHostname(n) {
			continue
		}
		home, found := known.ByLabels[n.Labels.Shared()]
		if !found {
			home = m.home(n.Labels)
		}
		learned.ByLabels[n.Labels.Shared()] = home
	}
	return learned
}

func sameSelectors(known *Homes, pools []*mcfgv1.MachineConfigPool) bool {
	if known == nil || len(known.Pools) != len(pools) {
		return false
	}
	for i, pool := range pools {
		if known.Pools[i] != pool.Name || !sameSelector(known.Selectors[i], pool.Spec.NodeSelector) {
			return false
		}
	}
	return true
}

func sameSelector(a, b *metav1.LabelSelector) bool {
	if a == nil || b == nil {
		return a == b
	}
	return maps.Equal(a.MatchLabels, b.MatchLabels) &&
		slices.EqualFunc(a.MatchExpressions, b.MatchExpressions, func(a, b metav1.LabelSelectorRequirement) bool {
			return a.Key == b.Key && a.Operator == b.Operator && slices.Equal(a.Values, b.Values)
		})
}
