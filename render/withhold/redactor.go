package withhold

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/poolsync/poolsync/internal/decl"
)

// Redactor searches for secret values, and keeps them out of logs, events and statuses.
// A nil Redactor still removes what looks like a password.
type Redactor struct {
	needles []needle
}

// needle is one spelling of a value.
type needle struct {
	text  []byte
	value SecretValue
}

// RedactorOf prepares a search for the values.
func RedactorOf(values []SecretValue) *Redactor {
	redactor := &Redactor{}
	seen := map[string]bool{}
	for _, value := range values {
		if len(value.Text) < shortest {
			continue
		}
		for _, text := range spellings(value.Text) {
			if !seen[text] {
				seen[text] = true
				redactor.needles = append(redactor.needles, needle{[]byte(text), value})
			}
		}
	}
	// Longest first, so that Redact takes a whole secret before its parts.
	slices.SortFunc(redactor.needles, func(a, b needle) int {
		return cmp.Or(len(b.text)-len(a.text), bytes.Compare(a.text, b.text))
	})
	return redactor
}

func spellings(text string) []string {
	inJSON, _ := json.Marshal(text)
	quoted := strconv.Quote(text)
	// A binary key is dropped as noise once decoded, so it is sought as base64.
	encoded := base64.StdEncoding.EncodeToString([]byte(text))
	if hasText([]byte(text)) {
		encoded = text
	}
	return []string{text, encoded, string(inJSON[1 : len(inJSON)-1]), quoted[1 : len(quoted)-1]}
}

// Find gives a value that the data holds: plainly, or under layers of percent
// encoding, base64 at any alignment, and gzip.
func (r *Redactor) Find(data []byte) (SecretValue, bool) {
	if len(r.needles) == 0 {
		return SecretValue{}, false
	}
	for layer := range layers(data, largestInflated) {
		for _, n := range r.needles {
			if bytes.Contains(layer, n.text) {
				return n.value, true
			}
		}
	}
	return SecretValue{}, false
}

// Without gives the Redactor less one value.
func (r *Redactor) Without(value SecretValue) *Redactor {
	return &Redactor{slices.DeleteFunc(slices.Clone(r.needles), func(n needle) bool { return n.value == value })}
}

var (
	urlLogin     = regexp.MustCompile(`://[^\s/:@"'$]*:[^\s/@"'$][^\s/"']*@`)
	passwordHash = regexp.MustCompile(`\$(?:[1567y]|2[abxy]|gy)\$[./\w=$,]{12,}`)
	word         = regexp.MustCompile(`[^\s"']+`)
)

// hasLogin says whether the text holds a URL with a password.
func hasLogin(text []byte) bool {
	return bytes.Contains(text, []byte("://")) && bytes.IndexByte(text, '@') >= 0 && urlLogin.Match(text)
}

// Redact replaces the known values in any encoding, and whatever looks like a
// password hash or the password of a URL.
func (r *Redactor) Redact(text string) string {
	const mark = "[" + decl.Withheld + "]"
	r = cmp.Or(r, &Redactor{})
	for _, n := range r.needles {
		text = strings.ReplaceAll(text, string(n.text), mark)
	}
	text = urlLogin.ReplaceAllLiteralString(text, "://"+mark+"@")
	text = passwordHash.ReplaceAllLiteralString(text, mark)
	if _, found := r.Find([]byte(text)); !found {
		return text
	}
	text = word.ReplaceAllStringFunc(text, func(w string) string {
		if _, found := r.Find([]byte(w)); found {
			return mark
		}
		return w
	})
	if _, found := r.Find([]byte(text)); found {
		// It spans words, as wrapped base64 does.
		return mark
	}
	return text
}
