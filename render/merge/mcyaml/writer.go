package mcyaml

import (
	"bytes"
	"encoding/json"

	"sigs.k8s.io/yaml"
)

const step = 2

// writer appends YAML. A method that meets what it cannot write gives false,
// and the nearest mapping entry above it then goes to the library.
type writer struct {
	out []byte
}

func (w *writer) indent(columns int) {
	for range columns {
		w.out = append(w.out, ' ')
	}
}

// mapping writes the members. After a dash, the first line is begun already.
func (w *writer) mapping(members []member, indent int, afterDash bool) bool {
	for i, m := range members {
		if i > 0 || !afterDash {
			w.indent(indent)
		}
		start := len(w.out)
		w.out = append(append(w.out, m.key...), ':')
		if w.value(m.value, indent) {
			continue
		}
		w.out = w.out[:start]
		if !w.entryByLibrary(m, indent) {
			return false
		}
	}
	return true
}

// value writes what follows the colon of a key that stands at indent.
func (w *writer) value(raw []byte, indent int) bool {
	switch raw[0] {
	case '{':
		members, ok := sortedMembers(raw)
		if len(members) == 0 {
			w.out = append(w.out, " {}\n"...)
			return ok
		}
		w.out = append(w.out, '\n')
		return w.mapping(members, indent+step, false)
	case '[':
		items, ok := split(raw)
		if len(items) == 0 {
			w.out = append(w.out, " []\n"...)
			return ok
		}
		w.out = append(w.out, '\n')
		return w.sequence(items, indent)
	}
	w.out = append(w.out, ' ')
	return w.scalar(raw, indent+step)
}

func (w *writer) sequence(items [][]byte, indent int) bool {
	for _, item := range items {
		w.indent(indent)
		w.out = append(w.out, "- "...)
		if item[0] != '{' {
			if !w.scalar(item, indent+step) {
				return false
			}
			continue
		}
		members, _ := sortedMembers(item)
		if len(members) == 0 {
			return false
		}
		if written := w.mapping(members, indent+step, true); !written {
			return false
		}
	}
	return true
}

func (w *writer) scalar(raw []byte, indent int) bool {
	if raw[0] != '"' {
		return isBare(raw) && w.line(raw)
	}
	text := raw[1 : len(raw)-1]
	if len(text) == 0 {
		return w.line(raw)
	}
	if bytes.IndexByte(text, '\\') >= 0 {
		var unescaped string
		// The library does not know the escape \/.
		if bytes.Contains(raw, []byte(`\/`)) {
			return false
		}
		if err := json.Unmarshal(raw, &unescaped); err != nil {
			return false
		}
		text = []byte(unescaped)
	}
	if isPlain(text) {
		return w.line(text)
	}
	return isLiteral(text) && w.literal(text, indent)
}

func (w *writer) line(text []byte) bool {
	w.out = append(append(w.out, text...), '\n')
	return true
}

func (w *writer) literal(text []byte, indent int) bool {
	text, ended := bytes.CutSuffix(text, []byte("\n"))
	header := "|-\n"
	if ended {
		header = "|\n"
	}
	w.out = append(w.out, header...)
	for line := range bytes.SplitSeq(text, []byte("\n")) {
		if len(line) > 0 {
			w.indent(indent)
		}
		w.line(line)
	}
	return true
}

// entryByLibrary has the library write one entry. Where it folds lines depends
// on the column, so the entry is nested as deep as it will stand.
func (w *writer) entryByLibrary(m member, indent int) bool {
	depth := indent / step
	nested := bytes.Join([][]byte{
		bytes.Repeat([]byte(`{"a":`), depth), []byte(`{"`), m.key, []byte(`":`), m.value, bytes.Repeat([]byte("}"), depth+1),
	}, nil)
	text, err := yaml.JSONToYAML(nested)
	if err != nil {
		return false
	}
	for range depth {
		_, text, _ = bytes.Cut(text, []byte("\n"))
	}
	w.out = append(w.out, text[indent:]...)
	return true
}
