package templates

import (
	"errors"
	"slices"
	"strings"

	configv1 "github.com/openshift/api/config/v1"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"

	"github.com/poolsync/poolsync/internal/mco"
)

const baseOverlay = "_base"

// ErrNoPlatform says that the ControllerConfig does not say which overlays to use.
var ErrNoPlatform = errors.New("spec.infra.status.platformStatus.type names no platform")

// onPremNames are the platforms that serve their own API and ingress addresses.
var onPremNames = map[configv1.PlatformType]string{
	configv1.BareMetalPlatformType: "kni",
	configv1.OvirtPlatformType:     "ovirt",
	configv1.OpenStackPlatformType: "openstack",
	configv1.VSpherePlatformType:   "vsphere",
	configv1.NutanixPlatformType:   "nutanix",
}

// withOwnOverlay are the platforms that do not fall back to the overlay none.
var withOwnOverlay = []configv1.PlatformType{
	configv1.AWSPlatformType, configv1.AzurePlatformType, configv1.BareMetalPlatformType, configv1.GCPPlatformType,
	configv1.OpenStackPlatformType, configv1.LibvirtPlatformType, configv1.OvirtPlatformType, configv1.VSpherePlatformType,
	configv1.KubevirtPlatformType, configv1.PowerVSPlatformType, configv1.ExternalPlatformType, configv1.NutanixPlatformType,
}

// overlaysFor lists a cluster's overlays, the weakest first.
func overlaysFor(spec *mcfgv1.ControllerConfigSpec, rules mco.Base) ([]string, error) {
	status := platform(spec)
	if status.Type == "" || status.Type == baseOverlay {
		return nil, ErrNoPlatform
	}
	overlays := []string{baseOverlay}
	if onPremNames[status.Type] != "" {
		overlays = append(overlays, "on-prem")
	}
	if clusterHostedDNS(status) != nil && slices.Contains(rules.HostedDNS, status.Type) {
		overlays = append(overlays, "cloud-platform-alt-dns")
	}
	if slices.Contains(withOwnOverlay, status.Type) {
		overlays = append(overlays, strings.ToLower(string(status.Type)))
	} else {
		overlays = append(overlays, "none")
	}
	switch mode := topology(spec); {
	case mode == configv1.SingleReplicaTopologyMode:
		overlays = append(overlays, "sno")
	case mode == configv1.DualReplicaTopologyMode && rules.HasTwoNode:
		overlays = append(overlays, "two-node-with-fencing")
	}
	return overlays, nil
}

func platform(spec *mcfgv1.ControllerConfigSpec) *configv1.PlatformStatus {
	if spec == nil || spec.Infra == nil || spec.Infra.Status.PlatformStatus == nil {
		return &configv1.PlatformStatus{}
	}
	return spec.Infra.Status.PlatformStatus
}

func topology(spec *mcfgv1.ControllerConfigSpec) configv1.TopologyMode {
	if spec == nil || spec.Infra == nil {
		return ""
	}
	return spec.Infra.Status.ControlPlaneTopology
}

// clusterHostedDNS gives the load balancers of a cloud cluster that serves its
// own DNS, and nil for any other cluster.
func clusterHostedDNS(status *configv1.PlatformStatus) *configv1.CloudLoadBalancerIPs {
	var config *configv1.CloudLoadBalancerConfig
	switch {
	case status.Type == configv1.AWSPlatformType && status.AWS != nil:
		config = status.AWS.CloudLoadBalancerConfig
	case status.Type == configv1.GCPPlatformType && status.GCP != nil:
		config = status.GCP.CloudLoadBalancerConfig
	case status.Type == configv1.AzurePlatformType && status.Azure != nil:
		config = status.Azure.CloudLoadBalancerConfig
	}
	if config == nil || config.DNSType != configv1.ClusterHostedDNSType {
		return nil
	}
	return config.ClusterHosted
}

// onPremBlock is what the status blocks of the on-prem platforms have in common.
type onPremBlock struct {
	apiIPs, ingressIPs []string
	loadBalancer       configv1.PlatformLoadBalancerType
	dnsRecords         configv1.DNSRecordsType
}

// onPrem gives the block of the cluster's platform, or nil if there is none.
func onPrem(status *configv1.PlatformStatus) *onPremBlock {
	switch {
	case status.Type == configv1.BareMetalPlatformType && status.BareMetal != nil:
		s := status.BareMetal
		return &onPremBlock{s.APIServerInternalIPs, s.IngressIPs, balancerType(s.LoadBalancer), s.DNSRecordsType}
	case status.Type == configv1.OpenStackPlatformType && status.OpenStack != nil:
		s := status.OpenStack
		return &onPremBlock{s.APIServerInternalIPs, s.IngressIPs, balancerType(s.LoadBalancer), s.DNSRecordsType}
	case status.Type == configv1.VSpherePlatformType && status.VSphere != nil:
		s := status.VSphere
		return &onPremBlock{s.APIServerInternalIPs, s.IngressIPs, balancerType(s.LoadBalancer), s.DNSRecordsType}
	case status.Type == configv1.NutanixPlatformType && status.Nutanix != nil:
		s := status.Nutanix
		return &onPremBlock{s.APIServerInternalIPs, s.IngressIPs, balancerType(s.LoadBalancer), s.DNSRecordsType}
	case status.Type == configv1.OvirtPlatformType && status.Ovirt != nil:
		// The operator does not read oVirt's dnsRecordsType.
		s := status.Ovirt
		return &onPremBlock{s.APIServerInternalIPs, s.IngressIPs, balancerType(s.LoadBalancer), configv1.DNSRecordsTypeInternal}
	}
	return nil
}

type platformBalancer interface {
	configv1.BareMetalPlatformLoadBalancer | configv1.OpenStackPlatformLoadBalancer |
		configv1.VSpherePlatformLoadBalancer | configv1.NutanixPlatformLoadBalancer | configv1.OvirtPlatformLoadBalancer
}

func balancerType[T platformBalancer](balancer *T) configv1.PlatformLoadBalancerType {
	if balancer == nil {
		return configv1.LoadBalancerTypeOpenShiftManagedDefault
	}
	return configv1.BareMetalPlatformLoadBalancer(*balancer).Type
}
