package agentcmd

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/poolsync/poolsync/agent"
	"github.com/poolsync/poolsync/cmd/poolsync/internal/cli"
)

func runCommand(env *cli.Env) *cobra.Command {
	var options agent.RunOptions
	var inCluster bool
	command := &cobra.Command{
		Use:   "run --repo URL",
		Short: "Run the agent",
		Long: `Sync at start, on the schedule, on a webhook and on drift, and roll the nodes.

Several agents may run: one leads and the others stand by. The agent serves
POST /webhook, /metrics, /healthz and /readyz.`,
		Example: `  poolsync run --repo https://git.example.com/platform/nodes.git --path clusters/east`,
		Args:    cli.Takes(),
	}
	flags := command.Flags()
	flags.StringVar(&options.Schedule, "schedule", agent.DefaultSchedule, "when to sync: five `CRON` fields, or \"@every\" and a duration")
	flags.StringVar(&options.Timezone, "timezone", "", "the schedule's time `ZONE` (default UTC)")
	flags.StringVar(&options.Listen, "listen", "127.0.0.1:8080", "serve on this `ADDRESS`; empty for none")
	flags.StringVar(&options.WebhookSecretFile, "webhook-secret-file", "", "turn the webhook on, with the secret in `FILE` (or set POOLSYNC_WEBHOOK_SECRET)")
	flags.StringVar(&options.TLSCertFile, "tls-cert-file", "", "serve TLS with the certificate in `FILE`")
	flags.StringVar(&options.TLSKeyFile, "tls-key-file", "", "and the key in `FILE`")
	flags.BoolVar(&inCluster, "in-cluster", false, "as a pod of OpenShift: use the cluster's proxy and monitoring, unless others are set")
	settings := addSettings(flags)

	command.RunE = func(command *cobra.Command, _ []string) (err error) {
		if options.Options, err = settings.resolve(env); err != nil {
			return err
		}
		if err := options.CheckSchedule(); err != nil {
			return cli.Usagef("--schedule: %w", err)
		}
		options.WebhookSecret = os.Getenv(cli.Variable("webhook-secret"))
		if inCluster {
			return agent.RunInCluster(command.Context(), options)
		}
		return agent.Run(command.Context(), options)
	}
	return command
}
