package merge

import (
	"slices"
	"testing"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/mco"
)

func rendered(members string) Parsed {
	config := &mcfgv1.MachineConfig{}
	if members != "" {
		members = "," + members
	}
	config.Spec.Config.Raw = []byte(`{"ignition":{"version":"3.5.0"}` + members + `}`)
	return Parsed{Ignition: DecodeRendered(config)}
}

func refused(old, updated string, objects ...*decl.Object) (places []string) {
	for _, refusal := range Refusals(rendered(old), rendered(updated), objects) {
		places = append(places, refusal.Section+" "+refusal.Path)
	}
	return places
}

func TestIrreconcilable(t *testing.T) {
	const (
		link      = `"storage":{"links":[{"path":"/a","target":"/b"}]}`
		directory = `"storage":{"directories":[{"path":"/a"},{"path":"/b"}]}`
		dropin    = "/etc/systemd/system/a.service.d/b.conf"
		admin     = `"passwd":{"users":[{"name":"admin"}]}`
		appended  = `"storage":{"files":[{"path":"/a","append":[{"source":"data:,"}]}]}`
	)
	for name, c := range map[string]struct {
		old, updated string
		want         []string
	}{
		"a new file":              {"", `"storage":{"files":[{"path":"/a","contents":{"source":"data:,"}}]}`, nil},
		"a new link":              {"", link, []string{"storage.links /a"}},
		"the same link":           {link, link, nil},
		"all links removed":       {link, "", nil},
		"directories removed":     {directory, "", []string{"storage.directories /a", "storage.directories /b"}},
		"directories reordered":   {directory, `"storage":{"directories":[{"path":"/b"},{"path":"/a"}]}`, []string{"storage.directories "}},
		"luks":                    {"", `"storage":{"luks":[{"name":"a","device":"/dev/a"}]}`, nil},
		"a group":                 {"", `"passwd":{"groups":[{"name":"g"}]}`, []string{"passwd.groups g"}},
		"Ignition's arguments":    {"", `"kernelArguments":{"shouldExist":["a"]}`, []string{"kernelArguments.shouldExist a"}},
		"a key for core":          {"", `"passwd":{"users":[{"name":"core","sshAuthorizedKeys":["k"]}]}`, nil},
		"core with nothing":       {"", `"passwd":{"users":[{"name":"core"}]}`, []string{"passwd.users core"}},
		"core with a shell":       {"", `"passwd":{"users":[{"name":"core","passwordHash":"h","shell":"/bin/sh"}]}`, []string{"passwd.users core"}},
		"another user":            {"", admin, []string{"passwd.users admin"}},
		"a user from install":     {admin, admin, nil},
		"all users removed":       {admin, "", nil},
		"append, even unchanged":  {appended, appended, []string{"storage.files /a"}},
		"the force file":          {"", `"storage":{"files":[{"path":"` + forceFile + `"}]}`, []string{"storage.files " + forceFile}},
		"an owner by id and name": {"", `"storage":{"files":[{"path":"/a","user":{"id":0,"name":"root"},"contents":{"source":"data:,"}}]}`, []string{"storage.files /a"}},
		"a file below a link":     {link, `"storage":{"links":[{"path":"/a","target":"/b"}],"files":[{"path":"/a/f","contents":{"source":"data:,"}}]}`, []string{"storage.files /a/f"}},
		"a file at a drop-in's path": {"", `"storage":{"files":[{"path":"` + dropin + `","contents":{"source":"data:,"}}]},` +
			`"systemd":{"units":[{"name":"a.service","dropins":[{"name":"b.conf","contents":"#"}]}]}`, []string{"storage.files " + dropin}},
		"no source": {"", `"storage":{"files":[{"path":"/a","overwrite":true}]}`, []string{"storage.files /a"}},
	} {
		if got := refused(c.old, c.updated); !slices.Equal(got, c.want) {
			t.Errorf("%s: refused %q, want %q", name, got, c.want)
		}
	}
}

func TestAWaiverNeedsItsGate(t *testing.T) {
	const storage = `"storage":{"disks":[{"device":"/dev/a"}],"filesystems":[{"device":"/dev/b"}],"raid":[{"name":"r","level":"raid1","devices":["/dev/c"]}]}`
	singleton := func(kind, content string) *decl.Object {
		return &decl.Object{Ref: decl.Ref{Kind: kind, Name: mco.SingletonName}, JSON: []byte(content)}
	}
	waiver := singleton(decl.KindMachineConfiguration, `{"spec":{"irreconcilableValidationOverrides":{"storage":["Disks","FileSystems"]}}}`)
	for list, want := range map[string][]string{
		"enabled":  {"storage.raid r"},
		"disabled": {"storage.disks /dev/a", "storage.filesystems /dev/b", "storage.raid r"},
	} {
		gates := singleton(decl.KindFeatureGate, `{"status":{"featureGates":[{"`+list+`":[{"name":"IrreconcilableMachineConfig"}]}]}}`)
		if got := refused("", storage, waiver, gates); !slices.Equal(got, want) {
			t.Errorf("gate %s: refused %q, want %q", list, got, want)
		}
	}
}
