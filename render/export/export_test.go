package export_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"
	"github.com/vincent-petithory/dataurl"
	"pgregory.net/rapid"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/yaml"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/render"
	"github.com/poolsync/poolsync/render/export"
	"github.com/poolsync/poolsync/render/load"
)

type object = map[string]any

func loaded(t *testing.T, d *decl.Declarations) *decl.Declarations {
	t.Helper()
	if err := d.Findings.Err(); err != nil {
		t.Fatal(err)
	}
	return d
}

func loadFiles(t *testing.T, files map[string][]byte) *decl.Declarations {
	t.Helper()
	repository := fstest.MapFS{}
	for name, content := range files {
		repository[name] = &fstest.MapFile{Data: content}
	}
	return loaded(t, load.Load(repository, "."))
}

func newObject(t *testing.T, content any) *decl.Object {
	t.Helper()
	data, err := json.Marshal(content)
	if err != nil {
		t.Fatal(err)
	}
	made, err := decl.NewObject(data)
	if err != nil {
		t.Fatal(err)
	}
	return made
}

func machineConfig(t *testing.T, name string, config object) *decl.Object {
	config["ignition"] = object{"version": "3.4.0"}
	return newObject(t, object{
		"apiVersion": "machineconfiguration.openshift.io/v1", "kind": "MachineConfig",
		"metadata": object{"name": name}, "spec": object{"config": config},
	})
}

func withFile(path, source string) object {
	return object{"storage": object{"files": []any{object{"path": path, "contents": object{"source": source}}}}}
}

func rendered(t *testing.T, d *decl.Declarations, objects []*decl.Object) *render.Result {
	t.Helper()
	result, err := render.Render(d, &decl.Facts{Source: decl.FromCluster, Objects: objects, PullSecret: render.DefaultFacts().PullSecret}, render.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func names(result *render.Result) (names []string) {
	for _, pool := range result.Pools {
		names = append(names, pool.Rendered.Name)
	}
	return names
}

func TestExportOfACluster(t *testing.T) {
	archive, err := txtar.ParseFile("testdata/cluster.txtar")
	if err != nil {
		t.Fatal(err)
	}
	var cluster []*decl.Object
	for text := range bytes.SplitSeq(archive.Files[0].Data, []byte("---\n")) {
		var content object
		if err := yaml.Unmarshal(text, &content); err != nil {
			t.Fatal(err)
		}
		cluster = append(cluster, newObject(t, content))
	}
	for _, fact := range render.DefaultFacts().Objects {
		if !slices.ContainsFunc(cluster, func(o *decl.Object) bool { return o.Ref == fact.Ref }) {
			cluster = append(cluster, fact)
		}
	}
	before := rendered(t, &decl.Declarations{}, cluster)
	live := slices.Clone(cluster)
	for _, input := range before.Generated {
		live = append(live, newObject(t, input.Config))
	}
	for _, pool := range before.Pools {
		live = append(live, newObject(t, pool.Rendered))
	}

	files, findings := export.Files(live, export.Options{
		OperatorOwned: map[decl.Ref]string{{Kind: decl.KindMachineConfig, Name: "00-worker-offload"}: "sriov-network-operator"},
	})
	got, want := map[string]string{}, map[string]string{}
	for name, content := range files {
		got[name] = string(content)
	}
	findings = slices.SortedFunc(slices.Values(findings), func(a, b decl.Finding) int { return strings.Compare(a.Object, b.Object) })
	for _, finding := range findings {
		got["findings"] += fmt.Sprintf("%s %s %s: %s\n", finding.Severity, finding.Code, finding.Object, finding.Message)
	}
	for _, file := range archive.Files[1:] {
		want[file.Name] = string(file.Data)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}

	remaining := checkSameRender(t, cluster, files)
	if slices.Equal(names(before), names(rendered(t, &decl.Declarations{}, remaining))) {
		t.Error("the names do not depend on the export")
	}
}

// checkSameRender has the files stand in for the objects that they came from. Of
// those, only the built-in pools remain, since they are exported in part.
func checkSameRender(t *testing.T, cluster []*decl.Object, files map[string][]byte) (remaining []*decl.Object) {
	t.Helper()
	declared := loadFiles(t, files)
	remaining = slices.DeleteFunc(slices.Clone(cluster), func(fact *decl.Object) bool {
		builtIn := slices.Contains([]string{"master", "worker", "arbiter"}, fact.Name)
		return !builtIn && slices.ContainsFunc(declared.Objects, func(o *decl.Object) bool { return o.Ref == fact.Ref })
	})
	if diff := cmp.Diff(names(rendered(t, &decl.Declarations{}, cluster)), names(rendered(t, declared, remaining))); diff != "" {
		t.Errorf("the export renders differently:\n%s", diff)
	}
	return remaining
}

func TestEachConformanceCaseKeepsItsRender(t *testing.T) {
	cases := os.DirFS("../../test/conformance/testdata/cases")
	expected, err := fs.Glob(cases, "*/expected")
	if err != nil || len(expected) == 0 {
		t.Fatalf("found %d cases: %v", len(expected), err)
	}
	for _, dir := range expected {
		t.Run(path.Dir(dir), func(t *testing.T) {
			cluster := loaded(t, load.Load(cases, path.Join(dir, "../input"))).Objects
			files, _ := export.Files(cluster, export.Options{KeepSecrets: true})
			checkSameRender(t, cluster, files)
		})
	}
}

func TestNothingToExportStillLoads(t *testing.T) {
	files, findings := export.Files(render.DefaultFacts().Objects, export.Options{})
	if len(files) != 1 || len(findings) != 0 || len(loadFiles(t, files).Objects) != 0 {
		t.Errorf("got %s and %v", files, findings)
	}
}

func TestASuffixIsAddedWhereItIsMissing(t *testing.T) {
	config := newObject(t, object{"apiVersion": "machineconfiguration.openshift.io/v1", "kind": "ContainerRuntimeConfig", "metadata": object{"name": "a"}})
	files, _ := export.Files([]*decl.Object{config}, export.Options{Suffixes: map[decl.Ref]string{config.Ref: ""}})
	if got := files["containerruntimeconfigs/a.yaml"]; !bytes.Contains(got, []byte(`mc-name-suffix: ""`)) {
		t.Errorf("got %s", got)
	}
}

func TestFileNamesAreSafeAndDistinct(t *testing.T) {
	var objects []*decl.Object
	long := strings.Repeat("a", 252)
	for _, name := range []string{"kustomization", "nul", "../up", "..", ".git", "a/b", "a_b", "A", "a", "x: y", long + "1", long + "2"} {
		objects = append(objects, machineConfig(t, name, object{}))
	}
	files, _ := export.Files(objects, export.Options{})
	for name := range files {
		base, _ := strings.CutPrefix(name, "machineconfigs/")
		odd := strings.ContainsAny(base, "/: ") || base[0] == '.' || base != strings.ToLower(base) || len(base) > 120 || base == "nul.yaml"
		if odd || !fs.ValidPath(name) || name == "machineconfigs/kustomization.yaml" {
			t.Errorf("unsafe name %q", name)
		}
	}
	if len(files) != len(objects)+1 {
		t.Errorf("%d files for %d objects", len(files), len(objects))
	}
}

func checkTextSurvives(t *testing.T, text string) {
	config := withFile("/etc/a", dataurl.EncodeBytes([]byte(text)))
	config["systemd"] = object{"units": []any{object{"name": "a.service", "contents": text}}}
	config["unknown"] = object{"list": []any{text, nil, 1.5, int64(1) << 60, object{}, []any{}}}
	original := machineConfig(t, "a", config)
	files, _ := export.Files([]*decl.Object{original}, export.Options{KeepSecrets: true})
	file := files["machineconfigs/a.yaml"]
	for _, d := range []*decl.Declarations{loadFiles(t, files), loaded(t, load.Stream("a", bytes.NewReader(file)))} {
		if len(d.Objects) != 1 || !bytes.Equal(d.Objects[0].JSON, original.JSON) {
			t.Fatalf("%q does not read back from\n%s", text, file)
		}
	}
}

var awkward = []string{
	"", " ", "\t", "\n", "\r\n", "\n\n", "a", "#", ": ", "- ", "---", "...", "'", `"`, `\`, "|", "&a", "*a", "!", "%", "{{ a }}", "~", "null", "No", "y", "<<", "=",
	"0", "0644", "0o7", "0x1f", "1e3", "1_000", ".inf", "2027-01-01", "12:30", "é", "😀", "\u0085", "\u00a0", "\u2028", "\ufeff", "\x00", "\x1b", "\x7f",
}

func TestAwkwardTextSurvives(t *testing.T) {
	for _, text := range awkward {
		checkTextSurvives(t, text)
	}
	pieces := rapid.SliceOfN(rapid.SampledFrom(awkward), 2, 8)
	for seed := range 200 {
		checkTextSurvives(t, strings.Join(pieces.Example(seed), ""))
		checkTextSurvives(t, "a\n"+strings.Join(pieces.Example(seed), ""))
	}
}

func TestWhatAnUpgradeMadeIsLeftOut(t *testing.T) {
	made := machineConfig(t, "50-worker-auto-sizing-disabled", withFile("/etc/a", "data:,1"))
	files, findings := export.Files([]*decl.Object{made}, export.Options{})
	if len(files) != 1 || len(findings) != 1 || findings[0].Code != decl.CodeImportLeftOut {
		t.Errorf("%d files, and the findings %v", len(files), findings)
	}
}

func TestALineCanBeAppendedToTheKustomizationOfABareCluster(t *testing.T) {
	files, _ := export.Files(nil, export.Options{})
	loadFiles(t, files)
	var kustomization types.Kustomization
	if err := kustomization.Unmarshal(files["kustomization.yaml"]); err != nil {
		t.Fatal(err)
	}
	if err := kustomization.CheckEmpty(); err != nil {
		t.Errorf("kustomize refuses it: %v", err)
	}

	files["motd.yaml"] = machineConfig(t, "50-motd", object{}).JSON
	files["kustomization.yaml"] = append(files["kustomization.yaml"], "  - motd.yaml\n"...)
	if objects := loadFiles(t, files).Objects; len(objects) != 1 {
		t.Errorf("got %d objects", len(objects))
	}
}
