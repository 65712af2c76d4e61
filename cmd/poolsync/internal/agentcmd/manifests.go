package agentcmd

import (
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/poolsync/poolsync/agent/install"
	"github.com/poolsync/poolsync/agent/state"
	"github.com/poolsync/poolsync/cmd/poolsync/internal/cli"
	"github.com/poolsync/poolsync/internal/document"
)

// localImage stands in for an image that is not named.
const localImage = "localhost/poolsync:latest"

const manifestsHelp = `Print the objects that install the agent: a namespace, the rights that the mode
needs, a Deployment of two replicas, a Service, a disruption budget, a Route for
the webhook, a ServiceMonitor, alert rules, a dashboard, and roles for viewers
and approvers. It does not talk to a cluster.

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
	var routeCAFile string
	mode := cli.NewChoice("alongside", "direct", "alongside", "guard", "observe")
	command := &cobra.Command{
		Use:   "manifests",
		Short: "Print the objects that install the agent",
		Long:  manifestsHelp,
		Example: `  poolsync manifests --image registry.example.com/poolsync:1 \
    --repo https://git.example.com/fleet.git --path clusters/prod \
    --set webhook-secret-file=` + install.CredentialsDir + `/webhook | oc apply -f -`,
		Args: cli.Takes(),
		RunE: func(command *cobra.Command, _ []string) (err error) {
			options.Namespace, options.Mode = env.Namespace, state.Mode(mode.String())
			if options.Settings, err = manifestSettings(command, further); err != nil {
				return err
			}
			if !command.Flags().Changed("route") {
				options.Route = options.Sets("webhook-secret-file")
			}
			if routeCAFile != "" {
				certificates, err := os.ReadFile(routeCAFile)
				if err != nil {
					return cli.Usagef("--route-ca-file: %w", err)
				}
				options.RouteCA = string(document.Text(certificates))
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
	flags.BoolVar(&options.NoMonitoring, "no-monitoring", false, "leave out the ServiceMonitor, the alert rules and the dashboard")
	flags.BoolVar(&options.TLS, "tls", false, "have the agent serve TLS, with a certificate from the cluster's service CA")
	flags.BoolVar(&options.Route, "route", false, "expose the webhook with a Route (default: if webhook-secret-file is set)")
	flags.StringVar(&routeCAFile, "route-ca-file", "", "with a tls-cert-file of your own: the Route trusts the CA in `FILE`")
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
	roles, err := install.RolesForPeople(options)
	if err != nil {
		return err
	}
	stream, err := install.YAML(append(objects, roles...))
	if err != nil {
		return err
	}
	if options.Image == localImage {
		env.Log.Warn().Msg("no --image: the nodes cannot pull " + localImage + "; push the image of \"make dist\" to your registry")
	}
	if options.Route && options.Sets("tls-cert-file") && options.RouteCA == "" {
		env.Log.Warn().Msg("no --route-ca-file: the Route will trust your certificate only if the cluster's service CA has signed it")
	}
	if !options.Sets("repo") {
		env.Log.Warn().Msg("no --repo: the agent will need " + cli.Variable("repo") + " in the ConfigMap " + install.SettingsConfigMap)
	}
	_, err = env.Stdout.Write(stream)
	return err
}
