package mco

import (
	"fmt"
	"testing"
)

func TestReleaseOf(t *testing.T) {
	for version, want := range map[string]struct {
		name       string
		knowledge  Knowledge
		neighbours string
	}{
		"4.20.35":                  {"4.20", Exact, "[4.19 4.20 4.21]"},
		"4.21.0-rc.2":              {"4.21", Exact, "[4.20 4.21 4.22]"},
		"4.20.0-0.nightly-2026-01": {"4.20", Exact, "[4.19 4.20 4.21]"},
		"5.0.0":                    {"4.23", Exact, "[4.22 4.23]"},
		"0.0.1-snapshot":           {"4.22", Exact, "[4.21 4.22 4.23]"},
		"":                         {"4.22", Exact, "[4.21 4.22 4.23]"},
		"4.16.9":                   {"4.16", CostsOnly, "[4.16 4.17]"},
		"4.2.1":                    {"4.2", Guessed, "[4.16 4.17]"},
		"5.1.0":                    {"5.1", Guessed, "[4.22 4.23]"},
		"4.220":                    {"4.220", Guessed, "[4.22 4.23]"},
		"latest":                   {"unknown", Guessed, "[4.22 4.23]"},
	} {
		got := ReleaseOf(version)
		if got.Name != want.name || got.Knowledge != want.knowledge || fmt.Sprint(got.Neighbours()) != want.neighbours {
			t.Errorf("%q gives %s, known as %d, beside %s; want %v", version, got, got.Knowledge, got.Neighbours(), want)
		}
	}
}

func TestParseReleaseTakesOnlyTheTable(t *testing.T) {
	for text, known := range map[string]bool{"4.18": true, "v4.19.3": true, "5.0": true, "4.16": true, "4.2": false, "5.1": false, "": false, "0.0": false, "4": false, "4.20x": false} {
		if _, err := ParseRelease(text); (err == nil) != known {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestIsPinnedDefault(t *testing.T) {
	for name, want := range map[string]bool{
		"00-override-master-generated-crio-default-container-runtime": true,
		"00-override-worker-generated-crio-default-ulimits":           true,
		"50-infra-auto-sizing-disabled":                               true,
		"50-worker-auto-sizing":                                       false,
		"00-override-worker":                                          false,
	} {
		if IsPinnedDefault(name) != want {
			t.Errorf("%s: want %t", name, want)
		}
	}
}
