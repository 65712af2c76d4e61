package apiserver

import (
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/poolsync/poolsync/test/sandbox/internal/kube"
)

type property = apiextensionsv1.JSONSchemaProps

// servedFrom gives the first release that serves a kind without a preview gate.
var servedFrom = map[string]kube.Release{
	"clusterimagepolicies": 20, "imagepolicies": 20, "criocredentialproviderconfigs": 23, "osimagestreams": 23,
}

// schemaChanges lists what each release changed in a field. The CRDs of openshift/api are those of 4.23.
var schemaChanges = []struct {
	release kube.Release
	plural  string
	parent  []string
	fields  []string
	// undo is nil for a field that is new.
	undo func(*property)
}{
	{19, "nodes", []string{"spec"}, []string{"cgroupMode"}, func(p *property) {
		p.Enum = append(p.Enum, apiextensionsv1.JSON{Raw: []byte(`"v1"`)})
	}},
	{20, "containerruntimeconfigs", []string{"spec", "containerRuntimeConfig"}, []string{"defaultRuntime"}, func(p *property) { p.Enum = nil }},
	{22, "kubeletconfigs", []string{"spec"}, []string{"logLevel"}, func(p *property) { p.Minimum, p.Maximum = nil, nil }},
	{23, "machineconfigpools", []string{"spec"}, []string{"osImageStream"}, nil},
	{23, "machineconfigpools", []string{"status"}, []string{"osImageStream"}, nil},
	{23, "machineconfigurations", []string{"spec"}, []string{"irreconcilableValidationOverrides"}, nil},
	{23, "containerruntimeconfigs", []string{"spec", "containerRuntimeConfig"}, []string{"additionalArtifactStores", "additionalImageStores", "additionalLayerStores"}, nil},
	{23, "images", []string{"spec", "registrySources"}, []string{"allowedRegistries", "blockedRegistries", "insecureRegistries"}, func(p *property) {
		p.MaxItems, p.Items.Schema = nil, &property{Type: "string"}
	}},
}

// asOf turns a CRD into that of an older release.
func asOf(release kube.Release, crd *apiextensionsv1.CustomResourceDefinition) {
	plural, version := crd.Spec.Names.Plural, &crd.Spec.Versions[0]
	version.Served = release >= servedFrom[plural]
	for _, change := range slices.Backward(schemaChanges) {
		if change.plural != plural || release >= change.release {
			continue
		}
		properties := version.Schema.OpenAPIV3Schema.Properties
		for _, name := range change.parent {
			properties = properties[name].Properties
		}
		for _, name := range change.fields {
			if change.undo == nil {
				delete(properties, name)
				continue
			}
			field := properties[name]
			change.undo(&field)
			properties[name] = field
		}
	}
}
