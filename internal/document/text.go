package document

import (
	"bytes"
	"io"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/poolsync/poolsync/internal/decl"
)

// Undecodable stands in a text for bytes that were not UTF-8. It is a Unicode
// private-use character, which YAML accepts, so a comment may hold it.
const Undecodable = "\U0010FFFD"

// decoder reads what kubectl does: UTF-8, and UTF-16 that starts with a byte order mark.
func decoder() transform.Transformer { return unicode.BOMOverride(transform.Nop) }

// NewReader gives a stream as UTF-8.
func NewReader(content io.Reader) io.Reader { return transform.NewReader(content, decoder()) }

// Text gives a file as UTF-8 with Unix line ends.
func Text(data []byte) []byte {
	text, _, _ := transform.Bytes(decoder(), data) // it replaces what it cannot read, and never fails
	if !utf8.Valid(text) {
		text = bytes.ToValidUTF8(text, []byte(Undecodable))
	}
	if bytes.IndexByte(text, '\r') >= 0 {
		for _, lineEnd := range []string{"\r\r\n", "\r\n", "\r"} {
			text = bytes.ReplaceAll(text, []byte(lineEnd), []byte("\n"))
		}
	}
	return bytes.TrimSuffix(text, []byte("\x1a")) // the end-of-file mark of DOS tools
}

// NotText is the error of a file that holds zero bytes after Text.
var NotText = Error{
	Code: decl.CodeUnreadable, Line: 1,
	Message: "the file holds zero bytes: it is binary, UTF-32, or UTF-16 without a byte order mark",
	Fix:     "save it as UTF-8, or keep it in another directory",
}
