package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

const (
	exitFine = iota
	exitFailed
	exitUsage
	exitDifferences
)

var (
	// ErrDifferences exits 3 and prints nothing.
	ErrDifferences = errors.New("there are differences")
	// ErrReported exits 1 and prints nothing: the command has said why it failed.
	ErrReported = errors.New("failed as reported")
)

// Usagef formats an error, as fmt.Errorf does, that exits 2.
func Usagef(format string, args ...any) error {
	return usageError{fmt.Errorf(format, args...)}
}

type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

// runError marks an error as coming from a command, not from Cobra.
type runError struct{ error }

func (e runError) Unwrap() error { return e.error }

func (e *Env) exit(ctx context.Context, command *cobra.Command, err error) int {
	switch {
	case err == nil:
		return exitFine
	case errors.Is(err, ErrReported):
		return exitFailed
	case errors.Is(err, ErrDifferences):
		return exitDifferences
	case errors.As(err, new(usageError)) || !errors.As(err, new(runError)):
		e.printError(fmt.Sprintf("%s\nSee '%s --help'.", strings.TrimSpace(err.Error()), command.CommandPath()))
		return exitUsage
	case ctx.Err() != nil && errors.Is(err, context.Canceled):
		e.printError("interrupted")
		return exitFailed
	default:
		e.printError(err.Error())
		return exitFailed
	}
}

// printError speaks to a person unless JSON was asked for by name.
func (e *Env) printError(message string) {
	if e.logFormat.String() == "json" {
		log := jsonLogger(e.Stderr)
		log.Error().Msg(message)
		return
	}
	styles := newStyles(e.Stderr, wantsColour(e.Stderr))
	fmt.Fprintln(e.Stderr, styles.Bad.Render("poolsync:"), Safe(message))
}
