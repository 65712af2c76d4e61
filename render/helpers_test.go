package render_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/ignition"
	"github.com/poolsync/poolsync/internal/mco"
	"github.com/poolsync/poolsync/render"
	"github.com/poolsync/poolsync/render/generate"
	"github.com/poolsync/poolsync/render/load"
	"github.com/poolsync/poolsync/render/merge"
)

const kubeletConf = "/etc/kubernetes/kubelet.conf"

// object writes a document of four lines, with the spec on the last. name may
// go on with other metadata.
func object(kind, name, spec string) string {
	known, _ := decl.KindNamed(kind)
	return fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata: {name: %s}\nspec: %s\n", known.APIVersion(), kind, name, spec)
}

func customPool(name string) string {
	return object("MachineConfigPool", name+", labels: {pools.operator.machineconfiguration.openshift.io/"+name+": ''}",
		"{machineConfigSelector: {matchExpressions: [{key: "+mco.RoleLabel+", operator: In, values: [worker, "+name+"]}]}}")
}

func machineConfig(name, role, spec string) string {
	return object("MachineConfig", name+", labels: {"+mco.RoleLabel+": "+role+"}", spec)
}

func withStorage(storage string) string {
	return "{config: {ignition: {version: 3.5.0}, storage: {" + storage + "}}}"
}

func selecting(pool string) string {
	return "machineConfigPoolSelector: {matchLabels: {pools.operator.machineconfiguration.openshift.io/" + pool + ": ''}}"
}

func kubeletConfig(name, pool, settings string) string {
	return object("KubeletConfig", name, "{"+selecting(pool)+", kubeletConfig: {"+settings+"}}")
}

func runtimeConfig(name, pool, settings string) string {
	return object("ContainerRuntimeConfig", name, "{"+selecting(pool)+", containerRuntimeConfig: {"+settings+"}}")
}

func declare(t testing.TB, documents ...string) *decl.Declarations {
	t.Helper()
	d := load.Stream("in.yaml", strings.NewReader(strings.Join(documents, "---\n")))
	if err := d.Findings.Err(); err != nil {
		t.Fatal(err)
	}
	return d
}

// cluster gives the facts of a default cluster on which others made these objects.
func cluster(t testing.TB, documents ...string) *decl.Facts {
	t.Helper()
	facts := render.DefaultFacts()
	facts.Source = decl.FromCluster
	for _, document := range documents {
		raw, err := yaml.YAMLToJSON([]byte(document))
		if err != nil {
			t.Fatal(err)
		}
		fact, err := decl.NewObject(raw)
		if err != nil {
			t.Fatal(err)
		}
		facts.Objects = append(slices.DeleteFunc(facts.Objects, func(o *decl.Object) bool { return o.Ref == fact.Ref }), fact)
	}
	return facts
}

// edited changes the text of a fact.
func edited(t testing.TB, facts *decl.Facts, kind, old, replacement string) *decl.Facts {
	t.Helper()
	at := slices.IndexFunc(facts.Objects, func(o *decl.Object) bool { return o.Kind == kind && strings.Contains(string(o.JSON), old) })
	if at < 0 {
		t.Fatalf("no %s holds %s", kind, old)
	}
	fact, err := decl.NewObject([]byte(strings.ReplaceAll(string(facts.Objects[at].JSON), old, replacement)))
	if err != nil {
		t.Fatal(err)
	}
	changed := *facts
	changed.Objects = slices.Replace(slices.Clone(facts.Objects), at, at+1, fact)
	return &changed
}

// baseOf gives a result's base as a controller of that version would have stored it.
func baseOf(result *render.Result, version string) []*decl.Object {
	var base []*decl.Object
	for _, input := range result.Generated {
		if input.Class == merge.BaseInput {
			config := input.Config.DeepCopy()
			config.Annotations[mco.ControllerVersionAnnotation] = version
			base = append(base, generate.AsObject(config))
		}
	}
	return base
}

// mustRender also holds every result to the promise that its facts are a fixpoint.
func mustRender(t testing.TB, d *decl.Declarations, facts *decl.Facts, options ...render.Options) *render.Result {
	t.Helper()
	options = append(options, render.Options{})
	result, err := render.Render(d, facts, options[0])
	if err != nil {
		t.Fatal(err)
	}
	again, err := render.Render(d, result.Facts, options[0])
	if err != nil {
		t.Fatalf("over its own facts: %v", err)
	}
	if diff := cmp.Diff(dump(t, result), dump(t, again)); diff != "" {
		t.Fatalf("over its own facts the render changes:\n%s", diff)
	}
	if diff := cmp.Diff(dumpFacts(result.Facts), dumpFacts(again.Facts)); diff != "" {
		t.Fatalf("the facts do not settle:\n%s", diff)
	}
	return result
}

// dump gives all that a result would write.
func dump(t testing.TB, result *render.Result) []string {
	var values []any
	for _, input := range result.Generated {
		config := input.Config.DeepCopy()
		config.Spec.Config.Raw = ignition.Encode(input.Ignition)
		values = append(values, config)
	}
	for _, pool := range result.Pools {
		values = append(values, pool.Object, pool.Rendered)
	}
	var texts []string
	for _, value := range values {
		text, err := json.Marshal(value)
		if err != nil {
			t.Fatal(err)
		}
		texts = append(texts, string(text))
	}
	return texts
}

func dumpFacts(facts *decl.Facts) []string {
	objects := facts.Objects
	if facts.Stock != nil {
		objects = slices.Concat(objects, facts.Stock.Generated, facts.Stock.Seen)
	}
	texts := []string{fmt.Sprint(facts.Suffixes)}
	for _, o := range objects {
		texts = append(texts, string(o.JSON))
	}
	return texts
}

func refusals(t testing.TB, d *decl.Declarations, facts *decl.Facts) decl.Findings {
	t.Helper()
	var findings decl.Findings
	if result, err := render.Render(d, facts, render.Options{}); result != nil || !errors.As(err, &findings) {
		t.Fatalf("want findings and no result, got %v", err)
	}
	return findings
}

// expect compares findings with lines of "code object", and requires a mend of each.
func expect(t testing.TB, findings decl.Findings, want ...string) {
	t.Helper()
	var got []string
	for _, finding := range findings {
		got = append(got, strings.TrimSpace(finding.Code+" "+finding.Object))
		if finding.Fix == "" {
			t.Errorf("no mend: %s", finding)
		}
	}
	if !slices.Equal(got, want) {
		t.Fatalf("got %q, want %q\n%v", got, want, findings)
	}
}

// file gives a file of a pool's nodes, or "".
func file(t testing.TB, result *render.Result, pool, path string) string {
	t.Helper()
	for _, f := range result.Pool(pool).Ignition.Storage.Files {
		if f.Path == path {
			contents, err := ignition.Contents(f.Contents)
			if err != nil {
				t.Fatal(err)
			}
			return string(contents)
		}
	}
	return ""
}

func expectInFile(t testing.TB, result *render.Result, pool, path string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if got := file(t, result, pool, path); !strings.Contains(got, want) {
			t.Errorf("%s of pool %s lacks %q:\n%s", path, pool, want, got)
		}
	}
}

// generated gives the names of the generated MachineConfigs that start so.
func generated(result *render.Result, prefix string) []string {
	var names []string
	for _, input := range result.Generated {
		if strings.HasPrefix(input.Config.Name, prefix) {
			names = append(names, input.Config.Name)
		}
	}
	return names
}
