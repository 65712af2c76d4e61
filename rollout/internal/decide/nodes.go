package decide

import "github.com/poolsync/poolsync/rollout/internal/model"

func filter(nodes []*model.Node, keep func(*model.Node) bool) []*model.Node {
	var kept []*model.Node
	for _, n := range nodes {
		if keep(n) {
			kept = append(kept, n)
		}
	}
	return kept
}

func countFunc(nodes []*model.Node, is func(*model.Node) bool) int {
	total := 0
	for _, n := range nodes {
		if is(n) {
			total++
		}
	}
	return total
}
