package mcyaml

import "bytes"

// split gives the values of an array, or the keys and values of an object in
// turn, as parts of raw. It is false if there is white space between them.
func split(raw []byte) ([][]byte, bool) {
	parts := make([][]byte, 0, 8)
	inner := raw[1 : len(raw)-1]
	for len(inner) > 0 {
		end := endOfValue(inner)
		if end <= 0 || inner[0] <= ' ' || inner[end-1] <= ' ' {
			return nil, false
		}
		parts = append(parts, inner[:end])
		inner = inner[min(end+1, len(inner)):]
	}
	return parts, true
}

// endOfValue finds the first comma or colon outside strings and brackets.
func endOfValue(raw []byte) int {
	depth := 0
	for i := 0; i < len(raw); i++ {
		switch raw[i] {
		case '"':
			i = endOfString(raw, i)
			if i < 0 {
				return -1
			}
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		case ',', ':':
			if depth == 0 {
				return i
			}
		}
	}
	return len(raw)
}

// endOfString finds the quote that closes the one at start.
func endOfString(raw []byte, start int) int {
	for i := start; ; {
		next := bytes.IndexByte(raw[i+1:], '"')
		if next < 0 {
			return -1
		}
		i += next + 1
		backslashes := 0
		for raw[i-1-backslashes] == '\\' {
			backslashes++
		}
		if backslashes%2 == 0 {
			return i
		}
	}
}
