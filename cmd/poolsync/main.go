// Command poolsync renders OpenShift node configuration from Git, says what a
// change will cost, and rolls it out.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/poolsync/poolsync/cmd/poolsync/internal/agentcmd"
	"github.com/poolsync/poolsync/cmd/poolsync/internal/cli"
	"github.com/poolsync/poolsync/cmd/poolsync/internal/reviewcmd"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// The first signal asks for a clean stop; a second one ends the process.
	context.AfterFunc(ctx, stop)
	os.Exit(cli.Main(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr, commands))
}

func commands(env *cli.Env) []*cobra.Command {
	var all []*cobra.Command
	all = append(all, reviewcmd.Commands(env, agentcmd.ReadCluster(env))...)
	all = append(all, agentcmd.Commands(env)...)
	all = append(all, agentcmd.ManifestCommands(env)...)
	return all
}
