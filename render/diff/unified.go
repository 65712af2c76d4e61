package diff

import (
	"bytes"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff"
)

// largestShown bounds the time that one file can take, and the output.
const largestShown = 1 << 20

// contents describes a change of bytes in c, as lines where a person could read them.
func (c *Change) contents(heading string, before, after []byte) {
	if bytes.Equal(before, after) {
		return
	}
	sizes := fmt.Sprintf("%d → %d bytes", len(before), len(after))
	switch {
	case len(before) > largestShown || len(after) > largestShown:
		c.Details = append(c.Details, "too large to show: "+sizes)
	case !isText(before) || !isText(after):
		c.Details = append(c.Details, "binary: "+sizes)
	default:
		c.Diff += unified(heading, string(before), string(after))
	}
}

func isText(data []byte) bool { return utf8.Valid(data) && bytes.IndexByte(data, 0) < 0 }

// unified gives the hunks of a difference, with a heading after the first range.
func unified(heading, before, after string) string {
	// The edits are made from this very text, so they cannot fail to apply.
	text, _ := udiff.ToUnified("a", "b", before, udiff.Lines(before, after), udiff.DefaultContextLines)
	text = strings.TrimPrefix(text, "--- a\n+++ b\n")
	if heading != "" {
		text = strings.Replace(text, "@@\n", "@@ "+heading+"\n", 1)
	}
	return text
}

// field notes a setting that differs.
func (c *Change) field(name, before, after string) {
	switch {
	case before == after:
	case c.Change == Added:
		c.Details = append(c.Details, name+" "+after)
	case c.Change == Changed:
		c.Details = append(c.Details, name+" "+before+" → "+after)
	}
}
