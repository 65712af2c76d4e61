package tools

import (
	"context"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// KubeletRefuses shows a kubelet a configuration and a folder of drop-ins, and gives its verdict and output.
//
// The kubelet has no flag that only checks. Its first step after the checks is to make a
// certificate, so it is given a folder for that which cannot exist, and never gets any further.
func KubeletRefuses(t testing.TB, config, dropIns string) (bool, string) {
	t.Helper()
	scratch := t.TempDir()
	file := filepath.Join(scratch, "kubelet.conf")
	WriteFile(t, file, []byte(config))
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	output, _ := exec.CommandContext(ctx, Find(t, "kubelet"), "--config", file, "--config-dir", dropIns,
		"--cert-dir", filepath.Join(file, "certificates"), "--rotate-server-certificates=false",
		"--root-dir", scratch, "--container-runtime-endpoint", "unix://"+filepath.Join(scratch, "none.sock")).CombinedOutput()
	return !strings.Contains(string(output), "failed to construct kubelet dependencies"), string(output)
}
