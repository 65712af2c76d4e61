package cluster

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"

	"github.com/poolsync/poolsync/agent/state"
	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/rollout"
)

// View is one look at a cluster. All that a plan knows of the cluster comes from it.
type View struct {
	*Inventory
	State *state.State
	// Pools are those of the inventory, by name.
	Pools []*Pool
	Nodes []*rollout.Node
	// Layered names the pools that boot images which the cluster builds.
	Layered []string
	// StockController says how we know that the stock controller runs. It is empty if that is off.
	StockController string
	// Upgrade is the version that the cluster is on its way to, if Upgrading.
	Upgrade   string
	Upgrading bool

	// The rest costs more to read, and is left out of a look that only asks whether anything has changed.

	// DigestKey is nil before the first sync.
	DigestKey []byte
	// Applied are the declarations of State.Applied, or nil if they are gone.
	Applied []*decl.Object
	// Begun are those of State.Applying, likewise.
	Begun []*decl.Object
}

// PoolsOf decodes the pools of an inventory.
func PoolsOf(inventory *Inventory) ([]*Pool, error) {
	var pools []*Pool
	for _, live := range inventory.OfKind(decl.KindPool) {
		object, err := Decode[mcfgv1.MachineConfigPool](live)
		if err != nil {
			return nil, err
		}
		pools = append(pools, NewPool(object))
	}
	return pools, nil
}

// Pool gives one pool, or nil.
func (v *View) Pool(name string) *Pool {
	if at := slices.IndexFunc(v.Pools, func(pool *Pool) bool { return pool.Name == name }); at >= 0 {
		return v.Pools[at]
	}
	return nil
}

// PoolObjects gives the pools as their API type.
func (v *View) PoolObjects() []*mcfgv1.MachineConfigPool {
	objects := make([]*mcfgv1.MachineConfigPool, len(v.Pools))
	for i, pool := range v.Pools {
		objects[i] = pool.MachineConfigPool
	}
	return objects
}

// Members gives each pool's nodes.
func (v *View) Members() map[string][]*rollout.Node {
	members, _ := rollout.Assign(v.Nodes, v.PoolObjects())
	return members
}

// ConfigsOnNodes holds every config that a node runs or was sent to.
func (v *View) ConfigsOnNodes() map[string]bool {
	configs := map[string]bool{}
	for _, node := range v.Nodes {
		configs[node.CurrentConfig], configs[node.DesiredConfig] = true, true
	}
	return configs
}

// Running names the config that a pool's nodes ran when its last rollout ended.
func (v *View) Running(pool *Pool) string {
	// The target comes last: it may be drift, or a change that no node has taken.
	return cmp.Or(pool.Status.Configuration.Name, v.State.Rollout.Pools[pool.Name].Good, pool.Spec.Configuration.Name)
}

// ConfigsInPlay names the rendered MachineConfigs whose bodies a plan may need.
func (v *View) ConfigsInPlay() []string {
	names := slices.Collect(maps.Keys(v.ConfigsOnNodes()))
	for _, pool := range v.Pools {
		names = append(names, v.Running(pool), pool.Spec.Configuration.Name, v.State.Rollout.Pools[pool.Name].Target)
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" })
}

// Config gives one of the ConfigsInPlay, or nil if the cluster lacks it.
func (v *View) Config(name string) (*mcfgv1.MachineConfig, error) {
	live := v.Get(decl.ConfigRef(name))
	if live == nil || live.JSON == nil {
		return nil, nil
	}
	return Decode[mcfgv1.MachineConfig](live)
}

// Fingerprint is equal for two views that lead to the same plan.
func (v *View) Fingerprint() string {
	// It was decoded a moment ago.
	stored, _ := v.State.Encode()
	sum := sha256.Sum256(fmt.Append(stored,
		v.Stamp(), v.Layered, v.Upgrading, CountNodes(v.Members()), slices.Sorted(maps.Keys(v.ConfigsOnNodes())),
	))
	return string(sum[:])
}

// CountNodes gives the number of nodes in each pool.
func CountNodes(members map[string][]*rollout.Node) map[string]int {
	counts := make(map[string]int, len(members))
	for pool, nodes := range members {
		counts[pool] = len(nodes)
	}
	return counts
}
