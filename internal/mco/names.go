// Package mco holds what OpenShift has fixed: the Machine Config Operator's names and annotations,
// the roles of pools, and what differs from one release to another.
package mco

// OperatorPrefix starts the names of the operator's labels and annotations.
const OperatorPrefix = "machineconfiguration.openshift.io/"

// The operator's labels and annotations.
const (
	RoleLabel    = OperatorPrefix + "role"
	BuiltInLabel = OperatorPrefix + "mco-built-in"

	ControllerVersionAnnotation = OperatorPrefix + "generated-by-controller-version"
	ReleaseVersionAnnotation    = OperatorPrefix + "release-image-version"
	OSImageOverriddenAnnotation = OperatorPrefix + "os-image-url-overridden"
	SuffixAnnotation            = OperatorPrefix + "mc-name-suffix"
)

// The names that the operator gives a meaning.
const (
	ControllerConfigName = "machine-config-controller"
	SingletonName        = "cluster"
)

// OwnVersion is the generated-by-controller-version of what poolsync makes on
// a cluster that never had a stock base.
const OwnVersion = "poolsync"
