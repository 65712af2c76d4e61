package decl

import (
	"slices"
	"strings"

	"github.com/poolsync/poolsync/internal/mco"
)

// Other is an object of a kind that no render reads, but that can change nodes all the same.
// What it does to them is not known, so a change of one has no price.
type Other struct {
	// Ref.Kind is not unique here: a v1 Node is not the config Node.
	Ref
	APIVersion string
	// Route says how it reaches the nodes, as the end of a sentence about it.
	Route string
	// JSON is the whole object with sorted keys, so that equal objects have equal bytes.
	JSON   []byte
	Origin Origin
	// Priced says that declarations carry the cost of its coming and going. Only that of an edit is not known.
	Priced bool
	// Policy is the ACM policy that holds it, if one does.
	Policy Ref
}

// Group gives the API group, which is empty for the core kinds.
func (o *Other) Group() string { return groupOf(o.APIVersion) }

func groupOf(apiVersion string) string {
	group, _, found := strings.Cut(apiVersion, "/")
	if !found {
		return ""
	}
	return group
}

const (
	intoBase        = "the operator writes it into the base MachineConfigs"
	throughACM      = "it becomes policies that ACM applies"
	throughSRIOV    = "the SR-IOV Network Operator applies it, and may drain and reboot"
	remediates      = "the Compliance Operator may apply remediations for it, which are MachineConfigs"
	makesConfigs    = "its operator may make a MachineConfig from it"
	configNamespace = "openshift-config"
)

// routes is keyed by group and kind.
var routes = map[string]string{
	"/Node": "its labels decide which pool the node is in",

	"machineconfiguration.openshift.io/MachineOSConfig":      "it has the cluster build an OS image for a pool",
	"machineconfiguration.openshift.io/MachineOSBuild":       "it has the cluster build an OS image for a pool",
	"machineconfiguration.openshift.io/PinnedImageSet":       "the node daemon pulls and pins its images",
	"machineconfiguration.openshift.io/OSImageStream":        "it sets the OS images of the pools",
	"machineconfiguration.openshift.io/InternalReleaseImage": "the operator makes MachineConfigs from it",

	"config.openshift.io/Proxy":                        intoBase,
	"config.openshift.io/Infrastructure":               intoBase,
	"config.openshift.io/DNS":                          intoBase,
	"config.openshift.io/Network":                      intoBase,
	"config.openshift.io/ClusterVersion":               "it can start an upgrade",
	"config.openshift.io/CRIOCredentialProviderConfig": "the operator makes MachineConfigs from it",
	"operator.openshift.io/Network":                    "the Cluster Network Operator makes MachineConfigs for IPsec and for a new MTU",

	"performance.openshift.io/PerformanceProfile": "the Node Tuning Operator makes a MachineConfig and a KubeletConfig from it, and poolsync reads only the version v2",
	"tuned.openshift.io/Tuned":                    "the Node Tuning Operator applies it if it lands in the namespace " + mco.TuningNamespace + ", and poolsync reads it only if it says so",
	"nmstate.io/NodeNetworkConfigurationPolicy":   "the NMState Operator applies it",

	"sriovnetwork.openshift.io/SriovNetworkNodePolicy": throughSRIOV,
	"sriovnetwork.openshift.io/SriovNetworkPoolConfig": throughSRIOV,
	"sriovnetwork.openshift.io/SriovOperatorConfig":    throughSRIOV,

	"kataconfiguration.openshift.io/KataConfig":                         makesConfigs,
	"nodetopology.openshift.io/NUMAResourcesOperator":                   makesConfigs,
	"nodeobservability.olm.openshift.io/NodeObservabilityMachineConfig": makesConfigs,
	"kmm.sigs.x-k8s.io/BootModuleConfig":                                makesConfigs,

	"compliance.openshift.io/ComplianceRemediation": remediates,
	"compliance.openshift.io/ComplianceSuite":       remediates,
	"compliance.openshift.io/ScanSetting":           remediates,
	"compliance.openshift.io/ScanSettingBinding":    remediates,

	"ran.openshift.io/PolicyGenTemplate":                throughACM,
	"policy.open-cluster-management.io/PolicyGenerator": throughACM,
}

// clusterWideGroups are those of our kinds and of the routes in which no kind but ImagePolicy has a namespace.
var clusterWideGroups = []string{
	machineConfigV1.Group, configV1.Group, operatorV1.Group, performanceV2.Group,
	"nmstate.io", "kataconfiguration.openshift.io", "nodetopology.openshift.io", "nodeobservability.olm.openshift.io",
}

// MayHaveNamespace is false for an object that is known to belong to the whole cluster.
func MayHaveNamespace(apiVersion, kind string) bool {
	return kind == KindImagePolicy || !slices.Contains(clusterWideGroups, groupOf(apiVersion))
}

// RouteOf says how an object that no render reads changes nodes, or gives "" if it is not known to.
func RouteOf(apiVersion string, ref Ref) string {
	group := groupOf(apiVersion)
	if group != "" || ref.Namespace != configNamespace {
		return routes[group+"/"+ref.Kind]
	}
	switch ref.Kind + "/" + ref.Name {
	case "Secret/pull-secret", "ConfigMap/user-ca-bundle", "ConfigMap/cloud-provider-config":
		return intoBase
	}
	return ""
}
