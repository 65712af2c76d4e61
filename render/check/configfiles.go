package check

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"
	"github.com/containers/image/v5/pkg/sysregistriesv2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/document"
	"github.com/poolsync/poolsync/internal/ignition"
	"github.com/poolsync/poolsync/render"
	"github.com/poolsync/poolsync/render/generate"
)

var (
	runtimeTOML    = regexp.MustCompile(`^/etc/(crio/crio\.conf(\.d/.+)?|containers/storage\.conf)$`)
	registriesTOML = regexp.MustCompile(`^/etc/containers/registries\.conf(\.d/.+\.conf)?$`)
)

// checkConfigFile reads the files without which a node runs no pod. No fault
// quotes a parser, since those quote the text.
func checkConfigFile(s *subject, at field, path string, data []byte) {
	if len(data) > 1<<20 {
		return
	}
	fault, effect := "", "the container runtime fails on the node"
	switch {
	case path == "/var/lib/kubelet/config.json" && !json.Valid(data):
		fault, effect = "is not valid JSON", "the node pulls no image"
	case path == "/etc/containers/policy.json":
		fault = policyFault(data)
	case runtimeTOML.MatchString(path):
		fault = tomlFault(data, &map[string]any{})
	case registriesTOML.MatchString(path):
		fault = registriesFault(data)
	}
	if fault != "" {
		s.report(decl.CodeContentsInvalid, at, path+" "+fault+", so "+effect, "correct the file's text")
	}
}

func init() { onPool(checkKubeletFile) }

// checkKubeletFile looks only at the entry that wins, since a generated one replaces most.
func checkKubeletFile(c *cluster, pool *render.PoolRender) {
	for _, input := range slices.Backward(pool.Inputs) {
		file := render.LocateFile(input, generate.KubeletConf)
		if file == nil || file.Contents.Source == nil {
			continue
		}
		// Without a render, the generated entries are not among the inputs.
		if o := c.declaration(input); o != nil && pool.Rendered != nil {
			data, err := ignition.Contents(file.Contents)
			if err != nil || len(data) > 1<<20 {
				return
			}
			if fault := kubeletFileFault(data); fault != "" {
				c.report(decl.CodeContentsInvalid, o, c.entryField(o, generate.KubeletConf), generate.KubeletConf+" "+fault+", so the kubelet refuses to start",
					"this replaces the whole file; set single values with a KubeletConfig")
			}
		}
		return
	}
}

func kubeletFileFault(data []byte) string {
	var head metav1.TypeMeta
	switch {
	case yaml.Unmarshal(data, &head) != nil:
		return "is not a YAML or JSON object"
	case head.Kind != "KubeletConfiguration" || head.APIVersion != "kubelet.config.k8s.io/v1beta1":
		return "lacks kind: KubeletConfiguration or apiVersion: kubelet.config.k8s.io/v1beta1"
	}
	return ""
}

var requirementTypes = []string{"insecureAcceptAnything", "reject", "signedBy", "signedBaseLayer", "sigstoreSigned"}

func policyFault(data []byte) string {
	type requirements []struct{ Type string }
	var policy struct {
		Default    requirements
		Transports map[string]map[string]requirements
	}
	switch {
	case !json.Valid(data):
		return "is not valid JSON"
	case json.Unmarshal(data, &policy) != nil:
		return "does not give a list of requirements for default and for each scope"
	case len(policy.Default) == 0:
		return "has no default requirement"
	}
	all := policy.Default
	for _, scopes := range policy.Transports {
		for _, scope := range scopes {
			all = append(all, scope...)
		}
	}
	for _, requirement := range all {
		if !slices.Contains(requirementTypes, requirement.Type) {
			return "has a requirement whose type is none of " + strings.Join(requirementTypes, ", ")
		}
	}
	return ""
}

func registriesFault(data []byte) string {
	var config sysregistriesv2.V2RegistriesConf
	if fault := tomlFault(data, &config); fault != "" {
		return fault
	}
	hasScheme := func(e sysregistriesv2.Endpoint) bool {
		return strings.HasPrefix(e.Location, "http://") || strings.HasPrefix(e.Location, "https://")
	}
	for _, registry := range config.Registries {
		if hasScheme(registry.Endpoint) || slices.ContainsFunc(registry.Mirrors, hasScheme) {
			return "has a location that starts with http:// or https://"
		}
	}
	return ""
}

func tomlFault(data []byte, into any) string {
	// The TOML parser recurses, and its time grows with the square of a key's parts.
	if deepTOML(data) {
		return ""
	}
	err := toml.Unmarshal(data, into)
	if parseErr, ok := errors.AsType[toml.ParseError](err); ok {
		return fmt.Sprintf("is not valid TOML at its line %d", parseErr.Position.Line)
	} else if err != nil {
		return "has a setting of the wrong type, such as [table] for [[table]] or a quoted true"
	}
	return ""
}

func deepTOML(data []byte) bool {
	depth := 0
	for line := range bytes.Lines(data) {
		opened := bytes.Count(line, []byte("[")) + bytes.Count(line, []byte("{"))
		if depth+opened+bytes.Count(line, []byte(".")) > document.MaxDepth {
			return true
		}
		depth = max(0, depth+opened-bytes.Count(line, []byte("]"))-bytes.Count(line, []byte("}")))
	}
	return false
}
