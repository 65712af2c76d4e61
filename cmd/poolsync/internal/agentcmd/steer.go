package agentcmd

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/poolsync/poolsync/agent"
	"github.com/poolsync/poolsync/agent/state"
	"github.com/poolsync/poolsync/cmd/poolsync/internal/cli"
)

var (
	poolArgument   = cli.Argument{Name: "POOL", Meaning: `a pool's name; "poolsync status" lists the pools`}
	configArgument = cli.Argument{Name: "NAME", Meaning: `the rendered MachineConfig to approve; "poolsync status" gives its name`}
)

// inPlaceOfArguments refuses arguments beside a flag that stands for them.
func inPlaceOfArguments(flag string, args []string) error {
	if len(args) > 0 {
		return cli.Usagef("unexpected argument %q: give a pool or %s, not both", args[0], flag)
	}
	return nil
}

// steer gives a command's body: it acts on the cluster, and prints the sentence that act returns.
func steer(env *cli.Env, act func(context.Context, *agent.Cluster, []string) (string, error)) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		return withCluster(command.Context(), env, func(cluster *agent.Cluster) error {
			done, err := act(command.Context(), cluster, args)
			if err == nil {
				printer{env}.line("%s", cli.Safe(done))
			}
			return err
		})
	}
}

func pauseCommand(env *cli.Env) *cobra.Command {
	var all bool
	command := &cobra.Command{
		Use:   "pause POOL",
		Short: "Keep a pool's nodes from starting, until resumed",
		Args: func(command *cobra.Command, args []string) error {
			if all {
				return inPlaceOfArguments("--all", args)
			}
			return cli.Takes(poolArgument)(command, args)
		},
		RunE: steer(env, func(ctx context.Context, cluster *agent.Cluster, pools []string) (string, error) {
			if all {
				pools = cluster.PoolNames()
				return fmt.Sprintf("All pools are paused: %s. Nodes that have started will finish.", strings.Join(pools, ", ")), cluster.Steer(ctx, state.Request{Action: state.Pause, Pools: pools})
			}
			return fmt.Sprintf("Pool %s is paused. Nodes that have started will finish.", pools[0]), cluster.Steer(ctx, state.Request{Action: state.Pause, Pools: pools})
		}),
	}
	command.Flags().BoolVar(&all, "all", false, "pause every pool")
	return command
}

func resumeCommand(env *cli.Env) *cobra.Command {
	var now bool
	command := &cobra.Command{
		Use:   "resume POOL",
		Short: "End a pause, and with --now set windows aside",
		Args:  cli.Takes(poolArgument),
		RunE: steer(env, func(ctx context.Context, cluster *agent.Cluster, args []string) (string, error) {
			action, done := state.Resume, fmt.Sprintf("Pool %s is resumed.", args[0])
			if now {
				action = state.ResumeNow
				done += " Windows and freezes do not apply to its present target."
			}
			return done, cluster.Steer(ctx, state.Request{Action: action, Pools: args})
		}),
	}
	command.Flags().BoolVar(&now, "now", false, "ignore windows, freezes, after-cluster and stalled tuning for the pool's present target")
	return command
}

func approveCommand(env *cli.Env) *cobra.Command {
	var prune string
	var reread bool
	command := &cobra.Command{
		Use:   "approve POOL NAME",
		Short: "Let a pool move to exactly this rendered MachineConfig",
		Long: `Let a pool move to exactly this rendered MachineConfig. "poolsync status" gives the name.

That is the pool's target under poolsync.io/approval, or a stock render that
differs from the predicted one. A later render needs its own approval.`,
		Args: func(command *cobra.Command, args []string) error {
			switch {
			case prune != "":
				return inPlaceOfArguments("--prune", args)
			case reread:
				return inPlaceOfArguments("--reread", args)
			}
			return cli.Takes(poolArgument, configArgument)(command, args)
		},
		RunE: steer(env, func(ctx context.Context, cluster *agent.Cluster, args []string) (string, error) {
			if reread {
				return "The next sync applies this release's reading. Each pool rolls under its policy.", cluster.Steer(ctx, state.Request{Action: state.ApproveReread})
			}
			if prune != "" {
				return fmt.Sprintf("Commit %s may remove what it no longer declares.", short(prune)), cluster.Steer(ctx, state.Request{Action: state.ApprovePrune, Subject: prune})
			}
			return fmt.Sprintf("Pool %s may move to %s.", args[0], args[1]), cluster.Steer(ctx, state.Request{Action: state.Approve, Pools: args[:1], Subject: args[1]})
		}),
	}
	command.Flags().StringVar(&prune, "prune", "", "in place of a pool, let this `COMMIT` remove most of what poolsync manages")
	command.Flags().BoolVar(&reread, "reread", false, "in place of a pool, take what this release of poolsync reads or renders otherwise than the last")
	command.MarkFlagsMutuallyExclusive("prune", "reread")
	return command
}

func retryCommand(env *cli.Env) *cobra.Command {
	return &cobra.Command{
		Use:   "retry POOL",
		Short: "Try a target that halted the pool, or was rejected, again",
		Args:  cli.Takes(poolArgument),
		RunE: steer(env, func(ctx context.Context, cluster *agent.Cluster, args []string) (string, error) {
			err := cluster.Steer(ctx, state.Request{Action: state.Retry, Pools: args})
			if errors.Is(err, agent.ErrNothingToRetry) {
				return fmt.Sprintf("Pool %s has nothing to retry: %v.", args[0], err), nil
			}
			return fmt.Sprintf("Pool %s will be tried again.", args[0]), err
		}),
	}
}
