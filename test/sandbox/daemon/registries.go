package daemon

import (
	"cmp"
	"slices"

	"github.com/BurntSushi/toml"
)

const digestOnly = "digest-only"

type registriesConf struct {
	Search     []string   `toml:"unqualified-search-registries"`
	Registries []registry `toml:"registry"`
}

type registry struct {
	Prefix     string   `toml:"prefix"`
	Location   string   `toml:"location"`
	Blocked    bool     `toml:"blocked"`
	Insecure   bool     `toml:"insecure"`
	DigestOnly bool     `toml:"mirror-by-digest-only"`
	Mirrors    []mirror `toml:"mirror"`
}

type mirror struct {
	Location string `toml:"location"`
	PullFrom string `toml:"pull-from-mirror"`
}

// safeRegistriesChange says that no running pod could get another image after the change.
func safeRegistriesChange(oldText, nextText []byte) bool {
	var old, next registriesConf
	if toml.Unmarshal(oldText, &old) != nil || toml.Unmarshal(nextText, &next) != nil {
		return false
	}
	if len(next.Search) < len(old.Search) || !slices.Equal(old.Search, next.Search[:len(old.Search)]) {
		return false
	}
	left := map[string]registry{}
	for _, entry := range old.Registries {
		left[cmp.Or(entry.Prefix, entry.Location)] = entry
	}
	for _, entry := range next.Registries {
		scope := cmp.Or(entry.Prefix, entry.Location)
		before, existed := left[scope]
		delete(left, scope)
		if existed && !safeEdit(before, entry) || !existed && !safeAddition(entry) {
			return false
		}
	}
	return len(left) == 0
}

func safeAddition(entry registry) bool {
	if len(entry.Mirrors) == 0 {
		return entry.DigestOnly
	}
	return !slices.ContainsFunc(entry.Mirrors, func(m mirror) bool { return m.PullFrom != digestOnly })
}

func safeEdit(old, next registry) bool {
	if old.Prefix != next.Prefix || old.Location != next.Location || old.Blocked != next.Blocked || old.Insecure != next.Insecure {
		return false
	}
	left := map[string]mirror{}
	for _, m := range old.Mirrors {
		left[m.Location] = m
	}
	for _, m := range next.Mirrors {
		before, existed := left[m.Location]
		delete(left, m.Location)
		harmless := m.PullFrom == digestOnly || existed && m == before || !existed && next.DigestOnly
		if !harmless {
			return false
		}
	}
	return len(left) == 0
}
