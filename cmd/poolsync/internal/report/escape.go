package report

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"github.com/poolsync/poolsync/cmd/poolsync/internal/cli"
)

// Users' text goes only into code, where no forge reads markup, mentions,
// references or quick actions. It never starts a line outside a fence.

const (
	longestSpan  = 160
	longestProse = 700
)

var backticks = regexp.MustCompile("`+")

// safe gives text as one line of about so many bytes at most. Escaping lengthens it, hence the second cut.
func safe(text string, longest int) string { return cut(cli.SafeLine(cut(text, 2*longest)), longest) }

// delimiter gives a run of backticks that the text cannot close.
func delimiter(text string, shortest int) string {
	for _, run := range backticks.FindAllString(text, -1) {
		shortest = max(shortest, len(run)+1)
	}
	return strings.Repeat("`", shortest)
}

// code gives text as a code span.
func code(text string) string {
	text = safe(text, longestSpan)
	if strings.Contains(text, "`") || strings.TrimSpace(text) == "" {
		text = " " + text + " "
	}
	return delimiter(text, 1) + text + delimiter(text, 1)
}

// cell keeps Markdown inside one table cell. A bar ends a cell even in code,
// and the forges disagree on how to escape one, so a look-alike stands for it.
func cell(markdown string) string { return strings.ReplaceAll(markdown, "|", "¦") }

// tagged gives text as code for inside an HTML element, where Markdown is not read.
func tagged(text string) string {
	var html strings.Builder
	for _, r := range safe(text, longestSpan) {
		if r < 0x80 && !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune(" ./-", r) {
			fmt.Fprintf(&html, "&#%d;", r)
		} else {
			html.WriteRune(r)
		}
	}
	return "<code>" + html.String() + "</code>"
}

var (
	plainWord = regexp.MustCompile(`^[A-Za-z]+('s|(-[A-Za-z]+)*)$|^[0-9]{1,6}$`)
	wordParts = regexp.MustCompile(`^(\(?)(.*?)(\)?[,.;:?]?)$`)
)

// prose gives a sentence in which every word that is not plain English is code.
func prose(text string) string {
	words := strings.Fields(safe(text, longestProse))
	for i, word := range words {
		parts := wordParts.FindStringSubmatch(word)
		if parts[2] != "" && !plainWord.MatchString(parts[2]) {
			words[i] = parts[1] + code(parts[2]) + parts[3]
		}
	}
	return strings.Join(words, " ")
}

// fenced gives lines as a code block.
func fenced(language, text string) string {
	fence := delimiter(text, 3)
	return fence + language + "\n" + text + fence + "\n"
}
