package daemon

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	operatorv1 "github.com/openshift/api/operator/v1"
	"github.com/vincent-petithory/dataurl"
	"sigs.k8s.io/yaml"

	"github.com/poolsync/poolsync/render/rendertest"
	"github.com/poolsync/poolsync/test/sandbox/internal/kube"
	"github.com/poolsync/poolsync/test/sandbox/operator"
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

func sections(text string) string { return "config: {ignition: {version: 3.5.0}, " + text + "}" }

func file(path, contents string) string {
	return sections(fmt.Sprintf(`storage: {files: [{path: %s, contents: {source: "data:,%s"}}]}`, path, dataurl.EscapeString(contents)))
}

// outcome is an action, or the state in which the node ends.
func outcome(r rules, m move) string {
	action, err := r.cost(m)
	switch {
	case errors.Is(err, errIrreconcilable):
		return kube.Unreconcilable
	case err != nil:
		return kube.Degraded
	default:
		return action.String()
	}
}

func rulesOf(t *testing.T, release kube.Release, policy string) rules {
	t.Helper()
	var user operatorv1.NodeDisruptionPolicyConfig
	if err := yaml.UnmarshalStrict([]byte(policy), &user); err != nil {
		t.Fatal(err)
	}
	return rules{release: release, policy: operator.Policies(release, user)}
}

// renderSide gives the worker's config, and the policy among the objects.
func renderSide(t *testing.T, objects []json.RawMessage) (*config, operatorv1.NodeDisruptionPolicyConfig) {
	t.Helper()
	documents := []string{rendertest.MachineConfig("10-master", "master", "")}
	var settings operatorv1.MachineConfiguration
	for _, object := range objects {
		documents = append(documents, string(object))
		var candidate operatorv1.MachineConfiguration
		if json.Unmarshal(object, &candidate) == nil && candidate.Kind == "MachineConfiguration" {
			settings = candidate
		}
	}
	c, err := parseConfig(rendertest.Render(t, nil, documents...).Pool("worker").Rendered)
	if err != nil {
		t.Fatal(err)
	}
	return c, settings.Spec.NodeDisruptionPolicy
}

func TestCostsAreThoseOfTheRealDaemon(t *testing.T) {
	text, err := os.ReadFile("../../testdata/cost-cases.yaml")
	if err != nil {
		t.Fatal(err)
	}
	var golden struct {
		Cases map[string]struct {
			Before, After []json.RawMessage
			Action, State string
		}
	}
	if err := yaml.Unmarshal(text, &golden); err != nil || len(golden.Cases) < 41 {
		t.Fatalf("read %d cases: %v", len(golden.Cases), err)
	}
	for name, c := range golden.Cases {
		t.Run(name, func(t *testing.T) {
			old, _ := renderSide(t, c.Before)
			next, policy := renderSide(t, c.After)
			want := cmp.Or(c.Action, "none")
			if want == "refused" {
				want = cmp.Or(c.State, kube.Unreconcilable)
			}
			if got := outcome(rules{release: 22, policy: operator.Policies(22, policy)}, move{old: old, next: next}); got != want {
				t.Errorf("got %s, want %s", got, want)
			}
		})
	}
}

func TestCostsThereAndBack(t *testing.T) {
	const (
		entry    = "[[registry]]\nlocation = 'a.example.com'\n"
		mirrored = entry + "[[registry.mirror]]\nlocation = 'b.example.com'\n"
		byDigest = mirrored + "pull-from-mirror = 'digest-only'\n"
	)
	registries := func(text string) string { return file(registriesFile, text) }
	unit := sections("systemd: {units: [{name: a.service, enabled: true}]}")
	for name, c := range map[string]struct{ old, next, policy, there, back string }{
		"the order of arguments":   {old: "kernelArguments: [a, b]", next: "kernelArguments: [b, a]", there: "reboot", back: "reboot"},
		"the default kernel":       {next: "kernelType: default", there: "none", back: "none"},
		"a key":                    {next: sections("passwd: {users: [{name: core, sshAuthorizedKeys: [k]}]}"), there: "none", back: "none"},
		"core's shell":             {next: sections("passwd: {users: [{name: core, sshAuthorizedKeys: [k], shell: /bin/sh}]}"), there: "Unreconcilable", back: "none"},
		"a link":                   {next: sections("storage: {links: [{path: /etc/a, target: /etc/b}]}"), there: "Unreconcilable", back: "none"},
		"the force file":           {next: file(forceFile, ""), there: "Unreconcilable", back: "reboot"},
		"beside a free folder":     {next: file("/etc/crio/policies-old", "{}"), there: "reboot", back: "reboot"},
		"a unit with a policy":     {next: unit, policy: "units: [{name: a.service, actions: [{type: Drain}, {type: DaemonReload}]}]", there: "drain", back: "drain"},
		"a slash makes it longer":  {next: file("/etc/a/b", ""), policy: "files: [{path: /etc/a, actions: [{type: Reboot}]}, {path: /etc/a/, actions: [{type: None}]}]", there: "none", back: "none"},
		"a default below a policy": {next: file("/etc/containers/policy.json", ""), policy: "files: [{path: /etc/containers, actions: [{type: Drain}]}]", there: "reload", back: "reload"},
		"a new mirror by digest":   {next: registries(byDigest), there: "reload", back: "drain"},
		"a new mirror by tag":      {next: registries(mirrored), there: "drain", back: "drain"},
		"a mirror turns to digest": {old: registries(mirrored), next: registries(byDigest), there: "reload", back: "drain"},
		"a mirror turns insecure":  {old: registries(mirrored), next: registries(mirrored + "insecure = true"), there: "reload", back: "reload"},
		"a longer search list":     {next: registries("unqualified-search-registries = ['a']"), there: "reload", back: "drain"},
		"a key of the wrong type":  {next: registries("short-name-mode = 1"), there: "Degraded", back: "Degraded"},
		"that under a policy":      {next: registries("short-name-mode = 1"), policy: "files: [{path: " + registriesFile + ", actions: []}]", there: "none", back: "none"},
	} {
		r, old, next := rulesOf(t, 22, c.policy), configOf(t, c.old), configOf(t, c.next)
		if there, back := outcome(r, move{old: old, next: next}), outcome(r, move{old: next, next: old}); there != c.there || back != c.back {
			t.Errorf("%s costs %s and back %s, want %s and %s", name, there, back, c.there, c.back)
		}
	}
}

func TestCostsByRelease(t *testing.T) {
	blocked := file(registriesFile, "[[registry]]\nlocation = 'a'\nblocked = true")
	for name, c := range map[string]struct {
		next, policy, image string
		overridden          bool
		want                string // in 4.16, 4.18, 4.19, 4.20, 4.21, 4.22 and 4.23
	}{
		"a user's policy":       {next: file("/etc/a", ""), policy: "files: [{path: /etc/a, actions: []}]", want: "reboot none none none none none none"},
		"a unit's policy":       {next: sections("systemd: {units: [{name: a.service}]}"), policy: "units: [{name: a.service, actions: []}]", want: "reboot none none none none none none"},
		"a direct child":        {next: file("/etc/nmstate/openshift/a", ""), want: "none none none none none none none"},
		"a deeper file":         {next: file("/etc/nmstate/openshift/a/b", ""), want: "reboot none none none none none none"},
		"a namespace's policy":  {next: file("/etc/crio/policies/a.json", ""), want: "reboot reload reload reload reload reload reload"},
		"a credential provider": {next: file("/etc/kubernetes/credential-providers/a", ""), want: "reboot reboot reboot reboot reboot restart restart"},
		"the internal registry": {next: sections("systemd: {units: [{name: iri-registry.service}]}"), want: "reboot reboot reboot reboot reboot restart restart"},
		"the kubelet's CA":      {next: file("/etc/kubernetes/kubelet-ca.crt", ""), want: "none reboot reboot reboot reboot reboot reboot"},
		"an overridden drain":   {next: blocked, overridden: true, want: "reload reload reload drain drain drain drain"},
		"a layered node":        {next: file("/etc/nmstate/openshift/a", ""), image: "built", want: "reboot reboot reboot none none none none"},
	} {
		var got []string
		for _, release := range []kube.Release{16, 18, 19, 20, 21, 22, 23} {
			r := rulesOf(t, release, c.policy)
			r.drainOverridden = c.overridden
			got = append(got, outcome(r, move{old: configOf(t, ""), next: configOf(t, c.next), oldImage: c.image, nextImage: c.image}))
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s costs %v, want %s", name, got, c.want)
		}
	}
}

func TestInvalidIgnitionDoesNotParse(t *testing.T) {
	object := &mcfgv1.MachineConfig{}
	if err := yaml.Unmarshal([]byte(file("relative/path", "")), &object.Spec); err != nil {
		t.Fatal(err)
	}
	if _, err := parseConfig(object); err == nil {
		t.Error("it parsed")
	}
}

func TestAWriteStaysInTheFolder(t *testing.T) {
	folder, escaping := disk(t.TempDir()), &config{contents: map[string][]byte{}}
	escaping.add("/../../etc/a", []byte("1"))
	if err := folder.write(nil, escaping, ""); err != nil || !folder.holds("/etc/a", []byte("1")) {
		t.Errorf("the write gave %v", err)
	}
}
