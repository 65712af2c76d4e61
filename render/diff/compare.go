package diff

import (
	"fmt"

	igntypes "github.com/coreos/ignition/v2/config/v3_5/types"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"

	"github.com/poolsync/poolsync/internal/ignition"
	"github.com/poolsync/poolsync/render/withhold"
)

// version is one of the two rendered MachineConfigs of a comparison.
type version struct {
	Config   *mcfgv1.MachineConfig
	Ignition *igntypes.Config
	// Filter is nil if no contents are to be shown.
	Filter func() *withhold.Filter
}

type comparison struct {
	before, after version
	daemon        Daemon
	changes       []Change
	registries    registriesVerdict
}

func (c *comparison) shows() bool { return c.after.Filter != nil }

// run finds and prices the changes, and leaves them in the order in which they were found.
func (c *comparison) run() (changes []Change, disputed bool) {
	c.files()
	c.units()
	c.system()
	c.users()
	c.sections()
	c.refusals()
	disputed = c.price()
	return c.changes, disputed
}

// compare is Price, with the contents that the filter lets through if there is one.
func compare(before, after *mcfgv1.MachineConfig, daemon Daemon, filter *withhold.Filter) (*Difference, error) {
	c := comparison{before: version{Config: before}, after: version{Config: after}, daemon: daemon}
	for _, v := range []*version{&c.before, &c.after} {
		var err error
		if v.Ignition, err = Parse(v.Config); err != nil {
			return nil, err
		}
		if filter != nil {
			v.Filter = func() *withhold.Filter { return filter }
		}
	}
	difference := NewDifference(c.run())
	return &difference, nil
}

// Parse gives a MachineConfig's Ignition config, which is empty if it has none.
func Parse(config *mcfgv1.MachineConfig) (*igntypes.Config, error) {
	if len(config.Spec.Config.Raw) == 0 || string(config.Spec.Config.Raw) == "null" {
		return &igntypes.Config{}, nil
	}
	parsed, err := ignition.ParseMerged(config.Spec.Config.Raw)
	if err != nil {
		return nil, fmt.Errorf("reading MachineConfig/%s: %w", config.Name, err)
	}
	return parsed, nil
}
