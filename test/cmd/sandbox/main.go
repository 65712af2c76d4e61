// Command sandbox runs a sandbox until it is interrupted, and prints how to reach it.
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
	flag.StringVar(&plan.Mode, "mode", stage.Direct, "direct, or alongside for a cluster with a stand-in for the stock controller")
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
	if err := run(ctx, plan, *dir); err != nil && ctx.Err() == nil {
		fmt.Fprintln(os.Stderr, "sandbox:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, plan stage.Plan, dir string) error {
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
	fmt.Printf(`The sandbox is up, with %d nodes, for %s mode. Ctrl-C ends it and removes its files.

  kubeconfig:   %[3]s
  repository:   %[4]s
  node folders: %[5]s

In another terminal:

  export KUBECONFIG=%[3]s
  poolsync sync --repo %[4]s%[6]s --wait
  git clone %[4]s
`, len(s.NodeNames()), plan.Mode, s.Kubeconfig, s.Git.URL, s.Daemon.Dir(""), flags)
	<-ctx.Done()
	return nil
}
