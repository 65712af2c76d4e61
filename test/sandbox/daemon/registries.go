package daemon

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	"github.com/BurntSushi/toml"
	"k8s.io/utils/ptr"
)

const (
	registriesFile = "/etc/containers/registries.conf"
	digestOnly     = "digest-only"
)

// registriesConf also has the keys that decide nothing, since one of the wrong type is an error.
type registriesConf struct {
	Search            []string          `toml:"unqualified-search-registries"`
	Registries        []registry        `toml:"registry"`
	CredentialHelpers []string          `toml:"credential-helpers"`
	ShortNameMode     string            `toml:"short-name-mode"`
	Aliases           map[string]string `toml:"aliases"`
}

type registry struct {
	endpoint
	Prefix     string     `toml:"prefix"`
	Blocked    bool       `toml:"blocked"`
	DigestOnly bool       `toml:"mirror-by-digest-only"`
	Mirrors    []endpoint `toml:"mirror"`
}

type endpoint struct {
	Location string `toml:"location"`
	Insecure bool   `toml:"insecure"`
	PullFrom string `toml:"pull-from-mirror"`
}

// readRegistries fails on a compressed file, which the real daemon takes for TOML as it is.
func readRegistries(c *config) (conf registriesConf, err error) {
	compressed := false
	for _, file := range c.ignition.Storage.Files {
		if file.Path == registriesFile {
			compressed = ptr.Deref(file.Contents.Compression, "") != ""
		}
	}
	if compressed || toml.Unmarshal(c.contents[registriesFile], &conf) != nil {
		return conf, fmt.Errorf("failed decoding %s of %s as TOML", registriesFile, c.name)
	}
	return conf, nil
}

// byScope keeps the last of the entries that have one key.
func (c registriesConf) byScope() map[string]registry {
	entries := map[string]registry{}
	for _, entry := range c.Registries {
		entries[cmp.Or(entry.Prefix, entry.Location)] = entry
	}
	return entries
}

// safeRegistriesChange says that the daemon only reloads CRI-O for the change, and does not drain.
func safeRegistriesChange(oldConfig, nextConfig *config) (bool, error) {
	old, err := readRegistries(oldConfig)
	if err != nil {
		return false, err
	}
	next, err := readRegistries(nextConfig)
	if err != nil {
		return false, err
	}
	if len(next.Search) < len(old.Search) || !slices.Equal(old.Search, next.Search[:len(old.Search)]) {
		return false, nil
	}
	left := old.byScope()
	for scope, entry := range next.byScope() {
		safe := safeAddition(entry)
		if before, existed := left[scope]; existed {
			safe = reflect.DeepEqual(before, entry) || safeEdit(before, entry)
		}
		if !safe {
			return false, nil
		}
		delete(left, scope)
	}
	return len(left) == 0, nil
}

func safeAddition(entry registry) bool {
	if len(entry.Mirrors) == 0 {
		return entry.DigestOnly
	}
	return !slices.ContainsFunc(entry.Mirrors, func(mirror endpoint) bool { return mirror.PullFrom != digestOnly })
}

func safeEdit(old, next registry) bool {
	if old.Prefix != next.Prefix || old.Location != next.Location || old.Blocked != next.Blocked || old.Insecure != next.Insecure {
		return false
	}
	for _, mirror := range old.Mirrors {
		if _, kept := next.firstMirrorAt(mirror.Location); !kept {
			return false
		}
	}
	for _, mirror := range next.Mirrors {
		harmless := next.DigestOnly
		if before, existed := old.firstMirrorAt(mirror.Location); existed {
			harmless = before.PullFrom == mirror.PullFrom
		}
		if !harmless && mirror.PullFrom != digestOnly {
			return false
		}
	}
	return true
}

func (r registry) firstMirrorAt(location string) (endpoint, bool) {
	for _, mirror := range r.Mirrors {
		if mirror.Location == location {
			return mirror, true
		}
	}
	return endpoint{}, false
}
