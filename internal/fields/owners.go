package fields

import (
	"encoding/json"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Owned lists the leaves of a live object that belong to a manager which the
// filter accepts. A manager of any item of a list owns the list.
func Owned(live Tree, entries []metav1.ManagedFieldsEntry, accept func(metav1.ManagedFieldsEntry) bool) Paths {
	var sets []Tree
	for _, entry := range entries {
		if accept(entry) {
			sets = append(sets, fieldSet(entry))
		}
	}
	return slices.DeleteFunc(Leaves(live), func(path Path) bool {
		return !slices.ContainsFunc(sets, func(set Tree) bool { return holds(set, path) })
	})
}

// Owners names the managers of one field.
func Owners(entries []metav1.ManagedFieldsEntry, path ...string) []string {
	var managers []string
	for _, entry := range entries {
		if holds(fieldSet(entry), path) && !slices.Contains(managers, entry.Manager) {
			managers = append(managers, entry.Manager)
		}
	}
	return managers
}

// Disown gives the entries with one field taken from every manager but the one to keep.
func Disown(entries []metav1.ManagedFieldsEntry, keep string, path ...string) ([]metav1.ManagedFieldsEntry, error) {
	entries = slices.Clone(entries)
	for i, entry := range entries {
		set := fieldSet(entry)
		if entry.Manager == keep || !holds(set, path) {
			continue
		}
		Remove(set, setKeys(path)...)
		raw, err := json.Marshal(set)
		if err != nil {
			return nil, err
		}
		entries[i].FieldsV1 = &metav1.FieldsV1{}
		if err := entries[i].FieldsV1.UnmarshalJSON(raw); err != nil {
			return nil, err
		}
	}
	return entries, nil
}

func fieldSet(entry metav1.ManagedFieldsEntry) Tree {
	if entry.FieldsV1 == nil {
		return nil
	}
	// The API server wrote it; a set that cannot be read owns nothing.
	raw, _ := entry.FieldsV1.MarshalJSON()
	set, _ := Parse(raw)
	return set
}

func holds(set Tree, path Path) bool { return Get(set, setKeys(path)...) != nil }

func setKeys(path Path) []string {
	return strings.Split("f:"+strings.Join(path, "\x00f:"), "\x00")
}
