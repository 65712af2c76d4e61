package agentcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/poolsync/poolsync/agent"
	"github.com/poolsync/poolsync/agent/fleet"
	"github.com/poolsync/poolsync/cmd/poolsync/internal/cli"
	"github.com/poolsync/poolsync/cmd/poolsync/internal/report"
	"github.com/poolsync/poolsync/gitsource"
	"github.com/poolsync/poolsync/gitsource/store"
)

type fleetFlags struct {
	git                 gitsource.Options
	renderedURL, branch string
	renderedBranches    []string
}

func fleetCommand(env *cli.Env) *cobra.Command {
	var f fleetFlags
	output := cli.NewChoice("text", "text", "json", "html")
	command := &cobra.Command{
		Use:   "fleet",
		Short: "Show where every cluster stands, from the rendered branch alone",
		Long: `Show each cluster's release and commit, how far that is behind the source branch,
and each pool's progress and reason, trouble first. It needs no cluster.

Without --repo it reads the clone around the current directory, as last fetched.

A record changes only when something happens, so its time is no sign that the
cluster's agent is running.`,
		Example: "  git fetch && poolsync fleet\n  poolsync fleet --repo https://git.example.com/ops/nodes.git -o html > index.html",
		Args:    cli.Takes(),
		RunE: func(command *cobra.Command, _ []string) error {
			f.git.Auth.Token = os.Getenv(cli.Variable("git-token"))
			overview, err := f.read(command.Context(), env)
			if err != nil {
				return err
			}
			switch output.String() {
			case "json":
				return env.PrintJSON(overview)
			case "html":
				return report.FleetPage(env.Stdout, overview)
			}
			report.Terminal{Out: env.Stdout, Styles: env.Styles}.Fleet(overview)
			return nil
		},
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.VarP(output, "output", "o", "format; html is one page that needs no other file")
	flags.StringVar(&f.git.URL, "repo", "", "read the repository at this `URL` or path")
	flags.StringVar(&f.branch, "branch", agent.DefaultBranch, "count how far each cluster is behind this `BRANCH`")
	flags.StringSliceVar(&f.renderedBranches, "rendered-branch", []string{agent.DefaultRenderedBranch}, "read the records on this `BRANCH`; give it once for each")
	flags.StringVar(&f.renderedURL, "rendered-repo", "", "those branches are in the repository at this `URL`")
	flags.StringVar(&f.git.CacheDir, "cache-dir", "", "keep fetched objects in `DIR` between runs")
	addGitAccess(flags, &f.git)
	return command
}

func (f *fleetFlags) read(ctx context.Context, env *cli.Env) (*fleet.Overview, error) {
	rendered, err := f.open(cmp.Or(f.renderedURL, f.git.URL))
	if err != nil {
		return nil, err
	}
	defer func() { _ = rendered.Close() }() // it was only read
	records, err := fleet.ReadBranches(ctx, rendered, f.renderedBranches)
	if err != nil {
		return nil, err
	}
	source, err := f.readSource(ctx, rendered, records)
	if err != nil {
		env.Log.Warn().Err(err).Msg("how far the clusters are behind " + f.branch + " is not known")
	}
	return fleet.NewOverview(records, source), ctx.Err()
}

func (f *fleetFlags) readSource(ctx context.Context, repository fleet.Repository, records map[string]fleet.Record) (*fleet.Source, error) {
	if f.renderedURL != "" {
		var err error
		if repository, err = f.open(f.git.URL); err != nil {
			return nil, err
		}
		defer func() { _ = repository.Close() }() // it was only read
	}
	return fleet.ReadSource(ctx, repository, f.branch, records)
}

// open gives the clone around the current directory if there is no URL.
func (f *fleetFlags) open(url string) (fleet.Repository, error) {
	if url != "" {
		options := f.git
		options.URL = url
		return gitsource.Open(options)
	}
	checkout, err := gitsource.OpenCheckout(".")
	if errors.Is(err, store.ErrNoRepository) {
		return nil, cli.Usagef("the current directory is in no Git clone; run this in one, or give --repo")
	} else if err != nil {
		return nil, fmt.Errorf("opening the clone: %w", err)
	}
	return fleet.Clone{Checkout: checkout}, nil
}
