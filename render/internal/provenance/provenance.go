// Package provenance traces what a node gets back to the lines that declare it.
package provenance

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	igntypes "github.com/coreos/ignition/v2/config/v3_5/types"

	"github.com/poolsync/poolsync/render/internal/model"
)

// File gives an input's entry for a path, or nil.
func File(input *model.Input, path string) *igntypes.File {
	if input.Ignition != nil {
		for i := range input.Ignition.Storage.Files {
			if file := &input.Ignition.Storage.Files[i]; file.Path == path {
				return file
			}
		}
	}
	return nil
}

// Unit gives an input's entry for a unit, or nil.
func Unit(input *model.Input, name string) *igntypes.Unit {
	if input.Ignition != nil {
		for i := range input.Ignition.Systemd.Units {
			if unit := &input.Ignition.Systemd.Units[i]; unit.Name == name {
				return unit
			}
		}
	}
	return nil
}

// Causes gives the objects behind an input that can affect the file at path.
// The image generator reads many kinds, and each of its files only some.
func Causes(input *model.Input, path string) []*model.Object {
	if input.Class != model.Generated {
		return input.Causes
	}
	mirrors := []string{model.KindImageDigestMirrorSet, model.KindImageTagMirrorSet, model.KindImageContentSourcePolicy}
	policies := []string{model.KindClusterImagePolicy, model.KindImagePolicy}
	var unread []string
	switch {
	case path == "/etc/containers/registries.conf":
		unread = policies
	case path == "/etc/containers/policy.json", strings.HasPrefix(path, "/etc/crio/policies/"):
		unread = mirrors
	case strings.HasPrefix(path, "/etc/containers/registries.conf.d/"):
		unread = append(mirrors, policies...)
	}
	return slices.DeleteFunc(slices.Clone(input.Causes), func(o *model.Object) bool { return slices.Contains(unread, o.Kind) })
}

// Locate gives the place in a MachineConfig of the file, unit, kernel argument
// or extension of that name, or else the start of the object. It reads the
// object as declared, since parsing an old Ignition spec reorders the lists.
func Locate(object *model.Object, name string) model.Origin {
	if object.Kind != model.KindMachineConfig || object.Locator == nil {
		return object.Origin
	}
	type entry struct{ Path, Name string }
	var declared struct {
		Spec struct {
			KernelArguments, Extensions []string
			Config                      struct {
				Storage struct{ Files []entry }
				Systemd struct{ Units []entry }
			}
		}
	}
	if json.Unmarshal(object.JSON, &declared) != nil {
		return object.Origin
	}
	spec := declared.Spec
	named := func(e entry) bool { return e.Path == name || e.Path == "" && e.Name == name }
	for _, list := range []struct {
		index int
		field []string
	}{
		{slices.IndexFunc(spec.Config.Storage.Files, named), []string{"spec", "config", "storage", "files"}},
		{slices.IndexFunc(spec.Config.Systemd.Units, named), []string{"spec", "config", "systemd", "units"}},
		{slices.Index(spec.KernelArguments, name), []string{"spec", "kernelArguments"}},
		{slices.Index(spec.Extensions, name), []string{"spec", "extensions"}},
	} {
		if list.index >= 0 {
			return object.Locate(append(list.field, strconv.Itoa(list.index))...)
		}
	}
	return object.Origin
}

// Cite names an object and its place: "MachineConfig/50-chrony (chrony.yaml:12)".
func Cite(object model.Ref, at model.Origin) string {
	if at.File == "" {
		return object.String()
	}
	return object.String() + " (" + at.String() + ")"
}
