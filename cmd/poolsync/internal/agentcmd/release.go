package agentcmd

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/poolsync/poolsync/agent"
	"github.com/poolsync/poolsync/agent/plan"
	"github.com/poolsync/poolsync/agent/state"
	"github.com/poolsync/poolsync/agent/syncer"
	"github.com/poolsync/poolsync/cmd/poolsync/internal/cli"
	"github.com/poolsync/poolsync/render/diff"
)

func releaseCommand(env *cli.Env) *cobra.Command {
	var yes, dryRun bool
	var options agent.ReleaseOptions
	command := &cobra.Command{
		Use:   "release",
		Short: "Hand every pool back to the stock controller",
		Long: `Lift all of poolsync's pauses, and sync nothing more until there is a new commit.

The stock controller rolls a pool to its target the moment its pause ends, so
release says which nodes would move, and asks. People's pauses stay, and so does
that of a pool whose target a node has failed on. It needs no agent and no state.`,
		Args: cli.Takes(),
		RunE: steer(env, func(ctx context.Context, cluster *agent.Cluster, _ []string) (string, error) {
			freed, err := cluster.ReleaseCost(ctx)
			if err != nil {
				return "", err
			}
			moves := printer{env}.releaseCost(freed, options.KeepPaused)
			if dryRun {
				return "Nothing was changed.", nil
			}
			someBlocked := slices.ContainsFunc(freed, func(pool agent.Freed) bool { return pool.Blocked })
			if (moves || someBlocked) && !yes {
				if err := confirm(env); err != nil {
					return "", err
				}
			}
			switch mode, err := cluster.Release(ctx, options); {
			case mode == state.Direct:
				return "poolsync moves no more nodes. Scale the stock machine-config-controller up to hand over.", err
			case options.KeepPaused:
				return "poolsync holds no pool now. Those that it held stay paused until you unpause them.", err
			case someBlocked:
				return "All pools are the stock controller's again. Those that have failed stay paused until you unpause them.", err
			default:
				return "All pools are the stock controller's again.", err
			}
		}),
	}
	flags := command.Flags()
	flags.BoolVarP(&yes, "yes", "y", false, "do not ask, even if nodes will move")
	flags.BoolVar(&dryRun, "dry-run", false, "only show the cost")
	flags.BoolVar(&options.KeepPaused, "keep-paused", false, "leave the held pools paused, for you to unpause")
	flags.DurationVar(&options.Settle, "settle", 2*time.Second, "with an agent running, how long no hold may come back before the release counts as done")
	return command
}

// releaseCost says whether the release moves nodes.
func (p printer) releaseCost(freed []agent.Freed, keepPaused bool) (moves bool) {
	const named = 10
	for _, pool := range freed {
		if len(pool.Nodes) == 0 {
			continue
		}
		nodes := strings.Join(pool.Nodes[:min(len(pool.Nodes), named)], ", ")
		if len(pool.Nodes) > named {
			nodes += fmt.Sprintf(" and %d more", len(pool.Nodes)-named)
		}
		text := poolCost(syncer.PoolChange{Move: plan.Move{Nodes: len(pool.Nodes), Action: cmp.Or(pool.Action, diff.None), Summary: pool.Target}}) + ": " + nodes
		if pool.Blocked {
			text += "; a node has failed on that config, so revert it first"
		} else if pool.Unconfirmed {
			text += "; poolsync's state is lost, so see on the rendered branch that this config was not rolled back"
		}
		if pool.StaysPaused || pool.Blocked || keepPaused {
			text = "stays paused; once unpaused, it would " + text
		} else {
			moves = true
		}
		p.line("  pool %s: %s", cli.SafeLine(pool.Name), cli.SafeLine(text))
	}
	if moves {
		p.line("%s", p.env.Styles.Warn.Render("The stock controller moves those nodes at once, whatever the windows say."))
	} else {
		p.line("No node has to move.")
	}
	return moves
}

// confirm takes the answer from standard input, which may be a pipe.
func confirm(env *cli.Env) error {
	_, _ = fmt.Fprint(env.Stderr, "Go on? [y/N] ")
	answer, err := bufio.NewReader(env.Stdin).ReadString('\n')
	if err != nil || !env.CanAsk() {
		_, _ = fmt.Fprintln(env.Stderr)
	}
	answer = strings.ToLower(strings.TrimSpace(answer))
	if answer != "y" && answer != "yes" {
		return errors.New("nothing was released: answer \"y\", or pass --yes")
	}
	return nil
}
