package diff

import (
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/render"
	"github.com/poolsync/poolsync/render/withhold"
)

// Compare says what a node does to go from one rendered MachineConfig to
// another, under the disruption policy of the MachineConfiguration among the
// objects. The changes name paths, and hold neither contents nor sources.
func Compare(before, after *mcfgv1.MachineConfig, objects []*decl.Object) (*Difference, error) {
	return Configs(before, after, objects, nil)
}

// Describe gives the decoded difference of two rendered MachineConfigs, safe to
// show and to store. It shows only text that r vouches for, and other versions
// of the files that only controllers set in r.
func Describe(before, after *mcfgv1.MachineConfig, r *render.Result) string {
	cover := withhold.NewFilterForVariants(r, nil)
	difference, err := Configs(before, after, r.Objects, cover)
	switch {
	case err != nil:
		return cover.Secrets.Redact(err.Error()) + "\n"
	case len(difference.Changes) == 0 && before.Name != after.Name:
		return "the same files and units, in another order\n"
	}
	return cover.Secrets.Redact(difference.Text())
}
