package kustomize

import (
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/document"
)

type locator = func(field ...string) decl.Origin

// locateThrough finds a field of a built object in the last patch that set it,
// or else in its source.
func locateThrough(applied []*patch, builtJSON []byte, inSource locator) locator {
	return func(field ...string) decl.Origin {
		inSpec := len(field) > 0 && field[0] == "spec"
		if !inSpec && len(field) < 3 {
			return inSource(field...) // every patch repeats the kind and name
		}
		built := decode(builtJSON)
		for _, p := range slices.Backward(applied) {
			if operations, ok := p.value.([]any); ok {
				for i, operation := range slices.Backward(operations) {
					if rest, ok := setBy(operation, built, field); ok {
						return p.at(strconv.Itoa(i), "value").at(rest...).Origin()
					}
				}
			} else if mergedFrom(p.value, built, field) {
				return p.at(field...).Origin()
			}
		}
		return inSource(sourceField(applied, field)...)
	}
}

// mergedFrom reports whether a strategic-merge patch holds the field, or the list around it.
func mergedFrom(patch, built any, field []string) bool {
	for depth := range len(field) + 1 {
		if list, ok := document.Get[any](patch, field[:depth]...).([]any); ok {
			return reflect.DeepEqual(list, document.Get[any](built, field[:depth]...)) || document.Get[any](patch, field...) != nil
		}
	}
	value := document.Get[any](patch, field...)
	_, isMapping := value.(map[string]any)
	return value != nil && (!isMapping || reflect.DeepEqual(value, document.Get[any](built, field...)))
}

var pointerEscapes = strings.NewReplacer("~1", "/", "~0", "~")

func pointer(operation any) []string {
	steps := strings.Split(document.Get[string](operation, "path"), "/")[1:]
	for i, step := range steps {
		steps[i] = pointerEscapes.Replace(step)
	}
	return steps
}

// setBy reports whether a JSON operation wrote the field, and what is left of
// the field below the operation's value.
func setBy(operation, built any, field []string) (rest []string, ok bool) {
	verb, steps := document.Get[string](operation, "op"), pointer(operation)
	writes := verb == "add" || verb == "replace"
	if !writes || len(steps) == 0 || len(steps) > len(field) {
		return nil, false
	}
	last := len(steps) - 1
	if !slices.Equal(steps[:last], field[:last]) {
		return nil, false
	}
	appended := steps[last] == "-" && reflect.DeepEqual(document.Get[any](operation, "value"), document.Get[any](built, field[:last+1]...))
	return field[last+1:], appended || steps[last] == field[last]
}

// sourceField undoes the shift of indexes by operations that insert or remove items.
func sourceField(applied []*patch, field []string) []string {
	field = slices.Clone(field)
	for _, p := range slices.Backward(applied) {
		for _, operation := range slices.Backward(document.Get[[]any](p.value)) {
			steps := pointer(operation)
			last := len(steps) - 1
			if last < 0 || last >= len(field) || !slices.Equal(steps[:last], field[:last]) {
				continue
			}
			changed, errChanged := strconv.Atoi(steps[last])
			wanted, errWanted := strconv.Atoi(field[last])
			if errChanged != nil || errWanted != nil || wanted < changed {
				continue
			}
			shift := map[string]int{"add": -1, "remove": +1}[document.Get[string](operation, "op")]
			field[last] = strconv.Itoa(wanted + shift)
		}
	}
	return field
}
