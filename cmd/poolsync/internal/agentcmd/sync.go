package agentcmd

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/poolsync/poolsync/agent"
	"github.com/poolsync/poolsync/agent/status"
	"github.com/poolsync/poolsync/cmd/poolsync/internal/cli"
	"github.com/poolsync/poolsync/rollout"
)

func syncCommand(env *cli.Env) *cobra.Command {
	var options agent.SyncOptions
	var exitCode bool
	command := &cobra.Command{
		Use:   "sync --repo URL",
		Short: "Render, record and apply the newest commit once",
		Long: `Render the newest commit, record it on the rendered branch, and apply it.

By itself sync moves no node, and says what is pending. With --wait it rolls the
nodes, through soaks and rollbacks, until only pauses, windows or approvals
remain. It exits 1 for a bad commit, a halted pool, or if an agent is running.`,
		Example: `  poolsync sync --repo https://git.example.com/platform/nodes.git --path clusters/east --wait
  poolsync sync --repo . --dry-run --exit-code`,
		Args: cli.Takes(),
	}
	flags := command.Flags()
	flags.BoolVar(&options.Wait, "wait", false, "roll the nodes, showing progress")
	flags.BoolVar(&options.DryRun, "dry-run", false, "say what would change, and write nothing")
	flags.BoolVar(&exitCode, "exit-code", false, "exit 3 if the cluster differed from Git")
	flags.BoolVar(&options.ConfirmPrune, "confirm-prune", false, "let the commit remove most or all of what poolsync manages")
	settings := addSettings(flags)

	command.RunE = func(command *cobra.Command, _ []string) (err error) {
		if options.Wait && options.DryRun {
			return cli.Usagef("--wait and --dry-run exclude each other")
		}
		if options.Options, err = settings.resolve(env); err != nil {
			return err
		}
		out, progress := printer{env}, newProgress(env)
		options.Applied = func(result *agent.Result) { out.result(result, options.DryRun) }
		options.Progress = progress.show
		options.Log = progress.logger(options.Log)
		result, err := agent.Sync(command.Context(), options)
		progress.clear()
		if command.Context().Err() != nil {
			return errors.New("interrupted: nodes that have started wait for the next sync --wait, or for the agent")
		}
		if err != nil {
			return err
		}
		return out.conclude(result, options.Wait, exitCode)
	}
	return command
}

// conclude prints where a sync leaves the cluster, and gives its exit status.
func (p printer) conclude(result *agent.Result, waited, exitCode bool) error {
	if result.Problem != nil && !result.Problem.Waiting {
		return cli.ErrReported
	}
	if current := result.Status; current != nil {
		p.line("")
		p.pools(current, false)
		p.details(current)
		if pool := current.Failure(); pool != nil && (waited || pool.Mismatch != nil) {
			return fmt.Errorf("pool %s: %s", pool.Name, pool.Message)
		}
		if i := slices.IndexFunc(current.Pools, stuck); i >= 0 && waited {
			return fmt.Errorf("pool %s cannot go on: %s", current.Pools[i].Name, current.Pools[i].Message)
		}
		if !waited && !current.Settled() {
			p.line("\nNo node was moved. Run again with --wait, or leave them to \"poolsync run\".")
		}
	}
	differed := len(result.Changes) > 0 || len(result.Pools) > 0 || result.Problem != nil
	if exitCode && differed {
		return cli.ErrDifferences
	}
	return nil
}

// intended are the reasons for which a pool waits because someone wants it to.
var intended = []string{
	rollout.ReasonPaused, rollout.ReasonWindow, rollout.ReasonWindowClosing, rollout.ReasonFreeze,
	rollout.ReasonApproval, rollout.ReasonAfter, rollout.ReasonAfterCluster, rollout.ReasonLayered, rollout.ReasonOverridden,
	rollout.ReasonUpgrade, rollout.ReasonStockRolling,
}

// stuck says that a pool has nodes to move and waits for something that nobody asked for.
func stuck(pool status.PoolStatus) bool {
	return pool.Reason != "" && pool.Updated < pool.Nodes && !slices.Contains(intended, pool.Reason)
}
