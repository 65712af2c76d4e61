package rollout

import (
	"encoding/json"
	"time"
)

// Move is what we note on a node when we set its desiredConfig.
type Move struct {
	From, To string
	// At is a Unix time in milliseconds.
	At int64
	// Round is the pool's PoolState.Round at the time.
	Round int
	// Fault is set if the node was down at the time, to its Fault if it had one. The daemon leaves
	// an error standing until it succeeds, so only another error says something about To.
	Fault string
	// Blameless is true when nothing that happens to this node is the fault of To.
	Blameless bool
}

type storedMove struct {
	From      string    `json:"from"`
	To        string    `json:"to"`
	At        time.Time `json:"at"`
	Round     int       `json:"round"`
	Fault     string    `json:"fault,omitempty"`
	Blameless bool      `json:"blameless,omitempty"`
}

// String gives the value of the annotation.
func (m Move) String() string {
	// Only a year past 9999 fails to encode, and the empty note that results is read as none.
	text, _ := json.Marshal(storedMove{m.From, m.To, time.UnixMilli(m.At).UTC(), m.Round, m.Fault, m.Blameless})
	return string(text)
}

// ParseMove reads the annotation. A damaged one counts as none.
func ParseMove(text string) Move {
	if text == "" {
		return Move{}
	}
	var m storedMove
	if json.Unmarshal([]byte(text), &m) != nil || m.At.IsZero() {
		return Move{}
	}
	return Move{intern(m.From), intern(m.To), m.At.UnixMilli(), m.Round, m.Fault, m.Blameless}
}

// stamp writes a time for an annotation.
func stamp(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z") }

// ParseStamp reads a Stamp as a Unix time in milliseconds. A damaged one gives 0.
func ParseStamp(text string) int64 {
	if text == "" {
		return 0
	}
	t, err := time.Parse(time.RFC3339, text)
	if err != nil {
		return 0
	}
	return t.UnixMilli()
}
