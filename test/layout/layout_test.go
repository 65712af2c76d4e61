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

// mayImport gives, for each top folder of the product, the others that it may import.
var mayImport = map[string][]string{
	"templates": nil,
	"render":    {"templates"},
	"rollout":   nil,
	"gitsource": nil,
	"agent":     {"templates", "render", "rollout", "gitsource"},
	"cmd":       {"templates", "render", "rollout", "gitsource", "agent"},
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
	from, _, _ := strings.Cut(file, "/")
	inside, ours := strings.CutPrefix(imported, module)
	to, _, _ := strings.Cut(inside, "/")
	isTest := strings.HasSuffix(file, "_test.go")
	switch {
	case operator.MatchString(imported):
		return "the operator is modelled, never imported"
	case from == "test" || from == "examples" && isTest:
		return ""
	case ours && to != from && !slices.Contains(mayImport[from], to) && (!isTest || to != "test"):
		return from + " may not import " + to
	case isTest:
		return ""
	case apiClients.MatchString(imported) && !strings.HasPrefix(file, "agent/internal/cluster/"):
		return "only agent/internal/cluster talks to the API server"
	case impure.MatchString(imported) && slices.Contains([]string{"templates", "render", "rollout"}, from):
		return from + " is pure"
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
		"rollout/next.go":           module + "render",
		"render/render_test.go":     module + "agent/review",
		"agent/sync.go":             module + "test/sandbox",
		"agent/internal/state/a.go": "k8s.io/client-go/kubernetes/typed/core/v1",
		"render/load.go":            "net/http",
		"gitsource/fetch.go":        "os/exec",
		"test/e2e/a_test.go":        "github.com/openshift/machine-config-operator/pkg/daemon",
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
		_, product := mayImport[name]
		// Dot folders are tools' own; bin and dist are build output.
		known := product || name[0] == '.' || slices.Contains([]string{"examples", "test", "docs", "bin", "dist"}, name)
		if entry.IsDir() && !known || path.Ext(name) == ".go" {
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
