package record

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

const (
	longestSubject = 120

	pullSecret  = "pull secret"
	baseConfigs = "the base MachineConfigs"
)

// ownWords are the names of changes by others that are not names of objects.
var ownWords = []string{pullSecret, baseConfigs, "the pull secret", "the stock controller", "this release of poolsync"}

// inert escapes users' text for a commit message, in which forges obey "fixes #1", "@team" and "[skip ci]".
// What is left is one word, so it cannot supply a keyword either.
func inert(text string) string {
	var word strings.Builder
	previous := ' '
	for i, r := range text {
		afterLetter := unicode.IsLetter(previous) || unicode.IsDigit(previous)
		// The at sign of a mail address or of a template unit mentions nobody.
		harmlessAt := r == '@' && afterLetter
		harmlessColon := r == ':' && !strings.HasPrefix(text[i:], ":/")
		switch {
		case unicode.IsLetter(r), unicode.IsDigit(r), strings.ContainsRune("/._-+=,", r), harmlessAt, harmlessColon:
			word.WriteRune(r)
		case r <= unicode.MaxASCII:
			fmt.Fprintf(&word, `\x%02x`, r)
		default:
			fmt.Fprintf(&word, `\u%04x`, r)
		}
		previous = r
	}
	return word.String()
}

// othersName gives the name of what others changed, as it may stand in a message. Of an object's
// it leaves out what follows, such as who changed it.
func othersName(name string) string {
	if slices.Contains(ownWords, name) {
		return name
	}
	object, _, _ := strings.Cut(name, " ")
	return inert(strings.TrimSuffix(object, ","))
}

func andMore(others []string) string {
	if len(others) == 1 {
		return othersName(others[0])
	}
	return fmt.Sprintf("%s and %d more", othersName(others[0]), len(others)-1)
}

func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}

// oneLine escapes what does not print, and cuts what is too long.
func oneLine(text string, longest int) string {
	var line strings.Builder
	for _, r := range text {
		switch {
		case line.Len() >= longest:
			return line.String() + "…"
		case unicode.IsPrint(r):
			line.WriteRune(r)
		default:
			line.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return line.String()
}
