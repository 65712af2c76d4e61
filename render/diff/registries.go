package diff

import (
	"cmp"
	"slices"

	"github.com/BurntSushi/toml"
	"github.com/containers/image/v5/pkg/sysregistriesv2"
)

// unsafeRegistries says why a change of registries.conf needs a drain, or
// nothing if running pods cannot be affected. The reason quotes no content.
func unsafeRegistries(before, after []byte) string {
	var old, next sysregistriesv2.V2RegistriesConf
	if toml.Unmarshal(before, &old) != nil || toml.Unmarshal(after, &next) != nil {
		return "one version is not valid TOML"
	}
	search := old.UnqualifiedSearchRegistries
	if len(next.UnqualifiedSearchRegistries) < len(search) || !slices.Equal(search, next.UnqualifiedSearchRegistries[:len(search)]) {
		return "a search registry is removed or moved"
	}
	oldEntries, nextEntries := byScope(old), byScope(next)
	for _, entry := range old.Registries {
		if _, kept := nextEntries[scope(entry)]; !kept {
			return "a registry is removed"
		}
	}
	for _, entry := range next.Registries {
		reason := unsafeNewEntry(entry)
		if was, found := oldEntries[scope(entry)]; found {
			reason = unsafeEntryChange(was, entry)
		}
		if reason != "" {
			return reason
		}
	}
	return ""
}

func scope(entry sysregistriesv2.Registry) string { return cmp.Or(entry.Prefix, entry.Location) }

func byScope(config sysregistriesv2.V2RegistriesConf) map[string]sysregistriesv2.Registry {
	entries := make(map[string]sysregistriesv2.Registry, len(config.Registries))
	for _, entry := range config.Registries {
		entries[scope(entry)] = entry
	}
	return entries
}

const tagMirror = "a new mirror also serves tags"

func unsafeNewEntry(entry sysregistriesv2.Registry) string {
	if len(entry.Mirrors) == 0 && !entry.MirrorByDigestOnly {
		return "a registry without mirrors is added"
	}
	for _, mirror := range entry.Mirrors {
		if mirror.PullFromMirror != sysregistriesv2.MirrorByDigestOnly {
			return tagMirror
		}
	}
	return ""
}

func unsafeEntryChange(old, next sysregistriesv2.Registry) string {
	if old.Prefix != next.Prefix || old.Location != next.Location || old.Blocked != next.Blocked || old.Insecure != next.Insecure {
		return "a registry's prefix, location, blocked or insecure setting changes"
	}
	at := func(location string) func(sysregistriesv2.Endpoint) bool {
		return func(mirror sysregistriesv2.Endpoint) bool { return mirror.Location == location }
	}
	for _, mirror := range old.Mirrors {
		if !slices.ContainsFunc(next.Mirrors, at(mirror.Location)) {
			return "a mirror is removed"
		}
	}
	for _, mirror := range next.Mirrors {
		switch {
		case mirror.PullFromMirror == sysregistriesv2.MirrorByDigestOnly:
		// One location is listed twice when it mirrors both digests and tags.
		case slices.ContainsFunc(old.Mirrors, func(was sysregistriesv2.Endpoint) bool {
			return was.Location == mirror.Location && was.PullFromMirror == mirror.PullFromMirror
		}):
		case slices.ContainsFunc(old.Mirrors, at(mirror.Location)):
			return "a mirror now serves tags"
		case !next.MirrorByDigestOnly:
			return tagMirror
		}
	}
	return ""
}
