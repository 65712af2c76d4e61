package rollout

import (
	"strings"
	"unicode"
)

const maxLine = 300

// oneLine makes text from a node or a server fit into a message: its first line, of bounded length,
// without characters that steer a terminal.
func oneLine(text string) string {
	text, _, _ = strings.Cut(strings.TrimSpace(text), "\n")
	if len(text) > maxLine {
		// Cut between words: half of a secret would get past whoever redacts the message.
		text = text[:max(0, strings.LastIndexByte(text[:maxLine], ' '))] + " ..."
	}
	return strings.TrimSpace(strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, text))
}

// ByName orders nodes by name.
func ByName(a, b *Node) int { return strings.Compare(a.Name, b.Name) }
