package document

import (
	"bytes"
	"slices"
	"strconv"
	"sync"
	"weak"

	"go.yaml.in/yaml/v3"

	"github.com/poolsync/poolsync/internal/decl"
)

// Place is a value's position in a document. It keeps only the text, and
// parses it again when asked for a line.
type Place struct {
	source *lazyTree
	path   []string
}

// At gives the place of a field below this one.
func (p Place) At(field ...string) Place {
	return Place{source: p.source, path: slices.Concat(p.path, field)}
}

// Line gives the line of a field below the place, or of the nearest field
// above it that the document has.
func (p Place) Line(field ...string) int {
	line := 1
	if len(p.path)+len(field) > 0 {
		node := p.source.tree()
		for _, step := range slices.Concat(p.path, field) {
			var key *yaml.Node
			key, node = child(node, step)
			if node == nil {
				break
			}
			line = key.Line
		}
	}
	return p.source.line + line - 1
}

// Decode reads the whole document into a struct with yaml tags, for formats
// whose own tools let the field's type decide what a scalar means.
func (d Document) Decode(into any) *Error {
	if TooWide(d.Value) {
		return &Error{Code: decl.CodeInputLimit, Line: d.Line(), Message: TooWideMessage, Fix: "split it"}
	}
	if err := d.source.tree().Decode(into); err != nil {
		return d.DecodeError(err)
	}
	return nil
}

// Text gives the whole document as it is written, for a library that parses it again.
func (d Document) Text() []byte { return d.source.yamlText() }

// child finds a key or an index, and its value.
func child(node *yaml.Node, step string) (key, value *yaml.Node) {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	if node.Kind == yaml.SequenceNode {
		if i, err := strconv.Atoi(step); err == nil && i >= 0 && i < len(node.Content) {
			return node.Content[i], node.Content[i]
		}
		return nil, nil
	}
	var inherited []*yaml.Node
	for i := 0; i+1 < len(node.Content); i += 2 {
		switch key, value := node.Content[i], node.Content[i+1]; {
		case isMerge(key) && value.Kind == yaml.SequenceNode:
			inherited = append(inherited, value.Content...)
		case isMerge(key):
			inherited = append(inherited, value)
		case key.Value == step:
			return key, value
		}
	}
	for _, source := range inherited {
		if key, value := child(source, step); value != nil {
			return key, value
		}
	}
	return nil, nil
}

// lazyTree holds its tree weakly: a run of questions costs one parse, and the
// garbage collector still gets the memory back.
type lazyTree struct {
	part
	mutex sync.Mutex
	root  weak.Pointer[yaml.Node]
}

func (l *lazyTree) tree() *yaml.Node {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if root := l.root.Value(); root != nil {
		return root
	}
	var doc yaml.Node
	if yaml.Unmarshal(l.yamlText(), &doc) != nil || len(doc.Content) == 0 {
		return &yaml.Node{} // JSON that is not YAML: every field is at the first line
	}
	l.root = weak.Make(doc.Content[0])
	return doc.Content[0]
}

// yamlText undoes the one JSON escape in common use that the parser lacks.
func (l *lazyTree) yamlText() []byte {
	if l.text[0] != '{' {
		return l.text
	}
	return bytes.ReplaceAll(l.text, []byte(`\/`), []byte("/"))
}
