package diff

import (
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"

	"github.com/poolsync/poolsync/render"
	"github.com/poolsync/poolsync/render/withhold"
)

// Describe gives the decoded difference of two rendered MachineConfigs, safe to
// show and to store. It shows only text that r vouches for, and other versions
// of the files that only controllers set in r.
func Describe(before, after *mcfgv1.MachineConfig, r *render.Result) string {
	filter := withhold.NewFilterForVariants(r, nil)
	difference, err := compare(before, after, DaemonOf(r), filter)
	switch {
	case err != nil:
		return filter.Secrets.Redact(err.Error()) + "\n"
	case len(difference.Changes) == 0 && before.Name != after.Name:
		return "the same files and units, in another order\n"
	}
	return filter.Secrets.Redact(difference.Text())
}
