package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"
)

// command runs poolsync with no settings but the sandbox's.
func (d *demo) command(ctx context.Context, kubeconfig string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, d.poolsync, append(args, "--kubeconfig", kubeconfig)...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(setting string) bool { return strings.HasPrefix(setting, "POOLSYNC_") })
	cmd.Env = append(cmd.Env, "POOLSYNC_LOG_FORMAT=text")
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.WaitDelay = 10 * time.Second
	return cmd
}

// show prints a command line, and runs it.
func (d *demo) show(ctx context.Context, out io.Writer, args ...string) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	fmt.Fprintf(out, "$ poolsync %s\n", strings.Join(args, " "))
	cmd := d.command(ctx, d.sandbox.Kubeconfig, args...)
	cmd.Stdout, cmd.Stderr = out, out
	err := cmd.Run()
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return fmt.Errorf("poolsync %s had not finished after %s; for soaks and gates, use \"make sandbox\"", args[0], patience)
	}
	if err != nil {
		return fmt.Errorf("poolsync %s: %w", args[0], err)
	}
	return nil
}

func (d *demo) sync(ctx context.Context, out io.Writer, flags ...string) error {
	return d.show(ctx, out, append([]string{"sync", "--repo", d.sandbox.Git.URL, "--path", d.path}, flags...)...)
}
