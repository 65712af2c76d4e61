package configs

import (
	"encoding/json"
	"regexp"
	"strings"

	"github.com/poolsync/poolsync/render/internal/model"
)

var (
	renderedName = regexp.MustCompile(`^rendered-.+-[0-9a-f]{32}$`)
	baseName     = regexp.MustCompile(`^(00-(master|worker|arbiter)|01-(master|worker|arbiter)-(kubelet|container-runtime))$`)
)

// Version gives the build of the controller that made a MachineConfig, or "".
func Version(object *model.Object) string {
	if object.Kind != model.KindMachineConfig {
		return ""
	}
	return object.Annotations[model.ControllerVersionAnnotation]
}

// IsRendered is true of a pool's merged MachineConfig.
func IsRendered(object *model.Object) bool {
	return object.Kind == model.KindMachineConfig && strings.HasPrefix(object.Name, "rendered-") &&
		(Version(object) != "" || renderedName.MatchString(object.Name) && object.Labels[model.RoleLabel] == "")
}

// IsBase is true of a MachineConfig that a controller made from templates.
func IsBase(object *model.Object) bool {
	return Version(object) != "" && (baseName.MatchString(object.Name) || Owner(object).Kind == model.KindControllerConfig)
}

// IsStockBase is true of a base that the stock controller made, or that took
// the place of one and so carries its version.
func IsStockBase(object *model.Object) bool {
	return IsBase(object) && Version(object) != model.OwnVersion
}

// Owner names the first owner of an object. It is zero if there is none.
func Owner(object *model.Object) model.Ref {
	var owned struct {
		Metadata struct {
			Owners []model.Ref `json:"ownerReferences"`
		} `json:"metadata"`
	}
	if json.Unmarshal(object.JSON, &owned) != nil || len(owned.Metadata.Owners) == 0 {
		return model.Ref{}
	}
	return owned.Metadata.Owners[0]
}
