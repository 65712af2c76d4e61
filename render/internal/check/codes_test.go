package check

import (
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/poolsync/poolsync/render/internal/model"
)

var update = flag.Bool("update", false, "rewrite the tables of docs/findings.md")

const moduleRoot = "../../.."

// codeInSource matches the ways in which a finding is given its code.
var codeInSource = regexp.MustCompile(`(?:\b(?:model|render)\.(?:Error|Warning|Note),\s+|\bseverity, |\b[Cc]ode\w*(?:, \w+)?(?::|\s+:?=) +|\bt\.fail\()"([a-z][a-z0-9-]*)"[,\n}]`)

func TestCatalogueMatchesTheSource(t *testing.T) {
	known := map[string]bool{}
	for _, code := range Codes() {
		if known[code.Code] || !regexp.MustCompile(`^[a-z]+(-[a-z]+)*$`).MatchString(code.Code) {
			t.Errorf("%q is defined twice, or is not kebab-case", code.Code)
		}
		known[code.Code] = true
	}
	var source strings.Builder
	for _, dir := range []string{"render", "agent", "cmd", "rollout/internal/policy"} {
		err := filepath.WalkDir(filepath.Join(moduleRoot, dir), func(name string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
				return err
			}
			data, err := os.ReadFile(name)
			for _, match := range codeInSource.FindAllSubmatch(data, -1) {
				if !known[string(match[1])] {
					t.Errorf("%s uses the code %s, which elsewhere.go does not define", name, match[1])
				}
			}
			if filepath.Base(name) != "elsewhere.go" {
				source.Write(data)
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	for code := range known {
		if !strings.Contains(source.String(), `"`+code+`"`) {
			t.Errorf("nothing gives the code %s", code)
		}
	}
}

func TestDocsListEveryCode(t *testing.T) {
	const firstTable = "## Errors\n"
	var tables strings.Builder
	for i, severity := range []model.Severity{model.Error, model.Warning, model.Note} {
		fmt.Fprintf(&tables, "\n## %s\n\n| Code | Meaning |\n|---|---|\n", []string{"Errors", "Warnings", "Notes"}[i])
		for _, code := range Codes() {
			if code.Severity == severity {
				fmt.Fprintf(&tables, "| `%s` | %s |\n", code.Code, code.Summary)
			}
		}
	}
	name := filepath.Join(moduleRoot, "docs/findings.md")
	page, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	prose, _, _ := strings.Cut(string(page), "\n"+firstTable)
	want := prose + tables.String()
	if *update {
		err = os.WriteFile(name, []byte(want), 0o644)
	} else if string(page) != want {
		t.Error("docs/findings.md does not list the catalogue; run this test with -update")
	}
	if err != nil {
		t.Fatal(err)
	}
}
