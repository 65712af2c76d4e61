package remote

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
)

// maxQuote is how many characters of a server's text an error carries.
const maxQuote = 300

type permanent struct{ error }

func (p permanent) Unwrap() error { return p.error }

// Permanentf is fmt.Errorf for an error that lasts until a person changes something.
func Permanentf(format string, args ...any) error {
	return permanent{fmt.Errorf(format, args...)}
}

// IsPermanent reports whether err wraps an error from Permanentf.
func IsPermanent(err error) bool {
	return errors.As(err, new(permanent))
}

// Quote makes one short printable line of text that a server sent, without
// the given secrets, which some servers echo.
func Quote(text string, secrets ...string) string {
	for _, secret := range secrets {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, "[withheld]")
		}
	}
	return OneLine(text, maxQuote)
}

// OneLine folds white space and unprintable characters into single spaces,
// and cuts the result to at most limit characters.
func OneLine(text string, limit int) string {
	words := strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) })
	line := []rune(strings.Join(words, " "))
	if len(line) > limit {
		return string(line[:limit-1]) + "…"
	}
	return string(line)
}
