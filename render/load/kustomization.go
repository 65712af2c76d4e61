package load

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/document"
	"github.com/poolsync/poolsync/internal/memo"
	"github.com/poolsync/poolsync/render/load/butane"
	"github.com/poolsync/poolsync/render/load/kustomize"
	"github.com/poolsync/poolsync/render/load/source"
)

// resourceFile is a file that a kustomization lists, or the output of a chart, parsed.
type resourceFile struct {
	resources []*kustomize.Resource
	// asWritten holds, for each resource, what it gives if kustomize leaves it alone.
	asWritten []*collection
	findings  decl.Findings
	// expansion is what its aliases added.
	expansion int
	// butane holds the documents of a Butane file, and text the whole of it.
	butane []document.Document
	text   []byte
}

func (l *Loader) loadKustomization(tree *source.Tree, dir string, found *collection) {
	reader := l.newListing(tree, found)
	output := kustomize.Build(tree, dir, reader, &l.table)
	for _, finding := range output.Findings {
		if finding.File == "" {
			finding.File = dir
		}
		found.report(finding)
	}
	reader.collect(output.Objects, found)
	if output.Findings.Err() == nil {
		found.report(l.unlisted(tree, output, reader.machineConfigs)...)
	}
}

// readPatched reads an object that kustomize changed or made. For the latter, original is nil.
func readPatched(built kustomize.Built, original *collection) *collection {
	patched := &collection{}
	patched.read(built.Value, built.Locate)
	fromButane := original != nil && len(original.objects) > 0 && original.objects[0].FromButane
	for _, o := range patched.objects {
		o.FromButane = fromButane
	}
	return patched
}

func (l *Loader) resourceFile(tree *source.Tree, name string, data []byte) *resourceFile {
	file, _ := memo.Get(&l.table, memo.KeyOf("resources", []byte(name), data), 3*len(data), func() (*resourceFile, error) {
		return parseResources(tree, name, data), nil
	})
	if !tree.Charge(file.expansion) {
		return &resourceFile{findings: decl.Findings{unreadable(name, source.ErrTreeTooLarge)}}
	}
	if len(file.butane) == 0 {
		return file
	}
	// What Butane builds depends on other files too, so only its parsed source is shared.
	built := &resourceFile{findings: slices.Clone(file.findings)}
	from := butane.File{Repository: tree, Name: name, Text: file.text}
	for i, doc := range file.butane {
		built.addButane(from.Translate(doc, i == 0))
	}
	return built
}

func parseResources(tree *source.Tree, name string, data []byte) *resourceFile {
	file := &resourceFile{}
	text := document.Text(data)
	if finding, ok := opaque(tree, name, text); ok {
		return &resourceFile{findings: decl.Findings{finding}}
	}
	if len(bytes.TrimSpace(text)) == 0 {
		file.findings = append(file.findings, emptyFile(name))
	}
	for doc, err := range document.Parse(text, document.Kustomize) {
		file.expansion += doc.Expansion
		switch {
		case len(file.findings)+len(file.butane) > maxBroken:
			return file
		case err != nil:
			file.findings = append(file.findings, err.Finding(name))
		case isButane(name):
			file.butane, file.text = append(file.butane, doc), text
		default:
			for item := range items(doc) {
				file.add(item.Value, locator(name, item.Place))
				if len(file.resources)+len(file.findings) > maxObjects {
					return &resourceFile{findings: decl.Findings{tooManyObjects(name)}}
				}
			}
		}
	}
	return file
}

// newResource also gives what the resource is if kustomize leaves it alone.
func newResource(value any, at locate) (*kustomize.Resource, *collection) {
	ref := refOf(value)
	resource := &kustomize.Resource{APIVersion: document.Get[string](value, "apiVersion"), Kind: ref.Kind, Name: ref.Name, JSON: marshal(value), Locate: at}
	alone := &collection{}
	alone.read(value, at)
	ref.Namespace = "openshift-config" // where a Secret or ConfigMap may reach nodes
	resource.Matters = alone.matters() || len(alone.placements) > 0 || decl.RouteOf(resource.APIVersion, ref) != ""
	resource.HasTemplate, resource.TemplateInput = alone.templated, len(alone.templateInputs) > 0
	return resource, alone
}

func (f *resourceFile) add(value any, at locate) {
	resource, alone := newResource(value, at)
	switch {
	case resource.Kind != "" && resource.Name != "":
		f.resources, f.asWritten = append(f.resources, resource), append(f.asWritten, alone)
	case alone.findings.Err() != nil:
		f.findings = append(f.findings, alone.findings...)
	default:
		f.findings = append(f.findings, at().Finding(decl.Error, decl.CodeKustomize,
			"a kustomization lists this as a resource, but it has no kind or no metadata.name", "add them, or take the file off the list"))
	}
}

func (f *resourceFile) addButane(result butane.Result) {
	f.findings = append(f.findings, result.Findings...)
	if result.Object != nil {
		f.addObject(result.Object)
	}
}

func (f *resourceFile) addObject(o *decl.Object) {
	var head struct{ APIVersion string }
	_ = json.Unmarshal(o.JSON, &head) // every object has one
	f.resources = append(f.resources, &kustomize.Resource{APIVersion: head.APIVersion, Kind: o.Kind, Name: o.Name, JSON: o.JSON, Locate: o.Locate, Matters: true})
	f.asWritten = append(f.asWritten, &collection{objects: []*decl.Object{o}})
}
