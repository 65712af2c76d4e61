package diff

import (
	"slices"
	"strings"
	"testing"

	igntypes "github.com/coreos/ignition/v2/config/v3_5/types"
	"github.com/vincent-petithory/dataurl"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/mco"
)

func actionOf(c cost) Action {
	switch {
	case c.reboot:
		return Reboot
	case c.drain:
		return Drain
	}
	return c.services()
}

func TestPolicy(t *testing.T) {
	own := Daemon{Release: mco.DefaultRelease(), Objects: []*decl.Object{{
		Ref: decl.Ref{Kind: decl.KindMachineConfiguration, Name: "cluster"},
		JSON: []byte(`{"spec": {"nodeDisruptionPolicy": {
			"files": [
				{"path": "/etc/app", "actions": [{"type": "None"}]},
				{"path": "/etc/app/core", "actions": [{"type": "Drain"}, {"type": "Restart", "restart": {"serviceName": "app.service"}}]},
				{"path": "/etc/slash/", "actions": [{"type": "DaemonReload"}]},
				{"path": "/etc/containers/policy.json", "actions": [{"type": "Reboot"}]},
				{"path": "/etc/containers/registries.conf", "actions": [{"type": "None"}]},
				{"path": "/etc/future", "actions": [{"type": "Teleport"}]}],
			"units": [{"name": "app.service", "actions": [{"type": "Reload", "reload": {"serviceName": "app.service"}}]}],
			"sshkey": {"actions": [{"type": "Reboot"}]}}}}`),
	}}}.policies()[0]
	defaults := defaultPolicy(mco.DefaultRelease().Daemon)
	for path, want := range map[string][2]Action{
		"/etc/kubernetes/kubelet.conf":                {Reboot, Reboot},
		"/var/lib/kubelet/config.json":                {None, None},
		"/etc/crio/policies/team.json":                {Reload, Reload},
		"/etc/containers/policy.json":                 {Reload, Reboot},
		"/etc/containers/registries.conf.d/01.conf":   {Reboot, Reboot},
		"/etc/kubernetes/credential-providers/a.yaml": {Restart, Restart},
		"/etc/app/a.conf":                             {Reboot, None},
		"/etc/app/core/a.conf":                        {Reboot, Drain},
		"/etc/other/../app/a.conf":                    {Reboot, Reboot},
		"/etc/application":                            {Reboot, Reboot},
		"/etc/slash/a":                                {Reboot, Reload},
		"/etc/future":                                 {Reboot, Reboot},
	} {
		if got := [2]Action{actionOf(defaults.file(path)), actionOf(own.file(path))}; got != want {
			t.Errorf("%s costs %v by default and under the policy, want %v", path, got, want)
		}
	}
	if steps := own.file("/etc/app/core").steps; !slices.Equal(steps, []string{"restart app.service"}) {
		t.Errorf("steps = %q", steps)
	}
	got := []Action{actionOf(defaults.unit("app.service")), actionOf(own.unit("app.service")), actionOf(defaults.users), actionOf(own.users)}
	if want := []Action{Reboot, Reload, None, Reboot}; !slices.Equal(got, want) {
		t.Errorf("a unit and the users cost %v, want %v", got, want)
	}
	if !defaults.file(RegistriesPath).inspect || own.file(RegistriesPath).inspect {
		t.Error("the rules for registries.conf must hold until a policy replaces them")
	}
}

func TestUnsafeRegistries(t *testing.T) {
	const search, entry = "unqualified-search-registries = ['a', 'b']\n", "[[registry]]\nlocation = 'r'\n"
	mirror := func(location, pull string) string {
		return "[[registry.mirror]]\nlocation = '" + location + "'\npull-from-mirror = '" + pull + "'\n"
	}
	digest, tag := mirror("m", "digest-only"), mirror("m", "tag-only")
	const byDigest = "mirror-by-digest-only = true\n"
	for _, test := range []struct{ before, after, want string }{
		{search, "unqualified-search-registries = ['a', 'b', 'c']", ""},
		{search, "unqualified-search-registries = ['b', 'a']", "search registry"},
		{search, "unqualified-search-registries = ['a']", "search registry"},
		{search, search + entry + digest, ""},
		{search, search + entry + tag, "serves tags"},
		{search, search + entry + "blocked = true", "without mirrors"},
		{search, search + entry + byDigest, ""},
		{entry + digest, "", "registry is removed"},
		{entry + digest, entry + "insecure = true\n" + digest, "insecure setting"},
		{entry + digest, entry + "blocked = true\n" + digest, "blocked"},
		{entry + digest, entry + mirror("n", "digest-only"), "mirror is removed"},
		{entry + digest, entry + digest + mirror("n", "digest-only"), ""},
		{entry + digest, entry + digest + mirror("n", ""), "serves tags"},
		{entry + digest, entry + byDigest + digest + mirror("n", ""), ""},
		{entry + digest, entry + tag, "now serves tags"},
		{entry + tag, entry + digest, ""},
		{entry + digest + tag, entry + digest + tag + mirror("n", "digest-only"), "both digests and tags"},
		{entry + tag + digest, entry + tag + digest + mirror("n", "digest-only"), ""},
		{entry + digest + tag, entry + digest + tag + "# a comment", ""},
		{search, "unqualified-search-registries = 1", "not valid TOML"},
		{search, "[broken", "not valid TOML"},
	} {
		var before, after igntypes.File
		before.Contents.Source, after.Contents.Source = new(dataurl.EncodeBytes([]byte(test.before))), new(dataurl.EncodeBytes([]byte(test.after)))
		verdict := judgeRegistries(before, after)
		got := verdict.unsafe + verdict.unreadable
		if (got == "") != (test.want == "") || !strings.Contains(got, test.want) {
			t.Errorf("from\n%s\nto\n%s\ngives %q, want %q", test.before, test.after, got, test.want)
		}
	}
}
