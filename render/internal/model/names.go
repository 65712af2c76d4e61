package model

const operatorPrefix = "machineconfiguration.openshift.io/"

// The operator's labels and annotations.
const (
	RoleLabel    = operatorPrefix + "role"
	BuiltInLabel = operatorPrefix + "mco-built-in"

	ControllerVersionAnnotation = operatorPrefix + "generated-by-controller-version"
	ReleaseVersionAnnotation    = operatorPrefix + "release-image-version"
	OSImageOverriddenAnnotation = operatorPrefix + "os-image-url-overridden"
	SuffixAnnotation            = operatorPrefix + "mc-name-suffix"
)

// The names that the operator gives a meaning.
const (
	MasterPool  = "master"
	WorkerPool  = "worker"
	ArbiterPool = "arbiter"

	ControllerConfigName = "machine-config-controller"
	SingletonName        = "cluster"
)

// OwnVersion is the generated-by-controller-version of what poolsync makes on
// a cluster that never had a stock base.
const OwnVersion = "poolsync"
