package mcyaml

import (
	"bytes"
	"regexp"
)

// numberedWord matches what starts with a digit but is no number or date: a
// name such as 00-worker, an amount such as 15s, a version or an address.
var numberedWord = regexp.MustCompile(`^[0-9]+(-[a-zA-Z]|[smhkKMG%]|\.[0-9]+\.[0-9])`)

func isLetter(c byte) bool { return ('a' <= c && c <= 'z') || ('A' <= c && c <= 'Z') }
func isDigit(c byte) bool  { return '0' <= c && c <= '9' }

// isBare is true of the JSON literals and integers that YAML spells the same.
func isBare(raw []byte) bool {
	switch string(raw) {
	case "true", "false", "null", "0":
		return true
	}
	const safeDigits = 18
	return len(raw) <= safeDigits && raw[0] != '0' && !bytes.ContainsFunc(raw, func(r rune) bool { return r < '0' || r > '9' })
}

// isPlain is true of words that need no quotes and have no space to fold at.
func isPlain(text []byte) bool {
	if len(text) == 0 || text[len(text)-1] == ':' || mayNotBeString(text) {
		return false
	}
	for _, c := range text {
		if c <= ' ' || c > '~' {
			return false
		}
	}
	return true
}

// mayNotBeString is true unless the text's start rules out every other type
// and every indicator.
func mayNotBeString(text []byte) bool {
	if isDigit(text[0]) {
		return !numberedWord.Match(text)
	}
	if len(text) <= len("false") {
		switch string(bytes.ToLower(text)) {
		case "y", "yes", "true", "on", "n", "no", "false", "off", "null":
			return true
		}
	}
	return !isLetter(text[0]) && text[0] != '/'
}

// isLiteral is true of lines of ASCII that make a literal block with no
// indentation hint and no kept line ends.
func isLiteral(text []byte) bool {
	if bytes.IndexByte(text, '\n') <= 0 || text[0] == ' ' || text[len(text)-1] == ' ' ||
		bytes.HasSuffix(text, []byte("\n\n")) || bytes.Contains(text, []byte(" \n")) {
		return false
	}
	for _, c := range text {
		if c != '\n' && (c < ' ' || c > '~') {
			return false
		}
	}
	return true
}
