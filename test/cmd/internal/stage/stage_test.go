package stage

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

const config = `{"apiVersion": "machineconfiguration.openshift.io/v1", "kind": "MachineConfig", "metadata": {"name": "50-a"}}`

func write(t *testing.T, files map[string]string) string {
	tree, dir := fstest.MapFS{}, t.TempDir()
	for name, contents := range files {
		tree[name] = &fstest.MapFile{Data: []byte(contents)}
	}
	if err := os.CopyFS(dir, tree); err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestReadTakesBasesAboveAndNothingElse(t *testing.T) {
	dir := write(t, map[string]string{
		"repo/base/kustomization.yaml":         "resources: [a.yaml]",
		"repo/base/a.yaml":                     config,
		"repo/clusters/one/kustomization.yaml": "resources: [../../base]",
		"repo/clusters/two/kustomization.yaml": "resources: [../../base]",
		"repo/plain/notes.txt":                 "the loader looks for misnamed declarations in this",
		"repo/base/notes.txt":                  "in no kustomization",
	})
	if err := os.Symlink("../base/a.yaml", filepath.Join(dir, "repo/plain/link.yaml")); err != nil {
		t.Fatal(err)
	}
	for given, want := range map[string]string{
		"repo/clusters/one": "clusters/one base/a.yaml base/kustomization.yaml clusters/one/kustomization.yaml",
		"repo/base":         ". a.yaml kustomization.yaml",
		"repo/plain":        "plain base/a.yaml plain/notes.txt plain/link.yaml",
	} {
		source, err := Read(filepath.Join(dir, given))
		if err != nil {
			t.Fatal(err)
		}
		got := slices.Concat([]string{source.Path}, slices.Sorted(maps.Keys(source.Commit.Files)), slices.Sorted(maps.Keys(source.Commit.Symlinks)))
		if strings.Join(got, " ") != want {
			t.Errorf("%s gave %v, want %s", given, got, want)
		}
	}
}

func TestReadRefusesBadInput(t *testing.T) {
	dir := write(t, map[string]string{"broken/a.yaml": config + "}", "empty/notes.txt": ""})
	for given, want := range map[string]string{
		"broken": "broken/a.yaml:1", "empty": "declares nothing", "missing": "no such file", "broken/a.yaml": "not a directory",
	} {
		if _, err := Read(filepath.Join(dir, given)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", given, err, want)
		}
	}
}

func TestLabelsMatchTheSelector(t *testing.T) {
	for _, text := range []string{"a=b", "role in (x,y),gpu", "a=b,!node-role.kubernetes.io/worker", "a=b,c notin (d)"} {
		selector, err := metav1.ParseToLabelSelector(text)
		if err != nil {
			t.Fatal(err)
		}
		if parsed, _ := labels.Parse(text); !parsed.Matches(labels.Set(labelsFor(selector))) {
			t.Errorf("%v does not match %s", labelsFor(selector), text)
		}
	}
}
