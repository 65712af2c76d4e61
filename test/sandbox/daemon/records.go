package daemon

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/poolsync/poolsync/test/sandbox/internal/kube"
)

// Move is a node being sent to a config, or reaching it. Joining is neither.
type Move struct {
	Node, From, Config string
	// At is when the watch showed it.
	At time.Time
}

// Update is a config being applied to a node. One that fails before that is none.
type Update struct {
	Node, From, Config string
	// Action is what the node paid. A single node skips the drain in it.
	Action Action
	// At is when the files were written, just before any reboot.
	At time.Time
}

type records struct {
	updates       []Update
	sent, reached []Move
	reboots       map[string]int
	undrained     []string
	availability  []availability
}

// availability is the moment at which a node went down or came back.
type availability struct {
	node string
	down bool
}

func isDown(node *corev1.Node) bool {
	if node == nil {
		return false
	}
	updating := kube.HasJoined(node) && !kube.IsDone(node)
	return updating || !kube.IsReady(node)
}

// record is given every version of every node, in the order of writing.
func (d *Daemon) record(before, after *corev1.Node) {
	move := func(annotation string) []Move {
		if before == nil || after == nil || !kube.HasJoined(before) || before.Annotations[annotation] == after.Annotations[annotation] {
			return nil
		}
		return []Move{{Node: after.Name, From: before.Annotations[annotation], Config: after.Annotations[annotation], At: time.Now()}}
	}
	sent := move(kube.DesiredConfig)

	d.mu.Lock()
	d.records.sent = append(d.records.sent, sent...)
	d.records.reached = append(d.records.reached, move(kube.CurrentConfig)...)
	if isDown(before) != isDown(after) {
		d.records.availability = append(d.records.availability, availability{cmp.Or(after, before).Name, isDown(after)})
	}
	onSent := d.onSent
	d.mu.Unlock()

	if sent != nil && onSent != nil {
		onSent(sent[0])
	}
}

func (d *Daemon) recordReboot(node string, undrained bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.records.reboots == nil {
		d.records.reboots = map[string]int{}
	}
	d.records.reboots[node]++
	if undrained {
		d.records.undrained = append(d.records.undrained, node)
	}
}

func (d *Daemon) recordUpdate(update Update) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.records.updates = append(d.records.updates, update)
}

// Updates gives what the nodes, or all nodes, have applied and what it cost them, in order.
func (d *Daemon) Updates(nodes ...string) []Update {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(d.records.updates), func(u Update) bool { return len(nodes) > 0 && !slices.Contains(nodes, u.Node) })
}

// OnSent sets a function to call whenever a node's desired config changes,
// before its daemon acts. No node is watched until the function returns.
func (d *Daemon) OnSent(hook func(Move)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.onSent = hook
}

// ResetRecords forgets all that was recorded. Nodes that are down still count.
func (d *Daemon) ResetRecords() {
	d.mu.Lock()
	defer d.mu.Unlock()
	down := map[string]bool{}
	for _, change := range d.records.availability {
		down[change.node] = change.down
	}
	d.records = records{}
	for node := range down {
		if down[node] {
			d.records.availability = append(d.records.availability, availability{node, true})
		}
	}
}

// Reboots counts the reboots of the nodes, or with no names of all nodes.
func (d *Daemon) Reboots(nodes ...string) (total int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for node, count := range d.records.reboots {
		if len(nodes) == 0 || slices.Contains(nodes, node) {
			total += count
		}
	}
	return total
}

// Undrained names a node for each time that it rebooted while uncordoned or
// with pods left to evict. The node of a single-node cluster may.
func (d *Daemon) Undrained() []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.records.undrained)
}

// Sent gives each change of the desired config of the nodes, or of all nodes, in order.
func (d *Daemon) Sent(nodes ...string) []Move {
	d.mu.Lock()
	defer d.mu.Unlock()
	return movesOf(d.records.sent, nodes)
}

// Reached gives each change of the current config of the nodes, or of all nodes, in order.
func (d *Daemon) Reached(nodes ...string) []Move {
	d.mu.Lock()
	defer d.mu.Unlock()
	return movesOf(d.records.reached, nodes)
}

func movesOf(moves []Move, nodes []string) []Move {
	return slices.DeleteFunc(slices.Clone(moves), func(m Move) bool { return len(nodes) > 0 && !slices.Contains(nodes, m.Node) })
}

// Members names the nodes that are now in any of the pools.
func (d *Daemon) Members(pools ...string) (nodes []string) {
	membership := d.membership.Load()
	for _, node := range d.options.Nodes.List() {
		if pool := membership.PoolOf(node); pool != nil && slices.Contains(pools, pool.Name) {
			nodes = append(nodes, node.Name)
		}
	}
	return nodes
}

// MaxUnavailable is MaxUnavailableOf the pools' Members.
func (d *Daemon) MaxUnavailable(pools ...string) int {
	return d.MaxUnavailableOf(d.Members(pools...)...)
}

// MaxUnavailableOf gives the most of these nodes that were ever down together.
// A node is down while it is cordoned, unhealthy, or not Done at its desired config.
func (d *Daemon) MaxUnavailableOf(nodes ...string) (peak int) {
	counted := sets.New(nodes...)
	d.mu.Lock()
	defer d.mu.Unlock()
	down := 0
	for _, change := range d.records.availability {
		switch {
		case !counted.Has(change.node):
		case change.down:
			down++
			peak = max(peak, down)
		default:
			down--
		}
	}
	return peak
}
