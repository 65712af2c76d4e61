package rollout

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

var never time.Time

// patch gives the node's one update, which is valid until the next call.
func (c *cluster) patch(n *Node, pool string) *NodeUpdate {
	i, exists := c.patched[n]
	if !exists {
		if c.patched == nil {
			c.patched = map[*Node]int{}
		}
		i, c.patched[n] = len(c.out.Updates), len(c.out.Updates)
		c.out.Updates = append(c.out.Updates, NodeUpdate{Name: n.Name, Pool: pool, ResourceVersion: n.ResourceVersion})
	}
	return &c.out.Updates[i]
}

func (p *pool) patch(n *Node) *NodeUpdate {
	p.writes = true
	return p.c.patch(n, p.name)
}

// starting reports whether this decision sets the node's desiredConfig.
func (c *cluster) starting(n *Node) bool {
	i, exists := c.patched[n]
	return exists && c.out.Updates[i].Starts
}

// send sets a node's desiredConfig. It is the only place that does.
func (p *pool) send(n *Node, to string, blameless bool) {
	move := Move{
		From: n.CurrentConfig, To: to, At: p.c.Now.UnixMilli(), Round: p.state.Round,
		Fault: faultOf(n), Blameless: blameless,
	}
	u := p.patch(n)
	u.Starts = true
	annotate(u, DesiredConfigKey, to)
	annotate(u, MoveKey, move.String())
	if n.Served != 0 {
		u.Annotations[ServedKey] = nil
	}
	p.starts++
	p.departs(n, to)
	p.c.wake(p.c.Now.Add(p.policy.NodeTimeout))
	if q := &p.c.quorum; p.controlPlane() {
		q.moving = append(q.moving, n)
		if n.Available() {
			q.down = append(q.down, n)
		}
	}
}

func annotate(u *NodeUpdate, key, value string) { set(&u.Annotations, key, &value) }

// set puts a value, or nil to delete, into a patch's annotations or labels.
func set(entries *map[string]*string, key string, value *string) {
	if *entries == nil {
		*entries = map[string]*string{}
	}
	(*entries)[key] = value
}

func hasTaint(n *Node, taint corev1.Taint) bool {
	return slices.ContainsFunc(n.Taints, func(t corev1.Taint) bool { return taint.MatchTaint(&t) })
}

// setTaint adds or removes one taint, and keeps the others.
func setTaint(u *NodeUpdate, n *Node, taint corev1.Taint, wanted bool) {
	before := n.Taints
	if u.Taints != nil {
		before = *u.Taints
	}
	after := make([]corev1.Taint, 0, len(before)+1)
	for _, t := range before {
		if !taint.MatchTaint(&t) {
			after = append(after, t)
		}
	}
	if wanted {
		after = append(after, taint)
	}
	u.Taints = &after
}
