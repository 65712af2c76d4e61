package check

import (
	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/document"
)

func init() { onObject(decl.KindMachineConfig, checkCutOff) }

// checkCutOff finds a MachineConfig that lost its end, as in a bad merge or paste. It is valid,
// and would take all that it held off the nodes. The schemas of the other whole kinds ask for a spec.
func checkCutOff(s *subject) {
	const fix = "restore the rest; if it is meant to set nothing, write spec: {}"
	spec, hasSpec := s.value["spec"].(map[string]any)
	switch {
	case s.value["spec"] == nil && len(s.value) <= len([]string{"apiVersion", "kind", "metadata"}):
		s.report(decl.CodeCutOff, nil, "the object ends after its metadata, so it would set nothing", fix)
	case hasSpec && len(spec) == 1 && endsInBareKey(get[map[string]any](s, configField)):
		s.report(decl.CodeCutOff, configField, "spec.config ends at a key without a value, so it would set nothing", fix)
	}
}

// endsInBareKey is true of an Ignition config that has, beside its version, only a section without a value.
func endsInBareKey(config map[string]any) bool {
	if len(config) != 2 || config["ignition"] == nil {
		return false
	}
	for _, section := range config {
		if document.IsBare(section) {
			return true
		}
	}
	return false
}
