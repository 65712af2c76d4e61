package kustomize

import (
	"cmp"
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
	"github.com/poolsync/poolsync/internal/memo"
	"github.com/poolsync/poolsync/render/load/source"
)

// shared is what a build has in common with those that a PolicyGenerator starts within it.
type shared struct {
	tree        *source.Tree
	reader      Reader
	directories map[string]bool
	named       map[string]bool
	work
}

// scan is the state of one build.
type scan struct {
	*shared
	stage    *stage
	findings decl.Findings

	// open are the directories being visited, outermost first, and parent is the innermost's layer.
	open   []string
	parent *layer
	// lists, layers and patches are in the order in which the library takes them.
	lists   []*list
	layers  []*layer
	patches []*patch
	// staged are the members that the library is given, by the number in their mark.
	staged []*member

	// unsteady is set while the scan is in a remote base that can move.
	unsteady *decl.Finding
	// unsteadyGenerator is set if a generated ConfigMap or Secret can change by itself.
	unsteadyGenerator *decl.Finding
	// stagesAll is set by anything through which any object may affect any other.
	stagesAll    bool
	customSchema bool
	// lacksManifests is set if a PolicyGenerator is too broken to tell which files it names.
	lacksManifests bool
}

func newScan(tree *source.Tree, reader Reader, table *memo.Table) *scan {
	return &scan{shared: &shared{tree: tree, reader: reader, directories: map[string]bool{}, named: map[string]bool{}}, stage: newStage(table)}
}

// layer is one visit of a kustomization.
type layer struct {
	reference
	dir string
	k   *types.Kustomization
	// staged is its directory on the stage.
	staged  string
	ignored []string
	// namespace is its own, or that of the nearest kustomization above it.
	namespace string

	lists      []*list
	components []*layer
	// firstList and endList bound the scan's lists that it acts on. A component's start with its parent's.
	firstList, endList int

	patches      []*patch
	replacements []types.Replacement
	plugins      int
	// instructionBytes is the size of what it may copy into every object.
	instructionBytes int
	// isPlain says that it has no instruction at all, and needsAll that one may need any object.
	isPlain, needsAll bool
	// unsteady is set if its instructions can change by themselves.
	unsteady *decl.Finding
}

// list is one source of a layer's resources: a base, or else members.
type list struct {
	base *layer

	name string
	from reference
	// file is set if the members have yet to be read from it.
	file     *source.Entry
	members  []*member
	isChart  bool
	unsteady *decl.Finding
}

// reference is a place in a kustomization or patch.
type reference struct {
	file  string
	place document.Place
	// offset counts the lines above a document that is embedded in a string.
	offset int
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
	s.findings = append(s.findings, at.Origin().Finding(severity, code, message, fix))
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

	l := s.readLayer(dir, from)
	if l == nil {
		return nil
	}
	if s.parent != nil && (l.k.Kind == types.ComponentKind) != (as == asComponent) {
		s.fail(from, l.file+" is not of kind "+string(as), "list a Component under components, and a Kustomization under resources")
		return nil
	}
	parent := s.parent
	l.firstList, l.namespace, l.unsteady = len(s.lists), l.k.Namespace, s.unsteady
	if parent != nil {
		l.namespace = cmp.Or(l.namespace, parent.namespace)
	}
	if as == asComponent {
		l.firstList = parent.firstList
	}
	s.parent = l
	defer func() { s.parent = parent }()

	s.listResources(l, "resources", l.k.Resources)
	s.listResources(l, "bases", l.k.Bases) //nolint:staticcheck // users still write it
	modernize(l.k)
	s.listCharts(l)
	l.k.Generators = s.stagePlugins(l, l.k.Generators, "generators")
	s.listComponents(l)
	s.stagePatches(l)
	s.stageInputs(l)
	l.endList = len(s.lists)
	s.classify(l)
	s.layers = append(s.layers, l)
	return l
}

// holds reports whether a directory has a file of one of the names.
func (s *scan) holds(dir string, names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		_, err := s.tree.Resolve(dir, name)
		return !errors.Is(err, fs.ErrNotExist)
	})
}

// readLayer finds and decodes the kustomization of a directory.
func (s *scan) readLayer(dir string, from reference) *layer {
	var files []source.Entry
	for _, name := range FileNames {
		if entry, err := s.tree.Resolve(dir, name); err == nil {
			files = append(files, entry)
		} else if !errors.Is(err, fs.ErrNotExist) {
			s.failToRead(from, path.Join(dir, name), err)
			return nil
		}
	}
	if len(files) != 1 {
		message, fix := dir+" has no kustomization.yaml", "add one, or list the files themselves"
		if len(files) > 1 {
			message, fix = dir+" has two kustomizations, "+path.Base(files[0].Path)+" and "+path.Base(files[1].Path), "keep one"
		}
		s.fail(from, message, fix)
		return nil
	}
	s.named[files[0].Path] = true
	documents, ok := s.parseKustomization(files[0], from)
	if !ok {
		return nil
	}
	if len(documents) != 1 {
		s.findings = append(s.findings, decl.Finding{
			Severity: decl.Error, Code: decl.CodeKustomize, File: files[0].Path,
			Message: "a kustomization is one document, and this file has " + strconv.Itoa(len(documents)), Fix: "list the files under resources",
		})
		return nil
	}
	l := &layer{reference: reference{file: files[0].Path, place: documents[0].Place}, dir: dir, k: &types.Kustomization{}}
	l.staged = s.stage.name(l.dir)
	l.ignored = decl.IgnoredCodes(document.Get[string](documents[0].Value, "metadata", "annotations", decl.IgnoreAnnotation))
	if !s.decodeKustomization(l, documents[0].Value) {
		return nil
	}
	return l
}

func (s *scan) decodeKustomization(l *layer, value any) bool {
	before := len(s.findings)
	shape := document.ShapeOf[types.Kustomization]()
	for _, unknown := range shape.Unknown(value) {
		if !unknown.Miscased {
			s.fail(l.at(unknown.Field...), document.FieldName(unknown.Field)+" is not a field of a kustomization", shape.Fix(unknown))
		}
	}
	if err := json.Unmarshal(encode(value), l.k); err != nil {
		field, message := "", "the file is not a kustomization"
		if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
			field, message = wrong.Field, wrong.Field+" cannot be of type "+wrong.Value
		}
		s.fail(l.at(strings.Split(field, ".")...), message, "quote values such as true or 4.22, and start each item of a list with a hyphen")
	}
	for _, problem := range l.k.EnforceFields() {
		s.fail(l.at("kind"), problem, "correct apiVersion and kind")
	}
	return len(s.findings) == before
}

func (s *scan) listResources(l *layer, field string, names []string) {
	for i, name := range names {
		from := l.at(field, strconv.Itoa(i))
		found, ok := s.findBase(l, name, from)
		if !ok {
			continue
		}
		listed := &list{name: found.Path, from: from, unsteady: found.unsteady}
		switch {
		case !found.Mode.IsDir():
			s.add(l, listed).file = &found.Entry
		case s.holds(found.Path, FileNames...):
			if base := s.enter(found, asBase, from); base != nil {
				l.lists = append(l.lists, &list{base: base})
			}
		case s.countLayer(from):
			resources, findings := s.reader.Folder(found.Path)
			for _, finding := range findings {
				if finding.File == "" {
					finding.File, finding.Line = from.Origin().File, from.Origin().Line
				}
				s.findings = append(s.findings, finding)
			}
			s.fill(s.add(l, listed), resources)
		}
	}
}

func (s *scan) listComponents(l *layer) {
	for i, name := range l.k.Components {
		from := l.at("components", strconv.Itoa(i))
		switch found, ok := s.findBase(l, name, from); {
		case !ok:
		case !found.Mode.IsDir():
			s.fail(from, name+" is a file, and a component is a directory", "list it under resources")
		default:
			if component := s.enter(found, asComponent, from); component != nil {
				l.components = append(l.components, component)
			}
		}
	}
}

// enter visits a directory. All that a base which can move lists can move with it.
func (s *scan) enter(dir named, as role, from reference) *layer {
	outer := s.unsteady
	s.unsteady = dir.unsteady
	defer func() { s.unsteady = outer }()
	return s.visit(dir.Path, as, from)
}

func (s *scan) add(l *layer, listed *list) *list {
	l.lists, s.lists = append(l.lists, listed), append(s.lists, listed)
	return listed
}

func (s *scan) fill(listed *list, resources []*Resource) {
	if !s.countResources(resources, listed.from) {
		return
	}
	for _, resource := range resources {
		listed.members = append(listed.members, &member{Resource: resource, unsteady: cmp.Or(listed.unsteady, resource.Unsteady)})
	}
}

// readFiles reads all resource files at once, so that too many objects are refused before they are parsed.
func (s *scan) readFiles() {
	if s.exhausted {
		return
	}
	unread := slices.DeleteFunc(slices.Clone(s.lists), func(listed *list) bool { return listed.file == nil })
	var files []source.Entry
	for _, listed := range unread {
		files = append(files, *listed.file)
	}
	all, findings := s.reader.Files(files)
	s.findings = append(s.findings, findings...)
	for i, resources := range all {
		s.fill(unread[i], resources)
	}
}

// modernize replaces the deprecated fields that have an exact successor, of
// which the library would complain on standard error.
func modernize(k *types.Kustomization) {
	k.FixKustomization()
	k.Resources = nil            // they have been listed
	if len(k.CommonLabels) > 0 { //nolint:staticcheck // users still write it
		k.Labels = append(k.Labels, types.Label{Pairs: k.CommonLabels, IncludeSelectors: true}) //nolint:staticcheck // as above
	}
	k.CommonLabels = nil //nolint:staticcheck // as above
	k.BuildMetadata = slices.DeleteFunc(k.BuildMetadata, func(option string) bool { return option != types.ManagedByLabelOption })
	k.MetaData = &types.ObjectMeta{Name: "staged"} // the library refuses an empty kustomization
}

func (s *scan) classify(l *layer) {
	rest := *l.k
	if len(rest.BuildMetadata) == 0 {
		rest.BuildMetadata = nil
	}
	rest.TypeMeta, rest.MetaData, rest.Components = types.TypeMeta{}, nil, nil
	l.isPlain = reflect.DeepEqual(rest, types.Kustomization{})
	l.needsAll = l.needsAll || len(rest.Replicas) > 0
	s.stagesAll = s.stagesAll || len(rest.Configurations)+len(rest.Crds)+len(rest.Vars) > 0 //nolint:staticcheck // users still write vars
	if l.transformsAll() {
		rest.Patches, rest.PatchesJson6902 = nil, nil //nolint:staticcheck // as above
		l.instructionBytes += len(encode(rest))
	}
}
