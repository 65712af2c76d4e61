package agentcmd

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/poolsync/poolsync/agent"
	"github.com/poolsync/poolsync/agent/state"
	"github.com/poolsync/poolsync/cmd/poolsync/internal/cli"
)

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
	return &cobra.Command{
		Use:   "pause POOL",
		Short: "Keep a pool's nodes from starting, until resumed",
		Args:  cobra.ExactArgs(1),
		RunE: steer(env, func(ctx context.Context, cluster *agent.Cluster, args []string) (string, error) {
			return fmt.Sprintf("Pool %s is paused. Nodes that have started will finish.", args[0]), cluster.Pause(ctx, args[0])
		}),
	}
}

func resumeCommand(env *cli.Env) *cobra.Command {
	var now bool
	command := &cobra.Command{
		Use:   "resume POOL",
		Short: "End a pause, and with --now set windows aside",
		Args:  cobra.ExactArgs(1),
		RunE: steer(env, func(ctx context.Context, cluster *agent.Cluster, args []string) (string, error) {
			done := fmt.Sprintf("Pool %s is resumed.", args[0])
			if now {
				done += " Windows and freezes do not apply to its present target."
			}
			return done, cluster.Resume(ctx, args[0], now)
		}),
	}
	command.Flags().BoolVar(&now, "now", false, "ignore windows and freezes for the pool's present target")
	return command
}

func approveCommand(env *cli.Env) *cobra.Command {
	var prune string
	command := &cobra.Command{
		Use:   "approve POOL NAME",
		Short: "Let a pool move to exactly this rendered MachineConfig",
		Long: `Let a pool move to exactly this rendered MachineConfig. "poolsync status" gives the name.

That is the pool's target under poolsync.io/approval, or a stock render that
differs from the predicted one. A later render needs its own approval.`,
		Args: func(command *cobra.Command, args []string) error {
			if prune != "" {
				return cobra.ExactArgs(0)(command, args)
			}
			return cobra.ExactArgs(2)(command, args)
		},
		RunE: steer(env, func(ctx context.Context, cluster *agent.Cluster, args []string) (string, error) {
			if prune != "" {
				return fmt.Sprintf("Commit %s may remove what it no longer declares.", short(prune)), cluster.ConfirmPrune(ctx, prune)
			}
			return fmt.Sprintf("Pool %s may move to %s.", args[0], args[1]), cluster.Approve(ctx, args[0], args[1])
		}),
	}
	command.Flags().StringVar(&prune, "prune", "", "in place of a pool, let this `COMMIT` remove most of what poolsync manages")
	return command
}

func retryCommand(env *cli.Env) *cobra.Command {
	return &cobra.Command{
		Use:   "retry POOL",
		Short: "Try a target that halted the pool, or was rejected, again",
		Args:  cobra.ExactArgs(1),
		RunE: steer(env, func(ctx context.Context, cluster *agent.Cluster, args []string) (string, error) {
			err := cluster.Retry(ctx, args[0])
			if errors.Is(err, agent.ErrNothingToRetry) {
				return fmt.Sprintf("Pool %s has nothing to retry: %v.", args[0], err), nil
			}
			return fmt.Sprintf("Pool %s will be tried again.", args[0]), err
		}),
	}
}

func releaseCommand(env *cli.Env) *cobra.Command {
	var yes, dryRun bool
	var settle time.Duration
	command := &cobra.Command{
		Use:   "release",
		Short: "Hand every pool back to the stock controller",
		Long: `Lift all of poolsync's pauses, and sync nothing more until there is a new commit.

The stock controller rolls a pool the moment its pause ends. So if nodes are still
to move, the declarations of the last finished rollout are put back first. That
can move nodes, so release shows the cost and asks. People's pauses stay.`,
		Args: cobra.NoArgs,
		RunE: steer(env, func(ctx context.Context, cluster *agent.Cluster, _ []string) (string, error) {
			cost, err := cluster.ReleaseCost(ctx)
			if err != nil {
				return "", err
			}
			moves := printer{env}.releaseCost(cost)
			if dryRun {
				return "Nothing was changed.", nil
			}
			if moves && !yes {
				if err := confirm(env); err != nil {
					return "", err
				}
			}
			done := "All pools are the stock controller's again."
			if cost.Mode == state.Direct {
				done = "poolsync moves no more nodes. Scale the stock machine-config-controller up to hand over."
			}
			return done, cluster.Release(ctx, settle)
		}),
	}
	command.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask, even if nodes will move")
	command.Flags().BoolVar(&dryRun, "dry-run", false, "only show the cost")
	command.Flags().DurationVar(&settle, "settle", agent.DefaultSettle, "how long the stock controller must be quiet before its render counts as final")
	return command
}

// confirm takes the answer from standard input, which may be a pipe.
func confirm(env *cli.Env) error {
	_, _ = fmt.Fprint(env.Stderr, "Go on? [y/N] ")
	answer, err := bufio.NewReader(env.Stdin).ReadString('\n')
	if err != nil || !env.CanAsk() {
		_, _ = fmt.Fprintln(env.Stderr)
	}
	if answer = strings.ToLower(strings.TrimSpace(answer)); answer != "y" && answer != "yes" {
		return errors.New("nothing was released: answer \"y\", or pass --yes")
	}
	return nil
}
