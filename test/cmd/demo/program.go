package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// command runs poolsync with no settings but the sandbox's.
func (d *demo) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, d.poolsync, append(args, "--kubeconfig", d.sandbox.Kubeconfig)...)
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
	cmd := d.command(ctx, args...)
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

// logFile goes with the sandbox's other files.
func (d *demo) logFile() string {
	return filepath.Join(filepath.Dir(d.sandbox.Kubeconfig), "agent.log")
}

// startAgent runs the agent until stop is called.
func (d *demo) startAgent(ctx context.Context) (stop func(), err error) {
	log, err := os.Create(d.logFile())
	if err != nil {
		return nil, err
	}
	defer log.Close()
	// The stand-in is quicker than the real controller, so the agent need not wait as long for it.
	settle := max(time.Second, 5*d.plan.StockDelay)
	args := []string{"run", "--repo", d.sandbox.Git.URL, "--path", d.path, "--schedule", "@every 1s", "--settle", settle.String()}
	fmt.Fprintf(d.out, "$ poolsync %s &\n", strings.Replace(strings.Join(args, " "), "@every 1s", "'@every 1s'", 1))

	ctx, cancel := context.WithCancel(ctx)
	cmd := d.command(ctx, append(args, "--listen", "127.0.0.1:0")...)
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		cancel()
		return nil, err
	}
	return func() {
		cancel()
		_ = cmd.Wait() // It reports the interrupt.
	}, nil
}

func (d *demo) agentLog() string {
	text, _ := os.ReadFile(d.logFile()) // It only adds to an error.
	lines := strings.Split(string(text), "\n")
	return "The agent's last words:\n" + strings.Join(lines[max(0, len(lines)-20):], "\n")
}

// awaitSynced waits until the agent has applied a commit.
func (d *demo) awaitSynced(ctx context.Context, commit string) error {
	return d.await(ctx, "the agent has synced "+commit, func(ctx context.Context) (bool, error) {
		var status struct{ Commit string }
		// The command fails until the agent has stored its state.
		text, _ := d.command(ctx, "status", "-o", "json").Output()
		return json.Unmarshal(text, &status) == nil && status.Commit == commit, nil
	})
}
