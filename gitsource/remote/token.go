package remote

import (
	"context"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// TokenSource gives the token to use now; "" means none.
type TokenSource interface {
	Token(ctx context.Context) (string, error)
	// Refused says that a server turned the last token down.
	Refused()
}

// FixedToken is a token that never changes.
type FixedToken string

// Token implements TokenSource.
func (f FixedToken) Token(context.Context) (string, error) { return clean(string(f), "the token") }

// Refused implements TokenSource.
func (FixedToken) Refused() {}

// TokenFile is the name of a file that holds a token. It is read for each use.
type TokenFile string

// Token implements TokenSource.
func (f TokenFile) Token(context.Context) (string, error) {
	content, err := ReadCredential(string(f))
	if err != nil {
		return "", Permanentf("read the token file: %w", err)
	}
	token, err := clean(string(content), "the token file "+string(f))
	if err == nil && token == "" {
		return "", Permanentf("the token file %s is empty", f)
	}
	return token, err
}

// Refused implements TokenSource.
func (TokenFile) Refused() {}

// ReadCredential reads a token or key that a person saved, in whichever Unicode encoding it is marked with.
func ReadCredential(file string) ([]byte, error) {
	content, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	content, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	return content, err
}

// clean drops what editors add around a token.
func clean(token, what string) (string, error) {
	token = strings.TrimSpace(token)
	if strings.ContainsFunc(token, func(r rune) bool { return r < ' ' }) {
		return "", Permanentf("%s must be one line of text", what)
	}
	return token, nil
}
