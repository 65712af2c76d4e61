package nodefile

import (
	"fmt"
	"maps"
	"slices"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/document"
)

// decodeYAML gives the first document, which must be a mapping, or nil for a file without one.
// It uses our own parser for its limits, and so lets pass what only that one refuses.
func (f *file) decodeYAML() (top map[string]any, ok bool) {
	for doc, err := range document.Parse(document.Text(f.data), document.Kubectl) {
		if err != nil {
			if err.Code == decl.CodeSyntax || err.Code == decl.CodeUnexpandedTemplate {
				f.refuse(fmt.Sprintf("is not valid YAML at its line %d", err.Line), err.Fix)
			}
			return nil, false
		}
		top, ok = doc.Value.(map[string]any)
		if !ok {
			f.refuse("is not a YAML or JSON object", "write key: value lines, with a space after each colon")
		}
		return top, ok
	}
	return nil, true
}

// unknownKey gives the first key that is none of the known, or "".
func unknownKey(fields map[string]any, known words) string {
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		if !slices.Contains(known, key) {
			return fmt.Sprintf("%.60s", key)
		}
	}
	return ""
}
