package merge

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	ignutil "github.com/coreos/ignition/v2/config/util"
	igntypes "github.com/coreos/ignition/v2/config/v3_5/types"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/ignition"
)

const (
	forceFile = "/run/machine-config-daemon-force"
	// mostRefusals bounds the work, since each is traced through all inputs.
	mostRefusals = 200
)

// Refusal is one change that cannot be made on a running node.
type Refusal struct {
	// Section is "fips", or a part of the Ignition config such as "storage.links".
	Section string
	// Path is the path, device or name of the entry, if it is about one.
	Path string
	// Message names the section and the entry, and quotes no content.
	Message, Fix string

	// FieldOf gives the field by which an input brings the change, or nil.
	FieldOf func(*Input) []string
}

// Parsed is what counts of a rendered MachineConfig in a refusal.
type Parsed struct {
	FIPS     bool
	Ignition *igntypes.Config
}

// DecodeRendered gives an invalid config too, for the comparison to refuse.
func DecodeRendered(rendered *mcfgv1.MachineConfig) *igntypes.Config {
	config, err := ignition.ParseMerged(rendered.Spec.Config.Raw)
	if err != nil {
		config = &igntypes.Config{}
		_ = json.Unmarshal(rendered.Spec.Config.Raw, config) // What does not decode counts as absent.
		config.Ignition.Version = ignition.Version
	}
	return config
}

type comparison struct {
	old, new *igntypes.Config
	objects  []*decl.Object
	found    []Refusal
}

// Refusals lists what the operator refuses in a move from one rendered config to
// another. Among objects it looks for the FeatureGate and the
// MachineConfiguration, which together can waive some.
func Refusals(old, updated Parsed, objects []*decl.Object) []Refusal {
	c := &comparison{old: assumeKept(old.Ignition, updated.Ignition), new: updated.Ignition, objects: objects}
	if old.FIPS != updated.FIPS {
		c.refuseFIPS(updated.FIPS)
	}
	const reinstall = "keep it as the nodes were installed; only a new pool of new nodes can differ"
	const useSpec = "use spec.kernelArguments of the MachineConfig"
	frozen(c, "kernelArguments.shouldExist", useSpec, func(c *igntypes.Config) []igntypes.KernelArgument { return c.KernelArguments.ShouldExist })
	frozen(c, "kernelArguments.shouldNotExist", useSpec, func(c *igntypes.Config) []igntypes.KernelArgument { return c.KernelArguments.ShouldNotExist })
	frozen(c, "passwd.groups", "create the group from a systemd unit", func(c *igntypes.Config) []igntypes.PasswdGroup { return c.Passwd.Groups })
	frozen(c, "storage.directories", "use a file in /etc/tmpfiles.d; the directories of files are made anyway",
		func(c *igntypes.Config) []igntypes.Directory { return c.Storage.Directories })
	if len(c.new.Storage.Links) > 0 {
		frozen(c, "storage.links", "make the link from a systemd unit, or a file in /etc/tmpfiles.d",
			func(c *igntypes.Config) []igntypes.Link { return c.Storage.Links })
	}
	frozen(c, "storage.disks", reinstall, func(c *igntypes.Config) []igntypes.Disk { return c.Storage.Disks })
	frozen(c, "storage.filesystems", reinstall, func(c *igntypes.Config) []igntypes.Filesystem { return c.Storage.Filesystems })
	frozen(c, "storage.raid", reinstall, func(c *igntypes.Config) []igntypes.Raid { return c.Storage.Raid })
	c.checkUsers()
	c.checkFiles()
	c.checkValidity()
	return c.found
}

func (c *comparison) refuseFIPS(on bool) {
	c.found = append(c.found, Refusal{
		Section: "fips", Message: fmt.Sprintf("spec.fips would turn %t, and FIPS mode cannot change after installation", on),
		Fix: "leave fips as the cluster was installed",
		FieldOf: func(input *Input) []string {
			if input.Config.Spec.FIPS {
				return []string{"spec", "fips"}
			}
			return nil
		},
	})
}

func keyOf(entry any) string { return ignutil.CallKey(reflect.ValueOf(entry)) }

// refuse adds a refusal that is brought by each input whose section has an
// entry that fits.
func refuse[T any](c *comparison, r Refusal, section func(*igntypes.Config) []T, fits func(T) bool) {
	if len(c.found) >= mostRefusals {
		return
	}
	place := "spec.config." + r.Section
	field := strings.Split(place, ".")
	if r.Path != "" {
		place += fmt.Sprintf(" (%.200q)", r.Path)
	}
	r.Message = place + ": " + r.Message
	r.FieldOf = func(input *Input) []string {
		if input.Ignition == nil {
			return nil
		}
		if at := slices.IndexFunc(section(input.Ignition), fits); at >= 0 {
			return append(slices.Clone(field), strconv.Itoa(at))
		}
		return nil
	}
	c.found = append(c.found, r)
}

// frozen refuses each entry by which a section differs.
func frozen[T any](c *comparison, name, fix string, section func(*igntypes.Config) []T) {
	old, updated := section(c.old), section(c.new)
	if equality.Semantic.DeepEqual(old, updated) || waivedSections(c.objects)[name] {
		return
	}
	before := len(c.found)
	unmatched := map[string]T{}
	for _, entry := range old {
		unmatched[keyOf(entry)] = entry
	}
	for _, entry := range updated {
		key := keyOf(entry)
		was, existed := unmatched[key]
		delete(unmatched, key)
		if !existed || !equality.Semantic.DeepEqual(was, entry) {
			refuse(c, Refusal{Section: name, Path: key, Fix: fix, Message: "this cannot be added or changed on a running node"},
				section, func(e T) bool { return keyOf(e) == key })
		}
	}
	for _, key := range slices.Sorted(maps.Keys(unmatched)) {
		refuse(c, Refusal{
			Section: name, Path: key, Message: "this cannot be removed from a running node",
			Fix: "put back the MachineConfig that held it",
		}, section, func(T) bool { return false })
	}
	if len(c.found) == before {
		refuse(c, Refusal{
			Section: name, Message: "the entries cannot change their order on a running node",
			Fix: "put back the order of the entries, and the names of their MachineConfigs",
		}, section, func(T) bool { return true })
	}
}

func (c *comparison) checkUsers() {
	section := func(c *igntypes.Config) []igntypes.PasswdUser { return c.Passwd.Users }
	users := section(c.new)
	if equality.Semantic.DeepEqual(section(c.old), users) {
		return
	}
	for i, user := range users {
		refusal := Refusal{Section: "passwd.users", Path: user.Name}
		fits := func(u igntypes.PasswdUser) bool { return u.Name == user.Name }
		switch {
		case user.Name != ignition.CoreUser:
			refusal.Message, refusal.Fix = "only the user core can be changed on a running node", "remove the user, or name it core"
		case i < len(users)-1:
			continue
		case hasOtherFields(user):
			refusal.Message, refusal.Fix = "only sshAuthorizedKeys and passwordHash can be changed on a running node", "remove the user's other fields"
			fits = func(u igntypes.PasswdUser) bool { return u.Name == user.Name && hasOtherFields(u) }
		case len(user.SSHAuthorizedKeys) == 0 && user.PasswordHash == nil:
			refusal.Message, refusal.Fix = "the user would have neither an SSH key nor a password hash", "give one, or remove the user"
		default:
			continue
		}
		refuse(c, refusal, section, fits)
	}
}

func hasOtherFields(user igntypes.PasswdUser) bool {
	user.Name, user.PasswordHash, user.SSHAuthorizedKeys = "", nil, nil
	return !equality.Semantic.DeepEqual(user, igntypes.PasswdUser{})
}

func filesOf(c *igntypes.Config) []igntypes.File { return c.Storage.Files }

func (c *comparison) checkFiles() {
	for _, file := range c.new.Storage.Files {
		if len(file.Append) > 0 {
			refuse(c, Refusal{
				Section: "storage.files", Path: file.Path, Message: "append cannot be used on a running node",
				Fix: "give the whole file as contents, or use a drop-in file",
			}, filesOf, func(f igntypes.File) bool { return f.Path == file.Path && len(f.Append) > 0 })
		}
		if file.Path == forceFile {
			refuse(c, Refusal{
				Section: "storage.files", Path: file.Path, Message: "this file makes the node daemon skip its checks, and may not be declared",
				Fix: "remove the file",
			}, filesOf, func(f igntypes.File) bool { return f.Path == forceFile })
		}
	}
}
