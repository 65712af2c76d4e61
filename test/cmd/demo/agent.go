package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/poolsync/poolsync/agent"
	"github.com/poolsync/poolsync/agent/install"
	"github.com/poolsync/poolsync/agent/state"
)

// logFile goes with the sandbox's other files.
func (d *demo) logFile() string {
	return filepath.Join(filepath.Dir(d.sandbox.Kubeconfig), "agent.log")
}

// installAgent applies the default manifests, with their admission policy, and logs in as their service account.
func (d *demo) installAgent(ctx context.Context) (kubeconfig string, err error) {
	objects, err := install.Objects(install.Options{Namespace: agent.DefaultNamespace, Mode: state.Alongside, Image: "poolsync", NoMonitoring: true})
	if err != nil {
		return "", err
	}
	manifests, err := install.YAML(objects)
	if err != nil {
		return "", err
	}
	if err := d.sandbox.Apply(ctx, "admin", string(manifests)); err != nil {
		return "", err
	}
	if err := d.sandbox.AwaitAdmission(ctx); err != nil {
		return "", err
	}
	return d.sandbox.KubeconfigFor(ctx, agent.DefaultNamespace, install.Name)
}

// startAgent runs the agent until stop is called.
func (d *demo) startAgent(ctx context.Context) (stop func(), err error) {
	kubeconfig, err := d.installAgent(ctx)
	if err != nil {
		return nil, err
	}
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
	cmd := d.command(ctx, kubeconfig, append(args, "--listen", "127.0.0.1:0")...)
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
		text, _ := d.command(ctx, d.sandbox.Kubeconfig, "status", "-o", "json").Output()
		return json.Unmarshal(text, &status) == nil && status.Commit == commit, nil
	})
}

func (d *demo) await(ctx context.Context, what string, holds wait.ConditionWithContextFunc) error {
	if err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, patience, true, holds); err != nil {
		return fmt.Errorf("waiting until %s: %w\n%s", what, err, d.agentLog())
	}
	return nil
}
