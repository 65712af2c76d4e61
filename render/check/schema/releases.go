package schema

import (
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/mco"
)

// GatedField is a field of the newest schema that a server knows only under a gate.
type GatedField struct {
	Kind, Gate string
	Field      []string
}

// GatedFields lists those whose gate is off in some release.
var GatedFields = []GatedField{
	{decl.KindPool, mco.OSStreams, []string{"spec", "osImageStream"}},
	{decl.KindContainerRuntimeConfig, mco.AdditionalStores, []string{"spec", "containerRuntimeConfig", "additionalArtifactStores"}},
	{decl.KindContainerRuntimeConfig, mco.AdditionalStores, []string{"spec", "containerRuntimeConfig", "additionalImageStores"}},
	{decl.KindContainerRuntimeConfig, mco.AdditionalStores, []string{"spec", "containerRuntimeConfig", "additionalLayerStores"}},
	{decl.KindMachineConfiguration, mco.IrreconcilableWaivers, []string{"spec", "irreconcilableValidationOverrides"}},
}

type props = apiextensionsv1.JSONSchemaProps

// loosen takes the rules that a release does not have yet out of the schema in a file of crds.
func loosen(schema *props, file string, release *mco.Release) {
	kind := strings.TrimSuffix(strings.TrimSuffix(file, ".json"), "-preview")
	switch {
	case kind == decl.KindNode && release.Kubelet.CgroupArguments[mco.CgroupModeV1] != nil:
		edit(schema, func(mode *props) { mode.Enum = append(mode.Enum, apiextensionsv1.JSON{Raw: []byte(`"v1"`)}) }, "spec", "cgroupMode")
	case kind == decl.KindContainerRuntimeConfig && !release.API.RefusesEmptyRuntime:
		edit(schema, func(runtime *props) { runtime.Enum = nil }, "spec", "containerRuntimeConfig", "defaultRuntime")
	case kind == decl.KindKubeletConfig && !release.API.BoundsLogLevel:
		edit(schema, func(level *props) { level.Minimum, level.Maximum = nil, nil }, "spec", "logLevel")
	case kind == decl.KindImage && !release.API.BoundsRegistries:
		for _, name := range []string{"allowedRegistries", "blockedRegistries", "insecureRegistries"} {
			edit(schema, func(list *props) { list.MaxItems, list.Items.Schema = nil, &props{Type: "string"} }, "spec", "registrySources", name)
		}
	}
}

func edit(schema *props, change func(*props), field ...string) {
	if len(field) == 0 {
		change(schema)
		return
	}
	inner := schema.Properties[field[0]]
	edit(&inner, change, field[1:]...)
	schema.Properties[field[0]] = inner
}
