package rollout

import (
	"slices"
	"strings"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/poolsync/poolsync/internal/mco"
)

// What a node gets in place of a pool's index.
const (
	none     = -1
	conflict = -2
	foreign  = -3
)

// assignment is the nodes of a cluster, sorted into its pools.
type assignment struct {
	// Members has an entry for each pool, in the order given.
	Members [][]*Node
	// Outside holds the Linux nodes that are in no pool, those of Conflicts included.
	Outside   []*Node
	Conflicts []Conflict
	Homes     *Homes
}

// assignHomes puts each node in its pool: master before all, a custom pool before worker, and none for a
// Windows node or one that matches two custom pools. Known is the Homes of an earlier call, or nil.
func assignHomes(nodes []*Node, pools []*mcfgv1.MachineConfigPool, known *Homes) assignment {
	m := newMatcher(pools)
	a := assignment{Members: make([][]*Node, len(pools)), Homes: known}
	homes := make([]int32, len(nodes))
	if !sameSelectors(known, pools) {
		known = &Homes{}
	}
	if !m.recall(nodes, known, homes) || known != a.Homes {
		a.Homes = m.learn(nodes, known)
		m.recall(nodes, a.Homes, homes)
	}
	sizes := make([]int, len(pools))
	for _, home := range homes {
		if home >= 0 {
			sizes[home]++
		}
	}
	backing := make([]*Node, len(nodes))
	for pool, size := range sizes {
		a.Members[pool], backing = backing[:0:size], backing[size:]
	}
	for i, n := range nodes {
		switch home := homes[i]; home {
		case foreign:
		case conflict:
			a.Conflicts = append(a.Conflicts, Conflict{Node: n.Name, Pools: m.customNames(n.Labels)})
			a.Outside = append(a.Outside, n)
		case none:
			a.Outside = append(a.Outside, n)
		default:
			a.Members[home] = append(a.Members[home], n)
		}
	}
	slices.SortFunc(a.Conflicts, func(a, b Conflict) int { return strings.Compare(a.Node, b.Node) })
	return a
}

// isCustom reports whether a pool is neither master nor worker. The arbiter pool is custom.
func isCustom(pool string) bool { return pool != mco.MasterPool && pool != mco.WorkerPool }

func (m *matcher) home(labels Labels) int32 {
	if labels.Get(corev1.LabelOSStable) == string(corev1.Windows) {
		return foreign
	}
	master, worker, custom := int32(none), int32(none), int32(none)
	for _, pool := range m.matching(labels) {
		switch name := m.pools[pool].Name; {
		case name == mco.MasterPool:
			master = pool
		case name == mco.WorkerPool:
			worker = pool
		case custom != none:
			return conflict
		default:
			custom = pool
		}
	}
	switch {
	case master != none:
		return master
	case custom != none:
		return custom
	}
	return worker
}

func (m *matcher) customNames(labels Labels) []string {
	var names []string
	for _, pool := range m.matching(labels) {
		if name := m.pools[pool].Name; isCustom(name) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}
