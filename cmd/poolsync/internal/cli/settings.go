package cli

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const configFlag = "config"

// Variable gives the environment variable that sets a flag.
func Variable(flag string) string {
	return "POOLSYNC_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// applySettings fills the flags that were not given from the environment, and
// then from the file. Such a flag counts as Changed, so it may be a required one.
func applySettings(command *cobra.Command) error {
	var problems []error
	eachUnset(command, func(flag *pflag.Flag) {
		// CI systems pass a variable that is not defined as an empty one.
		if value := os.Getenv(Variable(flag.Name)); value != "" {
			if err := setFromText(flag, value); err != nil {
				problems = append(problems, fmt.Errorf("%s: %w", Variable(flag.Name), err))
			}
		}
	})
	if path := command.Flag(configFlag).Value.String(); path != "" {
		problems = append(problems, applyFile(command, path))
	}
	return errors.Join(problems...)
}

func applyFile(command *cobra.Command, path string) error {
	file, err := readConfig(path, command.Root())
	if err != nil {
		return err
	}
	var problems []error
	eachUnset(command, func(flag *pflag.Flag) {
		if found, ok := file.lookup(command.Name(), flag.Name); ok {
			if err := setFromTOML(flag, found.value); err != nil {
				problems = append(problems, fmt.Errorf("%s:%d: %s: %w", path, found.line, flag.Name, err))
			}
		}
	})
	return errors.Join(problems...)
}

func eachUnset(command *cobra.Command, visit func(*pflag.Flag)) {
	command.Flags().VisitAll(func(flag *pflag.Flag) {
		if !flag.Changed && !byCobra(flag) {
			visit(flag)
		}
	})
}

func byCobra(flag *pflag.Flag) bool { return flag.Annotations[cobra.FlagSetByCobraAnnotation] != nil }

// CheckSetting says whether a command would take value for a flag, which it
// sets in doing so. It is for one command that writes another's settings.
func CheckSetting(command *cobra.Command, name, value string) error {
	flag := command.Flag(name)
	if flag == nil || byCobra(flag) {
		return fmt.Errorf("%s has no flag --%s%s", command.CommandPath(), name, suggest(name, settingNames(command)))
	}
	if command.InheritedFlags().Lookup(name) != nil {
		// A global flag is shared with the running command, so only a copy may be set.
		if choice, ok := flag.Value.(*Choice); ok {
			return NewChoice("", choice.allowed...).Set(value)
		}
		return nil
	}
	return setFromText(flag, value)
}

func setFromText(flag *pflag.Flag, text string) error {
	if err := flag.Value.Set(text); err != nil {
		return fmt.Errorf("bad value %q: %w", text, plainly(flag, err))
	}
	flag.Changed = true
	return nil
}

// plainly puts words in the place of strconv's and time's errors.
func plainly(flag *pflag.Flag, err error) error {
	switch kind := flag.Value.Type(); {
	case kind == "bool":
		return errors.New("want true or false")
	case kind == "duration":
		return errors.New(`want a duration such as "90s" or "1h30m"`)
	case isWhole(kind):
		return errors.New("want a whole number")
	default:
		return err
	}
}

func isWhole(kind string) bool {
	return strings.HasPrefix(strings.TrimPrefix(kind, "u"), "int")
}

func setFromTOML(flag *pflag.Flag, value any) error {
	list, isList := value.([]any)
	if !isList {
		text, err := scalarText(flag, value)
		if err != nil {
			return err
		}
		return setFromText(flag, text)
	}
	slice, ok := flag.Value.(pflag.SliceValue)
	if !ok {
		return errors.New("want one value, not a list")
	}
	texts := make([]string, len(list))
	for i, item := range list {
		var err error
		if texts[i], err = scalarText(flag, item); err != nil {
			return err
		}
	}
	flag.Changed = true
	return slice.Replace(texts)
}

// scalarText takes a bare number only where a number is meant: the branch 4.20
// would otherwise become "4.2".
func scalarText(flag *pflag.Flag, value any) (string, error) {
	kind := flag.Value.Type()
	switch value := value.(type) {
	case string:
		return value, nil
	case bool:
		if kind == "bool" {
			return strconv.FormatBool(value), nil
		}
	case int64:
		if isWhole(kind) || strings.HasPrefix(kind, "float") {
			return strconv.FormatInt(value, 10), nil
		}
	case float64:
		if strings.HasPrefix(kind, "float") {
			return strconv.FormatFloat(value, 'g', -1, 64), nil
		}
	}
	return "", plainly(flag, errors.New("want text in quotes"))
}
