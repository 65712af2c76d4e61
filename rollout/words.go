package rollout

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// maxNamed bounds the nodes that one line names.
const maxNamed = 3

func waitFor(reason, format string, args ...any) *Wait {
	return &Wait{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// count gives "1 node" or "2 nodes".
func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return strconv.Itoa(n) + " " + noun + "s"
}

// list describes the first few nodes and counts the rest.
func list(nodes []*Node, describe func(*Node) string) string {
	parts := make([]string, 0, maxNamed)
	for _, n := range nodes[:min(len(nodes), maxNamed)] {
		parts = append(parts, describe(n))
	}
	text := strings.Join(parts, ", ")
	if len(nodes) > maxNamed {
		text += fmt.Sprintf(" and %d more", len(nodes)-maxNamed)
	}
	return text
}

func names(nodes []*Node) string {
	return list(nodes, func(n *Node) string { return n.Name })
}

// describeDown says of each node why it is not in service.
func (p *pool) describeDown(nodes []*Node) string {
	return list(nodes, func(n *Node) string {
		switch {
		case !n.Joined():
			return n.Name + " has not joined"
		case p.isDrifted(n):
			return n.Name + " has drifted"
		case n.Degraded():
			return n.Name + " is degraded"
		case !n.Done() || p.c.starting(n):
			return n.Name + " is updating"
		case !n.Ready:
			return n.Name + " is not ready"
		case n.Cordoned:
			return n.Name + " is cordoned"
		case n.Layered:
			return n.Name + " runs a layered image"
		case p.c.bootPool(n, p) != nil:
			return n.Name + " booted for another pool"
		}
		return n.Name + " is updating"
	})
}

// when writes a time in the pool's zone.
func (p *pool) when(t time.Time) string {
	return t.In(p.policy.Calendar.Zone).Format("Mon 2006-01-02 15:04 MST")
}

// brief writes "1h" for 1h0m0s.
func brief(d time.Duration) string {
	text := d.Round(time.Second).String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}
