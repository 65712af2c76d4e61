package diff

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/render"
	"github.com/poolsync/poolsync/render/merge"
)

// part gives what an input contributes to the thing that changed, or nil.
func (c *Change) part(input *merge.Input) any {
	spec := input.Config.Spec
	switch c.Kind {
	case File:
		return unlessZero(render.LocateFile(input, c.Path))
	case Unit:
		return unlessZero(render.LocateUnit(input, c.Path))
	case KernelArgument:
		return c.partOfList(spec.KernelArguments)
	case Extension:
		return c.partOfList(spec.Extensions)
	case KernelType:
		return unlessZero(spec.KernelType)
	case OSImage:
		return unlessZero(spec.OSImageURL)
	case ExtensionsImage:
		return unlessZero(spec.BaseOSExtensionsContainerImage)
	case FIPS:
		return unlessZero(spec.FIPS)
	}
	if input.Ignition == nil {
		return nil
	}
	if c.Kind == Section {
		return sectionOf(input.Ignition, c.Path)
	}
	for _, user := range input.Ignition.Passwd.Users {
		switch {
		case user.Name != c.Path:
		case c.Kind == User:
			return user
		default:
			for _, key := range user.SSHAuthorizedKeys {
				if string(key) == c.value {
					return key
				}
			}
		}
	}
	return nil
}

func unlessZero[T comparable](value T) any {
	var zero T
	if value == zero {
		return nil
	}
	return value
}

func (c *Change) partOfList(list []string) any {
	if c.value != "" {
		list = slices.DeleteFunc(slices.Clone(list), func(item string) bool { return item != c.value })
	}
	if len(list) == 0 {
		return nil
	}
	return list
}

// setter is an input that contributes to the thing that changed.
type setter struct {
	input *merge.Input
	// moved is set if its namesake on the other side contributes something else, or nothing.
	moved bool
	last  bool
	// others are the objects of the other side.
	others map[decl.Ref]*decl.Object
}

func (c *Change) setters(own, other *render.PoolRender, others map[decl.Ref]*decl.Object) []setter {
	var found []setter
	for _, input := range slices.Backward(own.Inputs) {
		part := c.part(input)
		if part == nil {
			continue
		}
		namesake := slices.IndexFunc(other.Inputs, func(i *merge.Input) bool { return i.Config.Name == input.Config.Name })
		moved := namesake < 0 || !same(part, c.part(other.Inputs[namesake]))
		found = append(found, setter{input, moved, len(found) == 0, others})
	}
	return found
}

// blame fills in the declarations behind a change: those whose part in it
// differs between the sides, or else the one that wins.
func (c *Change) blame(before, after *side, old, next *render.PoolRender) {
	all := append(c.setters(next, old, before.objects), c.setters(old, next, after.objects)...)
	chosen := slices.DeleteFunc(slices.Clone(all), func(s setter) bool { return !s.moved })
	if winners := slices.DeleteFunc(slices.Clone(chosen), func(s setter) bool { return !s.last }); c.Kind == File && len(winners) > 0 {
		chosen = winners
	}
	if len(chosen) == 0 {
		chosen = all[:min(len(all), 1)]
	}
	var cited []string
	cite := func(object, was *decl.Object) {
		if !slices.Contains(c.Causes, object.Ref) {
			c.Causes = append(c.Causes, object.Ref)
			cited = append(cited, render.Cite(object.Ref, after.locator.Locate(object, was, cmp.Or(c.value, c.Path))))
		}
	}
	for _, s := range chosen {
		for _, cause := range render.Causes(s.input, c.Path) {
			was := s.others[cause.Ref]
			if cause.Kind == decl.KindMachineConfig || was == nil || !bytes.Equal(was.JSON, cause.JSON) {
				cite(cause, was)
			}
		}
	}
	switch {
	case len(cited) > 0:
	case len(chosen) > 0:
		for _, cause := range render.Causes(chosen[0].input, c.Path) {
			if cause.Origin.File != "" && cause.Kind != decl.KindControllerConfig {
				cite(cause, nil)
			}
		}
		if len(cited) == 0 && chosen[0].input.Config.Name != "" {
			cited = []string{decl.KindMachineConfig + "/" + chosen[0].input.Config.Name}
		}
	case c.Kind == OSImage || c.Kind == ExtensionsImage:
		for _, object := range after.Objects {
			if object.Kind == decl.KindControllerConfig {
				cite(object, before.objects[object.Ref])
			}
		}
	}
	c.Source = strings.Join(cited, ", ")
}
