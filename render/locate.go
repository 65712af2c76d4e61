package render

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strconv"

	"github.com/poolsync/poolsync/internal/decl"
)

// lists are where a MachineConfig has things that go by a name.
var lists = [][]string{
	{"spec", "config", "storage", "files"}, {"spec", "config", "systemd", "units"}, {"spec", "config", "passwd", "users"},
	{"spec", "kernelArguments"}, {"spec", "extensions"},
}

// Locator finds things in declarations, and decodes each only once.
type Locator map[*decl.Object]any

// Locate gives the place of the file, unit, user, argument or field of that name
// in a MachineConfig. With was, an earlier version of an object, it finds the
// edit, which may stand in a patch. Failing both it gives the object's start.
func (l Locator) Locate(object, was *decl.Object, name string) decl.Origin {
	if object.Locator == nil {
		return object.Origin
	}
	isConfig := object.Kind == decl.KindMachineConfig
	field, value := l.find(object, name)
	at := object.Origin
	if len(field) > 1 {
		at = object.Locate(field...)
	}
	if was == nil {
		return at
	}
	_, oldValue := l.find(was, name)
	edit, differs := firstDifference(value, oldValue)
	// Within one file, an entry's first line says more than that of its data URL.
	if edited := object.Locate(slices.Concat(field, edit)...); differs && (!isConfig || edited.File != at.File) {
		return edited
	}
	return at
}

// find gives the field and value of a named thing, or else of the whole spec. It
// reads the object as declared, since parsing an old Ignition spec reorders the lists.
func (l Locator) find(object *decl.Object, name string) (field []string, value any) {
	whole, decoded := l[object]
	if !decoded {
		_ = json.Unmarshal(object.JSON, &whole) // an Object's JSON is valid
		l[object] = whole
	}
	if object.Kind != decl.KindMachineConfig {
		return []string{"spec"}, child(whole, "spec")
	}
	for _, list := range lists {
		entries, _ := child(whole, list...).([]any)
		for i, entry := range entries {
			if entry == any(name) || child(entry, "path") == name || child(entry, "name") == name {
				return append(slices.Clone(list), strconv.Itoa(i)), entry
			}
		}
	}
	if value := child(whole, "spec", name); value != nil {
		return []string{"spec", name}, value
	}
	return []string{"spec"}, child(whole, "spec")
}

func child(value any, field ...string) any {
	for _, key := range field {
		fields, _ := value.(map[string]any)
		value = fields[key]
	}
	return value
}

// firstDifference gives the first field of value that old lacks or has otherwise.
func firstDifference(value, old any) (field []string, differs bool) {
	switch value := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if inner, differs := firstDifference(value[key], child(old, key)); differs {
				return append([]string{key}, inner...), true
			}
		}
	case []any:
		oldItems, _ := old.([]any)
		for i, item := range value {
			if i >= len(oldItems) {
				return []string{strconv.Itoa(i)}, true
			}
			if inner, differs := firstDifference(item, oldItems[i]); differs {
				return append([]string{strconv.Itoa(i)}, inner...), true
			}
		}
	}
	return nil, !reflect.DeepEqual(value, old)
}
