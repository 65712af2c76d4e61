package butane

import (
	"crypto/sha256"
	"errors"
	"reflect"
	"slices"

	igntypes "github.com/coreos/ignition/v2/config/v3_5/types"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	kjson "sigs.k8s.io/json"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/ignition"
	"github.com/poolsync/poolsync/internal/mco"
)

// Difference names the first thing that a built MachineConfig would put on a
// node differently from its translated source, or gives "". The encoding of
// contents does not count, since it varies with the build of Butane.
func Difference(translated, built *decl.Object) string {
	want, have := meaning(translated), meaning(built)
	if want == nil || have == nil {
		return "" // the render or the checks say what is wrong with the built one
	}
	var different []string
	for name, value := range want {
		if !reflect.DeepEqual(value, have[name]) {
			different = append(different, name)
		}
	}
	for name := range have {
		if _, ok := want[name]; !ok {
			different = append(different, name)
		}
	}
	if len(different) == 0 {
		return ""
	}
	return slices.Min(different)
}

// meaning gives the parts of a MachineConfig by name, or nil if it does not parse or is too large.
func meaning(o *decl.Object) map[string]any {
	var mc mcfgv1.MachineConfig
	if kjson.UnmarshalCaseSensitivePreserveInts(o.JSON, &mc) != nil {
		return nil
	}
	config := &igntypes.Config{}
	if len(mc.Spec.Config.Raw) > 0 {
		parsed, err := ignition.Parse(mc.Spec.Config.Raw)
		if err != nil {
			return nil
		}
		config = parsed
	}
	parts := map[string]any{
		"the role":         mc.Labels[mco.RoleLabel],
		"kernel arguments": append([]string(nil), mc.Spec.KernelArguments...),
		"extensions":       append([]string(nil), mc.Spec.Extensions...),
		"the kernel type":  mc.Spec.KernelType,
		"FIPS":             mc.Spec.FIPS,
		"users":            config.Passwd,
		"disks":            []any{config.Storage.Disks, config.Storage.Raid, config.Storage.Luks, config.Storage.Filesystems},
	}
	total := 0
	for _, file := range config.Storage.Files {
		data, err := ignition.Contents(file.Contents) // what does not decode differs from what does
		total += len(data)
		if total > ignition.MaxUnpacked || errors.Is(err, ignition.ErrTooLarge) {
			return nil
		}
		parts[file.Path] = []any{sha256.Sum256(data), file.Mode, file.User, file.Group}
	}
	for _, unit := range config.Systemd.Units {
		parts[unit.Name] = unit
	}
	return parts
}
