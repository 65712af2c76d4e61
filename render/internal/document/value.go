package document

import (
	"strconv"
	"strings"
)

// Get gives a field of a decoded value, or the zero T if it is missing or of
// another type. A step into a list is an index.
func Get[T any](value any, field ...string) T {
	for _, step := range field {
		switch parent := value.(type) {
		case map[string]any:
			value = parent[step]
		case []any:
			value = nil
			if i, err := strconv.Atoi(step); err == nil && i >= 0 && i < len(parent) {
				value = parent[i]
			}
		default:
			value = nil
		}
	}
	typed, _ := value.(T)
	return typed
}

// FieldName writes a field as people do: spec.files[0].path.
func FieldName(field []string) string {
	var name strings.Builder
	for i, step := range field {
		if _, err := strconv.Atoi(step); err == nil {
			name.WriteString("[" + step + "]")
			continue
		}
		if i > 0 {
			name.WriteByte('.')
		}
		name.WriteString(step)
	}
	return name.String()
}
