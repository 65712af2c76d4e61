package diff_test

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	operatorv1 "github.com/openshift/api/operator/v1"
	"sigs.k8s.io/yaml"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/mco"
	"github.com/poolsync/poolsync/render"
	"github.com/poolsync/poolsync/render/diff"
	"github.com/poolsync/poolsync/render/rendertest"
)

func TestCostsOfTheRealDaemon(t *testing.T) {
	var file struct {
		Cases map[string]struct {
			Action, State string
			Before, After []json.RawMessage
		}
	}
	data, err := os.ReadFile("../../test/testdata/cost-cases.yaml")
	if err == nil {
		err = yaml.Unmarshal(data, &file)
	}
	if err != nil || len(file.Cases) < 41 {
		t.Fatalf("%d cases: %v", len(file.Cases), err)
	}
	side := func(objects []json.RawMessage) docs {
		all := docs{rendertest.MachineConfig("10-master", "master", "")}
		for _, object := range objects {
			all = append(all, string(object))
		}
		return all
	}
	for name, c := range file.Cases {
		t.Run(name, func(t *testing.T) {
			pools := diff.Results(rendertest.Render(t, nil, side(c.Before)...), rendertest.Render(t, nil, side(c.After)...))
			var got diff.PoolDifference
			if at := slices.IndexFunc(pools, func(p diff.PoolDifference) bool { return p.Name == "worker" }); at >= 0 {
				got = pools[at]
			}
			if string(got.Action) != c.Action || got.Degrades != (c.State == "Degraded") || got.Unknown {
				t.Errorf("got %+v, want %s %s", got.Difference, c.Action, c.State)
			}
		})
	}
}

// priced gives the cost of adding the declarations, with a question mark if it is unknown.
func priced(t *testing.T, daemon diff.Daemon, declared ...string) string {
	t.Helper()
	before, after := rendertest.Render(t, nil), rendertest.Render(t, nil, declared...)
	daemon.Objects = after.Objects
	difference := diff.Price(before.Pool("worker").Rendered, after.Pool("worker").Rendered, daemon)
	if difference.Unknown {
		return string(difference.Action) + "?"
	}
	return string(difference.Action)
}

func policyFor(path, actions string) string {
	return rendertest.Object(decl.KindMachineConfiguration, "cluster", "", "nodeDisruptionPolicy: {files: [{path: "+path+", actions: ["+actions+"]}]}")
}

func TestEachReleaseHasItsOwnCosts(t *testing.T) {
	// The columns are 4.16, 4.18, 4.21, 4.22, a release after the table, and none known.
	for path, want := range map[string]string{
		"/etc/free":                                   "reboot none none none none reboot?",
		"/etc/containers/registries.d/a.yaml":         "reload reload reload reload reload reload",
		"/etc/containers/registries.d/deep/a.yaml":    "reboot reload reload reload reload reboot?",
		"/etc/crio/policies/a.json":                   "reboot reload reload reload reload reboot?",
		"/etc/kubernetes/credential-providers/a.yaml": "reboot reboot reboot restart restart reboot?",
		"/etc/iri-registry/a":                         "reboot reboot reboot restart restart reboot?",
		"/etc/kubernetes/kubelet-ca.crt":              "none reboot reboot reboot reboot reboot?",
	} {
		var got []string
		for _, release := range []*mco.Release{mco.ReleaseOf("4.16"), mco.ReleaseOf("4.18"), mco.ReleaseOf("4.21"), mco.ReleaseOf("4.22"), mco.ReleaseOf("6.0"), nil} {
			got = append(got, priced(t, diff.Daemon{Release: release}, rendertest.File("a", path, "1"), policyFor("/etc/free", "{type: None}")))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s costs %s, want %s", path, got, want)
		}
	}
	provider := rendertest.File("a", "/etc/kubernetes/credential-providers/a.yaml", "1")
	if got := priced(t, diff.Daemon{Release: mco.ReleaseOf("4.22"), Doubted: true}, provider); got != "reboot?" {
		t.Errorf("a doubted release charges %s", got)
	}
	for version, want := range map[string]string{"4.19": "reboot", "4.20": "none"} {
		if got := priced(t, diff.Daemon{Release: mco.ReleaseOf(version), Layered: true}, rendertest.File("a", "/etc/nmstate/openshift/a", "1")); got != want {
			t.Errorf("a layered node of %s costs %s, want %s", version, got, want)
		}
	}
}

func TestTheDaemonReadsTheStatus(t *testing.T) {
	const entry = `{files: [{path: /etc/a, actions: [{type: %s}]}]}`
	for _, test := range []struct {
		spec, status string
		observed     int
		want         string
	}{
		{"None", "Drain", 2, "drain"},
		{"Drain", "None", 2, "none"},
		{"None", "Drain", 1, "drain?"},
		{"Reboot", "None", 1, "reboot?"},
	} {
		var live operatorv1.MachineConfiguration
		text := fmt.Sprintf("{metadata: {generation: 2}, spec: {nodeDisruptionPolicy: "+entry+"}, status: {observedGeneration: %d, nodeDisruptionPolicyStatus: {clusterPolicies: "+entry+"}}}",
			test.spec, test.observed, test.status)
		if err := yaml.Unmarshal([]byte(text), &live); err != nil {
			t.Fatal(err)
		}
		if got := priced(t, diff.Daemon{Release: mco.DefaultRelease(), Configuration: &live}, rendertest.File("a", "/etc/a", "1")); got != test.want {
			t.Errorf("%+v costs %s", test, got)
		}
	}
}

func TestASingleNodeIsNeverDrained(t *testing.T) {
	file := rendertest.File("a", "/etc/a", "1")
	for want, declared := range map[string]docs{
		"reload":  {mirrors(decl.KindImageTagMirrorSet, "imageTagMirrors")},
		"restart": {file, policyFor("/etc/a", "{type: Drain}, {type: Restart, restart: {serviceName: a.service}}")},
		"none":    {file, policyFor("/etc/a", "{type: Drain}")},
		"reboot":  {file},
		"refused": {rendertest.File("a", diff.RegistriesPath, "[broken")},
	} {
		if got := priced(t, diff.Daemon{Release: mco.DefaultRelease(), SingleNode: true}, declared...); got != want {
			t.Errorf("%s costs %s, want %s", declared, got, want)
		}
	}
}

func TestTheWayBack(t *testing.T) {
	links := worker("a", rendertest.Config("storage: {links: [{path: /etc/l, target: /etc/a}]}"))
	for _, test := range []struct {
		before, after docs
		want          string
	}{
		{nil, docs{mirrors(decl.KindImageDigestMirrorSet, "imageDigestMirrors")}, "&{drain /etc/containers/registries.conf}"},
		{docs{links}, nil, "&{refused storage.links}"},
		{docs{links}, docs{rendertest.File("a", "/etc/b", "1")}, "&{refused storage.links}"},
		{nil, docs{rendertest.File("a", "/etc/a", "1")}, "<nil>"},
	} {
		pools := diff.Results(rendertest.Render(t, nil, test.before...), rendertest.Render(t, nil, test.after...))
		if got := fmt.Sprint(pools[len(pools)-1].WayBack); got != test.want {
			t.Errorf("back from %s to %s: %s, want %s", test.after, test.before, got, test.want)
		}
	}
}

func BenchmarkKernelArguments(b *testing.B) {
	for _, count := range []int{1000, 10_000} {
		var old, next []string
		for i := range count {
			old, next = append(old, fmt.Sprint("a", i, "=1")), append(next, fmt.Sprint("a", i, "=2"))
		}
		before := rendertest.Render(b, nil, worker("a", "kernelArguments: ["+strings.Join(old, ", ")+"]"))
		after := rendertest.Render(b, nil, worker("a", "kernelArguments: ["+strings.Join(next, ", ")+"]"))
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			for b.Loop() {
				diff.Results(before, after)
			}
		})
	}
}

func TestAFileThatInheritsGzipDegradesTheNodes(t *testing.T) {
	file := func(name, contents string) string {
		return worker(name, rendertest.Config("storage: {files: [{path: /etc/a, contents: {"+contents+"}}]}"))
	}
	zipped := file("50-a", "compression: gzip, source: 'data:;base64,H4sIAAAAAAAAA1PmAgCAjKUfAgAAAA=='")
	for name, want := range map[string]diff.Action{"4.19": diff.Refused, "4.20": diff.Reboot} {
		release := mco.ReleaseOf(name)
		facts := render.AssumedFacts(release, rendertest.Declare(t))
		before, after := rendertest.Render(t, facts, zipped), rendertest.Render(t, facts, zipped, file("60-a", "source: 'data:,plain'"))
		got := diff.Price(before.Pool("worker").Rendered, after.Pool("worker").Rendered, diff.DaemonOf(after))
		if got.Action != want || got.Degrades != (want == diff.Refused) {
			t.Errorf("on %s it costs %s, and degrades is %t", name, got.Action, got.Degrades)
		}
	}
}
