package rollout_test

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/poolsync/poolsync/rollout"
	"github.com/poolsync/poolsync/rollout/policy"
)

// nodeTime is how long a machine takes to reboot, unless a test says otherwise.
const nodeTime = 10 * time.Minute

type stage int

const (
	idle stage = iota
	draining
	hanging
	rebooting
	uncordoning
)

// machine is a node and a stand-in for its daemon. A version with one of these words in its name
// goes wrong: "bad" degrades the node, "refused" is irreconcilable, "hang" never finishes, and "sick"
// comes back NotReady.
type machine struct {
	*rollout.Node
	pool    string
	version int
	// seen is the version that the agent knows, and seenPool its pool.
	seen     *rollout.Node
	seenPool string

	stage        stage
	inHand, disk string
	failedOn     string
	due          time.Time
	rebootTime   time.Duration
	// empty is true once its pods are evicted; off while it has no power; drift while its disk is changed.
	empty, off, drift bool
	// immune is true when no version goes wrong on it.
	immune bool
	// stumbles makes its next update fail once before the drain, for ten seconds.
	stumbles         bool
	personsCordon    bool
	reboots, patches int
	// mayReboot is true while a commit, a rollback or the like has not yet cost it a reboot.
	mayReboot bool
}

func (w *world) addNode(name, config, pool string) *machine {
	m := &machine{Node: &rollout.Node{Name: name}, disk: config, rebootTime: nodeTime}
	m.Traits = rollout.Traits{CurrentConfig: config, DesiredConfig: config, State: rollout.StateDone, Ready: true, Created: monday.Unix() - 1e6 + int64(len(w.nodes))}
	m.relabel(pool)
	w.nodes = append(w.nodes, m)
	return m
}

// edit makes a new version of the node, as any write does.
func (m *machine) edit(change func(*rollout.Node)) {
	n := *m.Node
	m.version++
	n.ResourceVersion = strconv.Itoa(m.version)
	change(&n)
	m.Node = &n
	m.empty = m.empty && n.Cordoned
}

// relabel puts the node in a pool. More labels are given as "key=value".
func (m *machine) relabel(pool string, more ...string) {
	labels := map[string]string{rolePrefix + pool: "", "kubernetes.io/hostname": m.Name}
	switch pool {
	case "master":
		labels[rolePrefix+"control-plane"] = ""
	case "arbiter":
	default:
		labels[rolePrefix+"worker"] = ""
	}
	for _, label := range more {
		key, value, _ := strings.Cut(label, "=")
		labels[key] = value
	}
	m.pool, m.mayReboot = pool, true
	m.edit(func(n *rollout.Node) { n.Labels = rollout.NewLabels(labels) })
}

func (m *machine) setReady(ready bool, now time.Time) {
	if m.Ready != ready {
		m.edit(func(n *rollout.Node) { n.Ready, n.ReadyChanged = ready, now.Unix() })
	}
}

// power turns the machine off or on.
func (m *machine) power(on bool, now time.Time) {
	m.off = !on
	m.setReady(on && m.stage != rebooting && !m.suffers("sick", m.disk), now)
}

func (m *machine) cordon() {
	m.personsCordon = true
	m.edit(func(n *rollout.Node) { n.Cordoned = true })
}

func (m *machine) uncordon() {
	m.personsCordon = false
	m.edit(func(n *rollout.Node) { n.Cordoned = false })
}

func (m *machine) suffers(ill, config string) bool { return !m.immune && strings.Contains(config, ill) }

// trips reports whether the update in hand goes wrong in this way. An empty change never does.
func (m *machine) trips(ill string) bool { return m.inHand != m.disk && m.suffers(ill, m.inHand) }

func (m *machine) report(state, reason string) bool {
	if m.State == state && m.Reason == reason {
		return false
	}
	m.edit(func(n *rollout.Node) { n.State, n.Reason = state, reason })
	return true
}

func (m *machine) request(what string) {
	m.edit(func(n *rollout.Node) { n.DesiredDrain = what + m.inHand })
}

// step takes the daemon one step on, and reports whether it could.
func (m *machine) step(w *world) bool {
	if m.off || !m.Joined() || m.Requesting() || m.due.After(w.now) {
		return false
	}
	switch m.stage {
	case idle:
		return m.begin(w)
	case draining:
		m.apply(w)
	case hanging:
		if m.trips("hang") {
			return false
		}
		m.stage = draining
	case rebooting:
		m.stage = idle
		m.setReady(!m.suffers("sick", m.disk), w.now)
		m.conclude()
	case uncordoning:
		m.stage = idle
		m.edit(func(n *rollout.Node) { n.CurrentConfig, n.State, n.Reason = m.inHand, rollout.StateDone, "" })
	}
	return true
}

func (m *machine) begin(w *world) bool {
	switch m.inHand = m.DesiredConfig; {
	case m.drift:
		return m.report(rollout.StateDegraded, `content mismatch for file "/etc/chrony.conf"`)
	case m.Done():
		return false
	case m.trips("refused"):
		return m.report(rollout.StateUnreconcilable, "cannot reconcile "+m.inHand)
	case m.trips("bad") && m.failedOn == m.inHand && m.Degraded():
		return false // it tries again and again, to no effect
	case m.stumbles:
		m.stumbles, m.due = false, w.now.Add(10*time.Second)
		m.report(rollout.StateDegraded, "connection refused")
		return true
	case !m.Degraded():
		m.report(rollout.StateWorking, "")
	}
	if m.stage = draining; disrupts(m.disk, m.inHand) && m.Topology != "SingleReplica" {
		m.request(rollout.DrainPrefix)
	}
	return true
}

func (m *machine) apply(w *world) {
	switch m.stage = idle; {
	case m.trips("bad"):
		// Versions that differ only after a dot fail with the same words.
		what, _, _ := strings.Cut(m.inHand, ".")
		m.failedOn = m.inHand
		m.report(rollout.StateDegraded, "cannot write "+what)
	case m.trips("hang"):
		m.stage = hanging
	case disrupts(m.disk, m.inHand):
		m.reboots++
		m.stage, m.disk, m.due = rebooting, m.inHand, w.now.Add(m.rebootTime)
		m.setReady(false, w.now)
	default:
		m.disk = m.inHand
		m.conclude()
	}
}

// conclude asks for the uncordon, unless the node was given another config on the way.
func (m *machine) conclude() {
	if m.DesiredConfig == m.inHand {
		m.stage = uncordoning
		m.request(rollout.UncordonPrefix)
	}
}

// stockPass is a stand-in for the stock controller: it serves every request, and rolls unpaused pools.
func (w *world) stockPass() (changed bool) {
	for _, m := range w.nodes {
		switch {
		case !m.Requesting():
			continue
		case m.WantsDrain() && w.budgetBlocks[m.Name]:
			if m.Cordoned {
				continue
			}
			m.edit(func(n *rollout.Node) { n.Cordoned = true })
		default:
			m.personsCordon = m.personsCordon && m.WantsDrain()
			m.edit(func(n *rollout.Node) { n.Cordoned, n.LastAppliedDrain = m.WantsDrain(), n.DesiredDrain })
		}
		changed = true
	}
	for _, p := range w.pools {
		changed = !p.Object.Spec.Paused && w.stockRoll(p) || p.Object.Status.ObservedGeneration != p.Object.Generation || changed
		p.Object.Status.ObservedGeneration = p.Object.Generation
	}
	return changed
}

func (w *world) stockRoll(p *fakePool) (changed bool) {
	size, down, target := 0, 0, p.Object.Spec.Configuration.Name
	for _, m := range w.nodes {
		if m.pool != p.name {
			continue
		}
		if m.Tainted && m.DesiredConfig == target {
			m.edit(func(n *rollout.Node) {
				n.Tainted, n.Taints = false, slices.DeleteFunc(slices.Clone(n.Taints), rollout.IsUpdateTaint)
			})
			changed = true
		}
		failing := m.Degraded() && m.CurrentConfig != m.DesiredConfig
		if size++; !m.Ready || m.Cordoned || !m.Done() && (!failing || m.DesiredConfig == target) {
			down++
		}
	}
	budget, _ := policy.MaxUnavailable(p.Object, size)
	for _, m := range w.nodes {
		if down < budget && m.pool == p.name && m.Joined() && m.Ready && !m.Cordoned && m.DesiredConfig != target {
			down++
			w.started = append(w.started, m.Name)
			m.edit(func(n *rollout.Node) { n.DesiredConfig = target })
			changed = true
		}
	}
	return changed
}
