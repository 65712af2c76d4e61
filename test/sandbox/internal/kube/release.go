package kube

import "fmt"

// The operator's namespace, and the name of its controller and of the ControllerConfig.
const (
	OperatorNamespace = "openshift-machine-config-operator"
	Controller        = "machine-config-controller"
)

// ReleaseVersion is the annotation of a ControllerConfig and of a rendered MachineConfig that names the release.
const ReleaseVersion = Prefix + "release-image-version"

// AwaitsRelease is in a pool's RenderDegraded message while the controller is newer than its ControllerConfig.
const AwaitsRelease = "the ControllerConfig is not yet that of release"

// Release is the second number of an OpenShift 4 version: 20 for 4.20.
type Release int

// DefaultRelease is that of a cluster that does not say.
const DefaultRelease Release = 22

// ReleaseOf reads a version such as "4.20.35". 5.0 is 4.23 by another name.
func ReleaseOf(version string) Release {
	var major, minor int
	_, _ = fmt.Sscanf(version, "%d.%d", &major, &minor) // Anything else is a development build.
	switch major {
	case 4:
		return Release(minor)
	case 5:
		return Release(23 + minor)
	default:
		return DefaultRelease
	}
}

// RunningRelease gives the release that a cluster's ControllerConfig names.
func RunningRelease[T Object](controllerConfigs *Cache[T]) Release {
	for _, config := range controllerConfigs.List() {
		if config.GetName() == Controller {
			return ReleaseOf(config.GetAnnotations()[ReleaseVersion])
		}
	}
	return DefaultRelease
}
