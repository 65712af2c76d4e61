package images

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/containers/image/v5/docker/reference"
	"github.com/containers/image/v5/pkg/sysregistriesv2"
	"github.com/opencontainers/go-digest"
	"github.com/openshift/runtime-utils/pkg/registries"
	"sigs.k8s.io/yaml"
)

// scopeError is a policy scope whose mirrors cannot be named.
type scopeError struct {
	scope string
	cause error
}

func (e *scopeError) Error() string { return e.scope + ": " + e.cause.Error() }

type sigstoreSetting struct {
	UseAttachments bool `json:"use-sigstore-attachments"`
}

// sigstoreRegistries tells CRI-O to fetch signatures for the scopes, and from
// every mirror that it may pull one of their images from.
func sigstoreRegistries(scopes []string, conf *sysregistriesv2.V2RegistriesConf) ([]byte, error) {
	var file struct {
		Docker map[string]sigstoreSetting `json:"docker"`
	}
	file.Docker = map[string]sigstoreSetting{}
	for _, scope := range scopes {
		file.Docker[scope] = sigstoreSetting{true}
		covered := []string{scope}
		for _, registry := range conf.Registries {
			if inner := scopeOf(registry); inner != scope && registries.ScopeIsNestedInsideScope(inner, scope) {
				covered = append(covered, inner)
			}
		}
		for _, name := range covered {
			places, err := pullPlaces(conf, name)
			if err != nil {
				return nil, &scopeError{scope, err}
			}
			for _, place := range places {
				file.Docker[place] = sigstoreSetting{true}
			}
		}
	}
	return yaml.Marshal(file)
}

// pullPlaces names the repositories that images of a scope may come from.
func pullPlaces(conf *sysregistriesv2.V2RegistriesConf, scope string) ([]string, error) {
	registry := findRegistry(conf, scope)
	if registry == nil {
		return nil, nil
	}
	// The library maps only images, so make one up that lies in the scope.
	name, padding := scope, ""
	if domain, wild := strings.CutPrefix(name, "*"); wild {
		name = "matched" + domain
	}
	if !strings.Contains(name, "/") {
		padding = "/a"
	}
	images, err := imagesIn(name + padding)
	if err != nil {
		return nil, err
	}
	var places []string
	for _, image := range images {
		sources, err := registry.PullSourcesFromReference(image)
		if err != nil {
			return nil, err
		}
		if strings.HasPrefix(registry.Prefix, "*.") {
			sources = sources[:len(sources)-1]
		}
		for _, source := range sources {
			places = append(places, strings.TrimSuffix(source.Reference.Name(), padding))
		}
	}
	return places, nil
}

// imagesIn gives a reference by digest and one by tag, whose mirrors may differ.
func imagesIn(name string) ([]reference.Named, error) {
	parsed, err := reference.Parse(name)
	if err != nil {
		return nil, err
	}
	named, ok := parsed.(reference.Named)
	if !ok {
		return nil, fmt.Errorf("%q names no repository", name)
	}
	byDigest, err := reference.WithDigest(reference.TrimNamed(named), digest.FromString(""))
	if err != nil {
		return nil, err
	}
	byTag, err := reference.WithTag(reference.TrimNamed(named), "latest")
	return []reference.Named{byDigest, byTag}, err
}

func scopeOf(registry sysregistriesv2.Registry) string {
	return cmp.Or(registry.Prefix, registry.Location)
}

// findRegistry gives the entry that covers a name most closely, or nil. The
// library's own search reads the files of the machine that it runs on.
func findRegistry(conf *sysregistriesv2.V2RegistriesConf, name string) *sysregistriesv2.Registry {
	var best sysregistriesv2.Registry
	for _, registry := range conf.Registries {
		if scope := scopeOf(registry); len(scope) > len(best.Prefix) && covers(scope, name) {
			best = registry
			best.Prefix = scope
		}
	}
	if best.Prefix == "" {
		return nil
	}
	return &best
}

func covers(scope, name string) bool {
	const separators = "/:@"
	if strings.HasPrefix(scope, "*.") {
		if end := strings.IndexAny(name, separators); end >= 0 {
			name = name[:end]
		}
		return strings.HasSuffix(name, scope[1:])
	}
	rest, found := strings.CutPrefix(name, scope)
	return found && (rest == "" || strings.ContainsAny(rest[:1], separators))
}
