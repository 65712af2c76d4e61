package document

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/poolsync/poolsync/internal/decl"
)

// kubectl reads YAML with sigs.k8s.io/yaml, so that is the oracle.
func TestScalarsAreReadAsKubectlReadsThem(t *testing.T) {
	scalars := strings.Fields(`yes No ON off y N "yes" 'no' true TRUE tRue null ~ 0644 0o644 0x1F 0b11 -0755 089 1_000 1e3 1.0 .5 4.22 3.2.0 1:30
		2027-01-02 2027-01-02T03:04:05Z 9007199254740993 10% 500m = "<<" +1 1,000`)
	scalars = append(scalars, "!!str 1", "!!str yes", "!!binary aGk=", "|\n  yes", "")
	random := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		const alphabet = "0018-+._xobeEnNyf:"
		word := make([]byte, 1+random.IntN(5))
		for i := range word {
			word[i] = alphabet[random.IntN(len(alphabet))]
		}
		scalars = append(scalars, string(word))
	}
	for _, scalar := range scalars {
		text := []byte("on: " + scalar + "\n")
		want, wantErr := yaml.YAMLToJSON(text)
		documents, err := All(text, Kubectl)
		if (err != nil) != (wantErr != nil) {
			t.Errorf("%q: got error %v, want %v", scalar, err, wantErr)
		} else if err == nil {
			if got, _ := json.Marshal(documents[0].Value); string(got) != string(want) {
				t.Errorf("%q: got %s, want %s", scalar, got, want)
			}
		}
	}
}

func TestLines(t *testing.T) {
	const text = `# comment
%YAML 1.2
---
base: &base
  inherited: 1
list:
  - a
  - <<: *base
    own: 2
...
---
{"a": "\/",
 "b": [1,
   2]}
{"c": 3}
`
	documents, err := All([]byte(text), Kubectl)
	if err != nil || len(documents) != 3 {
		t.Fatalf("got %d documents, %v", len(documents), err)
	}
	for _, test := range []struct {
		document int
		field    string
		want     int
	}{{0, "", 4}, {0, "list 1 own", 9}, {0, "list 1 inherited", 5}, {0, "list 7 missing", 6}, {1, "b 1", 14}, {2, "c", 15}} {
		if got := documents[test.document].Line(strings.Fields(test.field)...); got != test.want {
			t.Errorf("%q is at line %d, want %d", test.field, got, test.want)
		}
	}
}

func aliasBomb(levels int) string {
	text := "a0: &a0 [a, a, a, a, a, a, a, a, a, a]\n"
	for i := 1; i <= levels; i++ {
		text += fmt.Sprintf("a%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 10))
	}
	return text
}

func TestLimits(t *testing.T) {
	nested := func(levels int) string { return strings.Repeat("[", levels) + "1" + strings.Repeat("]", levels) }
	for name, test := range map[string]struct {
		text    string
		refused bool
	}{
		"JSON nested 100 deep":         {nested(100), false},
		"JSON nested 101 deep":         {nested(101), true},
		"JSON nested very deep":        {nested(500_000), true},
		"YAML nested 100 deep":         {strings.Repeat("- ", 100) + "a", false},
		"YAML nested 101 deep":         {strings.Repeat("- ", 101) + "a", true},
		"YAML nested very deep":        {strings.Repeat("- ", 500_000) + "a", true},
		"aliases of 100,000 values":    {aliasBomb(4), false},
		"aliases of 10^30 values":      {aliasBomb(29), true},
		"many documents of aliases":    {strings.Repeat(aliasBomb(4)+"---\n", 1000), true},
		"aliases of one long string":   {"a: &a " + strings.Repeat("a", 1<<20) + "\nb: [" + strings.Repeat("*a,", 10_000) + "]", true},
		"an alias inside its anchor":   {"a: &a [*a]", true},
		"a merge of itself":            {"a: &a {<<: *a}", true},
		"millions of values in YAML":   {"a: [" + strings.Repeat("a,", 8_000_000) + "]", true},
		"millions of mappings in JSON": {"[" + strings.Repeat(`{"":0},`, 2_000_000) + "1]", true},
	} {
		_, err := All([]byte(test.text), Kubectl)
		otherFault := err != nil && err.Code != decl.CodeInputLimit
		if (err != nil) != test.refused || otherFault {
			t.Errorf("%s: got %+v", name, err)
		}
	}
}
