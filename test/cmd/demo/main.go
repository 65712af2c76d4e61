// Command demo takes changes to rolled nodes on a sandbox, and shows each step.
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
	d := &demo{out: os.Stdout, plan: stage.Plan{Masters: 3, Workers: 4, PerPool: 2, RebootTime: 600 * time.Millisecond, StockDelay: 200 * time.Millisecond}}
	flag.StringVar(&d.poolsync, "poolsync", filepath.Join("bin", "poolsync"), "the `program` to show")
	flag.StringVar(&d.plan.Mode, "mode", stage.Alongside, "alongside a stand-in for the stock controller, or direct")
	flag.StringVar(&d.plan.Release, "release", stage.DefaultRelease, "the cluster's release, from 4.18 to 4.23")
	dir := flag.String("repo", "", "`directory` of your own declarations, in place of the example")
	flag.Parse()
	if err := d.plan.Validate(); err != nil || flag.NArg() > 0 {
		fmt.Fprintln(os.Stderr, "demo:", cmp.Or(err, errors.New("it takes flags only")))
		flag.Usage()
		os.Exit(2)
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	var err error
	switch {
	case *dir != "":
		err = d.showDirectory(ctx, *dir)
	case d.plan.Mode == stage.Direct:
		err = d.showOneCommit(ctx, stage.Fleet)
	default:
		err = d.showOneReboot(ctx, stage.Fleet)
	}
	if ctx.Err() != nil {
		err = errors.New("interrupted")
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}
