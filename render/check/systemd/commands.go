package systemd

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

var commandKeys = strings.Fields("ExecCondition ExecStartPre ExecStart ExecStartPost ExecReload ExecStop ExecStopPre ExecStopPost")

// word is one word of a command line.
type word struct {
	text string
	// bare says that it has no quote or escape.
	bare bool
}

// splitWords splits as systemd does, and reports whether all quotes were closed.
func splitWords(line string) (words []word, closed bool) {
	var text strings.Builder
	var quote byte
	started, bare := false, true
	for i := 0; i <= len(line); i++ {
		endsWord := i == len(line) || (quote == 0 && (line[i] == ' ' || line[i] == '\t'))
		if endsWord {
			if started {
				words = append(words, word{text.String(), bare})
			}
			text.Reset()
			started, bare = false, true
			continue
		}
		started = true
		switch c := line[i]; {
		case c == '\\' && i+1 < len(line):
			i++
			text.WriteByte(line[i])
			bare = false
		case quote != 0 && c == quote:
			quote = 0
		case quote == 0 && (c == '"' || c == '\''):
			quote, bare = c, false
		default:
			text.WriteByte(c)
		}
	}
	return words, quote == 0
}

// command is a program with its arguments.
type command struct {
	program   string
	arguments []word
	// optional says that it may fail, by a hyphen before it.
	optional bool
}

// splitCommands cuts a line at each lone semicolon.
func splitCommands(line string) (commands []command, closed bool) {
	words, closed := splitWords(line)
	for len(words) > 0 {
		end := slices.Index(words, word{";", true})
		if end < 0 {
			end = len(words)
		}
		if end > 0 {
			program := strings.TrimLeft(words[0].text, "@-:+!")
			prefixes := strings.TrimSuffix(words[0].text, program)
			commands = append(commands, command{program, words[1:end], strings.Contains(prefixes, "-")})
		}
		words = words[min(end+1, len(words)):]
	}
	return commands, closed
}

var (
	percent = regexp.MustCompile(`%[%0-9A-Za-z]`)
	// formatted matches a format of date or printf whose fields are all specifiers too, as in %Y-%m-%d.
	formatted     = regexp.MustCompile(`\bdate\b[^|;&)]* ["']?\+["']?%[A-Za-z]|\bprintf +\\?["']?[^"'%|;&]*%[sd]`)
	shellOperator = regexp.MustCompile(`^(\|\|?|&&?|<|<<.*|[12&]?>>?(&[12]|/.*)?)$`)
	shellWords    = strings.Fields("cd source . export for while until if exec eval set ulimit")
	// passToAShell are programs whose arguments may well be meant for another shell.
	passToAShell = strings.Fields("ssh watch expr test [")
	takeFiles    = strings.Fields("rm cp mv chmod chown chgrp cat ln touch")
	assigned     = regexp.MustCompile(`(?:\bfor +(\w+) +in\b|(?:^|[;&] *)(\w+)=)`)
)

func hasUnknownSpecifier(value string) bool {
	const specifiers = "%aAbBcCdDEfgGhHiIjJlLmMnNopPqrRsStTuUvVwWyY"
	return slices.ContainsFunc(percent.FindAllString(value, -1), func(found string) bool { return !strings.Contains(specifiers, found[1:]) })
}

func judgeCommand(key, line string) lineFault {
	commands, closed := splitCommands(line)
	fatal := len(commands) > 0 && !commands[0].optional
	switch {
	case !closed:
		return lineFault{key + " has a quote that is not closed", `close it; a line that goes on ends in \, with no space after it`, fatal}
	case hasUnknownSpecifier(line):
		return lineFault{key + " has a % that starts no specifier", "write %% for a percent sign", fatal}
	}
	for _, c := range commands {
		if found := c.judge(key); found.fault != "" {
			return found
		}
	}
	if formatted.MatchString(strings.ReplaceAll(line, "%%", "")) {
		return lineFault{fault: "systemd replaces the % fields of a format in " + key + " with values of its own", fix: "write %% for a percent sign"}
	}
	return lineFault{}
}

func (c command) judge(key string) lineFault {
	needsShell := func(what string) lineFault {
		return lineFault{fault: key + " has " + what + ", but no shell runs it", fix: "put the whole command in quotes after /bin/sh -c"}
	}
	name := path.Base(c.program)
	switch {
	case c.program == "":
		return lineFault{key + " names no program", "leave no space after a prefix such as -", !c.optional}
	case strings.Contains(c.program, "/") && !strings.ContainsAny(c.program[:1], "/%"):
		return lineFault{key + " does not start with an absolute path", "start it with the program's whole path", !c.optional}
	case slices.Contains(shellWords, c.program) || variable.MatchString(c.program):
		return needsShell("a word of the shell for its program")
	case slices.Contains(passToAShell, name):
		return lineFault{}
	}
	for i, argument := range c.arguments {
		switch {
		case argument.bare && shellOperator.MatchString(argument.text):
			return needsShell("a pipe, a redirection or &&")
		case argument.bare && (strings.Contains(argument.text, "$(") || strings.HasPrefix(argument.text, "`")):
			return needsShell("a command substitution")
		case argument.bare && slices.Contains(takeFiles, name) && strings.Contains(argument.text, "*"):
			return needsShell("a wildcard")
		case i > 0 && c.arguments[i-1].text == "-c" && losesVariable(argument.text):
			return lineFault{fault: "systemd replaces ${name} in " + key + " by nothing, before the shell can set it", fix: "write $${name}"}
		}
	}
	return lineFault{}
}

// losesVariable is true of a script that sets a variable, and reads it in the form that systemd expands.
func losesVariable(script string) bool {
	script = strings.ReplaceAll(script, "$$", "")
	const most = 50
	for _, match := range assigned.FindAllStringSubmatchIndex(script, most) {
		name := strings.Trim(script[max(match[2], match[4]):max(match[3], match[5])], " ")
		// A variable that extends itself, as PATH=${PATH}:/opt does, comes from outside.
		rest, _, _ := strings.Cut(script[match[1]:], ";")
		if read := "${" + name + "}"; strings.Contains(script[match[1]:], read) && !strings.Contains(rest, read) {
			return true
		}
	}
	return false
}

// findPrograms lists what a unit runs.
func (n *node) findPrograms(u *Unit) {
	if u.Masked {
		return
	}
	// A simple service counts as started before its program is.
	kind := u.last("Service", "Type").Value
	awaited := slices.Contains(essential, u.Name) || !slices.Contains([]string{"", "simple", "idle"}, kind)
	madeExecutable := false
	for _, key := range commandKeys {
		holdsUpStart := key == "ExecStartPre" || key == "ExecStartPost" || (key == "ExecStart" && awaited)
		for _, a := range u.list(u.section(), key) {
			commands, _ := splitCommands(a.Value)
			for _, c := range commands {
				program := Program{Path: c.program, Unit: u, Piece: a.piece, MadeExecutable: madeExecutable}
				if holdsUpStart && !c.optional {
					program.Blocks = n.needed[u.Name]
				}
				n.programs = append(n.programs, program)
			}
			madeExecutable = madeExecutable || strings.Contains(a.Value, "chmod ")
		}
	}
}
