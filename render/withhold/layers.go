package withhold

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"io"
	"iter"
	"unicode/utf8"
)

const (
	deepestEncoding = 4
	largestInflated = 64 << 20
	mostStreams     = 8
	gzipMagic       = "\x1f\x8b\x08"
)

// layers yields the data, then all that it could be hiding under percent
// encoding, base64 and gzip. Most of the layers are noise.
func layers(data []byte, mostInflated int64) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) { descend(data, deepestEncoding, mostInflated, yield) }
}

func descend(data []byte, depth int, mostInflated int64, yield func([]byte) bool) bool {
	if !yield(data) {
		return false
	}
	if depth > 0 {
		for inner := range decodings(data, mostInflated) {
			if !descend(inner, depth-1, mostInflated, yield) {
				return false
			}
		}
	}
	return true
}

// decodings yields all that the data could be hiding, one layer down.
func decodings(data []byte, mostInflated int64) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for rest, streams := data, 0; streams < mostStreams; streams++ {
			at := bytes.Index(rest, []byte(gzipMagic))
			if at < 0 {
				break
			}
			if !yield(inflate(rest[at:], mostInflated)) {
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

func inflate(data []byte, most int64) []byte {
	reader, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil
	}
	// What a damaged stream gives before it fails is still worth searching.
	plain, _ := io.ReadAll(io.LimitReader(reader, most))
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
