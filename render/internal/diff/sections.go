package diff

import (
	"reflect"
	"slices"
	"strings"

	igntypes "github.com/coreos/ignition/v2/config/v3_5/types"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/poolsync/poolsync/render/internal/cost"
	"github.com/poolsync/poolsync/render/internal/ignition"
	"github.com/poolsync/poolsync/render/internal/merge"
)

// sections are the parts of an Ignition config that only a first boot acts on.
var sections = []struct {
	name string
	of   func(*igntypes.Config) any
}{
	{"kernelArguments.shouldExist", func(c *igntypes.Config) any { return c.KernelArguments.ShouldExist }},
	{"kernelArguments.shouldNotExist", func(c *igntypes.Config) any { return c.KernelArguments.ShouldNotExist }},
	{"passwd.groups", func(c *igntypes.Config) any { return c.Passwd.Groups }},
	{"storage.directories", func(c *igntypes.Config) any { return c.Storage.Directories }},
	{"storage.disks", func(c *igntypes.Config) any { return c.Storage.Disks }},
	{"storage.filesystems", func(c *igntypes.Config) any { return c.Storage.Filesystems }},
	{"storage.links", func(c *igntypes.Config) any { return c.Storage.Links }},
	{"storage.luks", func(c *igntypes.Config) any { return c.Storage.Luks }},
	{"storage.raid", func(c *igntypes.Config) any { return c.Storage.Raid }},
}

// sectionOf gives a config's section by its name, or nil if it is empty.
func sectionOf(config *igntypes.Config, name string) any {
	for _, section := range sections {
		if section.name == name && reflect.ValueOf(section.of(config)).Len() > 0 {
			return section.of(config)
		}
	}
	return nil
}

func (c *comparison) sections() {
	for _, section := range sections {
		if old, next := sectionOf(c.before.Ignition, section.name), sectionOf(c.after.Ignition, section.name); !same(old, next) {
			c.changes = append(c.changes, Change{
				Kind: Section, Path: section.name, Change: verb(old != nil, next != nil), Action: cost.None,
				Details: []string{"only nodes that are installed from now on get this"},
			})
		}
	}
}

// refusals marks the changes that the operator would not make on a running node.
func (c *comparison) refusals() {
	files, units := c.suspects()
	reduced := func(v version) *mcfgv1.MachineConfig {
		config := *v.Ignition
		config.Ignition.Version, config.Storage.Files, config.Systemd.Units = ignition.Version, files, units
		return &mcfgv1.MachineConfig{Spec: mcfgv1.MachineConfigSpec{FIPS: v.Config.Spec.FIPS, Config: runtime.RawExtension{Raw: ignition.Encode(&config)}}}
	}
	for _, refusal := range merge.Irreconcilable(reduced(c.before), reduced(c.after), c.objects) {
		subject := Change{Kind: Section, Path: refusal.Section, Change: Changed}
		switch {
		case refusal.Section == "fips":
			subject.Kind = FIPS
		case refusal.Section == "passwd.users":
			subject.Kind, subject.Path = User, refusal.Path
		case refusal.Section == "storage.files" && refusal.Path != "":
			subject.Kind, subject.Path = File, refusal.Path
		}
		at := slices.IndexFunc(c.changes, func(change Change) bool { return change.Kind == subject.Kind && change.Path == subject.Path })
		if at < 0 {
			at, c.changes = len(c.changes), append(c.changes, subject)
		}
		change := &c.changes[at]
		if change.Action != cost.Refused {
			change.Action, change.Steps, change.Details, change.Pointless = cost.Refused, nil, nil, false
		}
		change.Details = append(change.Details, refusal.Message+"; "+refusal.Fix)
	}
}

// suspects gives the new side's files and units that could be refused. The rest
// were valid in their own MachineConfigs, and validating them again would take
// most of a plan's time.
func (c *comparison) suspects() ([]igntypes.File, []igntypes.Unit) {
	storage := c.after.Ignition.Storage
	if len(storage.Links)+len(storage.Directories) > 0 {
		return storage.Files, c.after.Ignition.Systemd.Units
	}
	const unitDir = "/etc/systemd/system/"
	files := slices.DeleteFunc(slices.Clone(storage.Files), func(file igntypes.File) bool {
		inline := file.Contents.Source != nil && strings.HasPrefix(*file.Contents.Source, "data:") && len(file.Contents.HTTPHeaders) == 0
		unowned := file.User == igntypes.NodeUser{} && file.Group == igntypes.NodeGroup{}
		return inline && unowned && len(file.Append) == 0 && !strings.HasPrefix(file.Path, "/run/") && !strings.HasPrefix(file.Path, unitDir)
	})
	// A unit can only clash with a file at its own path.
	units := slices.DeleteFunc(slices.Clone(c.after.Ignition.Systemd.Units), func(unit igntypes.Unit) bool {
		return !slices.ContainsFunc(files, func(file igntypes.File) bool { return strings.HasPrefix(file.Path, unitDir+unit.Name) })
	})
	return files, units
}
