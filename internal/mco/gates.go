package mco

import configv1 "github.com/openshift/api/config/v1"

// The feature gates that change a render.
const (
	ImagePolicies         = "SigstoreImageVerification"
	AdditionalStores      = "AdditionalStorageConfig"
	IrreconcilableWaivers = "IrreconcilableMachineConfig"
)

// UnmodelledGates are the preview gates whose effect a render leaves out.
var UnmodelledGates = []struct{ Gate, Effect string }{
	{"CRIOCredentialProviderConfig", "adds a MachineConfig to each pool"},
	{"NoRegistryClusterInstall", "adds MachineConfigs and pull secret entries"},
	{"OSStreams", "takes the OS images from a registry"},
}

// Gates says which feature gates are on. One that is not listed is off.
type Gates map[string]bool

// GatesOf gives the gates of one version, or nil if the status lists none for it.
func GatesOf(featureGate *configv1.FeatureGate, version string) Gates {
	for _, entry := range featureGate.Status.FeatureGates {
		if entry.Version != version {
			continue
		}
		gates := Gates{}
		for _, gate := range entry.Disabled {
			gates[string(gate.Name)] = false
		}
		for _, gate := range entry.Enabled {
			gates[string(gate.Name)] = true
		}
		return gates
	}
	return nil
}

// DefaultGates gives the gates that matter to a render as a new cluster has them.
func DefaultGates(version string) configv1.FeatureGateDetails {
	details := configv1.FeatureGateDetails{
		Version:  version,
		Enabled:  []configv1.FeatureGateAttributes{{Name: ImagePolicies}},
		Disabled: []configv1.FeatureGateAttributes{{Name: AdditionalStores}, {Name: IrreconcilableWaivers}},
	}
	for _, preview := range UnmodelledGates {
		details.Disabled = append(details.Disabled, configv1.FeatureGateAttributes{Name: configv1.FeatureGateName(preview.Gate)})
	}
	return details
}
