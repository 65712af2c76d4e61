package check_test

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/render"
	"github.com/poolsync/poolsync/render/check"
	"github.com/poolsync/poolsync/render/load"
)

// expand writes out the heads of objects, so that a scenario shows only what it
// is about. It keeps the number of lines.
var expand = strings.NewReplacer(
	"MC_API", "apiVersion: machineconfiguration.openshift.io/v1",
	"CONFIG_API", "apiVersion: config.openshift.io/v1",
	"ROLE", "machineconfiguration.openshift.io/role",
	"POOL_LABEL", "pools.operator.machineconfiguration.openshift.io",
)

func evaluate(fsys fs.FS, facts *decl.Facts) decl.Findings {
	declared := load.Load(fsys, ".")
	result, err := render.Render(declared, facts, render.Options{})
	return check.Run(declared, facts, result, err)
}

var wanted = regexp.MustCompile(`# want: ([a-z-]+)(?: "([^"]*)")?`)

// Each scenario is a repository. A comment such as
//
//	# want: code "part of the message or mend"
//
// asks for a finding on its line, and no other finding is allowed.
func TestScenarios(t *testing.T) {
	names, _ := filepath.Glob("testdata/*.txtar")
	if len(names) == 0 {
		t.Fatal("no scenarios")
	}
	for _, name := range names {
		t.Run(strings.TrimSuffix(filepath.Base(name), ".txtar"), func(t *testing.T) {
			archive, err := txtar.ParseFile(name)
			if err != nil {
				t.Fatal(err)
			}
			fsys := fstest.MapFS{}
			for _, file := range archive.Files {
				fsys[file.Name] = &fstest.MapFile{Data: []byte(expand.Replace(string(file.Data)))}
			}
			left := evaluate(fsys, render.DefaultFacts())
			checkCatalogued(t, left)
			for _, file := range archive.Files {
				for i, line := range strings.Split(string(file.Data), "\n") {
					for _, want := range wanted.FindAllStringSubmatch(line, -1) {
						at := slices.IndexFunc(left, func(f decl.Finding) bool {
							return f.File == file.Name && f.Line == i+1 && f.Code == want[1] && strings.Contains(f.String(), want[2])
						})
						if at < 0 {
							t.Errorf("%s:%d: missing %s %q", file.Name, i+1, want[1], want[2])
						} else {
							left = slices.Delete(left, at, at+1)
						}
					}
				}
			}
			for _, finding := range left {
				t.Errorf("unwanted %s: %s", finding.Code, finding)
			}
		})
	}
}

func checkCatalogued(t *testing.T, findings decl.Findings) {
	rank := map[decl.Severity]int{decl.Note: 1, decl.Warning: 2, decl.Error: 3}
	for _, finding := range findings {
		if !slices.ContainsFunc(decl.Definitions(), func(c decl.Definition) bool {
			return c.Code == finding.Code && rank[c.Severity] >= rank[finding.Severity]
		}) {
			t.Errorf("the catalogue has no %s %s", finding.Severity, finding.Code)
		}
		if strings.Contains(finding.String(), "hunter2") {
			t.Errorf("a finding quotes a secret: %s", finding)
		}
	}
}

func repository(text string) fs.FS {
	return fstest.MapFS{"a.yaml": {Data: []byte(expand.Replace(text))}}
}

func codes(findings decl.Findings) []string {
	var all []string
	for _, finding := range findings {
		all = append(all, finding.Code)
	}
	return all
}

// clusterWith gives the facts of a cluster that has the objects and runs their render.
func clusterWith(t *testing.T, text string) *decl.Facts {
	facts := render.DefaultFacts()
	facts.Source, facts.Current = decl.FromCluster, map[string]*mcfgv1.MachineConfig{}
	for _, loaded := range load.Load(repository(text), ".").Objects {
		live, err := decl.NewObject(loaded.JSON)
		if err != nil {
			t.Fatal(err)
		}
		facts.Objects = append(slices.DeleteFunc(slices.Clone(facts.Objects), func(o *decl.Object) bool { return o.Ref == live.Ref }), live)
	}
	result, err := render.Render(&decl.Declarations{}, facts, render.Options{})
	if err != nil {
		t.Fatal(err)
	}
	for _, pool := range result.Pools {
		facts.Current[pool.Object.Name] = pool.Rendered
	}
	return facts
}

func machineConfig(name, config string) string {
	return fmt.Sprintf("---\nMC_API\nkind: MachineConfig\nmetadata: {name: %s, labels: {ROLE: worker}}\nspec: {config: {ignition: {version: 3.2.0}, %s}}\n", name, config)
}

func TestAgainstACluster(t *testing.T) {
	link := machineConfig("50-link", "storage: {links: [{path: /etc/a, target: /etc/b}]}")
	theirs := machineConfig("50-theirs", "storage: {files: [{path: /usr/bin/a, mode: 644, contents: {source: 'data:,a'}}, {path: /etc/a, contents: {source: 'data:,a'}}]}")
	ours := machineConfig("60-ours", "storage: {files: [{path: /etc/b, contents: {source: 'data:,b'}}]}")
	gated := "CONFIG_API\nkind: Node\nmetadata: {name: cluster}\nspec: {minimumKubeletVersion: 1.30.0}\n"
	version := ""
	for _, o := range render.DefaultFacts().Objects {
		version += o.Annotations["machineconfiguration.openshift.io/release-image-version"]
	}
	gates := func(spec, enabled string) string {
		return fmt.Sprintf("CONFIG_API\nkind: FeatureGate\nmetadata: {name: cluster}\nspec: {%s}\nstatus: {featureGates: [{version: %q, enabled: [%s]}]}\n", spec, version, enabled)
	}
	preview := gates("featureSet: TechPreviewNoUpgrade", "")
	for name, test := range map[string]struct {
		cluster, declared string
		want              []string
	}{
		"a link that the nodes have is no change":   {link, link, nil},
		"a new link is refused once":                {ours, link, []string{"irreconcilable"}},
		"the cluster's own objects are not blamed":  {theirs, ours, nil},
		"overriding someone else's file is pointed": {theirs, strings.Replace(ours, "/etc/b", "/etc/a", 1), []string{"overridden"}},
		"a gated field needs its gate":              {ours, gated, []string{"unknown-field"}},
		"an enabled gate allows its field":          {gates("", "{name: MinimumKubeletVersion}"), gated, nil},
		"a feature set that is on is no news":       {preview, preview, nil},
	} {
		t.Run(name, func(t *testing.T) {
			findings := evaluate(repository(test.declared), clusterWith(t, test.cluster))
			if diff := cmp.Diff(test.want, codes(findings)); diff != "" {
				t.Errorf("%s\n%s", diff, findings)
			}
		})
	}
}

func TestAnObjectMustFitInACluster(t *testing.T) {
	for size, tooLarge := range map[int]bool{1535 << 10: false, 8 << 20: true} {
		declared := load.Load(repository(machineConfig("a", "storage: {files: [{path: /etc/a, contents: {source: 'data:,"+strings.Repeat("-", size)+"'}}]}")), ".")
		if got := codes(check.Run(declared, render.DefaultFacts(), nil, nil)); slices.Contains(got, "object-too-large") != tooLarge {
			t.Errorf("%d bytes gave %v", size, got)
		}
	}
}
