// Package mcyaml writes the very bytes that sigs.k8s.io/yaml writes, many times
// faster. Rendered names are hashes of those bytes, so it writes by itself only
// what has one obvious spelling, and asks the library for the rest.
package mcyaml

import (
	"bytes"
	"encoding/json"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"
)

// MachineConfig gives what yaml.Marshal gives for the MachineConfig.
func MachineConfig(config *mcfgv1.MachineConfig) ([]byte, error) {
	shallow := *config
	raw, err := marshalAround(&shallow, &shallow.Spec.Config)
	if err != nil {
		return nil, err
	}
	return FromJSON(raw)
}

// Spec gives what yaml.Marshal gives for the spec.
func Spec(spec mcfgv1.MachineConfigSpec) ([]byte, error) {
	raw, err := marshalAround(&spec, &spec.Config)
	if err != nil {
		return nil, err
	}
	return FromJSON(raw)
}

// JSONSize gives the length of the JSON of a MachineConfig that has a compact config.
func JSONSize(config *mcfgv1.MachineConfig) (int, error) {
	shallow := *config
	shallow.Spec.Config.Raw = []byte("{}")
	around, err := json.Marshal(&shallow)
	return len(around) - len("{}") + len(config.Spec.Config.Raw), err
}

// marshalAround splices the Ignition config, which is nearly all of the bytes
// and is JSON already, into the JSON of the value that holds it.
func marshalAround(holder any, config *runtime.RawExtension) ([]byte, error) {
	raw := config.Raw
	const startOfLineSeparator = 0xe2 // U+2028 and U+2029, which the encoder would escape.
	if len(raw) == 0 || raw[0] != '{' || bytes.IndexByte(raw, '\n') >= 0 || bytes.IndexByte(raw, startOfLineSeparator) >= 0 {
		return json.Marshal(holder)
	}
	const key = `"config":`
	config.Raw = []byte("{}")
	around, err := json.Marshal(holder)
	if err != nil {
		return nil, err
	}
	at := bytes.LastIndex(around, []byte(key+"{}")) + len(key)
	return bytes.Join([][]byte{around[:at], raw, around[at+len("{}"):]}, nil), nil
}

// FromJSON gives what yaml.JSONToYAML gives for valid JSON on one line.
func FromJSON(raw []byte) ([]byte, error) {
	w := writer{out: make([]byte, 0, len(raw)+len(raw)/8)}
	if members, ok := sortedMembers(raw); ok && len(members) > 0 && w.mapping(members, 0, false) {
		return w.out, nil
	}
	return yaml.JSONToYAML(raw)
}
