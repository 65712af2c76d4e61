// Package conformance holds the render command to output that the
// machine-config-controllers of OpenShift 4.18 to 4.23 produced.
package conformance

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

const annotation = "machineconfiguration.openshift.io/"

// suite is a set of cases with the template tree that they were made with.
type suite struct {
	pattern, templates string
	count              int
}

var (
	ofOneRelease  = suite{"testdata/cases/*", "testdata/templates", 56}
	ofAllReleases = suite{"testdata/releases/4.*/*", "testdata/releases/templates", 107}
)

func (s suite) flags() []string {
	return []string{"--templates", s.templates, "--pull-secret", "testdata/pull-secret.json"}
}

func (s suite) eachCase(t *testing.T, run func(t *testing.T, dir string, fails bool)) {
	dirs, err := filepath.Glob(s.pattern)
	if err != nil || len(dirs) != s.count {
		t.Fatalf("found %d cases, want %d (%v)", len(dirs), s.count, err)
	}
	for _, dir := range dirs {
		t.Run(strings.TrimPrefix(filepath.ToSlash(dir), "testdata/"), func(t *testing.T) {
			t.Parallel()
			_, err := os.Stat(filepath.Join(dir, "expected-error.txt"))
			run(t, dir, err == nil)
		})
	}
}

func TestCases(t *testing.T) {
	ofOneRelease.checkCommand(t)
	ofAllReleases.checkCommand(t)
}

func (s suite) checkCommand(t *testing.T) {
	s.eachCase(t, func(t *testing.T, dir string, fails bool) {
		out := filepath.Join(t.TempDir(), "out")
		state, messages := renderManifests(t, filepath.Join(dir, "input"), out, s.flags()...)
		if fails {
			checkRefusal(t, dir, out, state.ExitCode(), messages)
			return
		}
		if !state.Success() {
			t.Fatalf("%s:\n%s", state, messages)
		}
		compare(t, filepath.Join(dir, "expected"), out)
	})
}

// With no templates and no pull secret, the controller's own 00- and 01-
// MachineConfigs give the same output, and its other ones do not count twice.
func TestCasesFromAnExportedCluster(t *testing.T) {
	ofOneRelease.eachCase(t, func(t *testing.T, dir string, fails bool) {
		if fails {
			return
		}
		input, out := t.TempDir(), filepath.Join(t.TempDir(), "out")
		for _, part := range []string{"input", "expected/generated", "expected/rendered"} {
			if err := os.CopyFS(filepath.Join(input, part), os.DirFS(filepath.Join(dir, part))); err != nil {
				t.Fatal(err)
			}
		}
		if state, messages := renderManifests(t, input, out); !state.Success() {
			t.Fatalf("%s:\n%s", state, messages)
		}
		compare(t, filepath.Join(dir, "expected"), out)
	})
}

func checkRefusal(t *testing.T, dir, out string, code int, messages string) {
	expected, err := os.ReadFile(filepath.Join(dir, "expected-error.txt"))
	if err != nil {
		t.Fatal(err)
	}
	cause, words, _ := strings.Cut(string(expected), "\n")
	if code != 1 {
		t.Fatalf("exit code %d, want 1: %s\n%s", code, cause, messages)
	}
	// The name of the case is in the paths, and must not supply a word.
	messages = strings.ToLower(strings.ReplaceAll(messages, filepath.Base(dir), ""))
	for _, word := range append(strings.Fields(words), ".yaml:") {
		if !strings.Contains(messages, strings.ToLower(word)) {
			t.Errorf("the message lacks %q:\n%s", word, messages)
		}
	}
	if _, err := os.Stat(out); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a failed render left %s behind (%v)", out, err)
	}
}

// config is what must be equal of a MachineConfig.
type config struct {
	Labels, Annotations map[string]string
	Owners              []metav1.OwnerReference
	HasVersion          bool
	Spec                mcfgv1.MachineConfigSpec
	// Ignition is encoded again, so that key order does not count but an empty key does.
	Ignition string
}

func summariseConfig(mc *mcfgv1.MachineConfig) any {
	var parsed any
	_ = json.Unmarshal(mc.Spec.Config.Raw, &parsed) // An absent config stays nil.
	ignition, _ := json.MarshalIndent(parsed, "", " ")
	mc.Spec.Config.Raw = nil
	c := config{
		Labels: mc.Labels, Annotations: map[string]string{}, Owners: mc.OwnerReferences, Spec: mc.Spec, Ignition: string(ignition),
		HasVersion: mc.Annotations[annotation+"generated-by-controller-version"] != "",
	}
	for _, key := range []string{annotation + "release-image-version", annotation + "os-image-url-overridden"} {
		if value, ok := mc.Annotations[key]; ok {
			c.Annotations[key] = value
		}
	}
	return c
}

func summarisePool(pool *mcfgv1.MachineConfigPool) any {
	return []any{pool.Labels, pool.Spec.Configuration}
}

func compare(t *testing.T, expected, got string) {
	t.Helper()
	summarise := func(dir string) map[string]any {
		all := map[string]any{}
		readObjects(t, all, dir, "generated", summariseConfig)
		readObjects(t, all, dir, "rendered", summariseConfig)
		readObjects(t, all, dir, "pools", summarisePool)
		return all
	}
	want := summarise(expected)
	if len(want) == 0 {
		t.Fatal("the case expects nothing")
	}
	if diff := cmp.Diff(want, summarise(got), cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("the output differs (-controller +poolsync):\n%s", diff)
	}
}

func readObjects[T any, P interface {
	*T
	GetName() string
}](t *testing.T, into map[string]any, dir, folder string, summarise func(P) any) {
	t.Helper()
	files, _ := filepath.Glob(filepath.Join(dir, folder, "*"))
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		object := P(new(T))
		if err := yaml.Unmarshal(text, object); err != nil {
			t.Fatalf("%s: %v", file, err)
		}
		into[folder+"/"+object.GetName()] = summarise(object)
	}
}
