package mco

import mcfgv1 "github.com/openshift/api/machineconfiguration/v1"

// Upgrades says whether two rendered MachineConfigs differ in their release, or in the OS image
// that comes with it. An image that a MachineConfig sets is not the release's.
func Upgrades(from, to *mcfgv1.MachineConfig) bool {
	overridden := from.Annotations[OSImageOverriddenAnnotation] != "" || to.Annotations[OSImageOverriddenAnnotation] != ""
	otherImage := !overridden && from.Spec.OSImageURL != to.Spec.OSImageURL
	return otherImage || from.Annotations[ReleaseVersionAnnotation] != to.Annotations[ReleaseVersionAnnotation]
}
