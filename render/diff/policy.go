package diff

import (
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"strings"

	operatorv1 "github.com/openshift/api/operator/v1"

	"github.com/poolsync/poolsync/internal/decl"
)

// RegistriesPath is the one file whose cost depends on what changed in it.
const RegistriesPath = "/etc/containers/registries.conf"

// Policy is a cluster's node disruption policy over the defaults.
type Policy struct {
	files map[string]Cost
	units map[string]Cost
	users Cost
	// ownRegistries is set when the cluster has replaced the rules for registries.conf.
	ownRegistries bool
}

var (
	free       = Cost{Action: None}
	reloadCRIO = Cost{Reload, []string{"reload crio.service"}}

	defaultFiles = map[string]Cost{
		"/var/lib/kubelet/config.json":                            free,
		"/etc/nmstate/openshift":                                  free,
		"/etc/containers/policy.json":                             reloadCRIO,
		"/etc/containers/registries.d":                            reloadCRIO,
		"/etc/crio/policies":                                      reloadCRIO,
		"/etc/machine-config-daemon/no-reboot/containers-gpg.pub": reloadCRIO,
		RegistriesPath:                                            reloadCRIO,

		"/etc/pki/ca-trust/source/anchors/openshift-config-user-ca-bundle.crt": {Restart, []string{"restart coreos-update-ca-trust.service", "restart crio.service"}},
		"/etc/pki/ca-trust/source/anchors/iri-root-ca.crt":                     {Restart, []string{"restart coreos-update-ca-trust.service"}},

		"/etc/kubernetes/credential-providers":                                                 {Restart, []string{"restart kubelet.service"}},
		"/etc/systemd/system/kubelet.service.d/40-kubelet-crio-image-credential-provider.conf": {Restart, []string{"reload systemd", "restart kubelet.service"}},

		"/etc/iri-registry":                     {Restart, []string{"restart iri-registry.service"}},
		"/usr/local/bin/load-registry-image.sh": {Restart, []string{"restart iri-registry.service"}},
	}
	defaultUnits = map[string]Cost{
		"iri-registry.service": {Restart, []string{"reload systemd", "restart iri-registry.service"}},
	}
)

// newPolicy reads the policy from the MachineConfiguration among the objects.
func newPolicy(objects []*decl.Object) (*Policy, error) {
	policy := &Policy{files: maps.Clone(defaultFiles), units: maps.Clone(defaultUnits), users: free}
	for _, object := range objects {
		if object.Kind != decl.KindMachineConfiguration || object.Name != "cluster" {
			continue
		}
		var configuration struct {
			Spec struct {
				Policy operatorv1.NodeDisruptionPolicyConfig `json:"nodeDisruptionPolicy"`
			} `json:"spec"`
		}
		if err := json.Unmarshal(object.JSON, &configuration); err != nil {
			return nil, fmt.Errorf("reading the node disruption policy of %s: %w", object.Ref, err)
		}
		policy.add(configuration.Spec.Policy)
	}
	return policy, nil
}

func (p *Policy) add(config operatorv1.NodeDisruptionPolicyConfig) {
	for _, file := range config.Files {
		p.files[file.Path] = ofActions(file.Actions)
		p.ownRegistries = p.ownRegistries || file.Path == RegistriesPath
	}
	for _, unit := range config.Units {
		p.units[string(unit.Name)] = ofActions(unit.Actions)
	}
	if len(config.SSHKey.Actions) > 0 {
		p.users = ofActions(config.SSHKey.Actions)
	}
}

func ofActions(actions []operatorv1.NodeDisruptionPolicySpecAction) Cost {
	if len(actions) == 0 {
		return Cost{Action: Reboot}
	}
	total := free
	step := func(action Action, text string) {
		total = Cost{Max(total.Action, action), append(total.Steps, text)}
	}
	for _, action := range actions {
		switch {
		case action.Type == operatorv1.NoneSpecAction:
		case action.Type == operatorv1.DrainSpecAction:
			total.Action = Drain
		case action.Type == operatorv1.DaemonReloadSpecAction:
			step(Reload, "reload systemd")
		case action.Type == operatorv1.ReloadSpecAction && action.Reload != nil:
			step(Reload, "reload "+string(action.Reload.ServiceName))
		case action.Type == operatorv1.RestartSpecAction && action.Restart != nil:
			step(Restart, "restart "+string(action.Restart.ServiceName))
		default:
			return Cost{Action: Reboot}
		}
	}
	return total
}

// File gives the cost of changing a file: that of the longest path in the
// policy that is the file or a directory above it.
func (p *Policy) File(name string) Cost {
	longest, found := -1, Cost{Action: Reboot}
	for prefix, cost := range p.files {
		inside := name == prefix || strings.HasPrefix(path.Clean(name), strings.TrimSuffix(prefix, "/")+"/")
		if inside && len(prefix) > longest {
			longest, found = len(prefix), cost
		}
	}
	return found
}

// Inspects says whether a change to the file also drains if UnsafeRegistries objects.
func (p *Policy) Inspects(name string) bool { return name == RegistriesPath && !p.ownRegistries }

// Unit gives the cost of changing a unit or its drop-ins.
func (p *Policy) Unit(name string) Cost {
	if cost, found := p.units[name]; found {
		return cost
	}
	return Cost{Action: Reboot}
}

// Users gives the cost of changing SSH keys or a password.
func (p *Policy) Users() Cost { return p.users }

// strictest gives the policy under which every change reboots.
func strictest() *Policy { return &Policy{users: Cost{Action: Reboot}, ownRegistries: true} }
