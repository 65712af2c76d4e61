// Command sandbox runs a sandbox until it is interrupted. It prints how to reach it,
// and lets its user play the nodes, the operators and the upgrades.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/poolsync/poolsync/test/cmd/internal/stage"
)

func main() {
	plan := stage.Plan{StockDelay: time.Second}
	flag.StringVar(&plan.Mode, "mode", stage.Alongside, "alongside, or direct for a cluster without the stand-in for the stock controller")
	flag.StringVar(&plan.Release, "release", stage.DefaultRelease, "the cluster's release, from 4.18 to 4.23")
	flag.IntVar(&plan.Masters, "masters", 3, "number of masters")
	flag.IntVar(&plan.Workers, "workers", 4, "number of workers")
	flag.IntVar(&plan.PerPool, "per-pool", 2, "number of nodes in each custom pool that the repository declares")
	flag.DurationVar(&plan.RebootTime, "reboot-time", 500*time.Millisecond, "for how long a rebooting node is NotReady")
	dir := flag.String("repo", "", "`directory` to put in the Git repository (default: the base of "+stage.Fleet+")")
	flag.Parse()
	if err := plan.Validate(); err != nil || flag.NArg() > 0 {
		fmt.Fprintln(os.Stderr, "sandbox:", cmp.Or(err, errors.New("it takes flags only")))
		flag.Usage()
		os.Exit(2)
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// In the background of a shell, reading commands then fails, and does not stop the sandbox.
	signal.Ignore(syscall.SIGTTIN)
	err := run(ctx, plan, *dir)
	if err != nil && ctx.Err() == nil {
		fmt.Fprintln(os.Stderr, "sandbox:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, plan stage.Plan, dir string) error {
	version, err := stage.ParseVersion(plan.Release)
	if err != nil {
		return err
	}
	source, err := stage.Read(cmp.Or(dir, filepath.Join(stage.Fleet, "base")))
	if err != nil {
		return err
	}
	if dir == "" {
		// As a plain directory, any file that is added counts.
		delete(source.Commit.Files, "kustomization.yaml")
		plan.Adoptable = true
	}
	fmt.Fprintln(os.Stderr, "Starting the sandbox...")
	s, err := stage.Start(ctx, plan, source)
	if err != nil {
		return err
	}
	defer s.Stop()
	s.Git.Commit(source.Commit)

	flags := ""
	if source.Path != "." {
		flags += fmt.Sprintf(" --path %q", source.Path)
	}
	if plan.Mode == stage.Alongside && !plan.Adoptable {
		flags += " --adopt"
	}
	fmt.Printf(`The sandbox is up, with %d nodes of release %s, for %s mode.

  kubeconfig:   %[4]s
  repository:   %[5]s
  node folders: %[6]s

In another terminal:

  export KUBECONFIG=%[4]s
  poolsync run --repo %[5]s%[7]s --schedule '@every 5s' &
  poolsync status
  git clone %[5]s

And here:

`, len(s.NodeNames()), version, plan.Mode, s.Kubeconfig, s.Git.URL, s.Daemon.Dir(""), flags)
	if err := printCommands(os.Stdout); err != nil {
		return err
	}
	fmt.Println()
	(&console{out: os.Stdout, sandbox: s, version: version, stepTime: 3 * plan.StockDelay}).serve(ctx, os.Stdin)
	return nil
}
