package state

import (
	"cmp"
	"slices"
	"time"
)

// maxVisits keeps the compressed history well inside one ConfigMap.
const maxVisits = 10_000

// Visit is one node reaching one config.
type Visit struct {
	Node     string    `json:"node"`
	Pool     string    `json:"pool"`
	Config   string    `json:"config"`
	Commit   string    `json:"commit"`
	Started  time.Time `json:"started,omitzero"`
	Finished time.Time `json:"finished"`
}

// VisitKey is the same for two reports of one visit.
type VisitKey struct {
	node, config string
	started      int64
}

// Key identifies the visit.
func (v Visit) Key() VisitKey { return VisitKey{v.Node, v.Config, v.Started.Unix()} }

// History holds the latest visits, oldest first.
type History struct {
	Format int     `json:"format"`
	Visits []Visit `json:"visits"`
}

// DecodeHistory reads a stored history, which may be empty.
func DecodeHistory(data []byte) (*History, error) {
	history := &History{Format: Format}
	if len(data) == 0 {
		return history, nil
	}
	return history, decompress(data, history)
}

// Encode compresses the history.
func (h *History) Encode() ([]byte, error) { return compress(h) }

// Add takes in the visits that are new, and says whether there were any.
func (h *History) Add(visits []Visit) bool {
	known := make(map[VisitKey]bool, len(h.Visits))
	latest := map[string]string{}
	for _, visit := range h.Visits {
		known[visit.Key()], latest[visit.Node] = true, visit.Config
	}
	before := len(h.Visits)
	for _, visit := range visits {
		// A visit that nobody saw begin is only news if the node was last known elsewhere.
		nothingNew := known[visit.Key()] || (visit.Started.IsZero() && latest[visit.Node] == visit.Config)
		if !nothingNew {
			known[visit.Key()], latest[visit.Node] = true, visit.Config
			h.Visits = append(h.Visits, visit)
		}
	}
	added := len(h.Visits) > before
	slices.SortStableFunc(h.Visits, func(a, b Visit) int {
		return cmp.Or(a.Finished.Compare(b.Finished), cmp.Compare(a.Node, b.Node))
	})
	h.Visits = h.Visits[max(0, len(h.Visits)-maxVisits):]
	return added
}
