package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// Choice is a flag value that is one of a few words. Help and completion list them.
//
//	output := cli.NewChoice("text", "text", "json")
//	command.Flags().VarP(output, "output", "o", "format of the result")
type Choice struct {
	value   string
	allowed []string
}

// NewChoice gives a Choice that starts as initial, which may be "" for "not given".
func NewChoice(initial string, allowed ...string) *Choice {
	return &Choice{value: initial, allowed: allowed}
}

// String gives the chosen word.
func (c *Choice) String() string { return c.value }

// Type gives the words as help shows them.
func (c *Choice) Type() string { return strings.Join(c.allowed, "|") }

// Set chooses a word.
func (c *Choice) Set(value string) error {
	if !slices.Contains(c.allowed, value) {
		return fmt.Errorf("want one of %s", strings.Join(c.allowed, ", "))
	}
	c.value = value
	return nil
}

func completeChoices(command *cobra.Command) {
	command.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		if choice, ok := flag.Value.(*Choice); ok {
			// This fails only if the command has a completion of its own, which then stays.
			_ = command.RegisterFlagCompletionFunc(flag.Name, cobra.FixedCompletions(choice.allowed, cobra.ShellCompDirectiveNoFileComp))
		}
	})
}
