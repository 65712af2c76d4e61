package merge

import (
	"slices"
	"strings"

	igntypes "github.com/coreos/ignition/v2/config/v3_5/types"

	"github.com/poolsync/poolsync/internal/ignition"
)

// checkValidity is needed because valid configs can merge into an invalid one.
func (c *comparison) checkValidity() {
	for _, problem := range ignition.Validate(spoilable(c.new)) {
		section := strings.Join(problem.Field[:min(2, len(problem.Field))], ".")
		refusal := Refusal{Section: section, Path: problem.Entry, Message: "the merged config is not valid Ignition: " + problem.Message, Fix: problem.Fix}
		switch section {
		case "storage.directories":
			refuse(c, refusal, func(c *igntypes.Config) []igntypes.Directory { return c.Storage.Directories },
				func(d igntypes.Directory) bool { return d.Path == problem.Entry })
		case "storage.links":
			refuse(c, refusal, func(c *igntypes.Config) []igntypes.Link { return c.Storage.Links },
				func(l igntypes.Link) bool { return l.Path == problem.Entry })
		default:
			refuse(c, refusal, filesOf, func(f igntypes.File) bool { return section == "storage.files" && f.Path == problem.Entry })
		}
	}
}

// spoilable leaves out the files and units that no merge can have made invalid.
// Each was valid in its own MachineConfig, and they are nearly all of the work.
func spoilable(merged *igntypes.Config) *igntypes.Config {
	const unitDir = "/etc/systemd/system/"
	config := *merged
	config.Storage.Files, config.Systemd.Units = nil, nil
	underUnitDir := map[string]bool{}
	for _, file := range merged.Storage.Files {
		rest, mayClash := strings.CutPrefix(file.Path, unitDir)
		if mayClash {
			unit, _, _ := strings.Cut(rest, ".d/")
			underUnitDir[unit], underUnitDir[rest] = true, true
		}
		if mayClash || len(merged.Storage.Links) > 0 || hasMixedFields(file) {
			config.Storage.Files = append(config.Storage.Files, file)
		}
	}
	allUnits := len(merged.Storage.Links)+len(merged.Storage.Directories) > 0
	config.Systemd.Units = slices.DeleteFunc(slices.Clone(merged.Systemd.Units), func(unit igntypes.Unit) bool {
		return !allUnits && !underUnitDir[unit.Name]
	})
	return &config
}

// hasMixedFields is true if fields from different MachineConfigs may not go together.
func hasMixedFields(file igntypes.File) bool {
	hasTwoUsers := file.User.ID != nil && file.User.Name != nil
	hasTwoGroups := file.Group.ID != nil && file.Group.Name != nil
	return file.Contents.Source == nil || len(file.Contents.HTTPHeaders) > 0 || hasTwoUsers || hasTwoGroups
}
