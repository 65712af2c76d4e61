package render

import (
	"maps"
	"reflect"
	"slices"

	kjson "sigs.k8s.io/json"

	"github.com/poolsync/poolsync/internal/decl"
)

// fields is a decoded JSON object. Which fields were given matters here, and
// a Go type would not keep that.
type fields = map[string]any

// atomicFields are those that server-side apply replaces whole.
var atomicFields = []string{"machineConfigSelector", "nodeSelector"}

// listKeys names, by field, what server-side apply merges a list's entries by.
var listKeys = map[string]string{"files": "path", "units": "name", "pinnedImageSets": "name"}

// overlay gives the objects as they will stand when the declarations are applied,
// sorted. A pool or singleton keeps the live fields that it does not set; any
// other declaration replaces its namesake.
func overlay(declared, facts []*decl.Object) []*decl.Object {
	live := decl.IndexOf(facts)
	objects := make([]*decl.Object, 0, len(declared)+len(facts))
	for _, declaration := range declared {
		fact := live[declaration.Ref]
		delete(live, declaration.Ref)
		if fact != nil && fact != declaration && decl.KindOf(fact.Ref).Partial {
			declaration = rebuild(declaration, mergeFields(decode(fact), decode(declaration)))
		}
		objects = append(objects, declaration)
	}
	return sortObjects(slices.AppendSeq(objects, maps.Values(live)))
}

// remainingFacts gives the facts that will still be the work of others once the
// declarations are applied. A field that both set to one value stays theirs too.
func remainingFacts(declared, facts []*decl.Object) []*decl.Object {
	ours := decl.IndexOf(declared)
	var remaining []*decl.Object
	for _, fact := range facts {
		kind, _ := decl.KindNamed(fact.Kind)
		switch declaration := ours[fact.Ref]; {
		case declaration == nil || kind.ReadOnly:
			remaining = append(remaining, fact)
		case kind.Partial:
			remaining = append(remaining, rebuild(fact, subtract(decode(fact), decode(declaration))))
		}
	}
	return remaining
}

// sortObjects sorts objects in place by kind, namespace and name.
func sortObjects(objects []*decl.Object) []*decl.Object {
	slices.SortFunc(objects, func(a, b *decl.Object) int {
		return decl.CompareRefs(a.Ref, b.Ref)
	})
	return objects
}

func decode(o *decl.Object) fields {
	var decoded fields
	_ = kjson.UnmarshalCaseSensitivePreserveInts(o.JSON, &decoded) // An Object's JSON is always a mapping.
	return decoded
}

// rebuild gives an object with new content at the old one's place in the source.
func rebuild(old *decl.Object, content fields) *decl.Object {
	rebuilt, err := decl.ObjectFromFields(content)
	if err != nil {
		return old
	}
	rebuilt.Origin, rebuilt.Locator = old.Origin, old.Locator
	return rebuilt
}

func mergeFields(live, declared fields) fields {
	merged := fields{}
	maps.Copy(merged, live)
	for key, value := range declared {
		switch given := value.(type) {
		case fields:
			if below, ok := live[key].(fields); ok && !slices.Contains(atomicFields, key) {
				value = mergeFields(below, given)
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
