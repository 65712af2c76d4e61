package tools

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

const module = "github.com/poolsync/poolsync"

// Program builds poolsync for one test, and gives its path.
func Program(t testing.TB) string {
	t.Helper()
	path, err := build(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// SharedProgram is one build of poolsync for all tests of a package. TestMain removes it.
type SharedProgram struct {
	once      sync.Once
	dir, path string
	err       error
}

// Path builds the program on the first call.
func (p *SharedProgram) Path(t testing.TB) string {
	t.Helper()
	p.once.Do(func() {
		if p.dir, p.err = os.MkdirTemp("", "poolsync-program-"); p.err == nil {
			p.path, p.err = build(p.dir)
		}
	})
	if p.err != nil {
		t.Fatal(p.err)
	}
	return p.path
}

// Remove deletes the program, if it was built.
func (p *SharedProgram) Remove() { _ = os.RemoveAll(p.dir) }

func build(dir string) (string, error) {
	path := filepath.Join(dir, "poolsync")
	command := exec.Command("go", "build", fmt.Sprintf("-race=%t", RaceDetector), "-buildvcs=false", "-ldflags=-s -w", "-o", path, module+"/cmd/poolsync")
	if output, err := command.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building poolsync: %w\n%s", err, output)
	}
	return path, dependOnSources()
}

// dependOnSources opens the program's folders. The test cache cannot see what a
// child process builds, and would otherwise pass a test of a changed program.
func dependOnSources() error {
	root, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", module).Output()
	if err != nil {
		return fmt.Errorf("finding the module: %w", err)
	}
	checkout := os.DirFS(strings.TrimSpace(string(root)))
	for _, top := range []string{"go.mod", "agent", "cmd", "gitsource", "render", "rollout", "templates"} {
		if err := fs.WalkDir(checkout, top, func(_ string, _ fs.DirEntry, err error) error { return err }); err != nil {
			return err
		}
	}
	return nil
}
