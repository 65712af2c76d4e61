package decl

import (
	"strings"
	"testing"
)

func TestNewCleans(t *testing.T) {
	const head = `{"apiVersion":"machineconfiguration.openshift.io/v1",`
	for name, test := range map[string]struct{ given, want string }{
		"an exported pool": {
			head + `"status":{"machineCount":3},"spec":{"paused":false,"configuration":{"name":"a"},"maxUnavailable":2},"kind":"MachineConfigPool",
			"metadata":{"name":"a","namespace":"b","uid":"c","finalizers":["d"],"annotations":{"kubectl.kubernetes.io/last-applied-configuration":"{}"},
			"labels":{"poolsync.io/source":"e","app.kubernetes.io/managed-by":"poolsync","f":null}}}`,
			head + `"kind":"MachineConfigPool","metadata":{"labels":{"f":""},"name":"a"},"spec":{"maxUnavailable":2}}`,
		},
		"a pause and another tool's label stay": {
			head + `"kind":"MachineConfigPool","metadata":{"labels":{"app.kubernetes.io/managed-by":"Helm"},"name":"a"},"spec":{"paused":true}}`, "",
		},
		"nulls go, but not inside a config": {
			head + `"kind":"MachineConfig","metadata":{"name":"a"},"spec":{"extensions":null,"config":{"storage":null}}}`,
			head + `"kind":"MachineConfig","metadata":{"name":"a"},"spec":{"config":{"storage":null}}}`,
		},
		"a ControllerConfig's required nulls stay": {head + `"kind":"ControllerConfig","metadata":{"name":"a"},"spec":{"proxy":null}}`, ""},
		"a large number keeps its digits":          {head + `"kind":"KubeletConfig","metadata":{"name":"a"},"spec":{"a":9007199254740993}}`, ""},
		"a FeatureGate keeps its status": {
			`{"apiVersion":"config.openshift.io/v1","kind":"FeatureGate","metadata":{"name":"cluster"},"status":{"featureGates":[]}}`, "",
		},
	} {
		if test.want == "" {
			test.want = test.given
		}
		if o, err := NewObject([]byte(test.given)); err != nil {
			t.Errorf("%s: %v", name, err)
		} else if string(o.JSON) != test.want {
			t.Errorf("%s:\n got %s\nwant %s", name, o.JSON, test.want)
		}
	}
}

func TestNewRefuses(t *testing.T) {
	for given, want := range map[string]string{
		`[`: "reading an object",
		`{"apiVersion":"v1","kind":"Node","metadata":{"name":"a"}}`: `kind "Node"`,
		`{"apiVersion":"config.openshift.io/v1","kind":"Node"}`:     "metadata.name",
	} {
		if _, err := NewObject([]byte(given)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", given, err, want)
		}
	}
}

func TestAPoolRemembersThatItSaidPausedFalse(t *testing.T) {
	for spec, want := range map[string]bool{`{"paused": false}`: true, `{"paused": true}`: false, `{}`: false} {
		o, err := NewObject([]byte(`{"apiVersion": "machineconfiguration.openshift.io/v1", "kind": "MachineConfigPool", "metadata": {"name": "a"}, "spec": ` + spec + `}`))
		if err != nil || o.Unpauses != want {
			t.Errorf("%s: got %+v, %v", spec, o, err)
		}
	}
}
