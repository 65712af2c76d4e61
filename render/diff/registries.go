package diff

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/BurntSushi/toml"
	"github.com/containers/image/v5/pkg/sysregistriesv2"
	igntypes "github.com/coreos/ignition/v2/config/v3_5/types"
	"k8s.io/utils/ptr"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/ignition"
)

// registriesVerdict is what the daemon makes of a change of registries.conf. Its reasons quote no content.
type registriesVerdict struct {
	// unreadable says why the daemon fails to decide.
	unreadable string
	// unsafe says why running pods may be affected, so that the node is drained.
	unsafe string
	// withheld is set if the facts lack a version, and unsafe is the worse case.
	withheld bool
}

func judgeRegistries(before, after igntypes.File) registriesVerdict {
	var configs [2]sysregistriesv2.V2RegistriesConf
	var verdict registriesVerdict
	for i, file := range []igntypes.File{before, after} {
		which := []string{"the old file", "the new file"}[i]
		contents, err := ignition.Contents(file.Contents)
		switch {
		case ptr.Deref(file.Contents.Compression, "") != "":
			// The daemon does not inflate the file before it reads it.
			return registriesVerdict{unreadable: which + " is compressed"}
		case decl.IsWithheld(string(contents)):
			verdict = registriesVerdict{unsafe: "its registries are not known", withheld: true}
		case err != nil || toml.Unmarshal(contents, &configs[i]) != nil:
			return registriesVerdict{unreadable: which + " is not valid TOML"}
		}
	}
	if !verdict.withheld {
		verdict.unsafe = unsafeRegistries(configs[0], configs[1])
	}
	return verdict
}

func unsafeRegistries(old, next sysregistriesv2.V2RegistriesConf) string {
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
	for _, listed := range next.Registries {
		entry := nextEntries[scope(listed)]
		reason := ""
		switch was, found := oldEntries[scope(entry)]; {
		case !found:
			reason = unsafeNewEntry(entry)
		case !reflect.DeepEqual(was, entry):
			reason = unsafeEntryChange(was, entry)
		}
		if reason != "" {
			return reason
		}
	}
	return ""
}

func scope(entry sysregistriesv2.Registry) string { return cmp.Or(entry.Prefix, entry.Location) }

// byScope keeps the last of two entries with one scope, as the daemon does.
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
		// The daemon holds a mirror against the first old one at its location, even if that is listed twice.
		first := slices.IndexFunc(old.Mirrors, at(mirror.Location))
		switch {
		case mirror.PullFromMirror == sysregistriesv2.MirrorByDigestOnly:
		case first < 0 && !next.MirrorByDigestOnly:
			return tagMirror
		case first < 0 || old.Mirrors[first].PullFromMirror == mirror.PullFromMirror:
		case slices.ContainsFunc(old.Mirrors[first+1:], at(mirror.Location)):
			return "the entry has one mirror for both digests and tags, so that every change of it counts as unsafe"
		default:
			return "a mirror now serves tags"
		}
	}
	return ""
}
