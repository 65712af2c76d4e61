package load

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/document"
)

const machineConfigGroup = "machineconfiguration.openshift.io"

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

// otherRoutes are the kinds that change nodes without being rendered here.
var otherRoutes = map[string]string{
	"performance.openshift.io/PerformanceProfile":      "the Node Tuning Operator makes a MachineConfig and a KubeletConfig from it",
	"tuned.openshift.io/Tuned":                         "the Node Tuning Operator applies it, and may make a MachineConfig from it",
	"nmstate.io/NodeNetworkConfigurationPolicy":        "the NMState Operator applies it",
	"sriovnetwork.openshift.io/SriovNetworkNodePolicy": "the SR-IOV Network Operator applies it, and may drain and reboot",
	"ran.openshift.io/PolicyGenTemplate":               "it becomes policies that ACM applies",
	machineConfigGroup + "/MachineOSConfig":            "it has the cluster build an OS image for a pool",
	machineConfigGroup + "/PinnedImageSet":             "the node daemon pulls and pins its images",
}

// neighbours are real kinds of the MCO whose names are close to ours.
var neighbours = []string{"MachineConfigNode", "MachineOSBuild", "OSImageStream", "InternalReleaseImage"}

var ourWords = regexp.MustCompile(`(?i)machineconfiguration\.openshift|variant"?: *["']?openshift|` +
	`kind["']? *:? *["']?(MachineConfig|KubeletConfig\b|ContainerRuntimeConfig|Image(Digest|Tag)MirrorSet|ImageContentSourcePolicy)`)

var ourSharedKinds = regexp.MustCompile(`(?i)kind["']? *:? *["']?((Cluster)?ImagePolicy|Image|Node|FeatureGate|APIServer|\{\{.*)\b`)

// mightHoldOurs judges text that cannot be parsed.
func mightHoldOurs(text []byte) bool {
	if ourWords.Match(text) {
		return true
	}
	s := string(text)
	return strings.Contains(s, "config.openshift.io") && (ourSharedKinds.MatchString(s) || !strings.Contains(s, "kind"))
}

// readOther counts a value that is not an object of ours, and reports it if it
// was meant to be one or changes nodes all the same.
func (c *collection) readOther(value any, at locate) {
	if text, ok := value.(string); ok && mightHoldOurs([]byte(text)) {
		c.report(findingAt(at(), decl.Error, decl.CodeSyntax, "the document is one piece of text, not an object", "put a space after the colon of each key"))
		return
	}
	kind, apiVersion := document.Get[string](value, "kind"), document.Get[string](value, "apiVersion")
	group, _, _ := strings.Cut(apiVersion, "/")
	if route, ok := otherRoutes[group+"/"+kind]; ok {
		c.noteRoute(value, at, route)
	} else if message, fix := misnamed(value); message != "" {
		c.report(findingAt(at(), decl.Error, decl.CodeUnknownType, message, fix))
		return
	} else if inner := wrappedKind(value); inner != "" && (kind == "" || strings.HasSuffix(kind, "List")) && wrapsDirectly(value) {
		c.report(findingAt(at(), decl.Warning, decl.CodeNestedObject,
			"a "+inner+" is nested inside a document that is not a Kubernetes object or list, so it is not read",
			"move it to the top level of a document"))
	} else if inner != "" {
		c.noteRoute(value, at, "it wraps a "+inner+" that another tool applies")
	}
	if kind != "" && apiVersion != "" {
		c.skip(kind, 1)
	}
}

func (c *collection) noteRoute(value any, at locate, route string) {
	note := findingAt(at(), decl.Note, decl.CodeOtherRoute, "this changes nodes by a route that poolsync does not render or plan: "+route, "")
	if kind := document.Get[string](value, "kind"); kind != "" {
		note.Object = kind + "/" + document.Get[string](value, "metadata", "name")
	}
	c.report(note)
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
		if kind == "" && (isNear(group, machineConfigGroup) || group == "config.openshift.io") && fields["items"] == nil {
			return "the object has apiVersion " + apiVersion + " but no kind", "add its kind"
		}
		if group == machineConfigGroup && !strings.HasSuffix(kind, "List") {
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

// wrappedKind finds an object of ours below the top of a value, as in an ACM
// Policy, a Template or a hosted cluster's ConfigMap.
func wrappedKind(value any) string {
	found := ""
	consider := func(inner any) {
		if kind := wrappedKind(inner); kind != "" && (found == "" || kind < found) {
			found = kind
		}
	}
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			consider(item)
		}
	case map[string]any:
		kind, ok := decl.KindNamed(document.Get[string](value, "kind"))
		if ok && value["apiVersion"] == kind.APIVersion() && value["metadata"] != nil {
			return kind.Name
		}
		for key, field := range value {
			if key != "metadata" {
				consider(field)
			}
		}
	case string:
		if strings.Contains(value, "apiVersion: "+machineConfigGroup) {
			if match := kindLine.FindStringSubmatch(value); match != nil {
				return match[1]
			}
		}
	}
	return found
}

var kindLine = regexp.MustCompile(`kind: (MachineConfig\w*|KubeletConfig|ContainerRuntimeConfig)`)
