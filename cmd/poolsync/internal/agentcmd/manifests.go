package agentcmd

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/poolsync/poolsync/agent/install"
	"github.com/poolsync/poolsync/agent/state"
	"github.com/poolsync/poolsync/cmd/poolsync/internal/cli"
)

// localImage is what the Containerfile is built as when no registry is named.
const localImage = "localhost/poolsync:latest"

const manifestsHelp = `Print the objects that install the agent: a namespace, the rights that the mode
needs, a Deployment of two replicas, a Service, a disruption budget, a
ServiceMonitor and alert rules. It does not talk to a cluster.

The agent finds the keys of the optional Secret ` + install.CredentialsSecret + ` as files in
` + install.CredentialsDir + `, and those of the optional ConfigMap ` + install.SettingsConfigMap + ` as variables.`

// sourceFlags are the agent's flags that manifests has too.
var sourceFlags = []struct{ name, usage string }{
	{"repo", "`URL` of the Git repository"},
	{"branch", "branch to follow, if not the agent's default"},
	{"path", "`folder` of this cluster in the repository, if not its root"},
}

// ManifestCommands gives `poolsync manifests`.
func ManifestCommands(env *cli.Env) []*cobra.Command {
	var options install.Options
	var further []string
	mode := cli.NewChoice("alongside", "direct", "alongside", "guard", "observe")
	command := &cobra.Command{
		Use:   "manifests",
		Short: "Print the objects that install the agent",
		Long:  manifestsHelp,
		Example: `  poolsync manifests --image registry.example.com/poolsync:1 \
    --repo https://git.example.com/fleet.git --path clusters/prod \
    --set webhook-secret-file=` + install.CredentialsDir + `/webhook | oc apply -f -`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) (err error) {
			options.Namespace, options.Mode = env.Namespace, state.Mode(mode.String())
			if options.Settings, err = manifestSettings(command, further); err != nil {
				return err
			}
			return printManifests(env, options)
		},
	}
	flags := command.Flags()
	flags.Var(mode, "mode", "the agent's mode, which decides its rights")
	flags.StringVar(&options.Image, "image", localImage, "the agent's container image")
	for _, flag := range sourceFlags {
		flags.String(flag.name, "", flag.usage)
	}
	flags.StringArrayVar(&further, "set", nil, "a further flag of 'poolsync run', as `name=value`; may be repeated")
	flags.StringArrayVar(&options.MayUnpause, "may-unpause", nil, "a further operator's service account that may unpause a held pool, as `namespace:name`; may be repeated")
	flags.BoolVar(&options.NoMonitoring, "no-monitoring", false, "leave out the ServiceMonitor and the alert rules")
	return []*cobra.Command{command}
}

// manifestSettings tries each on `poolsync run`, so that a slip shows now and not in a crashing pod.
func manifestSettings(command *cobra.Command, further []string) ([]install.Setting, error) {
	var all []install.Setting
	for _, flag := range sourceFlags {
		if value := command.Flag(flag.name).Value.String(); value != "" {
			all = append(all, install.Setting{Flag: flag.name, Value: value})
		}
	}
	for _, text := range further {
		name, value, ok := strings.Cut(strings.TrimPrefix(text, "--"), "=")
		if !ok {
			return nil, cli.Usagef("--set needs name=value, such as --set adopt=true")
		}
		run, _, err := command.Root().Find([]string{"run"})
		if err == nil {
			err = cli.CheckSetting(run, name, value)
		}
		if err != nil {
			return nil, cli.Usagef("--set %s: %w", name, err)
		}
		all = append(all, install.Setting{Flag: name, Value: value})
	}
	return all, nil
}

func printManifests(env *cli.Env, options install.Options) error {
	objects, err := install.Objects(options)
	if err != nil {
		return cli.Usagef("%w", err)
	}
	stream, err := install.YAML(objects)
	if err != nil {
		return err
	}
	if options.Image == localImage {
		env.Log.Warn().Msg("no --image: the nodes cannot pull " + localImage + "; build the Containerfile and push it")
	}
	if !slices.ContainsFunc(options.Settings, func(s install.Setting) bool { return s.Flag == "repo" }) {
		env.Log.Warn().Msg("no --repo: the agent will need " + cli.Variable("repo") + " in the ConfigMap " + install.SettingsConfigMap)
	}
	_, err = env.Stdout.Write(stream)
	return err
}
