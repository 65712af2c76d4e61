package withhold

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"io"
	"iter"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Withheld stands in the place of a secret.
const Withheld = "withheld"

const (
	deepestEncoding = 4
	largestInflated = 64 << 20
	mostStreams     = 8
	gzipMagic       = "\x1f\x8b\x08"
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
	for layer := range Layers(data) {
		for _, n := range r.needles {
			if bytes.Contains(layer, n.text) {
				return n.value, true
			}
		}
	}
	return SecretValue{}, false
}

// Layers yields the data, then all that it could be hiding under percent
// encoding, base64 and gzip. Most of the layers are noise.
func Layers(data []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) { descend(data, deepestEncoding, yield) }
}

func descend(data []byte, depth int, yield func([]byte) bool) bool {
	if !yield(data) {
		return false
	}
	if depth > 0 {
		for inner := range decodings(data) {
			if !descend(inner, depth-1, yield) {
				return false
			}
		}
	}
	return true
}

// Without gives the Redactor less one value.
func (r *Redactor) Without(value SecretValue) *Redactor {
	return &Redactor{slices.DeleteFunc(slices.Clone(r.needles), func(n needle) bool { return n.value == value })}
}

// decodings yields all that the data could be hiding, one layer down.
func decodings(data []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for rest, streams := data, 0; streams < mostStreams; streams++ {
			at := bytes.Index(rest, []byte(gzipMagic))
			if at < 0 {
				break
			}
			if !yield(inflate(rest[at:])) {
				return
			}
			rest = rest[at+1:]
		}
		if plain := percentDecoded(data); len(plain) < len(data) && !yield(plain) {
			return
		}
		// Other text may run straight into the encoded part, so each run is read
		// from four starts. Most runs are mere words: searching them as one is far quicker.
		var joined []byte
		for run := range base64Runs(data) {
			for skip := range 4 {
				start := len(joined)
				joined, _ = base64.RawStdEncoding.AppendDecode(joined, run[skip:])
				switch plain := joined[start:]; {
				case bytes.Contains(plain, []byte(gzipMagic)):
					if !yield(plain) {
						return
					}
					joined = joined[:start]
				case !hasText(plain):
					joined = joined[:start]
				default:
					joined = append(joined, 0)
				}
			}
		}
		if len(joined) > 0 {
			yield(joined)
		}
	}
}

// hasText says whether bytes are more than noise: whether they hold a stretch
// of printable ASCII as long as the shortest secret, or are UTF-8 throughout.
func hasText(data []byte) bool {
	stretch := 0
	for _, c := range data {
		stretch++
		if c < ' ' || c > '~' {
			stretch = 0
		}
		if stretch == shortest {
			return true
		}
	}
	return len(data) >= shortest && utf8.Valid(data)
}

func inflate(data []byte) []byte {
	reader, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil
	}
	// What a damaged stream gives before it fails is still worth searching.
	plain, _ := io.ReadAll(io.LimitReader(reader, largestInflated))
	return plain
}

func percentDecoded(data []byte) []byte {
	if bytes.IndexByte(data, '%') < 0 {
		return data
	}
	plain := make([]byte, 0, len(data))
	for i := 0; i < len(data); i++ {
		if data[i] == '%' && i+2 < len(data) && hexDigit(data[i+1]) >= 0 && hexDigit(data[i+2]) >= 0 {
			plain = append(plain, byte(hexDigit(data[i+1])<<4|hexDigit(data[i+2])))
			i += 2
		} else {
			plain = append(plain, data[i])
		}
	}
	return plain
}

func hexDigit(c byte) int {
	switch lower := c | 0x20; {
	case '0' <= c && c <= '9':
		return int(c - '0')
	case 'a' <= lower && lower <= 'f':
		return int(lower-'a') + 10
	}
	return -1
}

// standardBase64 maps the letters of both base64 alphabets to the standard one.
var standardBase64 = func() (table [256]byte) {
	for _, c := range []byte("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/") {
		table[c] = c
	}
	table['-'], table['_'] = '+', '/'
	return table
}()

// base64Runs yields each stretch that could be base64, joined across wrapped
// lines. A run is valid only until the next.
func base64Runs(data []byte) iter.Seq[[]byte] {
	const shortestRun, shortestWrapped = shortest * 4 / 3, 40
	return func(yield func([]byte) bool) {
		var run []byte
		wrapped := false
		for _, c := range data {
			switch letter := standardBase64[c]; {
			case letter != 0:
				run, wrapped = append(run, letter), false
			case (c == '\n' || c == '\r') && len(run) >= shortestWrapped, wrapped && c == ' ':
				wrapped = true
			default:
				if len(run) >= shortestRun && !yield(run) {
					return
				}
				run, wrapped = run[:0], false
			}
		}
		if len(run) >= shortestRun {
			yield(run)
		}
	}
}

var (
	urlLogin     = regexp.MustCompile(`://[^\s/:@"'$]*:[^\s/@"'$][^\s/"']*@`)
	passwordHash = regexp.MustCompile(`\$(?:[1567y]|2[abxy]|gy)\$[./\w=$,]{12,}`)
	word         = regexp.MustCompile(`[^\s"']+`)
)

// HasLogin says whether the text holds a URL with a password.
func HasLogin(text []byte) bool {
	return bytes.Contains(text, []byte("://")) && bytes.IndexByte(text, '@') >= 0 && urlLogin.Match(text)
}

// Redact replaces the known values in any encoding, and whatever looks like a
// password hash or the password of a URL.
func (r *Redactor) Redact(text string) string {
	const mark = "[" + Withheld + "]"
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
