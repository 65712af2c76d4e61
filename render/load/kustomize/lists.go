package kustomize

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/document"
)

// reportReplacedLists warns where a strategic-merge patch has dropped entries:
// the library knows no merge keys for our kinds, so it replaces whole lists.
func (s *scan) reportReplacedLists(built Built, applied []*patch) {
	code := decl.CodePatchReplacesList
	kind, ours := decl.KindNamed(built.Source.Kind)
	if !ours || !kind.HasAPIVersion(built.Source.APIVersion) {
		return
	}
	earlier := []any{decode(built.Source.JSON)}
	for _, p := range applied {
		eachList(document.Get[any](p.value, "spec"), []string{"spec"}, func(field []string) {
			lost := lostEntries(earlier, built.Value, field)
			if len(lost) == 0 || slices.Contains(p.layer.ignored, code) {
				return
			}
			if len(lost) > 5 {
				lost = append(lost[:5], fmt.Sprintf("%d more", len(lost)-5))
			}
			s.report(p.at(field...), decl.Warning, code,
				"the patch replaces the whole list "+document.FieldName(field)+", which drops "+strings.Join(lost, ", "),
				"add to it with a JSON patch (op: add, path: /"+strings.Join(field, "/")+"/-), or use a second object")
			s.findings[len(s.findings)-1].Object = decl.Ref{
				Kind: kind.Name, Name: document.Get[string](built.Value, "metadata", "name"),
			}.String()
		})
		earlier = append(earlier, p.value)
	}
}

// eachList visits the lists of a patch that look like additions. An empty
// list, a "$patch" directive and a selector's terms are meant to replace.
func eachList(value any, field []string, visit func(field []string)) {
	switch value := value.(type) {
	case map[string]any:
		if value["$patch"] != nil || strings.HasSuffix(field[len(field)-1], "Selector") {
			return
		}
		for key, inner := range value {
			eachList(inner, append(slices.Clip(field), key), visit)
		}
	case []any:
		if len(value) > 0 && !slices.ContainsFunc(value, func(item any) bool { return document.Get[any](item, "$patch") != nil }) {
			visit(field)
		}
	}
}

func lostEntries(earlier []any, final any, field []string) []string {
	seen := map[string]bool{"": true}
	for _, item := range document.Get[[]any](final, field...) {
		seen[identity(item)] = true
	}
	var lost []string
	for _, version := range earlier {
		for _, item := range document.Get[[]any](version, field...) {
			if name := identity(item); !seen[name] {
				seen[name], lost = true, append(lost, name)
			}
		}
	}
	return lost
}

// identity names a list's entry, so that a new value for it is no loss.
func identity(item any) string {
	if text, ok := item.(string); ok {
		name, _, _ := strings.Cut(text, "=")
		return name
	}
	return cmp.Or(document.Get[string](item, "path"), document.Get[string](item, "name"), document.Get[string](item, "source"))
}
