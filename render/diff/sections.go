package diff

import (
	"reflect"
	"slices"

	igntypes "github.com/coreos/ignition/v2/config/v3_5/types"

	"github.com/poolsync/poolsync/internal/ignition"
	"github.com/poolsync/poolsync/render/merge"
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
				Kind: Section, Path: section.name, Change: verb(old != nil, next != nil), Action: None,
				Details: []string{"only nodes that are installed from now on get this"},
			})
		}
	}
}

// refusals marks the changes that the operator would not make on a running node.
func (c *comparison) refusals() {
	before := merge.Parsed{FIPS: c.before.Config.Spec.FIPS, Ignition: c.before.Ignition}
	// A MachineConfig without a config has no version either, which is no fault.
	config := *c.after.Ignition
	config.Ignition.Version = ignition.Version
	for _, refusal := range merge.Refusals(before, merge.Parsed{FIPS: c.after.Config.Spec.FIPS, Ignition: &config}, c.daemon.Objects) {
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
		if change.Action != Refused {
			change.Action, change.Steps, change.Details, change.Pointless = Refused, nil, nil, false
		}
		change.Details = append(change.Details, refusal.Message+"; "+refusal.Fix)
	}
}
