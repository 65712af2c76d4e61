// Package layout holds the rules of what may stand where, and import what.
package layout

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const module = "github.com/poolsync/poolsync/"

var root = os.DirFS("../..")

// job is a folder, with all below it that is no job of its own.
type job string

// mayImport gives, for each job, the others that it may import. What those may import, it may too.
var mayImport = map[job][]job{
	"internal/mco":  nil,
	"internal/cron": nil,
	"internal/decl": {"internal/mco"},
	"internal":      {"internal/decl", "internal/cron"},
	"templates":     {"internal"},
	"render/load":   {"internal"},
	"render":        {"templates"},
	// What is withheld is known to diff, which shows differences, and to record, which words them.
	"render/withhold": {"render"},
	"render/check":    {"render/diff"},
	"render/diff":     {"render/withhold"},
	"render/record":   {"render/diff"},
	"render/export":   {"render/withhold"},
	"rollout":         {"internal"},
	"gitsource":       nil,
	"agent/state":     {"rollout"},
	"agent/kube":      {"agent/state"},
	"agent/plan":      {"render/check", "render/record", "agent/state"},
	"agent/driver":    {"agent/plan", "agent/kube"},
	"agent":           {"agent/driver", "render/load", "render/export", "gitsource"},
	"cmd":             {"agent"},
}

// pure jobs use no network, disk, clock or chance.
var pure = []job{"internal/mco", "internal/cron", "internal/decl", "templates", "render/load", "render", "render/withhold",
	"render/check", "render/diff", "render/record", "render/export", "rollout", "agent/state", "agent/plan"}

// jobOf gives "" for a folder outside the product.
func jobOf(folder string) job {
	for ; folder != "."; folder = path.Dir(folder) {
		if _, known := mayImport[job(folder)]; known {
			return job(folder)
		}
	}
	return ""
}

func (j job) reaches(other job) bool {
	return j == other || slices.ContainsFunc(mayImport[j], func(next job) bool { return next.reaches(other) })
}

// allows is wider for tests: they may use the test tools, and all of render to make their input.
func (j job) allows(folder string, inTest bool) bool {
	top, _, _ := strings.Cut(folder, "/")
	seesRender := top == "render" && (j == "render/load" || j.reaches("render"))
	if inTest && (top == "test" || seesRender) {
		return true
	}
	return j.reaches(jobOf(folder))
}

var (
	// apiClients are the packages through which code reaches an API server.
	apiClients = regexp.MustCompile(`^(k8s\.io/client-go/(kubernetes|dynamic|metadata|discovery|informers|rest|tools/(clientcmd|leaderelection|record|events))` +
		`|k8s\.io/kubectl|k8s\.io/apiextensions-apiserver/pkg/client|github\.com/openshift/client-go)(/|$)`)
	impure   = regexp.MustCompile(`^(net/http|os/exec|math/rand|crypto/rand|k8s\.io/client-go|github\.com/go-git)(/|$)`)
	operator = regexp.MustCompile(`^github\.com/openshift/machine-config-operator(/|$)`)
)

// objection says why a file may not import a package, or gives "".
func objection(file, imported string) string {
	from := jobOf(path.Dir(file))
	folder, ours := strings.CutPrefix(imported, module)
	isTest := strings.HasSuffix(file, "_test.go") || strings.HasPrefix(file, "render/rendertest/")
	switch {
	case operator.MatchString(imported):
		return "the operator is modelled, never imported"
	case strings.HasPrefix(file, "test/"), strings.HasPrefix(file, "examples/") && isTest:
		return ""
	case ours && !from.allows(folder, isTest):
		return string(from) + " may not import " + folder
	case isTest:
		return ""
	case apiClients.MatchString(imported) && from != "agent/kube":
		return "only agent/kube talks to the API server"
	case impure.MatchString(imported) && slices.Contains(pure, from):
		return string(from) + " is pure"
	case imported == "os/exec" || imported == "C":
		return "poolsync is pure Go, and needs no other program"
	}
	return ""
}

func TestImports(t *testing.T) {
	checked := 0
	err := fs.WalkDir(root, ".", func(file string, entry fs.DirEntry, err error) error {
		if err != nil || path.Ext(file) != ".go" || entry.IsDir() {
			return err
		}
		source, err := fs.ReadFile(root, file)
		if err != nil {
			return err
		}
		parsed, err := parser.ParseFile(token.NewFileSet(), file, source, parser.ImportsOnly)
		if err != nil {
			return err
		}
		for _, spec := range parsed.Imports {
			imported, _ := strconv.Unquote(spec.Path.Value)
			if why := objection(file, imported); why != "" {
				t.Errorf("%s imports %s: %s", file, imported, why)
			}
			checked++
		}
		return nil
	})
	if err != nil || checked == 0 {
		t.Fatalf("checked %d imports: %v", checked, err)
	}
}

func TestEachRuleCanFail(t *testing.T) {
	for file, imported := range map[string]string{
		"rollout/next.go":       module + "render",
		"render/render_test.go": module + "agent/plan",
		"render/load/load.go":   module + "render",
		"internal/mco/names.go": module + "internal/decl",
		"agent/plan/plan.go":    module + "agent/kube",
		"agent/plan/facts.go":   "net/http",
		"agent/kube/read.go":    module + "render",
		"gitsource/record.go":   module + "internal/decl",
		"agent/sync.go":         module + "test/sandbox",
		"agent/state/a.go":      "k8s.io/client-go/kubernetes/typed/core/v1",
		"render/load.go":        "net/http",
		"gitsource/fetch.go":    "os/exec",
		"test/e2e/a_test.go":    "github.com/openshift/machine-config-operator/pkg/daemon",
	} {
		if objection(file, imported) == "" {
			t.Errorf("%s may import %s", file, imported)
		}
	}
}

func TestTopFolders(t *testing.T) {
	entries, err := fs.ReadDir(root, ".")
	if err != nil {
		t.Fatal(err)
	}
	for _, entry := range entries {
		name := entry.Name()
		product := jobOf(name) != ""
		// Dot folders are tools' own; bin and dist are build output.
		known := product || name[0] == '.' || slices.Contains([]string{"examples", "test", "docs", "bin", "dist"}, name)
		if (entry.IsDir() && !known) || path.Ext(name) == ".go" {
			t.Errorf("%s does not belong at the top", name)
		}
	}
}

func TestGoInstallCanBuildTheModule(t *testing.T) {
	goMod, err := fs.ReadFile(root, "go.mod")
	if err != nil {
		t.Fatal(err)
	}
	if directive := regexp.MustCompile(`(?m)^\s*(replace|exclude)[\s(]`).Find(goMod); directive != nil {
		t.Errorf("go install refuses a go.mod with %s", directive)
	}
}
