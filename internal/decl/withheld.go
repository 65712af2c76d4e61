package decl

import (
	"regexp"
	"strings"
)

// Withheld stands in the place of a secret, in all that is shown and in facts from the rendered branch.
const Withheld = "withheld"

var placeholder = regexp.MustCompile(`^` + Withheld + `(:[0-9a-f]{32})?\n?$`)

// IsWithheld says whether a text stands for a secret, with or without a digest of it.
func IsWithheld(text string) bool {
	return strings.HasPrefix(text, Withheld) && placeholder.MatchString(text)
}
