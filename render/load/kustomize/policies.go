package kustomize

import (
	"cmp"
	"encoding/json"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/kustomize/api/types"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/document"
	"github.com/poolsync/poolsync/render/load/source"
)

// ACM's PolicyGenerator is a plugin, which kustomize would run as a program. This file makes its
// policies, as far as they say what reaches a cluster.

// PolicyAPIVersion is that of ACM's policies, and of their generator.
const PolicyAPIVersion = "policy.open-cluster-management.io/v1"

// IsPolicyGenerator knows the configuration of ACM's plugin.
func IsPolicyGenerator(value any) bool {
	return document.Get[string](value, "kind") == "PolicyGenerator" && document.Get[string](value, "apiVersion") == PolicyAPIVersion
}

// policyGenerator is a PolicyGenerator's configuration.
type policyGenerator struct {
	PolicyDefaults struct {
		policyOptions
		Namespace string
	}
	Policies []struct {
		policyOptions
		Name      string
		Manifests []policyManifest
	}
	PolicySets, PolicySetDefaults any
}

type policyOptions struct {
	ComplianceType, RemediationAction   string
	Disabled, ConsolidateManifests      *bool
	ConfigurationPolicyAnnotations      map[string]any
	Placement, PolicySets, Dependencies any
}

type policyManifest struct {
	Path, ComplianceType, RemediationAction string
	Patches                                 []json.RawMessage
	OpenAPI                                 map[string]string
}

// over fills in what a policy leaves to the defaults.
func (o policyOptions) over(defaults policyOptions) policyOptions {
	o.ComplianceType = cmp.Or(o.ComplianceType, defaults.ComplianceType, "musthave")
	o.RemediationAction = cmp.Or(o.RemediationAction, defaults.RemediationAction, "inform")
	o.Disabled = cmp.Or(o.Disabled, defaults.Disabled, new(false))
	o.ConsolidateManifests = cmp.Or(o.ConsolidateManifests, defaults.ConsolidateManifests, new(true))
	if o.ConfigurationPolicyAnnotations == nil {
		o.ConfigurationPolicyAnnotations = defaults.ConfigurationPolicyAnnotations
	}
	o.Placement = []any{o.Placement, defaults.Placement, o.PolicySets, defaults.PolicySets, o.Dependencies, defaults.Dependencies}
	return o
}

// manifest is one object that a policy holds.
type manifest struct {
	value    map[string]any
	locate   locator
	unsteady *decl.Finding
}

// listPolicies lists a generator's policies as resources of its kustomization.
func (s *scan) listPolicies(l *layer, config located) {
	var generator policyGenerator
	if err := json.Unmarshal(encode(config.value), &generator); err != nil {
		s.fail(config.reference, "the PolicyGenerator is not valid: "+err.Error(), "")
		s.lacksManifests = true
		return
	}
	for i, given := range generator.Policies {
		from, options := config.at("policies", strconv.Itoa(i)), given.over(generator.PolicyDefaults.policyOptions)
		if given.Name == "" || len(given.Manifests) == 0 {
			s.fail(from, "a policy needs a name and manifests", "add them")
			s.lacksManifests = true
			continue
		}
		options.Placement = []any{options.Placement, s.placementsInFiles(l, from, given.Placement, generator.PolicyDefaults.Placement)}
		made := &policy{policyOptions: options, name: given.Name, from: from, places: map[string]locator{}}
		for j, entry := range given.Manifests {
			for _, m := range s.manifests(l, entry, config, "policies", strconv.Itoa(i), "manifests", strconv.Itoa(j)) {
				made.add(m, entry)
			}
		}
		resource := s.reader.Value(made.value(generator), made.locate)
		s.fill(s.add(l, &list{name: config.file, from: from, unsteady: cmp.Or(s.unsteady, l.unsteady, made.unsteady)}), []*Resource{resource})
	}
}

// placementsInFiles gives the objects that placements name by their path. One that is not there is left to the plugin.
func (s *scan) placementsInFiles(l *layer, from reference, placements ...any) []any {
	var all []any
	for _, placement := range placements {
		for _, key := range []string{"placementPath", "placementRulePath"} {
			name := document.Get[string](placement, key)
			if file, err := s.tree.Resolve(l.dir, name); name != "" && err == nil && !file.Mode.IsDir() {
				documents, _ := s.parse(file, from, document.Kustomize)
				all = append(all, values(locateAll(documents, file.Path, 0))...)
			}
		}
	}
	return all
}

// policy is a Policy in the making.
type policy struct {
	policyOptions
	name string
	from reference
	// templates are its policy-templates but for the last, which has the consolidated objects.
	templates, consolidated []any
	// places finds each manifest by its field in the policy. The last template has the index "last".
	places   map[string]locator
	unsteady *decl.Finding
}

func (p *policy) add(m manifest, entry policyManifest) {
	kind, index := document.Get[string](m.value, "kind"), strconv.Itoa(len(p.templates))
	action := cmp.Or(entry.RemediationAction, p.RemediationAction)
	object := map[string]any{"complianceType": cmp.Or(entry.ComplianceType, p.ComplianceType), "objectDefinition": m.value}
	if _, isOurs := decl.KindNamed(kind); isOurs || kind == "" || strings.HasSuffix(kind, "Policy") {
		p.unsteady = cmp.Or(p.unsteady, m.unsteady)
	}
	switch {
	case document.Get[string](m.value, "apiVersion") == PolicyAPIVersion && strings.HasSuffix(kind, "Policy"):
		p.templates, p.places[index] = append(p.templates, map[string]any{"objectDefinition": m.value}), m.locate
	case kind == "":
		p.templates, p.places[index+"/spec"] = append(p.templates, p.template(m.value, action)), m.locate
	case *p.ConsolidateManifests:
		p.places["last/spec/object-templates/"+strconv.Itoa(len(p.consolidated))+"/objectDefinition"] = m.locate
		p.consolidated = append(p.consolidated, object)
	default:
		p.places[index+"/spec/object-templates/0/objectDefinition"] = m.locate
		p.templates = append(p.templates, p.template(map[string]any{"object-templates": []any{object}}, action))
	}
}

func (p *policy) template(objects map[string]any, action string) map[string]any {
	spec := maps.Clone(objects)
	spec["remediationAction"], spec["severity"] = action, "low"
	return map[string]any{"objectDefinition": map[string]any{
		"apiVersion": PolicyAPIVersion, "kind": "ConfigurationPolicy", "spec": spec,
		"metadata": map[string]any{"name": p.name, "annotations": p.ConfigurationPolicyAnnotations},
	}}
}

func (p *policy) value(generator policyGenerator) map[string]any {
	templates := slices.Clip(p.templates)
	if len(p.consolidated) > 0 {
		templates = append(templates, p.template(map[string]any{"object-templates": p.consolidated}, p.RemediationAction))
	}
	spec := map[string]any{
		"disabled": *p.Disabled, "policy-templates": templates,
		// The plugin makes objects of their own from these. Here it only matters whether they change.
		"placement": []any{p.Placement, generator.PolicySets, generator.PolicySetDefaults},
	}
	// A policy's action overrides those of its templates, so the plugin gives it one only if they agree.
	if actions := actionsOf(templates); len(actions) <= 1 {
		spec["remediationAction"] = cmp.Or(append(actions, p.RemediationAction)...)
	}
	return decode(encode(map[string]any{
		"apiVersion": PolicyAPIVersion, "kind": "Policy", "spec": spec,
		"metadata": map[string]any{"name": p.name, "namespace": generator.PolicyDefaults.Namespace},
	}))
}

// actionsOf lists the remediation actions that policy-templates give, each once.
func actionsOf(templates []any) []string {
	var actions []string
	for _, template := range templates {
		action := document.Get[string](template, "objectDefinition", "spec", "remediationAction")
		if action != "" && !slices.Contains(actions, action) {
			actions = append(actions, action)
		}
	}
	return actions
}

func (p *policy) locate(field ...string) decl.Origin {
	const definition = 4 // spec, policy-templates, an index, objectDefinition
	if len(field) < definition {
		return p.from.Origin()
	}
	index := field[2]
	if index == strconv.Itoa(len(p.templates)) {
		index = "last"
	}
	for end := definition; end <= len(field); end++ {
		if locate := p.places[path.Join(index, path.Join(field[definition:end]...))]; locate != nil {
			return locate(field[end:]...)
		}
	}
	return p.from.Origin()
}

// manifests reads one entry of a policy's manifests, which stands at a field of the generator, and patches it.
func (s *scan) manifests(l *layer, entry policyManifest, config located, field ...string) []manifest {
	from := config.at(field...)
	found, ok := s.find(l, entry.Path, from.at("path"))
	if !ok {
		return nil
	}
	var all []manifest
	switch {
	case !found.Mode.IsDir():
		all = s.manifestsIn(found.Entry, from)
	case s.holds(found.Path, FileNames...):
		inner := s.inner()
		all = s.absorb(inner, inner.visit(found.Path, asBase, from))
	default:
		files, err := s.tree.List(found.Path)
		if err != nil {
			s.failToRead(from, found.Path, err)
		}
		for _, file := range slices.DeleteFunc(files, isNoManifest) {
			if entry, ok := s.find(l, path.Join(entry.Path, file.Name()), from); ok {
				all = append(all, s.manifestsIn(entry.Entry, from)...)
			}
		}
	}
	for i := range all {
		all[i].unsteady = cmp.Or(all[i].unsteady, found.unsteady)
	}
	var patches []located
	for i := range entry.Patches {
		patches = append(patches, located{from.at("patches", strconv.Itoa(i)), decode(entry.Patches[i])})
	}
	if len(patches) == 0 || len(all) == 0 {
		return all
	}
	if len(all) == 1 {
		aimAt(all[0].value, patches, !found.Mode.IsDir())
	}
	patching := &layer{reference: from, dir: l.dir, k: &types.Kustomization{OpenAPI: entry.OpenAPI}}
	patching.ignored = decl.IgnoredCodes(document.Get[string](config.value, "metadata", "annotations", decl.IgnoreAnnotation))
	return s.patchManifests(patching, all, patches)
}

func isNoManifest(file fs.DirEntry) bool {
	return file.IsDir() || source.IsClutter(file.Name()) || !slices.Contains([]string{".yaml", ".yml"}, path.Ext(file.Name()))
}

func (s *scan) manifestsIn(file source.Entry, from reference) []manifest {
	documents, _ := s.parse(file, from, document.Kustomize)
	var all []manifest
	for _, doc := range locateAll(documents, file.Path, 0) {
		value := document.Get[map[string]any](doc.value)
		if value["kind"] == nil && value["object-templates-raw"] == nil && value["object-templates"] == nil {
			s.fail(doc.reference, "a policy lists this as a manifest, but it has no kind", "add one, or take the file off the list")
			continue
		}
		all = append(all, manifest{value: value, locate: func(field ...string) decl.Origin { return doc.at(field...).Origin() }})
	}
	return all
}

// aimAt lets the patches of a single manifest leave out what it is. The only patch of a file may rename it.
func aimAt(object map[string]any, patches []located, isFile bool) {
	metadata := document.Get[map[string]any](object, "metadata")
	for _, patch := range patches {
		value := document.Get[map[string]any](patch.value)
		if value == nil || metadata == nil {
			continue
		}
		given := map[string]any{}
		maps.Copy(given, document.Get[map[string]any](value, "metadata"))
		for _, key := range []string{"name", "namespace"} {
			switch wanted := document.Get[string](given, key); {
			case wanted == "" && metadata[key] != nil:
				given[key] = metadata[key]
			case wanted != "" && isFile && len(patches) == 1:
				metadata[key] = wanted
			}
		}
		value["metadata"] = given
		for _, key := range []string{"apiVersion", "kind"} {
			value[key] = cmp.Or(document.Get[string](value, key), document.Get[string](object, key))
		}
	}
}

// patchManifests has the library apply the patches, in a kustomization of their own, as the plugin does.
func (s *scan) patchManifests(l *layer, all []manifest, patches []located) []manifest {
	var resources []*Resource
	var unsteady *decl.Finding
	for _, m := range all {
		resources, unsteady = append(resources, s.reader.Value(m.value, m.locate)), cmp.Or(unsteady, m.unsteady)
	}
	if !slices.ContainsFunc(resources, func(resource *Resource) bool { return resource.Matters || resource.APIVersion == "v1" }) {
		return all
	}
	inner := s.inner()
	l.staged, l.endList = inner.stage.name(l.file), 1
	inner.stageInputs(l)
	inner.fill(inner.add(l, &list{name: l.file, from: l.reference, unsteady: unsteady}), resources)
	for _, patch := range patches {
		l.k.Patches = append(l.k.Patches, inner.stageDocumentsOfPatch(l, types.Patch{}, patch.reference, []located{patch}, nil))
	}
	inner.layers = append(inner.layers, l)
	return s.absorb(inner, l)
}

// inner starts a build within this one, which counts against the same limits.
func (s *scan) inner() *scan {
	return &scan{shared: s.shared, stage: newStage(s.stage.table), open: slices.Clone(s.open)}
}

func (s *scan) absorb(inner *scan, root *layer) []manifest {
	var all []manifest
	for _, built := range inner.build(root) {
		value := built.Value
		if value == nil {
			value = decode(built.Source.JSON)
		}
		all = append(all, manifest{value, built.Locate, built.Unsteady})
	}
	s.findings = append(s.findings, inner.findings...)
	return all
}
