package cli

import "github.com/spf13/cobra"

// completionCommand stands in for Cobra's own, which exits 0 for an unknown shell.
func completionCommand(env *Env) *cobra.Command {
	return &cobra.Command{
		Use:   "completion bash|zsh|fish|powershell",
		Short: "Print the script that completes commands and flags in a shell",
		Example: `  source <(poolsync completion bash)
  poolsync completion zsh > "${fpath[1]}/_poolsync"
  poolsync completion fish > ~/.config/fish/completions/poolsync.fish`,
		ValidArgs: []string{"bash", "zsh", "fish", "powershell"},
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) == 1 {
				switch root := command.Root(); args[0] {
				case "bash":
					return root.GenBashCompletionV2(env.Stdout, true)
				case "zsh":
					return root.GenZshCompletion(env.Stdout)
				case "fish":
					return root.GenFishCompletion(env.Stdout, true)
				case "powershell":
					return root.GenPowerShellCompletionWithDesc(env.Stdout)
				}
			}
			return Usagef("name one shell: bash, zsh, fish or powershell")
		},
	}
}
