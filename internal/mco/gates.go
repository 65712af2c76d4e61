package mco

import (
	"maps"
	"slices"

	configv1 "github.com/openshift/api/config/v1"
)

// The feature gates that change a render.
const (
	ImagePolicies         = "SigstoreImageVerification"
	AdditionalStores      = "AdditionalStorageConfig"
	IrreconcilableWaivers = "IrreconcilableMachineConfig"
	CredentialProviders   = "CRIOCredentialProviderConfig"
	InternalRegistry      = "NoRegistryClusterInstall"
	OSStreams             = "OSStreams"
)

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

// Status gives the gates as a FeatureGate lists them for a version.
func (g Gates) Status(version string) configv1.FeatureGateDetails {
	details := configv1.FeatureGateDetails{Version: version, Enabled: []configv1.FeatureGateAttributes{}, Disabled: []configv1.FeatureGateAttributes{}}
	for _, name := range slices.Sorted(maps.Keys(g)) {
		gate := configv1.FeatureGateAttributes{Name: configv1.FeatureGateName(name)}
		if g[name] {
			details.Enabled = append(details.Enabled, gate)
		} else {
			details.Disabled = append(details.Disabled, gate)
		}
	}
	return details
}

// IsPreview says whether a feature set switches preview gates on, for good: such a cluster cannot be upgraded.
func IsPreview(set configv1.FeatureSet) bool {
	return set == configv1.TechPreviewNoUpgrade || set == configv1.DevPreviewNoUpgrade || set == configv1.CustomNoUpgrade
}
