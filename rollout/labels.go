package rollout

import (
	"iter"
	"maps"
	"slices"
	"strings"
	"unique"

	corev1 "k8s.io/api/core/v1"
)

// Labels is a node's labels, and a labels.Labels for selectors. Nodes that differ only in their
// host name share one copy, so that thousands cost little memory and are matched once.
type Labels struct {
	shared      unique.Handle[string] // sorted lines of key=value
	hostname    string
	hasHostname bool
}

// NewLabels packs a label map.
func NewLabels(set map[string]string) Labels {
	var lines strings.Builder
	for _, key := range slices.Sorted(maps.Keys(set)) {
		if key != corev1.LabelHostname {
			lines.WriteString(key)
			lines.WriteByte('=')
			lines.WriteString(set[key])
			lines.WriteByte('\n')
		}
	}
	hostname, has := set[corev1.LabelHostname]
	return Labels{shared: unique.Make(lines.String()), hostname: hostname, hasHostname: has}
}

// Shared is equal for nodes whose labels are equal but for the host name.
func (l Labels) Shared() unique.Handle[string] { return l.shared }

// All yields every label.
func (l Labels) All() iter.Seq2[string, string] {
	return func(yield func(key, value string) bool) {
		if l.hasHostname && !yield(corev1.LabelHostname, l.hostname) {
			return
		}
		for rest := l.lines(); rest != ""; {
			var line string
			line, rest, _ = strings.Cut(rest, "\n")
			key, value, _ := strings.Cut(line, "=")
			if !yield(key, value) {
				return
			}
		}
	}
}

func (l Labels) lines() string {
	if l.shared == (unique.Handle[string]{}) {
		return ""
	}
	return l.shared.Value()
}

// Lookup gives a label's value and whether it is there.
func (l Labels) Lookup(key string) (string, bool) {
	if key == corev1.LabelHostname {
		return l.hostname, l.hasHostname
	}
	for rest := l.lines(); rest != ""; {
		var line string
		line, rest, _ = strings.Cut(rest, "\n")
		if len(line) > len(key) && line[len(key)] == '=' && line[:len(key)] == key {
			return line[len(key)+1:], true
		}
	}
	return "", false
}

// Has reports whether the label is there.
func (l Labels) Has(key string) bool {
	_, has := l.Lookup(key)
	return has
}

// Get gives a label's value, or "".
func (l Labels) Get(key string) string {
	value, _ := l.Lookup(key)
	return value
}

// Map unpacks the labels.
func (l Labels) Map() map[string]string { return maps.Collect(l.All()) }
