package load

import (
	"bytes"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/document"
	"github.com/poolsync/poolsync/render/load/kustomize"
)

const (
	machineConfigGroup = "machineconfiguration.openshift.io"
	performanceGroup   = "performance.openshift.io"
	tunedGroup         = "tuned.openshift.io"
)

// ourGroups are the API groups of our kinds.
var ourGroups = func() (groups []string) {
	for _, kind := range decl.Kinds {
		if !slices.Contains(groups, kind.Resource.Group) {
			groups = append(groups, kind.Resource.Group)
		}
	}
	return groups
}()

var kindNames = func() (names []string) {
	for _, kind := range decl.Kinds {
		names = append(names, kind.Name)
	}
	return names
}()

// sharedKindNames are names of our kinds that other projects use too.
var sharedKindNames = []string{
	decl.KindControllerConfig, decl.KindImage, decl.KindClusterImagePolicy, decl.KindImagePolicy,
	decl.KindNode, decl.KindFeatureGate, decl.KindAPIServer,
}

// neighbours are real kinds of the MCO whose names are close to ours.
var neighbours = []string{"MachineConfigNode", "MachineOSBuild", "InternalReleaseImage"}

var ourWords = regexp.MustCompile(`(?i)machineconfiguration\.openshift|(performance|tuned)\.openshift\.io/v\d|variant"?: *["']?openshift|` +
	`kind["']? *:? *["']?(MachineConfig|KubeletConfig\b|ContainerRuntimeConfig|Image(Digest|Tag)MirrorSet|ImageContentSourcePolicy|CRIOCredentialProviderConfig|PerformanceProfile|Tuned\b)`)

var ourSharedKinds = regexp.MustCompile(`(?i)kind["']? *:? *["']?((Cluster)?ImagePolicy|Image|Node|FeatureGate|APIServer|\{\{.*)\b`)

// mightHoldOurs judges text that cannot be parsed.
func mightHoldOurs(text []byte) bool {
	if ourWords.Match(text) {
		return true
	}
	s := string(text)
	return strings.Contains(s, "config.openshift.io") && (ourSharedKinds.MatchString(s) || !strings.Contains(s, "kind"))
}

func namesOurGroup(text []byte) bool {
	return slices.ContainsFunc(ourGroups, func(group string) bool {
		return bytes.Contains(text, []byte(group))
	})
}

// readOther counts a value that is not an object of ours, and reports it if it
// was meant to be one or changes nodes all the same.
func (c *collection) readOther(value any, at locate) {
	if text, ok := value.(string); ok && mightHoldOurs([]byte(text)) {
		c.report(at().Finding(decl.Error, decl.CodeSyntax, "the document is one piece of text, not an object", "put a space after the colon of each key"))
		return
	}
	kind, apiVersion := document.Get[string](value, "kind"), document.Get[string](value, "apiVersion")
	if c.isListed && kind != "" && refOf(value).Name != "" && !kustomize.IsPolicyGenerator(value) {
		c.foreign = append(c.foreign, foreignObject{value, at})
		return
	}
	if isPolicy(value) {
		c.readPolicy(value, at)
		c.skip(kind, 1)
		return
	}
	route, inner := routeOf(value), wrappedKind(value)
	isObject := kind != "" && !strings.HasSuffix(kind, "List")
	switch message, fix := misnamed(value); {
	case route != "":
		c.keepOther(value, at, route)
	case message != "":
		c.report(at().Finding(decl.Error, decl.CodeUnknownType, message, fix))
		return
	case inner == "":
		c.noteForPolicies(value, at)
	case kind == "Template" && slices.Contains(kindNames, wrappedKind(document.Get[any](value, "objects"))):
		c.report(at().Finding(decl.Error, decl.CodeUnexpandedTemplate, "this OpenShift Template holds a "+inner+", and poolsync does not expand templates",
			"commit its output: oc process --local -o yaml -f <this file>"))
	case !isObject && slices.Contains(kindNames, inner) && wrapsDirectly(value):
		c.report(at().Finding(decl.Warning, decl.CodeNestedObject,
			"a "+inner+" is nested inside a document that is not a Kubernetes object or list, so it is not read",
			"move it to the top level of a document"))
	default:
		c.keepOther(value, at, "it wraps a "+inner+" that another tool applies")
	}
	if kind != "" && apiVersion != "" {
		c.skip(kind, 1)
	}
}

func refOf(value any) decl.Ref {
	return decl.Ref{
		Kind:      document.Get[string](value, "kind"),
		Namespace: document.Get[string](value, "metadata", "namespace"),
		Name:      document.Get[string](value, "metadata", "name"),
	}
}

func routeOf(value any) string {
	apiVersion := document.Get[string](value, "apiVersion")
	if apiVersion == "" {
		return ""
	}
	return decl.RouteOf(apiVersion, refOf(value))
}

// keepOther keeps an object that changes nodes by a route of its own, so that a plan can tell that it changed.
func (c *collection) keepOther(value any, at locate, route string) {
	other := &decl.Other{Ref: refOf(value), APIVersion: document.Get[string](value, "apiVersion"), Route: route, JSON: marshal(value), Origin: at()}
	if kustomize.IsPolicyGenerator(value) {
		c.generators = append(c.generators, other)
	}
	c.keep(other)
}

func (c *collection) keep(other *decl.Other) {
	note := other.Origin.Finding(decl.Note, decl.CodeOtherRoute, "this changes nodes by a route that poolsync does not render or plan: "+other.Route,
		"review a change of it as one that may reboot nodes")
	if other.Kind == "" {
		other.Ref = decl.Ref{Kind: "file", Name: other.Origin.File}
	} else {
		note.Object = other.Kind + "/" + other.Name
	}
	c.others = append(c.others, other)
	// Repositories hold Nodes for their labels, of which few decide a pool.
	if other.APIVersion != "v1" || other.Kind != "Node" {
		c.report(note)
	}
}

// misnamed explains an object whose apiVersion or kind is a slip of one of ours.
func misnamed(value any) (message, fix string) {
	fields, _ := value.(map[string]any)
	kind, apiVersion := looseField(fields, "kind"), looseField(fields, "apiVersion")
	group, _, _ := strings.Cut(apiVersion, "/")
	if strings.HasPrefix(kind, "ENC[") {
		return "the object is encrypted with SOPS, so its kind is not known", "decrypt it, or keep it in another directory"
	}
	if slices.Contains(neighbours, kind) {
		return "", ""
	}
	meant, ok := decl.KindNamed(decl.ClosestWord(kind, kindNames))
	if !ok {
		if kind == "" && (isNear(group, machineConfigGroup) || slices.Contains(ourGroups, group)) && fields["items"] == nil {
			return "the object has apiVersion " + apiVersion + " but no kind", "add its kind"
		}
		// All other kinds of these groups are known. A Profile is the operator's record of one node.
		isKnownWhole := group == machineConfigGroup || group == performanceGroup || (group == tunedGroup && kind != "Profile")
		if isKnownWhole && !strings.HasSuffix(kind, "List") {
			return fmt.Sprintf("%s has no kind %q", apiVersion, kind), "correct the kind"
		}
		return "", ""
	}
	distinctive := strings.EqualFold(kind, meant.Name) && !slices.Contains(sharedKindNames, meant.Name)
	unclaimed := apiVersion == "" || strings.ContainsAny(apiVersion, "{$")
	switch {
	case isNear(group, meant.Resource.Group):
	case distinctive && (unclaimed || apiVersion == "v1" || strings.Contains(group, "openshift")) && fields["metadata"] != nil:
	case unclaimed && kind == meant.Name && fields["metadata"] != nil && fields["spec"] != nil:
	default:
		return "", ""
	}
	return fmt.Sprintf("an API server would not know kind %q of apiVersion %q", document.Get[string](value, "kind"), document.Get[string](value, "apiVersion")),
		"write apiVersion: " + meant.APIVersion() + " and kind: " + meant.Name
}

// looseField reads a string field whose key may be misspelt.
func looseField(fields map[string]any, key string) string {
	value, ok := fields[key]
	if !ok && fields["metadata"] != nil {
		value = fields[decl.ClosestWord(key, slices.Collect(maps.Keys(fields)))]
	}
	text, _ := value.(string)
	return strings.TrimSpace(text)
}

func isNear(group, ours string) bool {
	return max(len(group)-len(ours), len(ours)-len(group)) <= 3 && levenshtein.ComputeDistance(strings.ToLower(group), ours) <= 3
}

// wrapsDirectly tells a slip of indentation, or a list with a misspelt "items",
// from a playbook or pipeline that holds an object further down.
func wrapsDirectly(value any) bool {
	for _, field := range document.Get[map[string]any](value) {
		if document.Get[string](field, "kind") != "" || document.Get[string](field, "0", "kind") != "" {
			return true
		}
	}
	return false
}

// wrappedKind finds an object that changes nodes below the top of a value, as in
// a Template or a hosted cluster's ConfigMap. Our own kinds come first.
func wrappedKind(value any) string {
	var kinds []string
	eachWrapped(value, func(kind string) {
		if !slices.Contains(kinds, kind) {
			kinds = append(kinds, kind)
		}
	})
	slices.Sort(kinds)
	if i := slices.IndexFunc(kinds, func(kind string) bool { return slices.Contains(kindNames, kind) }); i >= 0 {
		return kinds[i]
	}
	if len(kinds) > 0 {
		return kinds[0]
	}
	return ""
}

func eachWrapped(value any, found func(kind string)) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			eachWrapped(item, found)
		}
	case map[string]any:
		if value["metadata"] != nil && changesNodes(document.Get[string](value, "apiVersion"), refOf(value)) {
			found(document.Get[string](value, "kind"))
			return
		}
		for key, field := range value {
			if key != "metadata" {
				eachWrapped(field, found)
			}
		}
	case string:
		// The text may be a template, so it is searched and not parsed.
		if !strings.Contains(value, "apiVersion") {
			return
		}
		const most = 200
		kinds := kindLine.FindAllStringSubmatch(value, most)
		for _, apiVersion := range groupLine.FindAllStringSubmatch(value, most) {
			for _, kind := range kinds {
				if changesNodes(apiVersion[1], decl.Ref{Kind: kind[1]}) {
					found(kind[1])
				}
			}
		}
	}
}

func changesNodes(apiVersion string, ref decl.Ref) bool {
	kind, named := decl.KindNamed(ref.Kind)
	isOurs := named && kind.HasAPIVersion(apiVersion)
	return isOurs || (apiVersion != "" && decl.RouteOf(apiVersion, ref) != "")
}

var (
	kindLine  = regexp.MustCompile(`kind"?: *["']?(\w+)`)
	groupLine = regexp.MustCompile(`apiVersion"?: *["']?([\w.-]+/\w+)`)
)
