package rollout

import (
	"slices"
	"time"
)

// advance records the milestones that the pool has passed: soak, proof and completion.
func (p *pool) advance() {
	if p.state.Target == "" {
		return
	}
	if p.state.Good == "" && p.state.Started.IsZero() {
		p.state.Good = p.commonConfig()
	}
	if p.state.Halt != nil {
		return
	}
	if p.onTrial() {
		p.advanceTrial()
	}
	if p.soaking() {
		p.c.wake(p.soakEnd())
	}
	beingTried := p.onTrial() && p.tried > 0
	if beingTried || len(p.candidates)+len(p.moving)+len(p.recovering) > 0 || p.awaitsImage() {
		return
	}
	left := len(p.unfit) + len(p.failing) + len(p.joining) + len(p.foreign)
	if left == 0 {
		p.finish()
	} else if p.updated > left && p.state.Completed.IsZero() && p.tried > 0 {
		// A node that stays cordoned for weeks must not keep the last good config weeks old.
		p.state.Proven = true
	}
}

// commonConfig gives the config of this pool, other than the target, that most of its healthy nodes run.
func (p *pool) commonConfig() string {
	votes := map[string]int{}
	best := ""
	for _, n := range p.candidates {
		config := n.CurrentConfig
		if of := owner(config); (of != "" && of != p.name) || slices.Contains(p.state.Failed, config) {
			continue
		}
		votes[config]++
		if votes[config] > votes[best] || (votes[config] == votes[best] && config < best) {
			best = config
		}
	}
	return best
}

func (p *pool) finish() {
	s := &p.state
	p.complete = true
	if s.Completed.IsZero() {
		s.Completed = p.c.Now
		if s.Opened {
			p.arrivedUnseen()
		}
		if p.memory.Slowest > 0 {
			s.NodeTime = p.memory.Slowest
		}
		if !s.Started.IsZero() {
			p.event(EventCompleted, false, "", "%s on %s after %s%s", count(p.updated, "node"), s.Target, brief(p.c.Now.Sub(s.Started)), p.fromOrigin())
		}
	}
	// An empty pool proves nothing about its target.
	if p.updated > 0 {
		s.Good, s.Soaked = s.Target, true
	} else {
		s.Good = ""
	}
	if s.Override == s.Target {
		s.Override = ""
	}
	s.Failed, s.CameFrom, s.Opened, s.Unconfirmed, s.HarmlessSince = nil, nil, false, false, never
}

// onTrial reports whether the target has yet to pass its canaries or its soak. With a soak and no
// canaries, the whole pool is on trial.
func (p *pool) onTrial() bool {
	return !p.state.Soaked && (p.hasCanaries() || p.policy.Soak > 0) && p.maySteer() && !p.healing()
}

func (p *pool) hasCanaries() bool { return p.policy.Canary.Size(len(p.nodes)) > 0 }

func (p *pool) advanceTrial() {
	s, soak := &p.state, p.policy.Soak
	landed := p.tried > 0 && p.triedDone == p.tried
	if landed && s.SoakFrom.IsZero() {
		more, _ := p.nextCanaries()
		landed = len(more) == 0
	}
	switch {
	case !landed:
		s.Landed, s.SoakFrom = time.Time{}, time.Time{}
	case len(p.recovering) > 0:
		if soak > 0 && s.Landed.IsZero() {
			s.Landed = p.c.Now
		}
		p.c.wake(s.Landed.Add(soak))
	case soak == 0:
		s.Soaked = true
	case s.SoakFrom.IsZero():
		s.Landed, s.SoakFrom = time.Time{}, p.c.Now
		p.event(EventSoaking, false, "", "%s on %s must stay healthy for %s", count(p.tried, "node"), s.Target, brief(soak))
	case !p.c.Now.Before(p.soakEnd()):
		s.Soaked = true
	}
}

// soakEnd starts the soak anew for a canary that was NotReady while nobody watched.
func (p *pool) soakEnd() time.Time {
	from := p.state.SoakFrom
	if ready := time.Unix(p.lastReady, 0).UTC(); !ready.After(p.c.Now) {
		from = later(from, ready)
	}
	return from.Add(p.policy.Soak)
}

func (p *pool) soaking() bool {
	return p.onTrial() && !p.state.SoakFrom.IsZero() && p.state.Halt == nil
}

// nextCanaries gives the candidates that may yet join the trial, and how many of them.
func (p *pool) nextCanaries() (nodes []*Node, most int) {
	if !p.hasCanaries() {
		return p.candidates, len(p.candidates)
	}
	if selector := p.policy.Canary.Selector; selector != nil {
		chosen := func(n *Node) bool { return n.Name != p.c.EtcdLeader && selector.Matches(n.Labels) }
		nodes = filter(p.candidates, chosen)
		if len(nodes) > 0 || slices.ContainsFunc(p.unfit, chosen) {
			return nodes, len(nodes)
		}
	}
	most = p.policy.Canary.Size(len(p.nodes)) - p.tried
	if most <= 0 {
		return nil, 0
	}
	return p.candidates, most
}
