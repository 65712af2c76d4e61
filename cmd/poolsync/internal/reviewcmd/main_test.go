package reviewcmd

import (
	"bytes"
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/poolsync/poolsync/cmd/poolsync/internal/cli"
)

func poolsync(stdin io.Reader, stdout, stderr io.Writer, args ...string) int {
	return cli.Main(context.Background(), args, stdin, stdout, stderr, func(env *cli.Env) []*cobra.Command { return Commands(env, nil) })
}

// run gives the output of a command that must succeed.
func run(t testing.TB, args ...string) string {
	t.Helper()
	var stdout, stderr bytes.Buffer
	if code := poolsync(strings.NewReader(""), &stdout, &stderr, args...); code != 0 {
		t.Fatalf("poolsync %.200s exits %d:\n%s%s", strings.Join(args, " "), code, &stdout, &stderr)
	}
	return stdout.String()
}

func git(t testing.TB, args ...string) {
	t.Helper()
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("git is not installed")
	}
	command := exec.Command("git", append([]string{"-c", "user.name=admin", "-c", "user.email=admin@example.com"}, args...)...)
	command.Env = append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull)
	if out, err := command.CombinedOutput(); err != nil {
		t.Fatalf("git %s: %v\n%s", args[0], err, out)
	}
}

func writeFile(t testing.TB, name, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(name, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
}

func replaceIn(t testing.TB, name, old, replacement string) {
	t.Helper()
	data, err := os.ReadFile(name)
	if err != nil || !bytes.Contains(data, []byte(old)) {
		t.Fatalf("%s does not hold %q: %v", name, old, err)
	}
	writeFile(t, name, strings.ReplaceAll(string(data), old, replacement))
}

// enterFleet moves into a copy of the example repository.
func enterFleet(t testing.TB) {
	t.Helper()
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("../../../../examples/fleet")); err != nil {
		t.Fatal(err)
	}
	t.Chdir(dir)
}

func commitAll(t testing.TB) {
	t.Helper()
	git(t, "init", "-q", "-b", "main")
	git(t, "add", ".")
	git(t, "commit", "-q", "-m", "Declare")
}
