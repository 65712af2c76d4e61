package tuning

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// option is one setting of a TuneD profile.
type option struct {
	name, value string
	// from are the fields that it follows from, the most telling first.
	from []Field
}

// onlyAdds says whether an option of the bootloader puts words on the command line.
func (o option) onlyAdds() bool {
	return strings.HasPrefix(o.name, "cmdline") && o.value != "" && o.value[0] != '-'
}

// options keep the order in which they were first set.
type options struct {
	order  []string
	byName map[string]option
}

// set gives a repeated option its first place and its last value.
func (o *options) set(given option) {
	if o.byName == nil {
		o.byName = map[string]option{}
	}
	if _, known := o.byName[given.name]; !known {
		o.order = append(o.order, given.name)
	}
	o.byName[given.name] = given
}

func (o *options) drop(name string) {
	if _, known := o.byName[name]; known {
		delete(o.byName, name)
		o.order = slices.DeleteFunc(o.order, func(other string) bool { return other == name })
	}
}

func (o *options) all() []option {
	all := make([]option, len(o.order))
	for i, name := range o.order {
		all[i] = o.byName[name]
	}
	return all
}

// isOn reads a switch, which has a default.
func (o *options) isOn(name string, otherwise bool) bool {
	given, isSet := o.byName[name]
	if !isSet {
		return otherwise
	}
	return strings.EqualFold(given.value, "true") || given.value == "1"
}

// section is a part of a TuneD profile in brackets.
type section struct {
	name string
	options
}

// isBootloader also knows a section of another name that asks for that plugin.
func (s *section) isBootloader() bool {
	if plugin, isGiven := s.byName["type"]; isGiven {
		return plugin.value == bootloaderSection
	}
	return s.name == bootloaderSection
}

// asksMachine says whether a section counts only on the machines that fit a pattern.
func (s *section) asksMachine() bool {
	return s.byName["uname_regex"].value != "" || s.byName["cpuinfo_regex"].value != ""
}

const (
	mainSection       = "main"
	variablesSection  = "variables"
	bootloaderSection = "bootloader"
)

var (
	inlineComment = regexp.MustCompile(`(^|\s)#.*`)
	sectionHeader = regexp.MustCompile(`^\[(.+)\]`)
)

const mostLines = 10_000

// syntaxError is a line that keeps TuneD from loading a profile.
type syntaxError struct {
	line  int
	cause string
}

func (e *syntaxError) Error() string { return fmt.Sprintf("line %d %s", e.line, e.cause) }

// parseINI reads a profile as Python's configparser does for TuneD. No Go library has its continuation
// lines together with the line of each option. at is the field that holds the text.
func parseINI(text string, at Field) ([]*section, *syntaxError) {
	var sections []*section
	var current *section
	byName := map[string]*section{}
	last, lastIndent := "", 0
	for i, raw := range strings.Split(text, "\n") {
		if i == mostLines {
			return nil, &syntaxError{i + 1, "is past the last that poolsync reads"}
		}
		line := strings.TrimSpace(inlineComment.ReplaceAllString(raw, ""))
		if line == "" || line[0] == ';' {
			continue
		}
		indent := strings.IndexFunc(raw, func(r rune) bool { return !unicode.IsSpace(r) })
		if last != "" && indent > lastIndent {
			continued := current.byName[last]
			if continued.value += "\n" + line; len(continued.value) > longestCommandLine {
				return nil, &syntaxError{i + 1, fmt.Sprintf("makes an option longer than %d bytes", longestCommandLine)}
			}
			current.set(continued)
			continue
		}
		if header := sectionHeader.FindStringSubmatch(line); header != nil {
			if byName[header[1]] == nil {
				byName[header[1]] = &section{name: header[1]}
				sections = append(sections, byName[header[1]])
			}
			current, last = byName[header[1]], ""
			continue
		}
		name, value, isOption := strings.Cut(line, "=")
		switch {
		case current == nil:
			return nil, &syntaxError{i + 1, "comes before the first [section]"}
		case !isOption || name == "":
			return nil, &syntaxError{i + 1, "is neither a [section] nor name=value"}
		}
		at.line = i + 1
		last, lastIndent = strings.TrimSpace(name), indent
		current.set(option{name: last, value: strings.TrimSpace(value), from: []Field{at}})
	}
	return sections, nil
}
