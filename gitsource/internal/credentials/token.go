// Package credentials supplies the token for HTTPS: fixed, from a file, or
// from a GitHub App's installation.
package credentials

import (
	"context"
	"os"
	"strings"

	"github.com/poolsync/poolsync/gitsource/internal/fault"
)

// Source gives the token to use now; "" means none.
type Source interface {
	Token(ctx context.Context) (string, error)
	// Refused says that a server turned the last token down.
	Refused()
}

// Fixed is a token that never changes.
type Fixed string

// Token implements Source.
func (f Fixed) Token(context.Context) (string, error) { return clean(string(f), "the token") }

// Refused implements Source.
func (Fixed) Refused() {}

// File is the name of a file that holds a token. It is read for each use.
type File string

// Token implements Source.
func (f File) Token(context.Context) (string, error) {
	content, err := os.ReadFile(string(f))
	if err != nil {
		return "", fault.Permanentf("read the token file: %w", err)
	}
	token, err := clean(string(content), "the token file "+string(f))
	if err == nil && token == "" {
		return "", fault.Permanentf("the token file %s is empty", f)
	}
	return token, err
}

// Refused implements Source.
func (File) Refused() {}

// clean drops what editors add around a token.
func clean(token, what string) (string, error) {
	token = strings.TrimSpace(strings.TrimPrefix(token, "\ufeff"))
	if strings.ContainsFunc(token, func(r rune) bool { return r < ' ' }) {
		return "", fault.Permanentf("%s must be one line of text", what)
	}
	return token, nil
}
