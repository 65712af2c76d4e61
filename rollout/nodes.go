package rollout

import "strings"

// What can be told of a node without its pool.

// sentByUs reports whether the node's desiredConfig is the one that we set.
func sentByUs(n *Node) bool { return n.Move.To == n.DesiredConfig && n.Move.To != "" }

// inHandshake reports whether an update has asked for the node's cordon and not had it lifted.
func inHandshake(n *Node) bool {
	return n.Requesting() || strings.HasPrefix(n.DesiredDrain, DrainPrefix)
}

// requested reports whether the daemon's last request was of this kind, and for its desired config.
func requested(n *Node, prefix string) bool {
	config, is := strings.CutPrefix(n.DesiredDrain, prefix)
	return is && config == n.DesiredConfig
}

// faultOf gives a node's Move.Fault.
func faultOf(n *Node) string {
	if !n.Degraded() && (!n.Ready || n.State != StateDone) {
		return "down"
	}
	return n.Fault()
}

// stillDown reports whether a node that was sent somewhere to heal has the same trouble as before.
func stillDown(n *Node) bool {
	return sentByUs(n) && n.Move.Fault != "" && n.Move.Fault == faultOf(n) && (n.Served == 0 || n.Degraded()) && !n.Requesting()
}

func filter(nodes []*Node, keep func(*Node) bool) []*Node {
	var kept []*Node
	for _, n := range nodes {
		if keep(n) {
			kept = append(kept, n)
		}
	}
	return kept
}

func countFunc(nodes []*Node, is func(*Node) bool) int {
	total := 0
	for _, n := range nodes {
		if is(n) {
			total++
		}
	}
	return total
}
