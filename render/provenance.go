package render

import (
	"slices"
	"strings"

	igntypes "github.com/coreos/ignition/v2/config/v3_5/types"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/render/generate"
	"github.com/poolsync/poolsync/render/merge"
)

// LocateFile gives an input's entry for a path, or nil.
func LocateFile(input *merge.Input, path string) *igntypes.File {
	if input.Ignition != nil {
		for i := range input.Ignition.Storage.Files {
			if file := &input.Ignition.Storage.Files[i]; file.Path == path {
				return file
			}
		}
	}
	return nil
}

// SetterOf gives the object that has the last word on a file of a pool, and its field for that.
func SetterOf(pool *PoolRender, path string) (*decl.Object, []string) {
	setter := lastInput(pool.Inputs, func(input *merge.Input) bool { return LocateFile(input, path) != nil })
	if causes := Causes(setter, path); setter.Class == merge.GeneratedInput && len(causes) > 0 {
		return causes[0], []string{"spec"}
	}
	return merge.Subject(setter), fileField(setter, path)
}

// fileField reads the object as declared, since parsing an old Ignition spec reorders the files.
func fileField(input *merge.Input, path string) []string {
	field, _ := Locator{}.find(merge.Subject(input), path)
	return field
}

// LocateUnit gives an input's entry for a unit, or nil.
func LocateUnit(input *merge.Input, name string) *igntypes.Unit {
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
func Causes(input *merge.Input, path string) []*decl.Object {
	if input.Class != merge.GeneratedInput {
		return input.Causes
	}
	mirrors := []string{decl.KindImageDigestMirrorSet, decl.KindImageTagMirrorSet, decl.KindImageContentSourcePolicy}
	policies := []string{decl.KindClusterImagePolicy, decl.KindImagePolicy}
	var unread []string
	switch {
	case path == generate.RegistriesConf:
		unread = policies
	case path == generate.PolicyJSON, strings.HasPrefix(path, "/etc/crio/policies/"):
		unread = mirrors
	case strings.HasPrefix(path, "/etc/containers/registries.conf.d/"):
		unread = append(mirrors, policies...)
	}
	return slices.DeleteFunc(slices.Clone(input.Causes), func(o *decl.Object) bool { return slices.Contains(unread, o.Kind) })
}

// Cite names an object and its place: "MachineConfig/50-chrony (chrony.yaml:12)".
func Cite(object decl.Ref, at decl.Origin) string {
	if at.File == "" {
		return object.String()
	}
	return object.String() + " (" + at.String() + ")"
}
