package agentcmd

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/poolsync/poolsync/agent"
	"github.com/poolsync/poolsync/agent/state"
	"github.com/poolsync/poolsync/agent/status"
	"github.com/poolsync/poolsync/cmd/poolsync/internal/cli"
)

func statusCommand(env *cli.Env) *cobra.Command {
	var watch bool
	output := cli.NewChoice("text", "text", "json")
	command := &cobra.Command{
		Use:   "status",
		Short: "Show each pool's commit and progress, and why it waits",
		Args:  cli.Takes(),
		RunE: func(command *cobra.Command, _ []string) error {
			ctx := command.Context()
			return withCluster(ctx, env, func(cluster *agent.Cluster) error {
				show := statusShower(env, output.String() == "json", watch)
				for {
					current, err := cluster.Status(ctx)
					if watch && ctx.Err() != nil {
						return nil
					}
					if err == nil {
						err = show(current)
					}
					if err != nil || !watch {
						return err
					}
					time.Sleep(redrawInterval)
					cluster.AwaitChange(ctx, 5*time.Second)
				}
			})
		},
	}
	command.Flags().BoolVarP(&watch, "watch", "w", false, "keep showing progress, until interrupted")
	command.Flags().VarP(output, "output", "o", "the format; with --watch, JSON comes one object a line")
	return command
}

func statusShower(env *cli.Env, asJSON, watch bool) func(*status.Status) error {
	var last *status.Status
	progress := newProgress(env)
	return func(current *status.Status) error {
		first, same := last == nil, reflect.DeepEqual(last, current)
		last = current
		switch {
		case same:
		case asJSON && watch:
			return json.NewEncoder(env.Stdout).Encode(current)
		case asJSON:
			return env.PrintJSON(current)
		case watch && env.IsTerminal:
			progress.redraw(func(p printer) { p.status(current, true) })
		case first:
			printer{env}.status(current, watch)
			progress.changes(current)
		default:
			progress.show(current)
		}
		return nil
	}
}

func historyCommand(env *cli.Env) *cobra.Command {
	var node string
	var limit int
	output := cli.NewChoice("text", "text", "json")
	command := &cobra.Command{
		Use:   "history [POOL]",
		Short: "Show which commit reached which node when",
		Args:  cli.Takes(cli.Argument{Name: "POOL", Optional: true}),
		RunE: func(command *cobra.Command, args []string) error {
			return withCluster(command.Context(), env, func(cluster *agent.Cluster) error {
				visits, err := cluster.History(command.Context())
				if err != nil {
					return err
				}
				visits = slices.DeleteFunc(visits, func(visit state.Visit) bool {
					return len(args) == 1 && visit.Pool != args[0] || node != "" && visit.Node != node
				})
				if limit > 0 {
					visits = visits[max(0, len(visits)-limit):]
				}
				if output.String() == "json" {
					return env.PrintJSON(struct {
						Visits []state.Visit `json:"visits"`
					}{append([]state.Visit{}, visits...)})
				}
				printer{env}.history(visits)
				return nil
			})
		},
	}
	command.Flags().StringVar(&node, "node", "", "show only this `NODE`")
	command.Flags().IntVar(&limit, "limit", 0, "show only the latest `N` entries")
	command.Flags().VarP(output, "output", "o", "the format")
	return command
}

func (p printer) history(visits []state.Visit) {
	if len(visits) == 0 {
		p.line("No such move is on record.")
		return
	}
	rows := [][]string{strings.Fields("FINISHED NODE POOL COMMIT TOOK CONFIG")}
	for _, visit := range visits {
		took := "-"
		if !visit.Started.IsZero() {
			took = duration(visit.Finished.Sub(visit.Started))
		}
		rows = append(rows, []string{visit.Finished.UTC().Format(time.RFC3339), visit.Node, visit.Pool, short(visit.Commit), took, visit.Config})
	}
	p.table(rows, nil)
}
