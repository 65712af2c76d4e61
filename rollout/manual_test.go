package rollout_test

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	"sigs.k8s.io/yaml"

	"github.com/poolsync/poolsync/rollout/policy"
)

const manual = "../docs/rollouts.md"

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func captures(pattern, text string) []string {
	var found []string
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	slices.Sort(found)
	return found
}

func TestTheManualListsEveryReasonEventAndSetting(t *testing.T) {
	for _, c := range []struct{ heading, source, pattern string }{
		{"Reason codes", "reasons.go", `\tReason\w+ += "(.+)"`},
		{"Events", "reasons.go", `\tEvent\w+ += "(.+)"`},
		{"Policy", "policy/policy.go", `(?m)^\t"([a-z-]+)": +\{`},
	} {
		_, section, _ := strings.Cut(read(t, manual), "# "+c.heading+"\n")
		section, _, _ = strings.Cut(section, "\n#")
		listed, defined := captures("(?m)^\\| `([\\w-]+)` \\|", section), captures(c.pattern, read(t, c.source))
		if len(defined) == 0 || !slices.Equal(listed, defined) {
			t.Errorf("%s:\nthe manual lists %v\n    the code has %v", c.heading, listed, defined)
		}
	}
}

func TestThePoliciesInTheManualAreValid(t *testing.T) {
	examples := captures("(?s)```yaml\n(.*?)```", read(t, manual))
	if len(examples) == 0 {
		t.Fatal("the manual has no example")
	}
	for _, example := range examples {
		var pool mcfgv1.MachineConfigPool
		if err := yaml.UnmarshalStrict([]byte(example), &pool); err != nil {
			t.Fatal(err)
		}
		if problems := policy.Check([]*mcfgv1.MachineConfigPool{&pool, poolObject("master")}); len(problems) > 0 {
			t.Errorf("%+v", problems)
		}
	}
}
