package rollout

import (
	"slices"
	"strings"
	"time"
)

// Drained tells the daemon that its node is empty, if the cordon and the request still stand.
func Drained(n *Node, now time.Time) NodeUpdate {
	u := NodeUpdate{Name: n.Name, ResourceVersion: n.ResourceVersion}
	if n.WantsDrain() && n.Cordoned {
		acknowledge(&u, n, now)
	}
	return u
}

// acknowledge makes the two drain annotations equal, which lets the daemon go on, whatever it asked for.
func acknowledge(u *NodeUpdate, n *Node, now time.Time) {
	annotate(u, LastAppliedDrainKey, n.DesiredDrain)
	annotate(u, ServedKey, stamp(now))
}

// serveRequests answers the daemons in direct mode. No pause, halt or window holds it up: a daemon
// that asks has begun, and cannot be called off.
func (c *cluster) serveRequests() {
	for i := range c.pools {
		p := &c.pools[i]
		emptied := countFunc(p.down, func(n *Node) bool { return n.Cordoned && inHandshake(n) })
		for _, n := range p.down {
			if gone := c.quorum.forbidDrain(n); gone != nil {
				if p.state.Halt == nil {
					p.wait = p.quorumWait(gone)
				}
				continue
			}
			if n.WantsDrain() && !n.Cordoned {
				// Whoever else sets desiredConfig has checked no budget.
				emptied++
				if emptied > p.budget && !sentByUs(n) {
					continue
				}
			}
			p.writes = c.serve(n, p.name) || p.writes
		}
	}
	// A node that lost its pool on the way must still get to the end of it.
	slices.SortFunc(c.outside, ByName)
	for _, n := range c.outside {
		if (sentByUs(n) || n.OurCordon) && c.quorum.forbidDrain(n) == nil {
			c.serve(n, "")
		}
	}
}

// serve takes a node's handshake one step on, and reports whether there was one to take.
func (c *cluster) serve(n *Node, pool string) bool {
	switch {
	case n.WantsDrain() && c.SingleNode:
		// Pods have nowhere to go. The daemon asks only if it was not told the topology.
		acknowledge(c.patch(n, pool), n, c.Now)
	case n.WantsDrain() && n.Cordoned:
		c.out.Drains = append(c.out.Drains, Drain{Node: n.Name, Pool: pool, Request: n.DesiredDrain})
	case n.WantsDrain():
		u := c.patch(n, pool)
		u.Unschedulable = new(true)
		annotate(u, CordonKey, "true")
	case n.Requesting() && strings.HasPrefix(n.DesiredDrain, UncordonPrefix):
		u := c.patch(n, pool)
		acknowledge(u, n, c.Now)
		liftOurCordon(u, n)
	case n.OurCordon && (n.Done() || !n.Cordoned):
		// The update ended without a request, or a person lifted our cordon and the next is theirs.
		liftOurCordon(c.patch(n, pool), n)
	default:
		return false
	}
	return true
}

func liftOurCordon(u *NodeUpdate, n *Node) {
	if !n.OurCordon {
		return
	}
	set(&u.Annotations, CordonKey, nil)
	if n.Cordoned {
		u.Unschedulable = new(false)
	}
}
