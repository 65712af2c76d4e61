package schema

import (
	"embed"
	"encoding/json"
	"fmt"
	"io/fs"
	"path"
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"

	"github.com/poolsync/poolsync/internal/document"
	"github.com/poolsync/poolsync/internal/mco"
)

//go:generate go test -run TestEmbeddedSchemasAreThoseOfTheAPIModule -update

// crds holds <Kind>.json for the newest release's default feature set, and <Kind>-preview.json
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

// schemas holds, by file and release, a function that compiles it once.
var schemas sync.Map

func previewOf(kind string) (name string, exists bool) {
	_, err := fs.Stat(crds, "crds/"+kind+"-preview.json")
	return kind + "-preview", err == nil
}

// load compiles a schema when it is first needed.
func load(name string, release *mco.Release) *compiled {
	once, _ := schemas.LoadOrStore(name+" of "+release.Name, sync.OnceValue(func() *compiled {
		schema, err := compile("crds/"+name+".json", release)
		if err != nil {
			panic(fmt.Errorf("embedded schema %s: %w", name, err)) // a test compiles them all
		}
		return schema
	}))
	return once.(func() *compiled)()
}

func compile(name string, release *mco.Release) (*compiled, error) {
	data, err := crds.ReadFile(name)
	if err != nil {
		return nil, err
	}
	var file stored
	if err := json.Unmarshal(data, &file); err != nil {
		return nil, err
	}
	loosen(&file.Schema, path.Base(name), release)
	var props apiextensions.JSONSchemaProps
	if err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(&file.Schema, &props, nil); err != nil {
		return nil, err
	}
	c := &compiled{gates: file.Gates}
	c.structural, err = structural.NewStructural(&props)
	if err != nil {
		return nil, err
	}
	c.validator, _, err = validation.NewSchemaValidator(&props)
	if err != nil {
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
