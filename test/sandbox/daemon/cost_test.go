package daemon

import (
	"fmt"
	"testing"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	operatorv1 "github.com/openshift/api/operator/v1"
	"github.com/vincent-petithory/dataurl"
	"sigs.k8s.io/yaml"
)

func configOf(t *testing.T, spec string) *config {
	t.Helper()
	object := &mcfgv1.MachineConfig{}
	if err := yaml.UnmarshalStrict([]byte(spec), &object.Spec); err != nil {
		t.Fatal(err)
	}
	c, err := parseConfig(object)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func file(path, contents string) string {
	return fmt.Sprintf(`config: {storage: {files: [{path: %s, contents: {source: "data:,%s"}}]}}`, path, dataurl.EscapeString(contents))
}

func TestCost(t *testing.T) {
	const (
		unit     = "config: {systemd: {units: [{name: a.service, enabled: true}]}}"
		entry    = "[[registry]]\nlocation = 'a.example.com'\n"
		mirrored = entry + "[[registry.mirror]]\nlocation = 'b.example.com'\n"
		byDigest = mirrored + "pull-from-mirror = 'digest-only'\n"
	)
	registries := func(text string) string { return file(registriesFile, text) }
	for name, c := range map[string]struct {
		old, next, policy string
		want              cost
	}{
		"nothing":                  {old: file("/etc/a", "1"), next: file("/etc/a", "1"), want: costFree},
		"a file":                   {next: file("/etc/a", "1"), want: costReboot},
		"a removed file":           {old: file("/etc/a", "1"), want: costReboot},
		"the order of arguments":   {old: "kernelArguments: [a, b]", next: "kernelArguments: [b, a]", want: costReboot},
		"the extensions image":     {next: "baseOSExtensionsContainerImage: x", want: costFree},
		"a key":                    {next: "config: {passwd: {users: [{name: core, sshAuthorizedKeys: [k]}]}}", want: costFree},
		"inside a free folder":     {next: file("/etc/crio/policies/a.json", "{}"), want: costFree},
		"beside a free folder":     {next: file("/etc/crio/policies-old", "{}"), want: costReboot},
		"a unit":                   {next: unit, want: costReboot},
		"a unit with a policy":     {next: unit, policy: "units: [{name: a.service, actions: [{type: Drain}, {type: DaemonReload}]}]", want: costDrain},
		"the longest policy":       {next: file("/etc/a/b", ""), policy: "files: [{path: /etc, actions: [{type: Reboot}]}, {path: /etc/a/, actions: [{type: None}]}]", want: costFree},
		"a new mirror by digest":   {next: registries(byDigest), want: costFree},
		"a new mirror by tag":      {next: registries(mirrored), want: costDrain},
		"a mirror turns to digest": {old: registries(mirrored), next: registries(byDigest), want: costFree},
		"a removed mirror":         {old: registries(byDigest), next: registries(entry), want: costDrain},
		"a blocked registry":       {next: registries(entry + "blocked = true"), want: costDrain},
	} {
		var policy operatorv1.NodeDisruptionPolicyConfig
		if err := yaml.UnmarshalStrict([]byte(c.policy), &policy); err != nil {
			t.Fatal(err)
		}
		if got := costUnder(policy, configOf(t, c.old), configOf(t, c.next)); got != c.want {
			t.Errorf("%s costs %d, want %d", name, got, c.want)
		}
	}
}

func TestAFailedWriteIsUndoneAndStaysInTheFolder(t *testing.T) {
	folder := disk(t.TempDir())
	old := configOf(t, file("/../../etc/a", "1"))
	if err := folder.write(nil, old); err != nil || !folder.holds("/etc/a", []byte("1")) {
		t.Fatalf("the first write gave %v", err)
	}
	impossible := &config{contents: map[string][]byte{"/etc/b": nil, "/etc/b/c": nil}}
	if err := folder.write(old, impossible); err == nil || folder.check(old) != nil || folder.holds("/etc/b", nil) {
		t.Errorf("the write gave %v, and the check after it %v", err, folder.check(old))
	}
}
