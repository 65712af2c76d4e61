package agentcmd

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/poolsync/poolsync/agent"
	"github.com/poolsync/poolsync/cmd/poolsync/internal/cli"
	"github.com/poolsync/poolsync/cmd/poolsync/internal/report"
)

func importCommand(env *cli.Env) *cobra.Command {
	var options agent.ImportOptions
	var templates string
	command := &cobra.Command{
		Use:   "import --out DIR",
		Short: "Write a cluster's own declarations as a repository",
		Long: `Write a cluster's own declarations as a repository with a kustomization, and prove
that it renders to each pool's current name. The cluster is only read.`,
		Args: cli.Takes(),
		RunE: func(command *cobra.Command, _ []string) (err error) {
			if options.Dir == "" {
				return cli.Usagef("--out is required")
			}
			if options.Templates, err = cli.OpenTemplates(templates); err != nil {
				return err
			}
			return withCluster(command.Context(), env, func(cluster *agent.Cluster) error {
				imported, err := cluster.Import(command.Context(), options)
				if imported == nil {
					return err
				}
				return errors.Join(err, printer{env}.imported(imported, options.Dir))
			})
		},
	}
	command.Flags().StringVar(&options.Dir, "out", "", "write into `DIR`, which may hold a .git")
	command.Flags().BoolVar(&options.KeepSecrets, "keep-secrets", false, "also write objects whose content looks secret")
	command.Flags().StringVar(&templates, "templates", "", "prove with the template tree in `DIR`, if the agent runs with one")
	return command
}

func (p printer) imported(imported *agent.Imported, dir string) error {
	p.findings(imported.Findings)
	p.line("Wrote %s to %s:", report.Counted(len(imported.Files), "file"), cli.SafeLine(dir))
	for _, file := range imported.Files {
		p.line("  %s", cli.SafeLine(file))
	}
	if len(imported.Proofs) == 0 {
		return nil
	}
	p.line("")
	proven := true
	rows := [][]string{{"POOL", "ON THE CLUSTER", "FROM THE REPOSITORY"}}
	for _, proof := range imported.Proofs {
		rendered := "the same"
		if proof.Repository != proof.Cluster {
			rendered, proven = cmp.Or(proof.Repository, "nothing"), false
		}
		rows = append(rows, []string{proof.Pool, cmp.Or(proof.Cluster, "nothing"), rendered})
	}
	p.table(rows, nil)
	if !proven {
		return errors.New("the repository does not render to what the cluster has: if the stock controller is still rendering, import again; otherwise \"poolsync sync --dry-run\" shows what differs")
	}
	p.line("\n%s", p.env.Styles.Good.Render("The repository renders to each pool's current name, so syncing it moves no node."))
	for _, tool := range slices.Sorted(maps.Keys(imported.Rivals)) {
		p.line("\nBut %s manages %s of it, so a sync stops with ownership-conflict:", cli.SafeLine(tool), report.Counted(len(imported.Rivals[tool]), "object"))
		for _, ref := range imported.Rivals[tool] {
			p.line("  %s", cli.SafeLine(ref.String()))
		}
	}
	if len(imported.Rivals) > 0 {
		p.line("To keep that tool, run poolsync with --mode guard. To replace it, have it stop managing them without deleting them, and sync with --adopt.")
	}
	return nil
}
