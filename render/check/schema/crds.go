package schema

import (
	"embed"
	"encoding/json"
	"fmt"
	"strings"
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"

	"github.com/poolsync/poolsync/internal/document"
)

//go:generate go test -run TestEmbeddedSchemasAreThoseOfTheAPIModule -update

// crds holds <Kind>.json for the default feature set, and <Kind>-preview.json
// where feature gates add to it.
//
//go:embed crds/*.json
var crds embed.FS

// stored is a CRD's schema without descriptions and status.
type stored struct {
	// Gates are, in a preview, the gates that are off by default and change the schema.
	Gates  []string                        `json:"gates,omitempty"`
	Schema apiextensionsv1.JSONSchemaProps `json:"schema"`
}

// compiled is a schema that is ready to use.
type compiled struct {
	gates      []string
	structural *structural.Structural
	validator  validation.SchemaValidator
	shape      *document.Shape
	// rules maps the path of a field to a function that gives its *cel.Validator.
	rules sync.Map
}

// schemas compiles each file when it is first needed.
var schemas = func() map[string]func() *compiled {
	all := map[string]func() *compiled{}
	entries, _ := crds.ReadDir("crds") // embedded, so it is there
	for _, entry := range entries {
		all[strings.TrimSuffix(entry.Name(), ".json")] = sync.OnceValue(func() *compiled {
			schema, err := compile("crds/" + entry.Name())
			if err != nil {
				panic(fmt.Errorf("embedded schema %s: %w", entry.Name(), err)) // a test compiles them all
			}
			return schema
		})
	}
	return all
}()

func compile(name string) (*compiled, error) {
	data, err := crds.ReadFile(name)
	if err != nil {
		return nil, err
	}
	var file stored
	if err := json.Unmarshal(data, &file); err != nil {
		return nil, err
	}
	var props apiextensions.JSONSchemaProps
	if err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(&file.Schema, &props, nil); err != nil {
		return nil, err
	}
	c := &compiled{gates: file.Gates}
	if c.structural, err = structural.NewStructural(&props); err != nil {
		return nil, err
	}
	if c.validator, _, err = validation.NewSchemaValidator(&props); err != nil {
		return nil, err
	}
	c.shape = shapeOf(c.structural)
	return c, nil
}

func shapeOf(s *structural.Structural) *document.Shape {
	switch {
	case s == nil || s.XPreserveUnknownFields:
		return nil
	case s.Items != nil:
		return &document.Shape{Elements: shapeOf(s.Items)}
	case s.AdditionalProperties != nil:
		return &document.Shape{Elements: shapeOf(s.AdditionalProperties.Structural)}
	case s.Type != "object":
		return nil
	}
	shape := &document.Shape{Fields: map[string]*document.Shape{}}
	for name, property := range s.Properties {
		shape.Fields[name] = shapeOf(&property)
	}
	if _, isResource := s.Properties["apiVersion"]; isResource || s.XEmbeddedResource {
		shape.Fields["metadata"] = metadataShape
	}
	return shape
}
