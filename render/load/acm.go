package load

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/document"
	"github.com/poolsync/poolsync/render/load/kustomize"
	"github.com/poolsync/poolsync/render/load/source"
)

// ACM applies what its policies hold, and poolsync does not. So nothing in a policy is an error here,
// which would keep the rest of a commit from the cluster. What cannot be read has an unknown cost.
// The exception is a PolicyGenerator whose manifests cannot be told: poolsync would apply them, unpatched.

const disableTemplates = "policy.open-cluster-management.io/disable-templates"

// wrapped is an object of ours inside a policy.
type wrapped struct {
	*decl.Object
	// terms says how the policy brings it to a cluster.
	terms *decl.Other
}

// policies is what a collection knows of ACM.
type policies struct {
	wrapped []wrapped
	// templated says that a template in a policy makes something that changes nodes.
	templated bool
	// holdsUnknown says that a policy holds something else that changes nodes, at an unknown cost.
	holdsUnknown bool
	// templateInputs are the ConfigMaps and Secrets, which such a template may read.
	templateInputs []*decl.Other
	// placements decide which clusters get a policy.
	placements []placement
	// generators are the PolicyGenerators that no kustomization has run.
	generators []*decl.Other
}

func (p *policies) add(other policies) {
	p.wrapped, p.templated = append(p.wrapped, other.wrapped...), p.templated || other.templated
	p.templateInputs, p.placements = append(p.templateInputs, other.templateInputs...), append(p.placements, other.placements...)
	p.generators, p.holdsUnknown = append(p.generators, other.generators...), p.holdsUnknown || other.holdsUnknown
}

// wrapper is the policy around the objects being read.
type wrapper struct {
	ref decl.Ref
	// action is inform or enforce. Both count: a ZTP site's policies only inform, until TALM enforces them.
	action    string
	placement any
	// expands says that ACM takes {{ for the start of a template.
	expands bool
}

func isPolicy(value any) bool {
	kind := document.Get[string](value, "kind")
	return document.Get[string](value, "apiVersion") == kustomize.PolicyAPIVersion && (kind == "Policy" || kind == "ConfigurationPolicy")
}

func (c *collection) readPolicy(value any, at locate) {
	spec := document.Get[any](value, "spec")
	around := wrapper{ref: refOf(value), action: document.Get[string](spec, "remediationAction")}
	generated := document.Get[any](spec, "placement")
	if generated != nil {
		// A generator puts the placement in the policy's namespace, which decides on the cluster sets in its reach.
		generated = []any{generated, around.ref.Namespace}
	}
	around.placement = []any{generated, document.Get[any](spec, "dependencies")}
	if around.ref.Kind == "ConfigurationPolicy" {
		c.readConfigurationPolicy(around, value, at)
		return
	}
	if document.Get[bool](spec, "disabled") {
		return
	}
	for i, template := range document.Get[[]any](spec, "policy-templates") {
		c.readConfigurationPolicy(around, document.Get[any](template, "objectDefinition"), below(at, "spec", "policy-templates", strconv.Itoa(i), "objectDefinition"))
	}
	if _, isList := document.Get[any](spec, "policy-templates").([]any); !isList {
		c.keepIfWrapping(around, spec, at, "its policy-templates are not a list")
	}
}

func below(at locate, above ...string) locate {
	return func(field ...string) decl.Origin { return at(slices.Concat(above, field)...) }
}

func (c *collection) readConfigurationPolicy(around wrapper, value any, at locate) {
	if around.action == "" {
		around.action = document.Get[string](value, "spec", "remediationAction")
	}
	around.expands = document.Get[string](value, "metadata", "annotations", disableTemplates) != "true"
	templates, templatesAt := document.Get[[]any](value, "spec", "object-templates"), below(at, "spec", "object-templates")
	if raw := document.Get[string](value, "spec", "object-templates-raw"); raw != "" {
		start := at("spec", "object-templates-raw")
		if around.expands && strings.Contains(raw, "{{") {
			c.templated = c.keepIfWrapping(around, raw, below(at, "spec", "object-templates-raw"), "ACM makes it from a template") || c.templated
			return
		}
		if documents, _ := document.All([]byte(raw), document.Kubectl); len(documents) == 1 {
			templates = document.Get[[]any](documents[0].Value)
			templatesAt = func(field ...string) decl.Origin {
				return decl.Origin{File: start.File, Line: start.Line + documents[0].Line(field...)}
			}
		}
	}
	if len(templates) == 0 || document.Get[string](value, "kind") != "ConfigurationPolicy" {
		c.keepIfWrapping(around, value, at, "it is not in a list of a ConfigurationPolicy's object-templates")
		return
	}
	for i, template := range templates {
		if object := document.Get[map[string]any](template, "objectDefinition"); object != nil {
			c.readWrapped(around, document.Get[string](template, "complianceType"), object, below(templatesAt, strconv.Itoa(i), "objectDefinition"))
		} else {
			c.keepIfWrapping(around, template, below(templatesAt, strconv.Itoa(i)), "it is not under objectDefinition")
		}
	}
}

// keepIfWrapping keeps a part of a policy whole, if it holds something that changes nodes.
func (c *collection) keepIfWrapping(around wrapper, part any, at locate, why string) bool {
	kind := wrappedKind(part)
	if kind != "" {
		// To enforce or move the policy brings that part to nodes, as an edit of it does.
		whole := marshal([]any{part, strings.ToLower(around.action), around.placement})
		c.holdsUnknown = true
		c.keep(&decl.Other{Ref: around.ref, APIVersion: kustomize.PolicyAPIVersion, JSON: whole, Origin: at(), Policy: around.ref, Route: "it holds a " + kind + ", and " + why})
	}
	return kind != ""
}

func marshal(value any) []byte {
	data, _ := json.Marshal(value) // a document holds only what JSON can
	return data
}

// fingerprint is JSON that changes with a value, and shows nothing of it.
func fingerprint(value any) []byte { return fmt.Appendf(nil, `"%x"`, sha256.Sum256(marshal(value))) }

func (c *collection) readWrapped(around wrapper, compliance string, object map[string]any, at locate) {
	compliance = strings.ToLower(compliance)
	terms := map[string]any{"compliance": compliance, "action": strings.ToLower(around.action), "placement": around.placement}
	unknown := &decl.Other{Ref: refOf(object), APIVersion: document.Get[string](object, "apiVersion"), JSON: marshal([]any{object, terms}), Origin: at(), Policy: around.ref}
	alone := &collection{}
	alone.read(object, at)
	if !alone.matters() {
		c.templateInputs = append(c.templateInputs, alone.templateInputs...)
		return
	}
	hasSpec := object["spec"] != nil
	hasMarks := len(document.Get[map[string]any](object, "metadata", "labels"))+len(document.Get[map[string]any](object, "metadata", "annotations")) > 0
	switch {
	case compliance == "mustnothave":
		unknown.Route = around.ref.String() + " removes it"
	case !hasSpec && !hasMarks && object["data"] == nil && object["stringData"] == nil:
		return // the policy waits for the object or its status, and sets nothing
	case around.expands && bytes.Contains(unknown.JSON, []byte("{{")):
		unknown.Route, c.templated = "a value of it comes from a template, which ACM expands", true
	case alone.findings.Err() != nil:
		unknown.Route = "it cannot be read"
		c.reportNotRead(alone.findings)
	case len(alone.objects) == 0:
		unknown.Route = around.ref.String() + " holds it"
		if len(alone.others) == 1 {
			unknown.Route = alone.others[0].Route
		}
	case !hasSpec && !decl.KindOf(alone.objects[0].Ref).Partial:
		unknown.Route = around.ref.String() + " sets only a part of it"
	default:
		o := alone.objects[0]
		o.Wrapper = around.ref.String()
		unknown.Ref, unknown.JSON, unknown.Priced = o.Ref, marshal(terms), true
		unknown.Route = "its policy is enforced or placed otherwise, so ACM may apply it now"
		c.wrapped = append(c.wrapped, wrapped{o, unknown})
		c.report(alone.findings...)
		return
	}
	c.holdsUnknown = true
	c.keep(unknown)
}

func (c *collection) reportNotRead(findings decl.Findings) {
	for _, finding := range findings {
		if finding.Severity == decl.Error {
			finding.Severity, finding.Code = decl.Warning, decl.CodePolicyNotRead
		}
		c.report(finding)
	}
}

// noteForPolicies remembers an object that changes no node, but may change what a policy does.
func (c *collection) noteForPolicies(value any, at locate) {
	kind, apiVersion := document.Get[string](value, "kind"), document.Get[string](value, "apiVersion")
	isInput := apiVersion == "v1" && (kind == "ConfigMap" || kind == "Secret")
	if !isInput && !isPlacement(apiVersion, kind) {
		return
	}
	other := &decl.Other{Ref: refOf(value), APIVersion: apiVersion, JSON: fingerprint(value), Origin: at()}
	if isInput {
		other.Route = "a template in an ACM policy may read it"
		c.templateInputs = append(c.templateInputs, other)
		return
	}
	other.Route, other.Priced = "it decides which clusters get an ACM policy", true
	c.placements = append(c.placements, placementOf(other, value))
}

// settlePolicies lets each wrapped object count, unless another of its name says otherwise.
func (c *collection) settlePolicies() {
	if c.templated {
		c.others = append(c.others, c.templateInputs...)
	}
	if len(c.wrapped) == 0 && !c.templated && !c.holdsUnknown {
		return
	}
	plain, versions := decl.IndexOf(c.objects), map[decl.Ref][]*decl.Object{}
	for _, o := range c.wrapped {
		versions[o.Ref] = append(versions[o.Ref], o.Object)
	}
	for _, o := range c.wrapped {
		rivals := versions[o.Ref]
		if plain[o.Ref] != nil {
			rivals = []*decl.Object{plain[o.Ref]}
		}
		rival := slices.IndexFunc(rivals, func(other *decl.Object) bool { return !bytes.Equal(other.JSON, o.JSON) })
		if rival < 0 {
			c.others = append(c.others, o.terms)
			if plain[o.Ref] == nil {
				c.objects, plain[o.Ref] = append(c.objects, o.Object), o.Object
			}
			continue
		}
		c.report(o.Finding(decl.Warning, decl.CodePolicyNotRead,
			"it is declared otherwise at "+rivals[rival].Origin.String()+", and poolsync does not know which policies reach this cluster",
			"give each cluster a folder that lists only its own policies"))
		c.others = append(c.others, o.unpriced("it is declared in more than one way"))
	}
	c.settlePlacements()
}

// unpriced stands for an object that counts in no render.
func (w wrapped) unpriced(why string) *decl.Other {
	other := *w.terms
	other.JSON, other.Priced, other.Route = marshal([]json.RawMessage{w.JSON, other.JSON}), false, why
	return &other
}

// runGenerators runs the PolicyGenerators among the files of a plain directory. It gives the paths of
// their manifests, which are no declarations by themselves.
func (l *Loader) runGenerators(tree *source.Tree, results []*collection, found *collection) map[string]bool {
	manifests := map[string]bool{}
	for _, result := range results {
		if len(result.generators) == 0 {
			continue
		}
		name := result.generators[0].Origin.File
		file, _ := tree.Resolve(path.Dir(name), path.Base(name)) // it has just been read
		reader := l.newListing(tree, found)
		output := kustomize.Policies(tree, file, reader, &l.table)
		made := &collection{findings: output.Findings}
		reader.collect(output.Objects, made)
		if made.findings.Err() == nil {
			result.others = slices.DeleteFunc(result.others, func(other *decl.Other) bool { return slices.Contains(result.generators, other) })
			result.findings = slices.DeleteFunc(result.findings, func(f decl.Finding) bool { return strings.HasPrefix(f.Object, "PolicyGenerator/") })
		}
		if output.LacksManifests {
			found.report(made.findings...)
		} else {
			found.reportNotRead(made.findings)
		}
		made.findings = nil
		found.add(made)
		for name := range output.Read {
			manifests[name] = true
		}
	}
	return manifests
}
