package tuning

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/poolsync/poolsync/internal/mco"
)

// These are far above what a kernel takes. The rest of a longer line counts as unknown.
const (
	longestCommandLine = 64 << 10
	mostArguments      = 2048
	cutOff             = "${…}"
)

// argument is a word of the kernel's command line.
type argument struct {
	text string
	from []Field
}

func textsOf(arguments []argument) []string {
	var texts []string
	for _, argument := range arguments {
		texts = append(texts, argument.text)
	}
	return texts
}

// SplitArguments splits a command line as the operator does: at spaces outside double quotes.
func SplitArguments(commandLine string) []string { return splitOutside(commandLine, unicode.IsSpace) }

// IsUnknownArgument says whether a predicted argument holds something that only a node can work out.
func IsUnknownArgument(argument string) bool { return isUnknown(argument) }

// commandLine gives the arguments that TuneD makes of some profiles, which have parents first.
func commandLine(scripts []*script, machine hardware, rules mco.Tuning) []argument {
	var variables options
	var loaders []*section
	for _, script := range scripts {
		for _, given := range script.sectionsOn(machine, rules) {
			at := slices.IndexFunc(loaders, func(s *section) bool { return s.name == given.name })
			switch {
			case given.name == variablesSection:
				mergeOptions(&variables, given)
			case at >= 0:
				// TuneD takes this switch from the last section, even if that leaves it out.
				loaders[at].drop("enabled")
				mergeOptions(&loaders[at].options, given)
			case given.isBootloader():
				loaders = append(loaders, &section{name: given.name})
				mergeOptions(&loaders[len(loaders)-1].options, given)
			}
		}
	}
	isGenerated := slices.ContainsFunc(scripts, func(s *script) bool { return s.generatedBy != nil })
	values := evaluate(variables, isGenerated, machine)
	var arguments []argument
	for _, loader := range loaders {
		if loader.isOn("enabled", true) {
			arguments = append(arguments, values.expandAll(joinOptions(loader.all()))...)
		}
	}
	for i := range arguments {
		// The one function whose result is a fact about the hardware.
		arguments[i].text = strings.ReplaceAll(arguments[i].text, intelDefault, cmp.Or(machine.intelPState, intelDefault))
	}
	return arguments
}

func mergeOptions(into *options, given *section) {
	if given.isOn("replace", false) {
		*into = options{}
	}
	for _, name := range strings.FieldsFunc(given.byName["drop"].value, func(r rune) bool { return r == ',' || r == ';' }) {
		into.drop(strings.TrimSpace(name))
	}
	for _, option := range given.all() {
		if option.name != "replace" && option.name != "drop" {
			into.set(option)
		}
	}
}

var escapedSign = regexp.MustCompile(`^\\[\\+-]`)

// joinOptions adds and removes words as they are written, before any variable is expanded.
func joinOptions(all []option) []argument {
	var words []argument
	for _, option := range all {
		if !strings.HasPrefix(option.name, "cmdline") {
			continue
		}
		value := option.value
		if unwanted, removes := strings.CutPrefix(value, "-"); removes {
			gone := sets.New(SplitArguments(unwanted)...)
			words = slices.DeleteFunc(words, func(word argument) bool { return gone.Has(word.text) })
			continue
		}
		if strings.HasPrefix(value, "+") || escapedSign.MatchString(value) {
			value = value[1:]
		}
		for _, text := range SplitArguments(value) {
			if len(words) == mostArguments {
				return append(words, argument{cutOff, option.from})
			}
			words = append(words, argument{text, option.from})
		}
	}
	return words
}

// values are the variables, expanded.
type values map[string]option

const isolatedVariable = "isolated_cores"

func evaluate(variables options, isGenerated bool, machine hardware) values {
	known := values{}
	if isGenerated {
		// The generated profile derives its other lists from this one, whoever sets it last.
		for _, variable := range variables.all() {
			if variable.name != isolatedVariable {
				variable.value, _ = known.expand(variable.value)
				known[variable.name] = variable
			}
		}
		isolated := variables.byName[isolatedVariable]
		isolated.value, _ = known.expand(isolated.value)
		known = derivedVariables(isolated, machine)
		if isolated.name != "" {
			variables.set(isolated)
		}
	}
	for _, variable := range variables.all() {
		var used []Field
		variable.value, used = known.expand(variable.value)
		variable.from = distinct(slices.Concat(variable.from, used))
		known[variable.name] = variable
	}
	return known
}

func derivedVariables(isolated option, machine hardware) values {
	cpus, err := parseCPUs(isolated.value)
	derived := values{}
	for name, value := range map[string]string{
		"isolated_cores_expanded":     oneByOne(cpus.List()),
		"isolated_cpumask":            mask(cpus),
		"not_isolated_cores_expanded": oneByOne(housekeeping(machine.online, cpus)),
		"not_isolated_cpumask":        mask(machine.online.Difference(cpus)),
	} {
		if err != nil {
			value = fmt.Sprintf("${f:%s:%s}", name, isolated.value)
		}
		derived[name] = option{name, value, isolated.from}
	}
	return derived
}

var variableUse = regexp.MustCompile(`\$\{\w+\}`)

// expand puts in the variables that are known, and gives the fields that they follow from. It runs no function.
func (v values) expand(text string) (expanded string, used []Field) {
	added := 0
	expanded = variableUse.ReplaceAllStringFunc(text, func(use string) string {
		variable, isKnown := v[use[2:len(use)-1]]
		if added += len(variable.value); !isKnown || added > longestCommandLine {
			return use
		}
		used = distinct(append(used, variable.from...))
		return variable.value
	})
	return expanded, used
}

func (v values) expandAll(words []argument) []argument {
	var arguments []argument
	length := 0
	for _, word := range words {
		text, used := v.expand(word.text)
		if length += len(text); length > longestCommandLine {
			return append(arguments, argument{cutOff, word.from})
		}
		for _, part := range SplitArguments(text) {
			arguments = append(arguments, argument{part, slices.Concat(used, word.from)})
		}
	}
	return arguments
}

// distinct keeps the first few fields, each once, which is all that a person reads.
func distinct(fields []Field) []Field {
	const most = 8
	var kept []Field
	for _, field := range fields {
		isSame := func(other Field) bool { return other.Object == field.Object && slices.Equal(other.Path, field.Path) }
		if len(kept) < most && !slices.ContainsFunc(kept, isSame) {
			kept = append(kept, field)
		}
	}
	return kept
}
