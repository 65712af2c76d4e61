package binaries

import (
	"context"
	_ "embed"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/poolsync/poolsync/test/sandbox/internal/process"
)

// kubernetesVersion must be the version that servers.mod requires.
const kubernetesVersion = "v1.36.3"

// The servers have a module of their own, since Kubernetes needs replace
// directives, which "go install" refuses in ours. To change it, copy the two
// files to an empty folder as go.mod and go.sum, tidy, and copy them back.
var (
	//go:embed servers.mod
	goMod []byte
	//go:embed servers.sum
	goSum []byte
)

var mainPackages = map[string]string{
	APIServer: "k8s.io/kubernetes/cmd/kube-apiserver",
	Etcd:      "go.etcd.io/etcd/server/v3",
}

func build(ctx context.Context, group *process.Group, dir string) error {
	if err := errors.Join(
		os.WriteFile(filepath.Join(group.Dir, "go.mod"), goMod, 0o600),
		os.WriteFile(filepath.Join(group.Dir, "go.sum"), goSum, 0o600),
	); err != nil {
		return err
	}
	// Unless stamped, the API server calls itself v0.0.0.
	const stamp = " -X k8s.io/component-base/version."
	minor := strings.Split(kubernetesVersion, ".")[1]
	ldflags := "-s -w" + stamp + "gitVersion=" + kubernetesVersion + stamp + "gitMajor=1" + stamp + "gitMinor=" + minor
	for name, mainPackage := range mainPackages {
		cmd := exec.Command("go", "build", "-mod=readonly", "-buildvcs=false", "-ldflags", ldflags, "-o", filepath.Join(dir, name), mainPackage)
		cmd.Dir = group.Dir
		cmd.Env = append(os.Environ(), "GOWORK=off", "GOFLAGS=", "CGO_ENABLED=0")
		if err := run(ctx, group, cmd); err != nil {
			return err
		}
	}
	return nil
}
