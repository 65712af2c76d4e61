package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"

	"github.com/BurntSushi/toml"
	"github.com/agnivade/levenshtein"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxConfigBytes = 64 << 10

// configFile holds settings by command and flag. The command "" is every command.
type configFile map[string]map[string]setting

type setting struct {
	value any
	line  int
}

func (f configFile) lookup(command, flag string) (setting, bool) {
	if found, ok := f[command][flag]; ok {
		return found, true
	}
	found, ok := f[""][flag]
	return found, ok
}

// readConfig reads the file, and checks its keys against the flags of all commands.
func readConfig(path string, root *cobra.Command) (configFile, error) {
	text, err := readText(path)
	if err != nil {
		return nil, fmt.Errorf("read the settings: %w", err)
	}
	var top map[string]toml.Primitive
	meta, err := toml.Decode(text, &top)
	if syntax := new(toml.ParseError); errors.As(err, syntax) {
		return nil, fmt.Errorf("%s:%d: not valid TOML: %s", path, syntax.Position.Line, syntax.Message)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}

	reader := configReader{meta: &meta, flags: map[string][]string{}, file: configFile{}}
	for _, command := range root.Commands() {
		reader.flags[command.Name()] = settingNames(command)
		reader.flags[""] = append(reader.flags[""], reader.flags[command.Name()]...)
	}
	reader.readTable("", top)

	slices.SortStableFunc(reader.problems, func(a, b configProblem) int { return cmp.Compare(a.line, b.line) })
	var problems []error
	for _, problem := range reader.problems {
		problems = append(problems, fmt.Errorf("%s:%d: %s", path, problem.line, problem.message))
	}
	return reader.file, errors.Join(problems...)
}

// readText reads UTF-8, or UTF-16 with a byte order mark as PowerShell writes it.
func readText(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxConfigBytes+1))
	if len(text) > maxConfigBytes {
		return "", fmt.Errorf("%s is larger than %d KiB", path, maxConfigBytes>>10)
	}
	return string(text), err
}

type configReader struct {
	meta     *toml.MetaData
	flags    map[string][]string
	file     configFile
	problems []configProblem
}

type configProblem struct {
	line    int
	message string
}

func (r *configReader) readTable(command string, table map[string]toml.Primitive) {
	r.file[command] = map[string]setting{}
	for _, key := range slices.Sorted(maps.Keys(table)) {
		found := r.decode(table[key])
		_, isTable := found.value.(map[string]any)
		_, isCommand := r.flags[key]
		var inner map[string]toml.Primitive
		var problem string
		headsCommand := isTable && command == "" && key != "" && isCommand
		switch {
		case headsCommand && r.meta.PrimitiveDecode(table[key], &inner) == nil:
			r.readTable(key, inner)
		case isTable:
			problem = fmt.Sprintf("the heading [%s] is not a command%s", key, suggest(key, slices.Collect(maps.Keys(r.flags))))
		case key == configFlag:
			problem = "a settings file cannot name another"
		case slices.Contains(r.flags[command], key):
			r.file[command][key] = found
		case command == "":
			problem = fmt.Sprintf("unknown key %q%s", key, suggest(key, r.flags[""]))
		default:
			problem = fmt.Sprintf("unknown key %q under [%s]%s", key, command, suggest(key, r.flags[command]))
		}
		if problem != "" {
			r.problems = append(r.problems, configProblem{found.line, problem})
		}
	}
}

// decode gives a value with its line. The library tells a key's position only
// in an error, so valueProbe takes the value and then fails on purpose.
func (r *configReader) decode(primitive toml.Primitive) setting {
	var probe valueProbe
	var failure toml.ParseError
	errors.As(r.meta.PrimitiveDecode(primitive, &probe), &failure)
	line := failure.Position.Line
	// A dotted key makes a table that has no line of its own.
	if _, isTable := probe.value.(map[string]any); isTable && line == 0 {
		var inner map[string]toml.Primitive
		if r.meta.PrimitiveDecode(primitive, &inner) == nil && len(inner) > 0 {
			line = r.decode(inner[slices.Min(slices.Collect(maps.Keys(inner)))]).line
		}
	}
	return setting{value: probe.value, line: line}
}

type valueProbe struct{ value any }

func (p *valueProbe) UnmarshalTOML(value any) error {
	p.value = value
	return errors.ErrUnsupported
}

func settingNames(command *cobra.Command) []string {
	var names []string
	add := func(flag *pflag.Flag) {
		if !byCobra(flag) {
			names = append(names, flag.Name)
		}
	}
	command.LocalFlags().VisitAll(add)
	command.InheritedFlags().VisitAll(add)
	return names
}

func suggest(typed string, known []string) string {
	best, least := "", len(typed)/3+2
	for _, name := range slices.Sorted(slices.Values(known)) {
		if distance := levenshtein.ComputeDistance(typed, name); name != "" && distance < least {
			best, least = name, distance
		}
	}
	if best == "" {
		return ""
	}
	return fmt.Sprintf(" (did you mean %q?)", best)
}
