// Package binaries finds, installs or builds kube-apiserver and etcd.
package binaries

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/rogpeppe/go-internal/lockedfile"

	"github.com/poolsync/poolsync/test/sandbox/internal/process"
)

// The programs' file names.
const (
	APIServer = "kube-apiserver"
	Etcd      = "etcd"
)

// Find gives a folder that holds both programs. It says so on progress when
// it must install or build them first.
func Find(ctx context.Context, progress io.Writer) (string, error) {
	if dir := os.Getenv("KUBEBUILDER_ASSETS"); dir != "" {
		if err := holdsBoth(dir); err != nil {
			return "", fmt.Errorf("KUBEBUILDER_ASSETS must name a folder with %s and %s, or be unset: %w", APIServer, Etcd, err)
		}
		return dir, nil
	}

	userCache, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("finding a place to keep the servers: %w", err)
	}
	cache := filepath.Join(userCache, "poolsync", "sandbox")
	if err := os.MkdirAll(cache, 0o755); err != nil {
		return "", err
	}
	// "go test" runs several packages at once; only one should do the work.
	unlock, err := lockedfile.MutexAt(filepath.Join(cache, "lock")).Lock()
	if err != nil {
		return "", err
	}
	defer unlock()

	installed, built := filepath.Join(cache, "conda-forge"), filepath.Join(cache, "source-"+kubernetesVersion)
	for _, dir := range []string{installed, built} {
		if holdsBoth(dir) == nil {
			return dir, nil
		}
	}
	if _, err := exec.LookPath("micromamba"); err == nil {
		fmt.Fprintf(progress, "Installing %s and %s from conda-forge into %s. This happens once.\n", APIServer, Etcd, cache)
		if err = produce(ctx, installed, install); err == nil || ctx.Err() != nil {
			return installed, err
		}
		fmt.Fprintf(progress, "That failed: %v\n", err)
	}
	fmt.Fprintf(progress, "Building %s and %s into %s. This happens once, and takes about 6 minutes on 2 cores.\n", APIServer, Etcd, cache)
	return built, produce(ctx, built, build)
}

func holdsBoth(dir string) error {
	_, noAPIServer := exec.LookPath(filepath.Join(dir, APIServer))
	_, noEtcd := exec.LookPath(filepath.Join(dir, Etcd))
	return errors.Join(noAPIServer, noEtcd)
}

// produce fills dir in one step, so that an interrupted run leaves no half of it.
func produce(ctx context.Context, dir string, fill func(ctx context.Context, group *process.Group, dir string) error) error {
	group, err := process.NewGroup()
	if err != nil {
		return err
	}
	defer group.Close()
	partial := dir + ".partial"
	if err := errors.Join(os.RemoveAll(dir), os.RemoveAll(partial), os.Mkdir(partial, 0o755)); err != nil {
		return err
	}
	if err := fill(ctx, group, partial); err != nil {
		return err
	}
	return os.Rename(partial, dir)
}

func install(ctx context.Context, group *process.Group, dir string) error {
	create := exec.Command("micromamba", "create", "--yes", "--quiet", "--prefix", filepath.Join(dir, "env"),
		"--override-channels", "--channel", "conda-forge", "kubernetes-server", "etcd")
	if err := run(ctx, group, create); err != nil {
		return err
	}
	for _, name := range []string{APIServer, Etcd} {
		if err := os.Symlink(filepath.Join("env", "bin", name), filepath.Join(dir, name)); err != nil {
			return err
		}
	}
	return holdsBoth(dir)
}

func run(ctx context.Context, group *process.Group, cmd *exec.Cmd) error {
	var output bytes.Buffer
	cmd.Stdout, cmd.Stderr = &output, &output
	running, err := group.Start(cmd)
	if err != nil {
		return err
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-running.Exited:
	}
	if running.Err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, running.Err, bytes.TrimSpace(output.Bytes()))
	}
	return nil
}
