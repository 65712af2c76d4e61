package conformance

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	// The test cache cannot see what a child process builds, so name the code under test.
	_ "github.com/poolsync/poolsync/render"
)

// binary is the poolsync command, built for this run.
var binary string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "poolsync-conformance-")
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	binary = filepath.Join(dir, "poolsync")
	code := 1
	if output, err := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-w", "-o", binary, "../../cmd/poolsync").CombinedOutput(); err != nil {
		fmt.Fprintf(os.Stderr, "building poolsync: %v\n%s", err, output)
	} else {
		code = m.Run()
	}
	os.RemoveAll(dir)
	os.Exit(code)
}

// renderManifests runs the command, with none of the user's settings.
func renderManifests(t testing.TB, input, out string, flags ...string) (state *os.ProcessState, messages string) {
	t.Helper()
	command := exec.Command(binary, append([]string{"render", input, "--format", "manifests", "--out", out}, flags...)...)
	command.Env = []string{"HOME=" + filepath.Dir(binary)}
	output, err := command.CombinedOutput()
	if command.ProcessState == nil {
		t.Fatal(err)
	}
	return command.ProcessState, string(output)
}
