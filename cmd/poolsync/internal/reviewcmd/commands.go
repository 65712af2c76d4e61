// Package reviewcmd holds the commands that need no cluster: render, check, plan and explain.
package reviewcmd

import (
	"context"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/poolsync/poolsync/agent/state/cluster"
	"github.com/poolsync/poolsync/cmd/poolsync/internal/cli"
	"github.com/poolsync/poolsync/cmd/poolsync/internal/report"
)

// ReadCluster reads the cluster that --kubeconfig names.
type ReadCluster func(context.Context) (*cluster.View, error)

// Commands gives the commands. readCluster is called only when --kubeconfig is given.
func Commands(env *cli.Env, readCluster ReadCluster) []*cobra.Command {
	newInputs := func() *inputs { return &inputs{env: env, readCluster: readCluster} }
	return []*cobra.Command{
		renderCommand(newInputs()), checkCommand(newInputs()), planCommand(newInputs()), explainCommand(newInputs()),
	}
}

// collectAt sets how far the heap may grow between collections, unless GOGC
// does, and gives the function that sets it back.
func collectAt(percent int) (restore func()) {
	if os.Getenv("GOGC") != "" {
		return func() {}
	}
	previous := debug.SetGCPercent(percent)
	return func() { debug.SetGCPercent(previous) }
}

// stdout prints results.
func stdout(env *cli.Env) report.Terminal {
	terminal := report.Terminal{Out: env.Stdout, Styles: env.Styles}
	if env.IsTerminal {
		terminal.Width = min(env.Width, 120)
	}
	return terminal
}

// stderr prints what goes with a result, or stands in for one.
func stderr(env *cli.Env) report.Terminal { return report.Terminal{Out: env.Stderr} }
