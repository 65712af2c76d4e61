package nodefile

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/containers/image/v5/docker/reference"
	"github.com/containers/image/v5/pkg/sysregistriesv2"

	"github.com/poolsync/poolsync/internal/decl"
)

// The library applies its rules only to files on a disk. So this takes its types, and a test holds these rules against it.

var registriesKeys = wordsOf(`registry unqualified-search-registries credential-helpers short-name-mode aliases
	prefix location insecure blocked mirror mirror-by-digest-only pull-from-mirror`)

func readRegistries(f *file) {
	var config struct {
		sysregistriesv2.V2RegistriesConf
		sysregistriesv2.V1RegistriesConf
	}
	meta, ok := f.decodeTOML(&config)
	if !ok {
		return
	}
	old, current := config.V1TOMLConfig, config.V2RegistriesConf
	usesOld := old.Search.Registries != nil || old.Insecure.Registries != nil || old.Block.Registries != nil
	usesCurrent := slices.ContainsFunc(registriesKeys[:5], func(key string) bool { return meta.IsDefined(key) })
	if usesOld && (usesCurrent || path.Base(path.Dir(f.path)) == "registries.conf.d") {
		f.refuse("has [registries.*] tables of the first format, which may stand neither in a drop-in nor beside the second",
			"write a [[registry]] table for each, with location and insecure or blocked")
		return
	}
	if fault, fix := registriesFault(current); fault != "" {
		f.refuse("has "+fault, fix)
		return
	}
	for _, key := range outermost(meta.Undecoded()) {
		last := key[len(key)-1]
		fix := decl.SuggestFix(last, registriesKeys, "remove it")
		switch {
		case last == "additional-layer-store-auth-helper": // newer than our library
			continue
		case slices.Contains(registriesKeys, last):
			fix = "move it: a key belongs to the last table header above it"
		}
		f.ignore(fmt.Sprintf("has %.80s, which is not known at that place and is dropped", key), fix)
	}
}

var registryHost = regexp.MustCompile("^" + reference.DomainRegexp.String() + "/*$")

func registriesFault(config sysregistriesv2.V2RegistriesConf) (fault, fix string) {
	first := map[string]sysregistriesv2.Registry{}
	for _, registry := range config.Registries {
		if fault, fix := registryFault(registry); fault != "" {
			return fault, fix
		}
		name := strings.TrimRight(cmp.Or(registry.Location, registry.Prefix), "/")
		if earlier, seen := first[name]; seen && (earlier.Insecure != registry.Insecure || earlier.Blocked != registry.Blocked) {
			return "one registry twice, with different values of insecure or blocked", "keep one [[registry]] for it"
		}
		first[name] = registry
	}
	if slices.ContainsFunc(config.UnqualifiedSearchRegistries, func(name string) bool { return !registryHost.MatchString(name) }) {
		return "an entry of unqualified-search-registries that is not a host", "give host or host:port, with no scheme or path"
	}
	if modes := wordsOf("enforcing permissive disabled"); config.ShortNameMode != "" && !slices.Contains(modes, config.ShortNameMode) {
		return "an unknown short-name-mode", modes.choose(config.ShortNameMode)
	}
	for _, short := range slices.Sorted(maps.Keys(config.Aliases)) {
		full := config.Aliases[short]
		if full != "" && (!isBareName(short) || hasRegistry(short) || !isBareName(full) || !hasRegistry(full)) {
			return "an alias that does not lead from a short name to one with a registry", `write "name" = "registry.example.com/name", with no tag or digest`
		}
	}
	return "", ""
}

func isBareName(name string) bool {
	parsed, err := reference.Parse(name)
	named, isNamed := parsed.(reference.Named)
	return err == nil && isNamed && reference.IsNameOnly(named)
}

func hasRegistry(name string) bool {
	host, _, hasPath := strings.Cut(name, "/")
	return hasPath && (strings.ContainsAny(host, ".:") || host == "localhost")
}

func registryFault(registry sysregistriesv2.Registry) (fault, fix string) {
	const schemeFault, schemeFix = "a location that starts with http:// or https://", "leave out the scheme"
	prefix := strings.TrimRight(cmp.Or(registry.Prefix, registry.Location), "/")
	wildcard := strings.HasPrefix(prefix, "*.")
	switch {
	case hasScheme(registry.Location) || hasScheme(prefix):
		return schemeFault, schemeFix
	case strings.TrimRight(registry.Location, "/") == "" && !wildcard:
		return "a [[registry]] without a location", "add one; only a prefix such as *.example.com needs none"
	case wildcard && strings.ContainsAny(prefix, "/@:"):
		return "a wildcard prefix with a port or path", "write it as *.example.com"
	case registry.PullFromMirror != "":
		return "pull-from-mirror on a registry", "move it below [[registry.mirror]]"
	}
	uses := words{sysregistriesv2.MirrorAll, sysregistriesv2.MirrorByDigestOnly, sysregistriesv2.MirrorByTagOnly}
	for _, mirror := range registry.Mirrors {
		switch {
		case hasScheme(mirror.Location):
			return schemeFault, schemeFix
		case strings.TrimRight(mirror.Location, "/") == "":
			return "a mirror without a location", "add one"
		case mirror.PullFromMirror == "":
		case registry.MirrorByDigestOnly:
			return "both mirror-by-digest-only and pull-from-mirror for one registry", "keep pull-from-mirror"
		case !slices.Contains(uses, mirror.PullFromMirror):
			return "an unknown value of pull-from-mirror", uses.choose(mirror.PullFromMirror)
		}
	}
	return "", ""
}

func hasScheme(location string) bool {
	return strings.HasPrefix(location, "http://") || strings.HasPrefix(location, "https://")
}
