// Package cli is what all of poolsync's commands share: the global flags,
// settings from the environment and a file, logging, styles and exit codes.
package cli

import (
	"context"
	"fmt"
	"io"
	"runtime/debug"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"
)

const rootHelp = `poolsync keeps the nodes of an OpenShift cluster as Git declares them.

Every flag can also be set by a variable (--log-level is POOLSYNC_LOG_LEVEL) or
in the TOML file that --config names (log-level = "debug"; under a heading such
as [plan] for one command only). A flag beats a variable, which beats the file.

Exit codes: 0 fine, 1 failed, 2 wrong usage, 3 differences under --exit-code.`

// Main runs the command that args name and returns the exit code. The Env that
// commands receives is complete only by the time a command runs.
//
// An error from a command's RunE or PreRunE is printed once and exits 1, unless
// it is one of Usagef, ErrDifferences and ErrReported. Whatever Cobra refuses
// before that (flags, arguments, required flags) is wrong usage.
func Main(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer, commands func(*Env) []*cobra.Command) (code int) {
	env := newEnv(stdin, stdout, stderr)
	defer func() {
		if cause := recover(); cause != nil {
			env.Log.Debug().Bytes("stack", debug.Stack()).Msg("internal error")
			env.printError(fmt.Sprintf("internal error: %v (this is a bug in poolsync; --log-level debug shows where)", cause))
			code = exitFailed
		}
	}()

	root := newRoot(env)
	root.AddCommand(commands(env)...)
	root.AddCommand(versionCommand(env), completionCommand(env))
	prepare(root)
	// Cobra would read os.Args in place of a nil slice.
	root.SetArgs(append([]string{}, args...))
	command, err := root.ExecuteContextC(ctx)
	return env.exit(ctx, command, err)
}

func newRoot(env *Env) *cobra.Command {
	root := &cobra.Command{
		Use:           "poolsync",
		Short:         "GitOps for the nodes of an OpenShift cluster",
		Long:          rootHelp,
		Version:       Version().String(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetIn(env.Stdin)
	root.SetOut(env.Stdout)
	root.SetErr(env.Stderr)
	root.SetVersionTemplate("poolsync {{.Version}}\n")

	level := NewChoice("info", "debug", "info", "warn", "error")
	flags := root.PersistentFlags()
	flags.StringVar(&env.Kubeconfig, "kubeconfig", "", "kubeconfig `file` of the cluster")
	flags.StringVar(&env.Namespace, "namespace", "poolsync", "namespace of poolsync's own state")
	flags.String(configFlag, "", "TOML `file` of settings")
	flags.Var(level, "log-level", "least level to log")
	flags.Var(env.logFormat, "log-format", "auto is text on a terminal, else JSON")

	root.PersistentPreRunE = func(command *cobra.Command, _ []string) error {
		if name := command.Name(); name == "help" || name == cobra.ShellCompRequestCmd {
			return nil
		}
		if err := applySettings(command); err != nil {
			return err
		}
		if err := checkNamespace(env.Namespace); err != nil {
			return err
		}
		least, err := zerolog.ParseLevel(level.String())
		if err != nil {
			return err
		}
		env.Log = newLogger(env.Stderr, env.logFormat.String(), least)
		routeLibraryLogs(env.Log)
		return nil
	}
	return root
}

// prepare tells a command's own errors from Cobra's, which have no type, and
// offers the values of each Choice to the shell.
func prepare(command *cobra.Command) {
	for _, hook := range []*func(*cobra.Command, []string) error{&command.PreRunE, &command.RunE} {
		if run := *hook; run != nil {
			*hook = func(command *cobra.Command, args []string) error {
				if err := run(command, args); err != nil {
					return runError{err}
				}
				return nil
			}
		}
	}
	completeChoices(command)
	for _, child := range command.Commands() {
		prepare(child)
	}
}
