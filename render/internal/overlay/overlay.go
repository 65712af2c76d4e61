// Package overlay lays declarations over the facts of a cluster.
package overlay

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

	kjson "sigs.k8s.io/json"

	"github.com/poolsync/poolsync/render/internal/model"
	"github.com/poolsync/poolsync/render/internal/object"
)

// fields is a decoded JSON object. Which fields were given matters here, and
// a Go type would not keep that.
type fields = map[string]any

// atomicFields are those that server-side apply replaces whole.
var atomicFields = []string{"machineConfigSelector", "nodeSelector"}

// listKeys names, by field, what server-side apply merges a list's entries by.
var listKeys = map[string]string{"files": "path", "units": "name", "pinnedImageSets": "name"}

// Lay gives the objects as they will stand when the declarations are applied,
// sorted. A pool or singleton keeps the live fields that it does not set; any
// other declaration replaces its namesake.
func Lay(declared, facts []*model.Object) []*model.Object {
	live := byRef(facts)
	objects := make([]*model.Object, 0, len(declared)+len(facts))
	for _, declaration := range declared {
		fact := live[declaration.Ref]
		delete(live, declaration.Ref)
		if fact != nil && fact != declaration && isShared(fact) {
			declaration = rebuild(declaration, merge(decode(fact), decode(declaration)))
		}
		objects = append(objects, declaration)
	}
	return Sorted(slices.AppendSeq(objects, maps.Values(live)))
}

// Remaining gives the facts that will still be the work of others once the
// declarations are applied. A field that both set to one value stays theirs too.
func Remaining(declared, facts []*model.Object) []*model.Object {
	ours := byRef(declared)
	var remaining []*model.Object
	for _, fact := range facts {
		kind, _ := model.KindNamed(fact.Kind)
		switch declaration := ours[fact.Ref]; {
		case declaration == nil || kind.ReadOnly:
			remaining = append(remaining, fact)
		case isShared(fact):
			remaining = append(remaining, rebuild(fact, subtract(decode(fact), decode(declaration))))
		}
	}
	return remaining
}

// Sorted sorts objects in place by kind, namespace and name.
func Sorted(objects []*model.Object) []*model.Object {
	slices.SortFunc(objects, func(a, b *model.Object) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return objects
}

func byRef(objects []*model.Object) map[model.Ref]*model.Object {
	index := make(map[model.Ref]*model.Object, len(objects))
	for _, o := range objects {
		index[o.Ref] = o
	}
	return index
}

func isShared(o *model.Object) bool {
	kind, _ := model.KindNamed(o.Kind)
	return kind.Singleton || o.Kind == model.KindPool
}

func decode(o *model.Object) fields {
	var decoded fields
	_ = kjson.UnmarshalCaseSensitivePreserveInts(o.JSON, &decoded) // An Object's JSON is always a mapping.
	return decoded
}

// rebuild gives an object with new content at the old one's place in the source.
func rebuild(old *model.Object, content fields) *model.Object {
	rebuilt, err := object.FromFields(content)
	if err != nil {
		return old
	}
	rebuilt.Origin, rebuilt.Locator = old.Origin, old.Locator
	return rebuilt
}

func merge(live, declared fields) fields {
	merged := fields{}
	maps.Copy(merged, live)
	for key, value := range declared {
		switch given := value.(type) {
		case fields:
			if below, ok := live[key].(fields); ok && !slices.Contains(atomicFields, key) {
				value = merge(below, given)
			}
		case []any:
			if below, ok := live[key].([]any); ok && listKeys[key] != "" {
				value = slices.Concat(slices.DeleteFunc(below, func(entry any) bool { return namesake(given, entry, listKeys[key]) != nil }), given)
			}
		}
		merged[key] = value
	}
	return merged
}

// subtract drops from live what declared sets to another value.
func subtract(live, declared fields) fields {
	for key, given := range declared {
		liveFields, isMapping := live[key].(fields)
		givenFields, givenMapping := given.(fields)
		liveList, isList := live[key].([]any)
		givenList, givenAsList := given.([]any)
		switch {
		case isMapping && givenMapping && !slices.Contains(atomicFields, key):
			subtract(liveFields, givenFields)
		case isList && givenAsList && listKeys[key] != "":
			live[key] = slices.DeleteFunc(liveList, func(entry any) bool {
				other := namesake(givenList, entry, listKeys[key])
				return other != nil && !reflect.DeepEqual(other, entry)
			})
		case !reflect.DeepEqual(live[key], given):
			delete(live, key)
		}
	}
	return live
}

// namesake finds the entry of a list that has the same key as entry.
func namesake(list []any, entry any, key string) any {
	wanted, _ := entry.(fields)
	for _, candidate := range list {
		if other, ok := candidate.(fields); ok && reflect.DeepEqual(other[key], wanted[key]) {
			return candidate
		}
	}
	return nil
}
