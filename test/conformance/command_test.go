package conformance

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/poolsync/poolsync/test/tools"
)

var program tools.SharedProgram

func TestMain(m *testing.M) {
	defer program.Remove()
	m.Run()
}

// renderManifests runs the command, with none of the user's settings.
func renderManifests(t testing.TB, input, out string, flags ...string) (state *os.ProcessState, messages string) {
	t.Helper()
	binary := program.Path(t)
	command := exec.Command(binary, append([]string{"render", input, "--format", "manifests", "--out", out}, flags...)...)
	command.Env = []string{"HOME=" + filepath.Dir(binary)}
	output, err := command.CombinedOutput()
	if command.ProcessState == nil {
		t.Fatal(err)
	}
	return command.ProcessState, string(output)
}
