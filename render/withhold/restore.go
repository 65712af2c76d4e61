package withhold

import (
	"encoding/json"
	"regexp"
	"strings"

	igntypes "github.com/coreos/ignition/v2/config/v3_5/types"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/ignition"
	"github.com/poolsync/poolsync/render"
	"github.com/poolsync/poolsync/render/merge"
)

var digests = regexp.MustCompile(decl.Withheld + `:[0-9a-f]{32}`)

// Restore makes a recorded config comparable with a render, which holds what the record withholds.
// newest is the record of that render. What the config has as newest does, digests included, is
// taken from the render. The result holds secrets.
func (f *Filter) Restore(recorded, newest *mcfgv1.MachineConfig, pool *render.PoolRender) *mcfgv1.MachineConfig {
	// Where another tool applies Git, the record takes its objects for others', and withholds all of them.
	everything := &Filter{Secrets: f.Secrets}
	return everything.restore(f.restore(recorded, newest, pool), newest, pool)
}

func (f *Filter) restore(recorded, newest *mcfgv1.MachineConfig, pool *render.PoolRender) *mcfgv1.MachineConfig {
	config, latest := merge.DecodeRendered(recorded), merge.DecodeRendered(newest)
	whole, shown := pool.Ignition, f.Config(pool.Ignition)
	config.Storage.Files = restored(config.Storage.Files, latest.Storage.Files, whole.Storage.Files, shown.Storage.Files)
	config.Storage.Luks = restored(config.Storage.Luks, latest.Storage.Luks, whole.Storage.Luks, shown.Storage.Luks)
	config.Systemd.Units = restored(config.Systemd.Units, latest.Systemd.Units, whole.Systemd.Units, shown.Systemd.Units)
	config.Passwd.Users = restored(config.Passwd.Users, latest.Passwd.Users, whole.Passwd.Users, shown.Passwd.Users)
	config.Passwd.Groups = restored(config.Passwd.Groups, latest.Passwd.Groups, whole.Passwd.Groups, shown.Passwd.Groups)
	config.KernelArguments = restored([]igntypes.KernelArguments{config.KernelArguments}, []igntypes.KernelArguments{latest.KernelArguments},
		[]igntypes.KernelArguments{whole.KernelArguments}, []igntypes.KernelArguments{shown.KernelArguments})[0]

	result := *recorded
	result.Spec.Config.Raw = ignition.Encode(config)
	spec := pool.Rendered.Spec
	result.Spec.KernelArguments = restored(recorded.Spec.KernelArguments, newest.Spec.KernelArguments, spec.KernelArguments, f.Spec(spec).KernelArguments)
	return &result
}

// restored replaces the entries of a recorded list. shown is whole, entry for entry, as the record would have it.
func restored[T any](recorded, newest, whole, shown []T) []T {
	text := func(entry T) string {
		data, _ := json.Marshal(entry) // Ignition's types always encode
		return string(data)
	}
	// Entries that read alike once withheld, as two arguments of one name do, are paired in order.
	originals := map[string][]T{}
	for i, entry := range shown {
		if encoded := text(entry); strings.Contains(encoded, decl.Withheld) {
			blank := digests.ReplaceAllString(encoded, decl.Withheld)
			originals[blank] = append(originals[blank], whole[i])
		}
	}
	byRecord := map[string]T{}
	for _, entry := range newest {
		encoded := text(entry)
		if !strings.Contains(encoded, decl.Withheld) {
			continue
		}
		blank := digests.ReplaceAllString(encoded, decl.Withheld)
		if left := originals[blank]; len(left) > 0 {
			byRecord[encoded], originals[blank] = left[0], left[1:]
		}
	}
	return each(recorded, func(entry T) T {
		if original, found := byRecord[text(entry)]; found {
			return original
		}
		return entry
	})
}
