package cli

import (
	"strings"

	"github.com/spf13/cobra"
)

// Argument is a positional argument of a command.
type Argument struct {
	// Name is as in the command's usage line.
	Name string
	// Meaning says what it is, and where to find it.
	Meaning  string
	Optional bool
}

// Takes checks a command's arguments. Unlike Cobra's checks, it names the one that is missing or too many.
func Takes(wanted ...Argument) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		if len(args) > len(wanted) {
			return Usagef("unexpected argument %q: %s takes %s", args[len(wanted)], command.Name(), allOf(wanted))
		}
		var missing []string
		for _, argument := range wanted[len(args):] {
			if !argument.Optional {
				missing = append(missing, argument.Name+" is missing: "+argument.Meaning)
			}
		}
		if len(missing) > 0 {
			return Usagef("%s", strings.Join(missing, "\n"))
		}
		return nil
	}
}

func allOf(arguments []Argument) string {
	if len(arguments) == 0 {
		return "only flags"
	}
	var names []string
	for _, argument := range arguments {
		names = append(names, argument.Name)
	}
	return "only " + strings.Join(names, " ")
}
