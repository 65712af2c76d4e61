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

// resourceFile is a file that a kustomization lists, parsed.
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
	asWritten := map[*kustomize.Resource]*collection{}
	machineConfigs := map[string][]*decl.Object{}
	output := kustomize.Build(tree, dir, func(entry source.Entry) ([]*kustomize.Resource, decl.Findings) {
		file := l.resourceFile(tree, entry)
		for i, resource := range file.resources {
			asWritten[resource] = file.asWritten[i]
			if resource.Kind == decl.KindMachineConfig {
				machineConfigs[resource.Name] = append(machineConfigs[resource.Name], file.asWritten[i].objects...)
			}
		}
		return file.resources, file.findings
	}, &l.table)
	for _, finding := range output.Findings {
		if finding.File == "" {
			finding.File = dir
		}
		found.report(finding)
	}
	for _, built := range output.Objects {
		if built.Value == nil {
			found.add(asWritten[built.Source])
		} else {
			found.add(readPatched(built, asWritten[built.Source]))
		}
	}
	if output.Findings.Err() == nil {
		found.report(l.unlisted(tree, output, machineConfigs)...)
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

func (l *Loader) resourceFile(tree *source.Tree, entry source.Entry) *resourceFile {
	data, err := tree.Read(entry)
	if err != nil {
		return &resourceFile{findings: decl.Findings{unreadable(entry.Path, err)}}
	}
	file, _ := memo.Get(&l.table, memo.KeyOf("resources", []byte(entry.Path), data), 3*len(data), func() (*resourceFile, error) {
		return parseResources(tree, entry.Path, data), nil
	})
	if !tree.Charge(file.expansion) {
		return &resourceFile{findings: decl.Findings{unreadable(entry.Path, source.ErrTreeTooLarge)}}
	}
	if len(file.butane) == 0 {
		return file
	}
	// What Butane builds depends on other files too, so only its parsed source is shared.
	built := &resourceFile{findings: slices.Clone(file.findings)}
	from := butane.File{Repository: tree, Name: entry.Path, Text: file.text}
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

func (f *resourceFile) add(value any, at locate) {
	resource := &kustomize.Resource{
		APIVersion: document.Get[string](value, "apiVersion"),
		Kind:       document.Get[string](value, "kind"),
		Name:       document.Get[string](value, "metadata", "name"),
		Locate:     at,
	}
	resource.JSON, _ = json.Marshal(value) // a document holds only what JSON can
	alone := &collection{}
	alone.read(value, at)
	switch {
	case resource.Kind != "" && resource.Name != "":
		f.resources, f.asWritten = append(f.resources, resource), append(f.asWritten, alone)
	case alone.findings.Err() != nil:
		f.findings = append(f.findings, alone.findings...)
	default:
		f.findings = append(f.findings, findingAt(at(), decl.Error, decl.CodeKustomize,
			"a kustomization lists this as a resource, but it has no kind or no metadata.name", "add them, or take the file off the list"))
	}
}

func (f *resourceFile) addButane(result butane.Result) {
	f.findings = append(f.findings, result.Findings...)
	if o := result.Object; o != nil {
		kind, _ := decl.KindNamed(o.Kind)
		f.resources = append(f.resources, &kustomize.Resource{APIVersion: kind.APIVersion(), Kind: o.Kind, Name: o.Name, JSON: o.JSON, Locate: o.Locate})
		f.asWritten = append(f.asWritten, &collection{objects: []*decl.Object{o}})
	}
}
