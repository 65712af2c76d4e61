package mcyaml

import (
	"bytes"
	"cmp"
	"slices"
)

// member is a key, without its quotes, and the JSON of its value.
type member struct {
	key, value []byte
}

// sortedMembers splits a JSON object into members in the library's order. It
// gives none, and false, if it is not sure of a key's spelling or place.
func sortedMembers(raw []byte) ([]member, bool) {
	if len(raw) < 2 || raw[0] != '{' {
		return nil, false
	}
	parts, ok := split(raw)
	if !ok || len(parts)%2 != 0 {
		return nil, false
	}
	members := make([]member, 0, len(parts)/2)
	for pair := range slices.Chunk(parts, 2) {
		key := bytes.Trim(pair[0], `"`)
		const longestSimpleKey = 128
		if len(key) > longestSimpleKey || !isPlain(key) || bytes.IndexByte(key, '\\') >= 0 {
			return nil, false
		}
		members = append(members, member{key, pair[1]})
	}
	sure := true
	slices.SortFunc(members, func(a, b member) int {
		order := compareKeys(a.key, b.key)
		sure = sure && order != 0
		return order
	})
	if !sure {
		return nil, false
	}
	return members, true
}

// compareKeys orders keys as the library does: letters after all else, and
// runs of digits by their value. It gives 0 for what it does not decide: equal
// keys, leading zeros, and digits against punctuation.
func compareKeys(a, b []byte) int {
	i := 0
	for i < len(a) && i < len(b) && a[i] == b[i] {
		i++
	}
	if i == len(a) || i == len(b) {
		return cmp.Compare(len(a), len(b))
	}
	x, y := a[i], b[i]
	switch {
	case isLetter(x) != isLetter(y):
		if i > 0 && isDigit(a[i-1]) {
			return 0 // The library's order is not transitive here.
		}
		if isLetter(x) {
			return 1
		}
		return -1
	case !isDigit(x) && !isDigit(y):
		return cmp.Compare(x, y)
	}
	for i > 0 && isDigit(a[i-1]) {
		i--
	}
	m, n := leadingNumber(a[i:]), leadingNumber(b[i:])
	if m == nil || n == nil {
		return 0
	}
	return cmp.Or(cmp.Compare(len(m), len(n)), bytes.Compare(m, n))
}

// leadingNumber gives the digits that text starts with, or nil unless they
// are a small number in its shortest spelling.
func leadingNumber(text []byte) []byte {
	digits := text[:len(text)-len(bytes.TrimLeft(text, "0123456789"))]
	if len(digits) == 0 || !isBare(digits) {
		return nil
	}
	return digits
}
