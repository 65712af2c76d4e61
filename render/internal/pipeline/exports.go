package pipeline

import (
	"slices"

	"github.com/poolsync/poolsync/render/internal/configs"
	"github.com/poolsync/poolsync/render/internal/model"
)

// isWholeExport is true of the MachineConfigs that are never an ordinary input.
func isWholeExport(object *model.Object) bool {
	return configs.IsRendered(object) || configs.IsBase(object)
}

// dropSuperseded takes out the given MachineConfigs that a controller makes
// itself, and tells of those among the declarations.
func (r *run) dropSuperseded(declared []*model.Object) {
	names := map[string]bool{}
	for _, input := range slices.Concat(r.fresh, r.generated) {
		names[input.Config.Name] = true
	}
	isSuperseded := func(o *model.Object) bool { return o.Kind == model.KindMachineConfig && names[o.Name] }
	r.declared, r.objects = without(r.declared, isSuperseded), without(r.objects, isSuperseded)

	for _, object := range declared {
		switch {
		case isSuperseded(object) && configs.Version(object) == "":
			r.scene.Report(object.Finding(model.Warning, "generated-name",
				"metadata.name is that of a generated MachineConfig, which takes this one's place, so nothing in it reaches a node",
				"give it another name", "metadata", "name"))
		case configs.IsBase(object) && r.scene.Facts.Source == model.FromInput:
		case isSuperseded(object) || isWholeExport(object):
			r.scene.Report(object.Finding(model.Note, "exported-config",
				"this is a copy of what a controller makes; it is no declaration, and is never applied",
				"remove it from the repository", "metadata", "name"))
		}
	}
}
