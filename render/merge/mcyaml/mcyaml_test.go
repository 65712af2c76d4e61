package mcyaml

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	"sigs.k8s.io/yaml"
)

var pieces = []string{
	"a", "path", "Z", "/etc", "word ", "several words that fill a good part of a line ", "\n", "\n", "[Unit]\n", "data:,", "=", "-", "--", "0", "1", "10", "00-",
	".", "2.5", "s", "e3", "x1f", "b1", "_", ":", ": ", " #", "#", " ", "\t", "\r", "\\", `"`, "'", "<", "~", "%", "*", "?", "|", "{", ",", "yes", "No", "null", "true", "2026-01-02",
	"é", "😀", "\u0085", "\u2028", "\ufeff", "\x7f", "\x01",
}

func randomText(random *rand.Rand) string {
	var text strings.Builder
	if random.IntN(4) == 0 {
		text.WriteString([]string{"0", "1.", "1.2.", "2026-"}[random.IntN(4)])
	}
	// Texts from only the first pieces are those that the writer spells itself.
	choice := pieces[:[]int{4, 12, 24, len(pieces) - 3, len(pieces)}[random.IntN(5)]]
	for range random.IntN(7) {
		text.WriteString(choice[random.IntN(len(choice))])
	}
	return text.String()
}

// keySets each have one order in the library, whose comparison is not transitive.
var keySets = [][]string{
	{"a", "ab", "B", "path", "contents", "aKeyThatIsLongEnoughToMoveTheFold"},
	{"Gate1", "Gate2", "Gate10", "Gate19", "Gate100", "Gate0", "GateA", "Gate"},
	{"a.b/c", "a-b", "a/b", "ab", "a_b", "a1", "a.b/d"},
	{"y", "1", "", "a b", "plain", "q\"", strings.Repeat("k", 129)},
	{"v1a", "v12"}, {"v01", "v1"}, {"v1.", "v10"},
}

func randomMapping(random *rand.Rand, depth int) map[string]any {
	keys := keySets[0]
	if random.IntN(3) == 0 {
		keys = keySets[random.IntN(len(keySets))]
	}
	mapping := map[string]any{}
	for range random.IntN(5) {
		mapping[keys[random.IntN(len(keys))]] = randomValue(random, depth)
	}
	return mapping
}

func randomValue(random *rand.Rand, depth int) any {
	switch kind := random.IntN(8); {
	case kind < 2 && depth > 0:
		return randomMapping(random, depth-1)
	case kind == 2 && depth > 0:
		list := []any{}
		for range random.IntN(4) {
			list = append(list, randomValue(random, depth-1))
		}
		return list
	case kind == 3:
		scalars := []any{nil, true, false, 0, 420, -1, 1.5, 1e21, uint64(1 << 63)}
		return scalars[random.IntN(len(scalars))]
	}
	return randomText(random)
}

func agree(t *testing.T, raw []byte) {
	t.Helper()
	want, wantErr := yaml.JSONToYAML(raw)
	if got, err := FromJSON(raw); !bytes.Equal(got, want) || (err == nil) != (wantErr == nil) {
		t.Fatalf("%s\ngot (%v):\n%s\nlibrary (%v):\n%s", raw, err, got, wantErr, want)
	}
}

func TestFromJSONWritesWhatTheLibraryWrites(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for range 6000 {
		raw, err := json.Marshal(randomMapping(random, 4))
		if err != nil {
			t.Fatal(err)
		}
		agree(t, raw)
	}
	for _, raw := range []string{`{"a": 1}`, `{ }`, `{"a":[ ]}`, `{"a":{ }}`, `{"a":1,"a":2}`, `[1]`, `"a"`, `{"a":"\/"}`, `{"a":"\ud83d\ude00"}`} {
		agree(t, []byte(raw))
	}
}

func TestMarshalWritesWhatTheLibraryWrites(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	for range 500 {
		config := &mcfgv1.MachineConfig{}
		config.Annotations = map[string]string{"config": `"config":{}`}
		config.Spec.KernelArguments = []string{randomText(random), `"config":{}`}
		if random.IntN(10) > 0 {
			config.Spec.Config.Raw, _ = json.Marshal(randomMapping(random, 3))
		}
		want, _ := yaml.Marshal(config)
		if got, _ := Marshal(config); !bytes.Equal(got, want) {
			t.Fatalf("got:\n%s\nlibrary:\n%s", got, want)
		}
		want, _ = yaml.Marshal(config.Spec)
		if got, _ := Marshal(config.Spec); !bytes.Equal(got, want) {
			t.Fatalf("got:\n%s\nlibrary:\n%s", got, want)
		}
	}
}
