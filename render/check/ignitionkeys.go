package check

import (
	"slices"
	"strings"

	spec22 "github.com/coreos/ignition/config/v2_2/types"
	spec30 "github.com/coreos/ignition/v2/config/v3_0/types"
	spec31 "github.com/coreos/ignition/v2/config/v3_1/types"
	spec32 "github.com/coreos/ignition/v2/config/v3_2/types"
	spec33 "github.com/coreos/ignition/v2/config/v3_3/types"
	spec34 "github.com/coreos/ignition/v2/config/v3_4/types"
	spec35 "github.com/coreos/ignition/v2/config/v3_5/types"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/document"
)

func init() {
	onObject(decl.KindMachineConfig, checkIgnitionKeys)
	onObject(decl.KindMachineConfig, checkIdleSections)
}

var ignitionShapes = map[string]func() *document.Shape{
	"2.0.0": document.ShapeOf[spec22.Config], "2.1.0": document.ShapeOf[spec22.Config], "2.2.0": document.ShapeOf[spec22.Config],
	"3.0.0": document.ShapeOf[spec30.Config], "3.1.0": document.ShapeOf[spec31.Config], "3.2.0": document.ShapeOf[spec32.Config],
	"3.3.0": document.ShapeOf[spec33.Config], "3.4.0": document.ShapeOf[spec34.Config], "3.5.0": document.ShapeOf[spec35.Config],
}

func checkIgnitionKeys(s *subject) {
	shapeOf, known := ignitionShapes[s.config.Ignition.Version]
	if !known {
		shapeOf = document.ShapeOf[spec35.Config]
	}
	shape := shapeOf()
	for _, unknown := range shape.Unknown(get[any](s, configField)) {
		// Ignition reads keys in any case, and configs raised from spec 2 often keep its leftovers.
		leftover := unknown.Key() == "filesystem" && unknown.Value == "root"
		if unknown.Miscased || isEmpty(unknown.Value) || leftover {
			continue
		}
		at := slices.Concat(configField, unknown.Field)
		s.report(decl.CodeIgnitionUnknownKey, at, document.FieldName(at)+" is not a key that Ignition knows there, so it is dropped and reaches no node", mendIgnitionKey(shape, unknown))
	}
}

func mendIgnitionKey(shape *document.Shape, unknown document.UnknownField) string {
	key := unknown.Key()
	_, ofSpec := document.ShapeOf[mcfgv1.MachineConfigSpec]().Fields[key]
	switch {
	case key == "inline" || key == "local" || strings.HasSuffix(key, "_local"):
		return key + " is Butane's; write the config as a .bu file, or give a data URL as source"
	case ofSpec && key != "config":
		return "it belongs under spec; check the indentation"
	case key == "networkd":
		return "write NetworkManager key files under storage.files instead"
	case shape.Home(unknown) == nil && document.ShapeOf[spec35.Config]().Home(unknown) != nil:
		return "it needs a newer ignition.version"
	}
	return shape.Fix(unknown, configField...)
}

// isEmpty is true of null, and of lists and mappings that hold nothing else.
func isEmpty(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		for _, inner := range value {
			if !isEmpty(inner) {
				return false
			}
		}
		return true
	case []any:
		return len(value) == 0
	}
	return value == nil
}

func checkIdleSections(s *subject) {
	if others := s.config.Ignition.Config; len(others.Merge) > 0 || others.Replace.Source != nil {
		s.report(decl.CodeIgnitionNoEffect, configField.with("ignition", "config"), "spec.config.ignition.config names other configs, which a running node never fetches",
			"declare their content as MachineConfigs")
	}
}
