// Package kustomize builds a kustomization that nobody has reviewed.
//
// The library downloads what a path names, has no bound on its work, and
// forgets lines. So it never sees the repository. A scan reads every file
// within our limits and copies it, under a name of our own, to a stage in
// memory. The copies carry annotations that show afterwards where each object
// came from and which patches reached it.
package kustomize

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/document"
	"github.com/poolsync/poolsync/internal/memo"
	"github.com/poolsync/poolsync/render/load/source"
)

// FileNames are the names that a kustomization may have.
var FileNames = konfig.RecognizedKustomizationFileNames()

// Annotations with this prefix survive a patch that replaces all the others.
const (
	sourceMark = "internal.config.kubernetes.io/poolsync-source"
	patchMark  = "internal.config.kubernetes.io/poolsync-patch-"
)

// Resource is one object of a file that a kustomization lists.
type Resource struct {
	APIVersion, Kind, Name string
	JSON                   []byte
	Locate                 func(field ...string) decl.Origin
}

// Reader gives the objects in a file.
type Reader func(file source.Entry) ([]*Resource, decl.Findings)

// Built is one object of the output.
type Built struct {
	// Source is nil for a generated object.
	Source *Resource
	// Value is nil if the object is its Source, unchanged.
	Value  map[string]any
	Locate func(field ...string) decl.Origin
}

// Output is the result of a build.
type Output struct {
	// Objects is empty if Findings holds an error.
	Objects []Built
	// Directories are those of the kustomizations that took part.
	Directories []string
	// Read holds the path of every file that they name, and their own.
	Read     map[string]bool
	Findings decl.Findings
}

// Build builds the kustomization in a resolved directory. The library's work is
// kept in the table, and is not repeated while what it is shown stays the same.
func Build(tree *source.Tree, dir string, read Reader, table *memo.Table) Output {
	s := &scan{tree: tree, readResources: read, stage: &stage{files: map[string][]byte{}, table: table}, directories: map[string]bool{}, named: map[string]bool{}}
	root := s.visit(dir, asBase, reference{})
	var objects []Built
	if s.findings.Err() == nil && s.withinSteps(root) {
		objects = s.build(root)
	}
	if s.findings.Err() != nil {
		objects = nil
	}
	return Output{Objects: objects, Directories: slices.Sorted(maps.Keys(s.directories)), Read: s.named, Findings: s.findings}
}

// build hands the library only the objects that it might change, because its
// time grows with the square of their number.
func (s *scan) build(root *layer) []Built {
	var objects []Built
	var staged []*Resource
	for _, file := range s.resourceFiles {
		var documents []any
		for _, resource := range file.resources {
			if !s.mayChange(resource) {
				objects = append(objects, Built{Source: resource, Locate: resource.Locate})
				continue
			}
			value := decode(resource.JSON)
			if !s.withinWidth(value, root.at()) {
				return nil
			}
			annotate(value, sourceMark, strconv.Itoa(len(staged)))
			documents, staged = append(documents, value), append(staged, resource)
		}
		s.stage.files[file.staged] = encode(documents...)
	}
	if len(staged) == 0 && len(s.patches) == 0 && !s.changesAll {
		return objects
	}
	if !s.withinWork(root, len(staged)) {
		return nil
	}

	output, err := s.stage.build(root.staged, s.customSchema)
	if err != nil {
		s.findings = append(s.findings, s.explain(root, err))
		return nil
	}
	survived := map[*Resource]bool{}
	for _, data := range output {
		built := s.trace(data, staged, root)
		survived[built.Source] = true
		objects = append(objects, built)
	}
	s.reportIdlePatches(slices.DeleteFunc(staged, func(resource *Resource) bool { return survived[resource] }))
	return objects
}

func (s *scan) mayChange(resource *Resource) bool {
	getsNamespace := s.setsNamespace && resource.Kind == decl.KindImagePolicy
	return s.changesAll || getsNamespace ||
		strings.Contains(string(resource.JSON), konfig.IgnoredByKustomizeAnnotation) ||
		slices.ContainsFunc(s.patches, func(p *patch) bool { return p.mayTarget(resource) })
}

// trace takes the marks off an object of the output, and follows them.
func (s *scan) trace(data []byte, staged []*Resource, root *layer) Built {
	value := decode(data)
	built := Built{Value: value, Locate: func(...string) decl.Origin { return root.at().Origin() }}
	annotations := document.Get[map[string]any](value, "metadata", "annotations")
	if i, err := strconv.Atoi(document.Get[string](annotations, sourceMark)); err == nil && i >= 0 && i < len(staged) {
		built.Source = staged[i]
	} else if i := slices.IndexFunc(staged, func(r *Resource) bool {
		return r.Kind == value["kind"] && r.Name == document.Get[string](value, "metadata", "name")
	}); i >= 0 {
		built.Source = staged[i] // a patch replaced the whole object
	}
	delete(annotations, sourceMark)
	if built.Source != nil {
		built.Locate = built.Source.Locate
	}

	var applied []*patch
	for i, p := range s.patches {
		if mark := patchMark + strconv.Itoa(i); annotations[mark] != nil {
			delete(annotations, mark)
			p.used, applied = true, append(applied, p)
		}
	}
	if len(applied) > 0 && built.Source != nil {
		s.reportReplacedLists(built, applied)
		built.Locate = locateThrough(applied, data, built.Source.Locate)
	}
	return built
}

// annotate sets an annotation, unless the metadata is too broken to take one.
func annotate(object map[string]any, key, value string) bool {
	metadata, ok := object["metadata"].(map[string]any)
	if !ok {
		return false
	}
	if metadata["annotations"] == nil {
		metadata["annotations"] = map[string]any{}
	}
	annotations, ok := metadata["annotations"].(map[string]any)
	if ok {
		annotations[key] = value
	}
	return ok
}

// Transforms reports whether a kustomization does more than list files.
func Transforms(text []byte) bool {
	documents, err := document.All(text, document.Kubectl)
	if err != nil || len(documents) != 1 {
		return true
	}
	for key := range document.Get[map[string]any](documents[0].Value) {
		if !slices.Contains([]string{"apiVersion", "kind", "metadata", "resources", "bases", "namespace"}, key) {
			return true
		}
	}
	return false
}
