package rollout

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolsync/poolsync/internal/mco"
)

const (
	masterRole       = "node-role.kubernetes.io/master"
	controlPlaneRole = "node-role.kubernetes.io/control-plane"
	workerRole       = "node-role.kubernetes.io/worker"

	// maxChores bounds the patches of one decision that no node waits for, so that thousands of
	// taints do not stand between one node's end and the next one's start.
	maxChores = 100
)

var masterTaint = corev1.Taint{Key: masterRole, Effect: corev1.TaintEffectNoSchedule}

// tidyNodes keeps taints, role labels and the topology annotation right. Beside the stock
// controller that is left to it, but for the pools that we hold: it skips those.
func (c *cluster) tidyNodes() {
	for i := range c.pools {
		p := &c.pools[i]
		// The stock controller leaves a pool's nodes to us only once it has seen a pause that stays.
		leftToUs := !c.Watching && p.held() && p.hold == HoldKeep && !p.pauseUnseen()
		if c.Alongside && !leftToUs {
			continue
		}
		add, keep := p.taintsWanted()
		for _, n := range p.nodes {
			if n.Joined() {
				p.tidy(n, add, keep)
			}
		}
		for _, n := range p.foreign {
			p.labelForBootPool(n)
		}
	}
	for _, n := range c.outside {
		if n.Tainted && !c.Alongside {
			setTaint(c.patch(n, ""), n, updateTaint, false)
		}
	}
}

// taintsWanted says whether waiting nodes get the update taint, and whether they keep it. It goes on
// once the canaries have passed, since it would crowd pods onto them, and comes off in a long wait.
func (p *pool) taintsWanted() (add, keep bool) {
	underWay := !p.state.Started.IsZero() && p.state.Completed.IsZero() && !p.halted()
	if !underWay || (p.onTrial() && p.hasCanaries()) {
		return false, false
	}
	if p.wait != nil {
		return false, p.passing || p.wait.Reason == ReasonQuorum
	}
	busy := p.starts+len(p.moving)+len(p.recovering) > 0
	return busy && p.control == Steered && p.maySteer(), busy
}

func (p *pool) tidy(n *Node, addTaint, keepTaint bool) {
	c := p.c
	if n.Tainted || addTaint {
		waits := n.DesiredConfig != p.state.Target && (p.starts == 0 || !c.starting(n))
		due := addTaint && n.Available() && p.moveDisrupts(n)
		wanted := waits && (due || (n.Tainted && keepTaint))
		if wanted != n.Tainted && p.mayTidy(n) {
			setTaint(p.patch(n), n, updateTaint, wanted)
		}
	}
	if c.Topology != "" && n.Topology != c.Topology && p.doesChores() && p.mayTidy(n) {
		annotate(p.patch(n), TopologyKey, c.Topology)
	}
	if c.Alongside {
		return
	}
	if n.OurCordon && n.Available() && p.mayTidy(n) {
		liftOurCordon(p.patch(n), n)
	}
	if p.name == mco.MasterPool {
		p.tidyMaster(n)
	}
}

// doesChores is false for a pause that is not ours, as it is for the stock controller.
func (p *pool) doesChores() bool { return !p.Object.Spec.Paused || (p.c.Alongside && p.held()) }

func (p *pool) tidyMaster(n *Node) {
	if !n.Labels.Has(controlPlaneRole) {
		set(&p.patch(n).Labels, controlPlaneRole, new(""))
	}
	if p.c.MastersSchedulable == nil {
		return
	}
	schedulable := *p.c.MastersSchedulable
	if isWorker := n.Labels.Has(workerRole); schedulable && !isWorker {
		set(&p.patch(n).Labels, workerRole, new(""))
	} else if !schedulable && isWorker {
		set(&p.patch(n).Labels, workerRole, nil)
	}
	if hasTaint(n, masterTaint) == schedulable {
		setTaint(p.patch(n), n, masterTaint, !schedulable)
	}
}

// labelForBootPool puts a new node into the custom pool whose config it booted with.
func (p *pool) labelForBootPool(n *Node) {
	owner := p.c.bootPool(n, p)
	if owner == nil || !p.doesChores() || !p.mayTidy(n) {
		return
	}
	u := p.patch(n)
	for key, value := range owner.Object.Spec.NodeSelector.MatchLabels {
		set(&u.Labels, key, &value)
	}
	annotate(u, PoolLabelsKey, "")
}

// mayTidy reports whether a chore can be done for a node now. It is free in a patch that goes anyway.
func (p *pool) mayTidy(n *Node) bool {
	c := p.c
	if _, free := c.patched[n]; free {
		return true
	}
	if c.chores == maxChores {
		p.writes = true
		c.wake(c.Now.Add(time.Second))
		return false
	}
	c.chores++
	return true
}
