package reviewcmd

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/spf13/cobra"
	"github.com/vincent-petithory/dataurl"

	"github.com/poolsync/poolsync/cmd/poolsync/internal/cli"
)

func poolsync(stdin io.Reader, stdout, stderr io.Writer, args ...string) int {
	return cli.Main(context.Background(), args, stdin, stdout, stderr, func(env *cli.Env) []*cobra.Command { return Commands(env, nil) })
}

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){
		"poolsync": func() { os.Exit(poolsync(os.Stdin, os.Stdout, os.Stderr, os.Args[1:]...)) },
	})
}

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			for _, role := range []string{"AUTHOR", "COMMITTER"} {
				env.Setenv("GIT_"+role+"_NAME", "admin")
				env.Setenv("GIT_"+role+"_EMAIL", "admin@example.com")
			}
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits, "config": config, "replace": replace, "copy": copyFolder, "record": recordCluster},
	})
}

// exits CODE COMMAND... runs a command that must exit with that code.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	var exit *exec.ExitError
	if err := ts.Exec(args[1], args[2:]...); !errors.As(err, &exit) || strconv.Itoa(exit.ExitCode()) != args[0] {
		ts.Fatalf("got %v, want exit code %s", err, args[0])
	}
}

// config FILE ROLE PATH TEXT writes a MachineConfig, named after FILE, whose one node file stands on line 12.
func config(ts *testscript.TestScript, _ bool, args []string) {
	name := ts.MkAbs(args[0])
	ts.Check(os.MkdirAll(filepath.Dir(name), 0o755))
	ts.Check(os.WriteFile(name, []byte(machineConfig(strings.TrimSuffix(filepath.Base(name), ".yaml"), args[1], args[2], args[3]+"\n")), 0o644))
}

func machineConfig(name, role, path, text string) string {
	return fmt.Sprintf(`apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfig
metadata:
  name: %s
  labels: {machineconfiguration.openshift.io/role: %s}
spec:
  config:
    ignition:
      version: 3.5.0
    storage:
      files:
        - path: %q
          mode: 0644
          contents: {source: "data:,%s"}
`, name, role, path, dataurl.EscapeString(text))
}

// replace FILE OLD NEW edits a file.
func replace(ts *testscript.TestScript, _ bool, args []string) {
	text := ts.ReadFile(args[0])
	if !strings.Contains(text, args[1]) {
		ts.Fatalf("%s does not hold %q", args[0], args[1])
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(strings.ReplaceAll(text, args[1], args[2])), 0o644))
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
