package mcyaml

import "bytes"

// Member finds the value of a key in an object, as raw[start:end]. It is false
// if there is none, or if raw is not compact.
func Member(raw []byte, key string) (start, end int, found bool) {
	if len(raw) < 2 || raw[0] != '{' {
		return 0, 0, false
	}
	parts, _ := split(raw)
	for i := 0; i+1 < len(parts); i += 2 {
		start = end + len(",") + len(parts[i]) + len(":")
		end = start + len(parts[i+1])
		if string(parts[i]) == `"`+key+`"` {
			return start, end, true
		}
	}
	return 0, 0, false
}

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
			if i = endOfString(raw, i); i < 0 {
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
