package remote

import (
	"context"
	"os"
	"strings"
)

// TokenSource gives the token to use now; "" means none.
type TokenSource interface {
	Token(ctx context.Context) (string, error)
	// Refused says that a server turned the last token down.
	Refused()
}

// FixedToken is a token that never changes.
type FixedToken string

// Token implements Source.
func (f FixedToken) Token(context.Context) (string, error) { return clean(string(f), "the token") }

// Refused implements Source.
func (FixedToken) Refused() {}

// TokenFile is the name of a file that holds a token. It is read for each use.
type TokenFile string

// Token implements Source.
func (f TokenFile) Token(context.Context) (string, error) {
	content, err := os.ReadFile(string(f))
	if err != nil {
		return "", Permanentf("read the token file: %w", err)
	}
	token, err := clean(string(content), "the token file "+string(f))
	if err == nil && token == "" {
		return "", Permanentf("the token file %s is empty", f)
	}
	return token, err
}

// Refused implements Source.
func (TokenFile) Refused() {}

// clean drops what editors add around a token.
func clean(token, what string) (string, error) {
	token = strings.TrimSpace(strings.TrimPrefix(token, "\ufeff"))
	if strings.ContainsFunc(token, func(r rune) bool { return r < ' ' }) {
		return "", Permanentf("%s must be one line of text", what)
	}
	return token, nil
}
