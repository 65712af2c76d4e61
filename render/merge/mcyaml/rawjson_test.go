package mcyaml

import "testing"

func TestMember(t *testing.T) {
	for raw, want := range map[string]string{
		`{"k":1}`:                                  `1`,
		`{"a":{"k":1},"k":[{"b":"]"},2]}`:          `[{"b":"]"},2]`,
		`{"a":"\\","b":"\",\"k\":","k":"x","z":0}`: `"x"`,
		`{"a":"k"}`:                                "",
		`{"k": 1}`:                                 "",
		`["k",1]`:                                  "",
		`{"k":"open}`:                              "",
		``:                                         "",
	} {
		if start, end, found := Member([]byte(raw), "k"); raw[start:end] != want || found != (want != "") {
			t.Errorf("%s: got %s, %t", raw, raw[start:end], found)
		}
	}
}
