// Package fields reads and edits Kubernetes objects field by field, whatever
// their kind, and says who owns each field.
package fields

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
)

// Tree is an object of any kind, as decoded JSON.
type Tree = map[string]any

// Path leads to a field. Lists are never entered: each is one field.
type Path []string

func (p Path) String() string { return strings.Join(p, ".") }

// Under says whether the path is, or lies below, the given one.
func (p Path) Under(above ...string) bool {
	return len(p) >= len(above) && slices.Equal(p[:len(above)], above)
}

// whole says that the API server replaces this map as one value.
func (p Path) whole() bool {
	return len(p) == 2 && p[0] == "spec" && strings.HasSuffix(p[1], "Selector")
}

func (p Path) child(key string) Path { return append(slices.Clip(p), key) }

// Paths is a set of fields.
type Paths []Path

// Has says whether the set holds the path.
func (p Paths) Has(path Path) bool {
	return slices.ContainsFunc(p, func(other Path) bool { return slices.Equal(path, other) })
}

// Without gives the paths that others does not hold.
func (p Paths) Without(others Paths) Paths { return slices.DeleteFunc(slices.Clone(p), others.Has) }

// Parse decodes an object, keeping whole numbers whole.
func Parse(data []byte) (Tree, error) {
	var tree Tree
	err := json.Unmarshal(data, &tree)
	return tree, err
}

// Copy gives a tree that shares nothing with the original.
func Copy(tree Tree) Tree { return runtime.DeepCopyJSON(tree) }

// Get gives a field's value, or nil.
func Get(tree Tree, path ...string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(tree, path...)
	return value
}

// Set gives a field a value, making the maps above it as needed.
func Set(tree Tree, value any, path ...string) {
	for _, key := range path[:len(path)-1] {
		next, ok := tree[key].(Tree)
		if !ok {
			next = Tree{}
			tree[key] = next
		}
		tree = next
	}
	tree[path[len(path)-1]] = value
}

// Remove deletes a field, and the maps below the top level that this empties.
func Remove(tree Tree, path ...string) {
	unstructured.RemoveNestedField(tree, path...)
	if above := path[:len(path)-1]; len(above) > 1 {
		if rest, ok := Get(tree, above...).(Tree); ok && len(rest) == 0 {
			Remove(tree, above...)
		}
	}
}

// declarable are the parts of an object that a declaration may set.
var declarable = Paths{{"metadata", "annotations"}, {"metadata", "labels"}, {"spec"}}

// Leaves lists the labels, annotations and spec fields that a tree sets.
func Leaves(tree Tree) Paths {
	var leaves Paths
	var walk func(path Path, value any)
	walk = func(path Path, value any) {
		children, isMap := value.(Tree)
		if !isMap || path.whole() {
			if value != nil {
				leaves = append(leaves, path)
			}
			return
		}
		for _, key := range slices.Sorted(maps.Keys(children)) {
			walk(path.child(key), children[key])
		}
	}
	for _, part := range declarable {
		walk(part, Get(tree, part...))
	}
	return leaves
}

// Differing lists those of the paths at which two trees differ.
func Differing(a, b Tree, paths Paths) Paths {
	return slices.DeleteFunc(slices.Clone(paths), func(path Path) bool {
		return reflect.DeepEqual(Get(a, path...), Get(b, path...))
	})
}

// MergePatch gives the patch that turns one tree into another.
func MergePatch(from, to Tree) Tree {
	patch := Tree{}
	for key := range from {
		if _, kept := to[key]; !kept {
			patch[key] = nil
		}
	}
	for key, value := range to {
		before, wasMap := from[key].(Tree)
		after, isMap := value.(Tree)
		switch {
		case reflect.DeepEqual(from[key], value):
		case wasMap && isMap:
			patch[key] = MergePatch(before, after)
		default:
			patch[key] = value
		}
	}
	return patch
}

// Of gives any value that encodes as a JSON object as a tree.
func Of(value any) (Tree, error) {
	data, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	return Parse(data)
}
