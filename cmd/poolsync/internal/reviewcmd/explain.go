package reviewcmd

import (
	"github.com/spf13/cobra"

	"github.com/poolsync/poolsync/cmd/poolsync/internal/cli"
	"github.com/poolsync/poolsync/render/diff"
)

func explainCommand(in *inputs) *cobra.Command {
	output := cli.NewChoice("text", "text", "json")
	command := &cobra.Command{
		Use:   "explain POOL PATH [DIR]",
		Short: "Say which declarations set or lost a file, unit, kernel argument or kubelet setting",
		Long: `Trace one thing on a pool's nodes to the declarations in DIR (default ".", or "-"
for standard input): the winner first, then the losers and why they lost.

PATH is a file's path, a unit's name, a kernel argument, kernelType, or a kubelet
setting.`,
		Example: "  poolsync explain worker /etc/chrony.conf\n  poolsync explain infra maxPods clusters/production",
		Args: cli.Takes(
			cli.Argument{Name: "POOL", Meaning: "a pool's name, such as worker"},
			cli.Argument{Name: "PATH", Meaning: "a file's path, a unit's name, a kernel argument, kernelType, or a kubelet setting"},
			cli.Argument{Name: "DIR", Optional: true},
		),
		RunE: func(command *cobra.Command, args []string) error {
			defer in.close()
			places, err := in.open(args[2:])
			if err != nil {
				return err
			}
			if err := mustExist(places...); err != nil {
				return err
			}
			result, _, err := in.renderOrReport(command.Context(), places[0], in.load(places[0]))
			if err != nil {
				return err
			}
			explanation, err := diff.Explain(result, args[0], args[1])
			if err != nil {
				return err
			}
			if output.String() == "json" {
				return in.env.PrintJSON(explanation)
			}
			stdout(in.env).Explanation(explanation)
			return nil
		},
	}
	command.Flags().VarP(output, "output", "o", "format of the explanation")
	in.addFlags(command)
	return command
}
