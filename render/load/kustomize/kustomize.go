// Package kustomize builds a kustomization that nobody has reviewed.
//
// The library downloads what a path names, runs programs, has no bound on its work, and
// forgets lines. So it never sees the repository. A scan reads every file
// within our limits and copies it, under a name of our own, to a stage in
// memory. The copies carry annotations that show afterwards where each object
// came from and which patches reached it.
package kustomize

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strconv"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/document"
	"github.com/poolsync/poolsync/internal/memo"
	"github.com/poolsync/poolsync/render/load/helm"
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
	// Matters is false for an object that changes no node, whatever its name and labels.
	Matters bool
	// HasTemplate is set for an ACM policy whose template changes nodes, and TemplateInput for what one may read.
	HasTemplate, TemplateInput bool
	// Unsteady is the error to give if it ends up in one of our objects, since it can change with no commit.
	Unsteady *decl.Finding
}

// Reader gives the objects in whatever a kustomization lists.
type Reader interface {
	// Files gives those of each file.
	Files(files []source.Entry) ([][]*Resource, decl.Findings)
	// Folder gives those of a resolved directory that has no kustomization. A finding with no file is about the directory.
	Folder(dir string) ([]*Resource, decl.Findings)
	Release(release helm.Release) ([]*Resource, decl.Findings)
	Value(value any, at func(field ...string) decl.Origin) *Resource
}

// Built is one object of the output.
type Built struct {
	// Source is nil for a generated object.
	Source *Resource
	// Value is nil if the object is its Source, unchanged.
	Value  map[string]any
	Locate func(field ...string) decl.Origin
	// Unsteady is as for a Resource.
	Unsteady *decl.Finding
}

// Output is the result of a build.
type Output struct {
	// Objects is empty if Findings holds an error.
	Objects []Built
	// Directories are those of the kustomizations that took part.
	Directories []string
	// Read holds the path of every file and folder that they name, and their own.
	Read     map[string]bool
	Findings decl.Findings
	// LacksManifests says that a fault in a PolicyGenerator has kept the files that it names out of Read.
	LacksManifests bool
}

// Build builds the kustomization in a resolved directory. The library's work is
// kept in the table, and is not repeated while what it is shown stays the same.
func Build(tree *source.Tree, dir string, reader Reader, table *memo.Table) Output {
	s := newScan(tree, reader, table)
	return s.output(s.visit(dir, asBase, reference{}))
}

// Policies gives what the PolicyGenerators in a file make, as if a kustomization beside it listed the file.
func Policies(tree *source.Tree, file source.Entry, reader Reader, table *memo.Table) Output {
	s := newScan(tree, reader, table)
	l := &layer{dir: path.Dir(file.Path), k: &types.Kustomization{}, isPlain: true}
	documents, _ := s.parse(file, reference{}, document.Kustomize)
	for _, config := range locateAll(documents, file.Path, 0) {
		if IsPolicyGenerator(config.value) {
			l.reference = config.reference
			s.listPolicies(l, config)
		}
	}
	l.staged, l.endList = s.stage.name(l.dir), len(s.lists)
	return s.output(l)
}

func (s *scan) output(root *layer) Output {
	objects := s.build(root)
	return Output{Objects: objects, Directories: slices.Sorted(maps.Keys(s.directories)), Read: s.named, Findings: s.findings, LacksManifests: s.lacksManifests}
}

// build gives the objects of a kustomization that has been scanned, or none if there is an error.
func (s *scan) build(root *layer) []Built {
	s.readFiles()
	if root == nil || s.exhausted || s.findings.Err() != nil || !s.withinSteps(root) || !s.choose() {
		return nil
	}
	var objects []Built
	for _, list := range s.lists {
		for _, m := range list.members {
			if !m.staged {
				objects = append(objects, Built{Source: m.Resource, Locate: m.Locate, Unsteady: m.unsteady})
			}
		}
	}
	if !root.isNeeded() {
		return objects
	}
	if !s.write(root) {
		return nil
	}
	output, err := s.stage.build(root.staged, s.customSchema)
	if err != nil {
		s.findings = append(s.findings, s.explain(root, err))
		return nil
	}
	survived := map[*Resource]bool{}
	for _, data := range output {
		built := s.trace(data, root)
		survived[built.Source] = true
		objects = append(objects, built)
	}
	deleted := slices.DeleteFunc(s.staged, func(m *member) bool { return survived[m.Resource] })
	s.reportIdlePatches(deleted)
	if s.refuseUnsteadyDeletion(deleted) {
		return nil
	}
	return objects
}

// refuseUnsteadyDeletion reports whether a patch that can move may have deleted one of our objects.
func (s *scan) refuseUnsteadyDeletion(deleted []*member) bool {
	for _, m := range deleted {
		if _, isOurs := decl.KindNamed(m.Kind); !isOurs || !m.Matters {
			continue
		}
		if i := slices.IndexFunc(s.patches, func(p *patch) bool { return p.unsteady != nil && p.mayReach(m) }); i >= 0 {
			finding := *s.patches[i].unsteady
			finding.Message += ", and it deletes " + m.Kind + "/" + m.Name
			s.findings = append(s.findings, finding)
			return true
		}
	}
	return false
}

// trace takes the marks off an object of the output, and follows them.
func (s *scan) trace(data []byte, root *layer) Built {
	value := decode(data)
	built := Built{Value: value, Locate: func(...string) decl.Origin { return root.Origin() }}
	annotations := document.Get[map[string]any](value, "metadata", "annotations")
	index, err := strconv.Atoi(document.Get[string](annotations, sourceMark))
	if err != nil || index < 0 || index >= len(s.staged) {
		// It is generated, or a patch replaced the whole object.
		index = slices.IndexFunc(s.staged, func(m *member) bool {
			return m.Kind == value["kind"] && m.Name == document.Get[string](value, "metadata", "name")
		})
	}
	delete(annotations, sourceMark)
	if index >= 0 {
		from := s.staged[index]
		built.Source, built.Locate, built.Unsteady = from.Resource, from.Locate, from.unsteady
	}

	var applied []*patch
	for _, p := range s.patches {
		reached := annotations[p.mark] != nil
		if reached {
			delete(annotations, p.mark)
			p.used, applied = true, append(applied, p)
		}
		mayHaveLeftNoMark := !p.marked && built.Source != nil && p.mayTarget(built.Source)
		if reached || mayHaveLeftNoMark {
			built.Unsteady = cmp.Or(built.Unsteady, p.unsteady)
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
