package e2e

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/poolsync/poolsync/test/sandbox"
	"github.com/poolsync/poolsync/test/tools"
)

const root = "../.."

func pages(t *testing.T) map[string]string {
	found := map[string]string{}
	for _, pattern := range []string{"*.md", "docs/*.md", "docs/*/*.md", "examples/*/*.md"} {
		names, _ := fs.Glob(os.DirFS(root), pattern)
		for _, name := range names {
			text, err := os.ReadFile(filepath.Join(root, name))
			if err != nil {
				t.Fatal(err)
			}
			found[name] = string(text)
		}
	}
	return found
}

var shellBlock = regexp.MustCompile("(?s)\n```sh\n(.*?)```\n")

// preamble runs go in the checkout. Of make it only checks the target: these tests are part of one.
const preamble = `set -eu
go() { command go -C "$CHECKOUT" "$@"; }
make() { command make -C "$CHECKOUT" --dry-run "$@"; }
`

// TestTheCommandsInTheDocsRun runs each page's sh blocks as one script, beside a copy of the examples.
func TestTheCommandsInTheDocsRun(t *testing.T) {
	t.Parallel()
	bash := tools.Find(t, "bash")
	checkout, err := filepath.Abs(root)
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range pages(t) {
		var script string
		for _, block := range shellBlock.FindAllStringSubmatch(text, -1) {
			script += block[1]
		}
		if script == "" {
			continue
		}
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			for _, folder := range []string{"examples", "test/conformance/testdata"} {
				if !strings.Contains(script, folder) {
					continue
				}
				if err := os.CopyFS(filepath.Join(dir, folder), os.DirFS(filepath.Join(root, folder))); err != nil {
					t.Fatal(err)
				}
			}
			command := exec.CommandContext(t.Context(), bash, "-c", preamble+script)
			command.Dir = dir
			command.Env = append(os.Environ(), "CHECKOUT="+checkout, "PATH="+filepath.Dir(program.Path(t))+string(os.PathListSeparator)+os.Getenv("PATH"), "KUBECONFIG="+os.DevNull)
			if strings.Contains(script, "$REPO") {
				command.Env = append(command.Env, clusterForDocs(t, script)...)
			}
			if output, err := command.CombinedOutput(); err != nil {
				t.Fatalf("%v\n%s", err, output)
			}
		})
	}
}

// clusterForDocs is a stock cluster that people have configured, or a fresh one with the example in its repository.
func clusterForDocs(t *testing.T, script string) (environment []string) {
	options := sandbox.Options{Nodes: map[string]int{"master": 1, "worker": 2}, Stock: true}
	imports := strings.Contains(script, "poolsync import")
	if imports {
		tools.Find(t, "git")
		options.Manifests = manifests(fourKinds(1))
	}
	w := emptyWorld(t, options)
	w.Git.Push(files{"README.md": "Nodes.\n"})
	if !imports {
		w.Git.Push(readTree(w, filepath.Join(root, "examples/fleet")))
	}
	return []string{
		"KUBECONFIG=" + w.Kubeconfig, "REPO=" + w.Git.URL, "POOLSYNC_SETTLE=" + settle, "GIT_CONFIG_GLOBAL=" + os.DevNull,
		"GIT_AUTHOR_NAME=admin", "GIT_AUTHOR_EMAIL=admin@example.com", "GIT_COMMITTER_NAME=admin", "GIT_COMMITTER_EMAIL=admin@example.com",
	}
}

// asAnchors drops the punctuation that a heading's anchor lacks.
var asAnchors = strings.NewReplacer("-", " ", ",", "", "'", "", "?", "")

func TestWhatTheDocsPointAtExists(t *testing.T) {
	t.Parallel()
	var tests strings.Builder
	names, _ := filepath.Glob("*_test.go")
	for _, name := range names {
		source, _ := os.ReadFile(name)
		tests.Write(source)
	}
	all := pages(t)
	for _, test := range regexp.MustCompile("`(Test\\w+)`").FindAllStringSubmatch(all["docs/dev/testing.md"], -1) {
		if !strings.Contains(tests.String(), "func "+test[1]+"(") {
			t.Errorf("docs/dev/testing.md names %s, which does not exist", test[1])
		}
	}
	link, source := regexp.MustCompile(`\]\(([^):#]*)(?:#([\w-]+))?\)`), regexp.MustCompile("`((?:agent|render|rollout|gitsource|test|cmd)/[\\w./-]+)`")
	for name, text := range all {
		for _, match := range link.FindAllStringSubmatch(text, -1) {
			target := name
			if match[1] != "" {
				target = filepath.ToSlash(filepath.Join(filepath.Dir(name), match[1]))
			}
			_, err := os.Stat(filepath.Join(root, target))
			heading := "# " + strings.ReplaceAll(match[2], "-", " ") + "\n"
			if err != nil || match[2] != "" && !strings.Contains(asAnchors.Replace(strings.ToLower(all[target])), heading) {
				t.Errorf("%s links to %s, which does not exist", name, match[0])
			}
		}
		for _, match := range source.FindAllStringSubmatch(text, -1) {
			if _, err := os.Stat(filepath.Join(root, match[1])); err != nil {
				t.Errorf("%s names %s, which does not exist", name, match[1])
			}
		}
	}
}
