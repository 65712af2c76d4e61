package reviewcmd

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/poolsync/poolsync/agent/plan"
	"github.com/poolsync/poolsync/cmd/poolsync/internal/cli"
	"github.com/poolsync/poolsync/cmd/poolsync/internal/report"
	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/render"
	"github.com/poolsync/poolsync/render/record"
)

func renderCommand(in *inputs) *cobra.Command {
	var out string
	format := cli.NewChoice("tree", "tree", "manifests")
	command := &cobra.Command{
		Use:   "render [DIR] --out OUT",
		Short: "Write what each pool's nodes get",
		Long: `Render the declarations in DIR (default ".", or "-" for standard input) as the
Machine Config Operator would, and write the result to OUT.

The tree format holds each file and unit decoded, with secrets withheld. The
manifests format holds the MachineConfigs and pools, with nothing withheld.

It fails only where the operator would; "poolsync check" finds more. OUT must be
empty or an earlier output, and a failed render leaves it as it was.`,
		Example: "  poolsync render clusters/production --out /tmp/production",
		Args:    cli.Takes(cli.Argument{Name: "DIR", Optional: true}),
		RunE: func(command *cobra.Command, args []string) error {
			if out == "" {
				return cli.Usagef("render needs --out, the folder to write to")
			}
			defer in.close()
			places, err := in.open(args)
			if err != nil {
				return err
			}
			return in.render(command.Context(), places[0], out, format.String() == "manifests")
		},
	}
	command.Flags().StringVar(&out, "out", "", "write to the folder `OUT` (required)")
	command.Flags().Var(format, "format", "what to write")
	in.addFlags(command)
	return command
}

func (in *inputs) render(ctx context.Context, p location, out string, manifests bool) error {
	if err := mustExist(p); err != nil {
		return err
	}
	if err := checkOutput(p, out); err != nil {
		return err
	}
	// A large render keeps most of what it makes, so it trades a little time for memory.
	defer collectAt(50)()
	// One render has nothing to share, and a cache would only hold memory.
	in.options.Cache = nil
	declared := in.load(p)
	result, origin, err := in.renderOrReport(ctx, p, declared)
	if err != nil {
		return err
	}
	if manifests {
		// They hold the pull secret.
		err = replaceOutput(out, 0o600, func(write writeFunc) error { return record.Manifests(result, write) })
	} else {
		err = replaceOutput(out, 0o644, func(write writeFunc) error { return writeTree(result, write) })
	}
	if err != nil {
		return err
	}
	terminal := stdout(in.env)
	terminal.Rendered(result, out)
	terminal.Aside(report.Skipped(declared.Skipped) + origin)
	return nil
}

// renderOrReport renders, and prints the findings to standard error. It also gives the facts' origin.
func (in *inputs) renderOrReport(ctx context.Context, p location, declared *decl.Declarations) (*render.Result, string, error) {
	planned, origin, err := in.planAlone(ctx, p, declared, plan.RenderOnly)
	if err != nil {
		return nil, "", err
	}
	stderr(in.env).Findings(fromHere(p, planned.Findings))
	if planned.Problem != nil {
		return nil, "", fmt.Errorf("%s does not render: %s", p.Name(), report.Tally(planned.Findings))
	}
	return planned.Result, origin, nil
}

// checkOutput refuses a folder that could not be written, before any work is done.
func checkOutput(p location, out string) error {
	path, _, err := resolvePath(out)
	if err != nil {
		return fmt.Errorf("--out: %w", err)
	}
	if _, inside := pathWithin(path, p.Path()); inside && p.Given != standardInput {
		return fmt.Errorf("--out %s holds the declarations themselves; give another folder", out)
	}
	_, err = earlierOutput(out)
	return err
}

func writeTree(result *render.Result, write writeFunc) error {
	files, err := record.Write(result, record.Options{})
	if err != nil {
		return err
	}
	for _, path := range slices.Sorted(maps.Keys(files)) {
		if err := write(path, files[path]); err != nil {
			return err
		}
	}
	return nil
}
