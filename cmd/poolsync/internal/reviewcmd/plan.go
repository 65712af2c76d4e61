package reviewcmd

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/poolsync/poolsync/agent/fleet"
	"github.com/poolsync/poolsync/agent/plan/review"
	"github.com/poolsync/poolsync/cmd/poolsync/internal/cli"
	"github.com/poolsync/poolsync/cmd/poolsync/internal/report"
	"github.com/poolsync/poolsync/gitsource/forge"
	"github.com/poolsync/poolsync/render/diff"
)

// longestMarkdown leaves room for the marker that a comment is found by.
const longestMarkdown = forge.MaxComment - 500

type planner struct {
	*inputs
	old, at, commentID string
	exitCode, comment  bool
	output, maxAction  *cli.Choice
	upgradeTo          releaseFlag
}

func planCommand(in *inputs) *cobra.Command {
	p := &planner{
		inputs:    in,
		output:    cli.NewChoice("text", "text", "markdown", "json"),
		maxAction: cli.NewChoice("reboot", "none", "reload", "restart", "drain", "reboot", "refused"),
	}
	command := &cobra.Command{
		Use:   "plan [DIR...] --against REF|DIR | --upgrade-to RELEASE",
		Short: "Show what a change does to the nodes, what it costs, and when",
		Long: `Render each DIR (default ".", or "-" for standard input) and its old version with
the same facts, and show the decoded differences, the declarations behind them,
which nodes reload, drain or reboot, and the schedule. Over several clusters it
also shows their waves, and when the last node of the fleet would be done.

Against a Git revision it plans the result of the merge. It prices that from
what the nodes run, and tells what the change adds from what is pending anyway.

With --upgrade-to it says what that upgrade of OpenShift would refuse and change,
and --templates is the target's tree.

It exits 1 if the new side has errors or adds more than --max-action, which by
default is only a change that running nodes refuse. An unknown cost counts as
a reboot.`,
		Example: "  poolsync plan clusters/* --against origin/main\n  poolsync plan --against main --max-action reload --comment\n  poolsync plan clusters/* --upgrade-to 4.22",
		RunE:    func(command *cobra.Command, args []string) error { return p.run(command.Context(), args) },
	}
	flags := command.Flags()
	flags.StringVar(&p.old, "against", "", "the old side: a Git `REF|DIR` (required without --upgrade-to)")
	flags.Var(&p.upgradeTo, "upgrade-to", "plan the upgrade to this OpenShift `RELEASE`, such as 4.22")
	flags.VarP(p.output, "output", "o", "format of the plan")
	flags.BoolVar(&p.exitCode, "exit-code", false, "exit 3 if any pool changes, or may")
	flags.Var(p.maxAction, "max-action", "fail a change that costs more than this")
	flags.BoolVar(&p.comment, "comment", false, "keep the plan in one comment on the CI job's pull request")
	flags.StringVar(&p.commentID, "comment-id", "", "a `NAME` that gives this job a comment of its own")
	flags.StringVar(&p.at, "at", "", "schedule as if merged at this `TIME`, such as 2027-03-01T09:00:00Z (default now)")
	in.addFlags(command)
	return command
}

func (p *planner) run(ctx context.Context, args []string) error {
	if p.old == "" && p.upgradeTo.Release == nil {
		return cli.Usagef("plan needs --against: a Git revision such as origin/main, or a directory")
	}
	now := time.Now()
	if p.at != "" {
		var err error
		if now, err = time.Parse(time.RFC3339, p.at); err != nil {
			return cli.Usagef("--at %s is not a time such as 2027-03-01T09:00:00Z", p.at)
		}
	}
	defer p.close()
	// A plan makes much garbage and keeps little. Pages that are never touched make collections rare,
	// and unlike a higher GOGC they do not multiply what a huge input needs.
	defer runtime.KeepAlive(make([]byte, 128<<20))
	plan, err := p.plan(ctx, args, now.Truncate(time.Minute))
	if err != nil {
		return err
	}
	if err := p.print(plan); err != nil {
		return err
	}
	if p.comment {
		if err := p.post(ctx, plan); err != nil {
			return fmt.Errorf("--comment: %w", err)
		}
	}
	return p.verdict(plan)
}

func (p *planner) plan(ctx context.Context, args []string, now time.Time) (*report.Plan, error) {
	places, err := p.open(args)
	if err != nil {
		return nil, err
	}
	places, olds, err := p.oldSides(places)
	if err != nil {
		return nil, err
	}
	clusters, err := each(ctx, places, func(at location) (report.Cluster, error) { return p.cluster(ctx, at, olds[at], now) })
	// What could not be read is the cause of whatever else went wrong.
	if err := cmp.Or(p.failure(), err); err != nil {
		return nil, err
	}
	plan := report.NewPlan(clusters)
	if p.several && p.upgradeTo.Release == nil {
		plan.Fleet = p.forecastFleet(places, clusters, now)
	}
	return plan, p.refuseDowngrade(clusters)
}

// oldSides finds each place's old side, and adds the places that only an old side has.
func (p *planner) oldSides(places []location) ([]location, map[location]oldSide, error) {
	olds := map[location]oldSide{}
	if p.old == "" {
		// An upgrade alone has none.
		return places, olds, mustExist(places...)
	}
	for _, at := range places {
		old, err := p.against(p.old, at)
		if err != nil {
			return nil, nil, err
		}
		olds[at] = old
	}
	places, err := p.addAbsentClusters(places, olds)
	return places, olds, err
}

func (p *planner) cluster(ctx context.Context, at location, old oldSide, now time.Time) (report.Cluster, error) {
	proposal := review.Proposal{Earlier: old.earlier, Options: p.options, Now: now}
	var loading sync.WaitGroup
	if old.load != nil {
		loading.Go(func() { proposal.Before = old.load() })
	}
	if old.merged != nil {
		proposal.After = p.loadFrom(old.merged, at)
	} else {
		proposal.After = p.load(at)
	}
	loading.Wait()
	declared := cmp.Or(proposal.After, proposal.Before)
	if declared == nil {
		return report.Cluster{}, fmt.Errorf("%s: no such file or directory, here or in %s", at.Given, p.old)
	}
	known, err := p.knowledge(ctx, at)
	if err != nil {
		return report.Cluster{}, err
	}
	proposal.Known = known.Knowledge
	reviewed, way, err := p.review(proposal)
	if err != nil {
		return report.Cluster{}, err
	}
	reviewed.Findings = fromHere(at, reviewed.Findings)
	if old.unmerged && len(reviewed.Writes)+len(reviewed.Pools) > 0 {
		reviewed.Unknown = true
		reviewed.Notes = append(reviewed.Notes, "The clone is too shallow to tell where this change left "+p.old+
			", so the two are compared as they are, and their merge may do more. Fetch the full history.")
	}
	return report.Cluster{
		Dir: filepath.ToSlash(filepath.Clean(at.Given)), Review: reviewed, Upgrade: way, Removed: proposal.After == nil,
		Source: known.Source(declared), Facts: known.origin(declared), After: fleet.Earlier(proposal.After),
	}, nil
}

func (p *planner) print(plan *report.Plan) error {
	switch p.output.String() {
	case "json":
		return p.env.PrintJSON(plan.JSON())
	case "markdown":
		_, err := io.WriteString(p.env.Stdout, plan.Markdown(longestMarkdown))
		return err
	}
	stdout(p.env).Plan(plan)
	return nil
}

func (p *planner) post(ctx context.Context, plan *report.Plan) error {
	request, err := forge.FromEnvironment(os.Getenv)
	if err != nil {
		return err
	}
	marker := "poolsync plan"
	if p.commentID != "" {
		marker += fmt.Sprintf(" %.8x", sha256.Sum256([]byte(p.commentID)))
	}
	if err := request.Comment(ctx, marker, plan.Markdown(longestMarkdown)); err != nil {
		return err
	}
	fmt.Fprintf(p.env.Stderr, "The comment on %s holds this plan.\n", request)
	return nil
}

func (p *planner) verdict(plan *report.Plan) error {
	dearest, pool := plan.Dearest()
	limit, faulty := diff.Action(p.maxAction.String()), "the new side has errors"
	if p.upgradeTo.Release != nil {
		faulty = "the upgrade would fail"
	}
	switch {
	case dearest == diff.Refused && dearest.Exceeds(limit):
		return fmt.Errorf("the running nodes of pool %s would refuse this change", pool)
	case plan.Err() != nil && p.output.String() == "text":
		return errors.New(faulty)
	case plan.Err() != nil:
		// The plan itself is likely on its way to a file or a program.
		return fmt.Errorf("%s:\n%w", faulty, plan.Err())
	case dearest.Exceeds(limit):
		return fmt.Errorf("pool %s needs a %s, which is more than --max-action %s allows", pool, dearest, limit)
	case plan.Unknown() && diff.Reboot.Exceeds(limit):
		return fmt.Errorf("the cost of this change is not known and may be a reboot, which is more than --max-action %s allows", limit)
	case p.exitCode && plan.Differs():
		return cli.ErrDifferences
	}
	return nil
}
