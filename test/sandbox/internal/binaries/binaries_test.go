package binaries

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/poolsync/poolsync/test/sandbox/internal/process"
)

func TestAnAssetsFolderWithoutTheServersIsRefused(t *testing.T) {
	t.Setenv("KUBEBUILDER_ASSETS", t.TempDir())
	if _, err := Find(t.Context(), io.Discard); err == nil || !strings.Contains(err.Error(), "KUBEBUILDER_ASSETS must name") {
		t.Errorf("got %v", err)
	}
}

func TestAFailedBuildLeavesNothingToMistakeForServers(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "servers")
	err := produce(t.Context(), dir, func(ctx context.Context, group *process.Group, partial string) error {
		return run(ctx, group, exec.Command("/bin/sh", "-c", `touch "$0/etcd"; echo no space left; exit 1`, partial))
	})
	if _, missing := os.Stat(dir); err == nil || !strings.Contains(err.Error(), "no space left") || !errors.Is(missing, os.ErrNotExist) {
		t.Errorf("the build gave %v, and its folder %v", err, missing)
	}
}

func TestTheModuleHasTheVersionThatIsStamped(t *testing.T) {
	for _, file := range [][]byte{goMod, goSum} {
		if !bytes.Contains(file, []byte("k8s.io/kubernetes "+kubernetesVersion)) {
			t.Errorf("servers.mod or servers.sum lacks k8s.io/kubernetes %s", kubernetesVersion)
		}
	}
}
