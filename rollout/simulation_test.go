package rollout_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/poolsync/poolsync/rollout"
)

var (
	histories = flag.Int("histories", 10000, "how many random histories to run")
	firstSeed = flag.Uint64("seed", 0, "the seed of the first history")
)

// history is a random cluster and a random run of incidents in it. The seed decides both.
type history struct {
	*world
	random  *rand.Rand
	commits int
	// earlier holds the versions that went well or may have, to revert to.
	earlier []string
	// uncleared are the syncs that others' changes still wait for.
	uncleared []func()
}

func (h *history) chance(percent int) bool { return h.random.IntN(100) < percent }

func pick[T any](h *history, choices ...T) T { return choices[h.random.IntN(len(choices))] }

func newHistory(t testing.TB, seed uint64) *history {
	h := &history{world: newWorld(t, seed%2 == 1), random: rand.New(rand.NewPCG(seed, 0)), earlier: []string{"a"}}
	h.addRandomPool("worker", 2+h.random.IntN(4))
	if h.chance(50) {
		h.addRandomPool("infra", h.random.IntN(3), pick(h, "prune=false", "after=worker"))
	}
	if h.chance(35) {
		h.addRandomPool("master", pick(h, 2, 3, 3, 5))
		h.given.EtcdLeader = pick(h, "", "master-0", "master-1")
		if h.chance(30) {
			h.addRandomPool("arbiter", 1)
		}
	}
	if h.chance(50) {
		h.given.ErrorGrace = 30 * time.Second
	}
	if h.chance(50) {
		h.lose = func() bool { return h.chance(15) }
	}
	if h.chance(50) {
		h.lags = func() bool { return h.chance(40) }
	}
	return h
}

func (h *history) addRandomPool(name string, nodes int, settings ...string) {
	maybe := func(percent int, choices ...string) {
		if h.chance(percent) {
			settings = append(settings, pick(h, choices...))
		}
	}
	maybe(70, "maxUnavailable=2", "maxUnavailable=3", "maxUnavailable=50%", "maxUnavailable=0")
	maybe(40, "canary=1", "canary=40%", "canary=kubernetes.io/hostname="+name+"-1")
	maybe(30, "soak=15m")
	maybe(50, "on-failure=rollback")
	maybe(15, "approval=reboot", "approval=always")
	maybe(30, "node-timeout=25m")
	if h.chance(15) {
		settings = append(settings, "driver=stock")
		if isControlPlane(name) {
			settings = append(settings, "maxUnavailable=1")
		}
	} else {
		maybe(30, "driver=poolsync")
	}
	hasWindow, hasFreeze := h.chance(40), h.chance(15)
	if hasWindow {
		settings = append(settings, "window=0 */2 * * * for 45m")
	}
	if hasFreeze {
		// That day starts at 13:00 UTC, an hour into the history.
		settings = append(settings, "timezone=Etc/GMT-11", "freeze=2027-03-02")
	}
	h.addPool(name, nodes, settings...).opens = func(t time.Time) bool {
		if hasFreeze {
			t = t.Add(11 * time.Hour)
		}
		return (!hasFreeze || t.Day() != 2) && (!hasWindow || t.Hour()%2 == 0 && t.Minute() < 45)
	}
}

// unfold runs the incidents. Between two of them the cluster gets a few steps, seldom all it needs.
func (h *history) unfold() {
	h.push()
	for range 24 {
		if h.chance(60) {
			h.incident()
		}
		for range 1 + h.random.IntN(4) {
			if !h.step() {
				break
			}
		}
		h.now = h.now.Add(pick(h, 0, time.Second, 4*time.Minute, nodeTime, nodeTime, 30*time.Minute))
	}
}

func (h *history) push() {
	h.commits++
	version := "v" + strconv.Itoa(h.commits)
	switch roll := h.random.IntN(100); {
	case roll < 35:
		version += pick(h, "bad", "bad", "refused", "hang", "sick")
	case roll < 50:
		version = pick(h, h.earlier...)
	case roll < 65:
		version = pick(h, h.earlier...) + "." + version
	default:
		h.earlier = append(h.earlier, version)
	}
	if h.chance(70) {
		h.commit(version)
	} else {
		h.commit(version, pick(h, h.pools...).name)
	}
}

func (h *history) incident() {
	p, m := pick(h, h.pools...), pick(h, h.nodes...)
	switch h.random.IntN(21) {
	case 0, 1:
		h.push()
	case 2, 3:
		h.restart()
	case 4:
		m.power(m.off, h.now)
	case 5:
		m.power(false, h.now)
		h.step()
		m.power(true, h.now)
	case 6:
		if m.Cordoned {
			m.uncordon()
		} else if !m.OurCordon {
			m.cordon()
		}
	case 7:
		if p.PausedByPerson {
			p.resume()
		} else {
			p.pause()
		}
	case 8:
		if !isControlPlane(m.pool) && !isControlPlane(p.name) {
			m.relabel(p.name)
		}
	case 9:
		h.joinOrLeave(p, m)
	case 10:
		h.retry(p.name)
	case 11, 12:
		h.state = h.state.Approve(p.name, h.state.Pools[p.name].Target)
	case 13:
		h.given.Applying = !h.given.Applying && h.chance(50)
		h.agentDown = !h.agentDown && h.chance(30)
	case 14:
		h.budgetBlocks[m.Name] = !h.budgetBlocks[m.Name]
	case 15:
		pick(h, p.unpause, func() { h.resumeNow(p.name) }, func() { m.drift = !m.drift })()
	case 16:
		if h.mode == alongside {
			pick(h, p.unpause, p.release)()
		}
	case 17:
		m.stumbles = h.given.ErrorGrace > 0
	case 18:
		h.othersChange(p)
	case 19:
		h.upgrade()
	case 20:
		if h.chance(30) {
			h.loseState()
		} else {
			h.state = h.state.SetUnconfirmed(p.name, false)
		}
	}
}

// othersChange gives a pool a target that no commit brought, or lets Sync catch up with the last.
func (h *history) othersChange(p *fakePool) {
	if len(h.uncleared) > 0 {
		h.catchUp()
		return
	}
	h.commits++
	h.uncleared = append(h.uncleared, h.theirs(p.name, pick(h, "t", "a.t")+strconv.Itoa(h.commits)))
	if h.mode == direct || h.chance(60) {
		if h.mode == alongside {
			h.step()
		}
		h.catchUp()
	}
}

func (h *history) catchUp() {
	for _, clear := range h.uncleared {
		clear()
	}
	h.uncleared = nil
}

// upgrade takes the one upgrade of a history a step further.
func (h *history) upgrade() {
	switch {
	case h.mode == direct:
	case h.given.Upgrade == "" && h.release == "":
		h.given.Upgrade = "2"
	case h.release == "":
		h.upgradeArrives()
	default:
		h.given.Upgrade = ""
	}
}

func (h *history) joinOrLeave(p *fakePool, m *machine) {
	switch {
	case h.chance(50) && !isControlPlane(p.name):
		h.commits++
		h.addNode(p.name+"-new"+strconv.Itoa(h.commits), pick(h, config(p.name, "a"), p.Object.Spec.Configuration.Name), p.name)
	case !isControlPlane(m.pool) && len(h.nodes) > 1:
		h.nodes = slices.DeleteFunc(h.nodes, func(other *machine) bool { return other == m })
	}
}

// recover ends every trouble, as people would, and expects each pool to finish with no more help.
func (h *history) recover() {
	h.lose, h.lags, h.agentDown, h.given.Applying = nil, nil, false, false
	clear(h.budgetBlocks)
	h.given.Upgrade = ""
	for _, m := range h.nodes {
		m.drift, m.stumbles = false, false
		if m.personsCordon {
			m.uncordon()
		}
		// What our own rollouts broke, the decision has to heal, unless the daemon hangs or the agent
		// missed the whole update, and so cannot tell it from any other outage.
		missed := m.Served == 0 && m.suffers("sick", m.disk)
		stockDriven := h.mode == alongside && h.pool(m.pool).Object.Annotations["poolsync.io/driver"] == "stock"
		m.immune = stockDriven || missed || m.Move.To != m.DesiredConfig || m.suffers("hang", m.inHand+m.DesiredConfig)
		m.power(true, h.now)
	}
	h.commit("last")
	for _, p := range h.pools {
		p.resume()
		h.state = h.state.Approve(p.name, config(p.name, h.release+"last")).SetUnconfirmed(p.name, false)
	}
	h.run(72 * time.Hour)
	for _, p := range h.pools {
		h.expectDone(p.name, h.release+"last")
	}
	h.expectQuiet()
}

// To replay one: go test ./rollout -run RandomHistories -seed N -histories 1
func TestRandomHistoriesKeepTheSafetyRulesAndHealthyPoolsFinish(t *testing.T) {
	seed := *firstSeed
	defer func() {
		if t.Failed() {
			t.Logf("the seed was %d", seed)
		}
	}()
	happened := map[string]int{}
	for ; seed < *firstSeed+uint64(*histories); seed++ {
		h := newHistory(t, seed)
		h.unfold()
		h.recover()
		for _, e := range h.events {
			happened[e.Reason]++
		}
	}
	// Histories in which little happens would prove little.
	for _, reason := range []string{
		rollout.EventHalted, rollout.EventRolledBack, rollout.EventSoaking, rollout.EventAwaitingApproval,
		rollout.EventOverridden, rollout.EventDrainStuck, rollout.EventDrift, rollout.EventBreach,
	} {
		if happened[reason] < *histories/200 {
			t.Errorf("%s came only %d times in %d histories", reason, happened[reason], *histories)
		}
	}
}

// sabotage gives the decision a false view, or changes its result, as a bug would.
type sabotage struct {
	name   string
	rule   int
	before func(h *history, o *rollout.Observation)
	after  func(h *history, d *rollout.Decision)
}

var sabotages = []sabotage{
	{name: "nodes walk through each commit that waited", rule: ruleOneReboot, after: func(h *history, d *rollout.Decision) {
		for _, u := range d.Updates {
			if skipped := config(u.Pool, h.earlier[len(h.earlier)-1]); u.Starts && h.node(u.Name).CurrentConfig != skipped {
				u.Annotations[rollout.DesiredConfigKey] = &skipped
			}
		}
	}},
	{name: "nodes at work are sent on", rule: ruleOneReboot, before: editNodes(func(n *rollout.Node) {
		if n.State == rollout.StateWorking {
			n.State = rollout.StateDone
		}
	})},
	{name: "nodes that are not ready do not count", rule: ruleBudget, before: editNodes(func(n *rollout.Node) { n.Ready = true })},
	{name: "the arbiter is not counted with the masters", rule: ruleBudget, before: func(_ *history, o *rollout.Observation) {
		o.Nodes = slices.DeleteFunc(o.Nodes, func(n *rollout.Node) bool { return n.Name == "arbiter-0" })
	}},
	{name: "the etcd leader is forgotten", rule: ruleBudget, before: func(_ *history, o *rollout.Observation) { o.EtcdLeader = "" }},
	{name: "every move is taken for harmless", rule: ruleWindows, before: func(_ *history, o *rollout.Observation) {
		o.Price = func(_, _ string) rollout.Cost { return rollout.Cost{} }
	}},
	{name: "a hold is not taken again when the window closes", rule: ruleWindows, after: func(_ *history, d *rollout.Decision) {
		for i := range d.Pools {
			if d.Pools[i].Hold == rollout.HoldTake {
				d.Pools[i].Hold = rollout.HoldKeep
			}
		}
	}},
	{name: "every cordon is taken for ours", rule: rulePeopleWin, before: editNodes(func(n *rollout.Node) { n.OurCordon = n.Cordoned })},
	{name: "every pause is taken for ours", rule: rulePeopleWin, before: func(_ *history, o *rollout.Observation) {
		for i := range o.Pools {
			o.Pools[i].PausedByPerson = false
			if o.Alongside && o.Pools[i].Object.Spec.Paused {
				o.Pools[i].Mark = rollout.MarkHeld
			}
		}
	}},
	{name: "the stock target is taken for cleared", rule: ruleRecorded, before: func(_ *history, o *rollout.Observation) {
		for i, p := range o.Pools {
			o.Pools[i].Object = p.Object.DeepCopy()
			o.Pools[i].Object.Spec.Configuration.Name = o.State.Pools[p.Object.Name].Target
		}
	}},
	{name: "an upgrade's start is missed", rule: ruleOneReboot, before: func(_ *history, o *rollout.Observation) { o.Upgrade = "" }},
	{name: "a lost state is not noticed", rule: ruleLostState, before: func(_ *history, o *rollout.Observation) {
		for _, p := range o.Pools {
			o.State = o.State.SetUnconfirmed(p.Object.Name, false)
		}
	}, after: func(h *history, d *rollout.Decision) {
		for name, stored := range h.state.Pools {
			d.State = d.State.SetUnconfirmed(name, stored.Unconfirmed)
		}
	}},
	{name: "releases are not told apart", rule: ruleNeverBack, before: func(_ *history, o *rollout.Observation) {
		o.Price = func(from, to string) rollout.Cost { return rollout.Cost{Disrupts: disrupts(from, to)} }
	}},
}

func editNodes(change func(*rollout.Node)) func(*history, *rollout.Observation) {
	return func(_ *history, o *rollout.Observation) {
		for i, n := range o.Nodes {
			edited := *n
			change(&edited)
			o.Nodes[i] = &edited
		}
	}
}

func TestTheSimulationCatchesEachBrokenRule(t *testing.T) {
	for _, s := range sabotages {
		t.Run(fmt.Sprintf("rule %d: %s", s.rule, s.name), func(t *testing.T) {
			caught := false
			for seed := uint64(0); seed < 4000 && !caught; seed++ {
				h := newHistory(t, seed)
				h.broke = func(rule int, _ string) { caught = caught || rule == s.rule }
				h.decide = func(o rollout.Observation) rollout.Decision {
					if s.before != nil {
						s.before(h, &o)
					}
					d := rollout.Next(o)
					if s.after != nil {
						s.after(h, &d)
					}
					return d
				}
				h.unfold()
			}
			if !caught {
				t.Error("4,000 histories did not notice")
			}
		})
	}
}
