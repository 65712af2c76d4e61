package kustomize

import (
	"encoding/json"
	"errors"
	"io/fs"
	"path"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/kustomize/api/types"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/document"
	"github.com/poolsync/poolsync/render/load/source"
)

// scan is the state of one build.
type scan struct {
	tree          *source.Tree
	readResources Reader
	stage         *stage
	findings      decl.Findings

	directories map[string]bool
	named       map[string]bool
	// open are the directories being visited, outermost first.
	open          []string
	resourceFiles []resourceFile
	// patches are in the order in which the library applies them.
	patches []*patch
	work

	// changesAll is set by anything that may change an object that no patch targets.
	changesAll    bool
	setsNamespace bool
	customSchema  bool
}

type resourceFile struct {
	staged    string
	resources []*Resource
}

// layer is one visit of a kustomization.
type layer struct {
	dir, file string
	place     document.Place
	// staged is its directory on the stage.
	staged  string
	ignored []string
}

// reference is a place in a kustomization or patch.
type reference struct {
	file  string
	place document.Place
	// offset counts the lines above a document that is embedded in a string.
	offset int
}

func (l *layer) at(field ...string) reference {
	return reference{file: l.file, place: l.place.At(field...)}
}

func (r reference) at(field ...string) reference {
	r.place = r.place.At(field...)
	return r
}

// Origin gives the file and line.
func (r reference) Origin() decl.Origin {
	if r.file == "" {
		return decl.Origin{}
	}
	return decl.Origin{File: r.file, Line: r.offset + r.place.Line()}
}

func (s *scan) report(at reference, severity decl.Severity, code, message, fix string) {
	origin := at.Origin()
	s.findings = append(s.findings, decl.Finding{Severity: severity, Code: code, Message: message, Fix: fix, File: origin.File, Line: origin.Line})
}

func (s *scan) fail(at reference, message, fix string) {
	s.report(at, decl.Error, decl.CodeKustomize, message, fix)
}

// role is the kind that a kustomization must have where it is listed.
type role string

const (
	asBase      role = types.KustomizationKind
	asComponent role = types.ComponentKind
)

// visit stages the kustomization in dir and all that it lists. It gives nil on failure.
func (s *scan) visit(dir string, as role, from reference) *layer {
	if slices.Contains(s.open, dir) {
		s.fail(from, "the kustomizations form a cycle: "+strings.Join(append(s.open, dir), " lists "), "remove one of the entries")
		return nil
	}
	if !s.countLayer(from) {
		return nil
	}
	s.open, s.directories[dir] = append(s.open, dir), true
	defer func() { s.open = s.open[:len(s.open)-1] }()

	l, k := s.readLayer(dir, from)
	if l == nil {
		return nil
	}
	if len(s.open) > 1 && (k.Kind == types.ComponentKind) != (as == asComponent) {
		s.fail(from, l.file+" is not of kind "+string(as), "list a Component under components, and a Kustomization under resources")
		return nil
	}
	s.stageLists(l, k)
	s.stagePatches(l, k)
	s.stageInputs(l, k)
	modernize(k)
	s.classify(*k)
	s.stage.files[path.Join(l.staged, FileNames[0])] = encode(k)
	return l
}

// readLayer finds and decodes the kustomization of a directory.
func (s *scan) readLayer(dir string, from reference) (*layer, *types.Kustomization) {
	var files []source.Entry
	for _, name := range FileNames {
		if entry, err := s.tree.Resolve(dir, name); err == nil {
			files = append(files, entry)
		} else if !errors.Is(err, fs.ErrNotExist) {
			s.failToRead(from, path.Join(dir, name), err)
			return nil, nil
		}
	}
	if len(files) != 1 {
		message, fix := dir+" has no kustomization.yaml", "add one, or list the files themselves"
		if len(files) > 1 {
			message, fix = dir+" has two kustomizations, "+path.Base(files[0].Path)+" and "+path.Base(files[1].Path), "keep one"
		}
		s.fail(from, message, fix)
		return nil, nil
	}
	s.named[files[0].Path] = true
	documents, ok := s.parse(files[0], from, document.Kubectl)
	if !ok {
		return nil, nil
	}
	if len(documents) != 1 {
		s.findings = append(s.findings, decl.Finding{
			Severity: decl.Error, Code: decl.CodeKustomize, File: files[0].Path,
			Message: "a kustomization is one document, and this file has " + strconv.Itoa(len(documents)), Fix: "list the files under resources",
		})
		return nil, nil
	}
	l := &layer{dir: dir, file: files[0].Path, place: documents[0].Place}
	l.staged = s.stage.name(l.dir)
	l.ignored = decl.IgnoredCodes(document.Get[string](documents[0].Value, "metadata", "annotations", decl.IgnoreAnnotation))
	k := &types.Kustomization{}
	if !s.decodeKustomization(l, documents[0].Value, k) {
		return nil, nil
	}
	return l, k
}

func (s *scan) decodeKustomization(l *layer, value any, k *types.Kustomization) bool {
	before := len(s.findings)
	shape := document.ShapeOf[types.Kustomization]()
	for _, unknown := range shape.Unknown(value) {
		if !unknown.Miscased {
			s.fail(l.at(unknown.Field...), document.FieldName(unknown.Field)+" is not a field of a kustomization", shape.Fix(unknown))
		}
	}
	if err := json.Unmarshal(encode(value), k); err != nil {
		field, message := "", "the file is not a kustomization"
		if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
			field, message = wrong.Field, wrong.Field+" cannot be of type "+wrong.Value
		}
		s.fail(l.at(strings.Split(field, ".")...), message, "quote values such as true or 4.22, and start each item of a list with a hyphen")
	}
	for _, problem := range k.EnforceFields() {
		s.fail(l.at("kind"), problem, "correct apiVersion and kind")
	}
	if len(k.HelmCharts)+len(k.HelmChartInflationGenerator) > 0 {
		s.report(l.at("helmCharts"), decl.Error, decl.CodeHelmChart, "the kustomization inflates a Helm chart, and poolsync does not expand templates",
			"commit the chart's output, or pipe it in: kustomize build --enable-helm | poolsync check -")
	}
	return len(s.findings) == before
}

// stageLists replaces each resource and component by its name on the stage.
//
//nolint:staticcheck // users still write bases
func (s *scan) stageLists(l *layer, k *types.Kustomization) {
	for _, list := range []struct {
		field string
		names []string
		as    role
	}{{"resources", k.Resources, asBase}, {"bases", k.Bases, asBase}, {"components", k.Components, asComponent}} {
		for i, name := range list.names {
			from := l.at(list.field, strconv.Itoa(i))
			entry, ok := s.find(l, name, from)
			switch {
			case !ok:
			case entry.Mode.IsDir():
				if inner := s.visit(entry.Path, list.as, from); inner != nil {
					list.names[i] = ".." + inner.staged
				}
			case list.as == asComponent:
				s.fail(from, name+" is a file, and a component is a directory", "list it under resources")
			default:
				resources, findings := s.readResources(entry)
				s.findings = append(s.findings, findings...)
				if s.countResources(resources, from) {
					list.names[i] = "." + s.stage.name(entry.Path)
					s.resourceFiles = append(s.resourceFiles, resourceFile{path.Join(l.staged, list.names[i]), resources})
				}
			}
		}
	}
}

// modernize replaces the deprecated fields that have an exact successor, of
// which the library would complain on standard error.
func modernize(k *types.Kustomization) {
	k.FixKustomization()
	if len(k.CommonLabels) > 0 { //nolint:staticcheck // users still write it
		k.Labels = append(k.Labels, types.Label{Pairs: k.CommonLabels, IncludeSelectors: true}) //nolint:staticcheck // as above
	}
	k.CommonLabels = nil //nolint:staticcheck // as above
	k.BuildMetadata = slices.DeleteFunc(k.BuildMetadata, func(option string) bool { return option != types.ManagedByLabelOption })
	k.MetaData = &types.ObjectMeta{Name: "staged"} // the library refuses an empty kustomization
}

func (s *scan) classify(k types.Kustomization) {
	s.setsNamespace = s.setsNamespace || k.Namespace != ""
	if len(k.BuildMetadata) == 0 {
		k.BuildMetadata = nil
	}
	k.TypeMeta, k.MetaData, k.Namespace = types.TypeMeta{}, nil, ""
	k.Resources, k.Components, k.Patches = nil, nil, nil
	s.changesAll = s.changesAll || !reflect.DeepEqual(k, types.Kustomization{})
}
