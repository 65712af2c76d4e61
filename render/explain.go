package render

import "github.com/poolsync/poolsync/render/internal/explain"

type (
	// Explanation traces one thing on a pool's nodes to its declarations.
	Explanation = explain.Explanation
	// Claim is one object's wish for the thing explained.
	Claim = explain.Claim
)

// What can become of a claim.
const (
	Wins  = explain.Wins
	Adds  = explain.Adds
	Loses = explain.Loses
)

// Explain says which declarations set a thing on a pool, and which of them
// lost. The name is a file's path, a unit's name, or a kubelet setting such as
// "maxPods" or "evictionHard.memory.available".
func Explain(r *Result, pool, name string) (*Explanation, error) {
	return explain.Explain(r, pool, name)
}
