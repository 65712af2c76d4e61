// Package agentcmd holds the commands that talk to a cluster.
package agentcmd

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/poolsync/poolsync/agent"
	"github.com/poolsync/poolsync/cmd/poolsync/internal/cli"
	"github.com/poolsync/poolsync/internal/decl"
)

// Commands gives the commands.
func Commands(env *cli.Env) []*cobra.Command {
	return []*cobra.Command{
		syncCommand(env), runCommand(env), statusCommand(env), historyCommand(env),
		pauseCommand(env), resumeCommand(env), approveCommand(env), retryCommand(env), releaseCommand(env), importCommand(env),
	}
}

// ClusterFacts reads the facts for the commands that otherwise need no cluster.
func ClusterFacts(env *cli.Env) func(context.Context, string, *decl.Declarations) (*decl.Facts, error) {
	return func(ctx context.Context, _ string, declarations *decl.Declarations) (facts *decl.Facts, err error) {
		err = withCluster(ctx, env, func(cluster *agent.Cluster) error {
			facts, err = cluster.Facts(ctx, declarations)
			return err
		})
		return facts, err
	}
}

func connection(env *cli.Env) agent.Connection {
	return agent.Connection{Kubeconfig: env.Kubeconfig, Namespace: env.Namespace, Log: env.Log}
}

func withCluster(ctx context.Context, env *cli.Env, use func(*agent.Cluster) error) error {
	cluster, err := agent.Connect(ctx, connection(env))
	if err != nil {
		return err
	}
	defer cluster.Close()
	return use(cluster)
}
