package kubelet

import (
	"fmt"
	"strings"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	"k8s.io/kubelet/config/v1beta1"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/mco"
	"github.com/poolsync/poolsync/render/generate"
)

const highestLogLevel = 10

// check finds what the operator refuses in a KubeletConfig, whatever its pools.
func check(object *generate.Typed[mcfgv1.KubeletConfig]) decl.Findings {
	var findings decl.Findings
	spec := &object.Value.Spec
	if level := spec.LogLevel; level != nil && (*level < 0 || *level > highestLogLevel) {
		findings = append(findings, object.Finding(decl.Error, decl.CodeKubeletLogLevel,
			fmt.Sprintf("spec.logLevel is %d, which is out of range", *level), "use 0 to 10", "spec", "logLevel"))
	}
	given, err := decodeGiven(spec)
	if err != nil {
		return append(findings, generate.Undecodable[v1beta1.KubeletConfiguration](object.Object, givenJSON(spec), err, "spec", "kubeletConfig"))
	}
	findings = append(findings, checkReservedFields(object.Object, given)...)
	if spec.AutoSizingReserved != nil && *spec.AutoSizingReserved && len(given.SystemReserved) > 0 {
		findings = append(findings, object.Finding(decl.Error, decl.CodeKubeletConflict,
			"spec.autoSizingReserved is true and spec.kubeletConfig.systemReserved is set, and they exclude each other",
			"remove one of the two", "spec", "autoSizingReserved"))
	}
	if cgroupsDiffer(given) {
		findings = append(findings, object.Finding(decl.Error, decl.CodeKubeletConflict,
			"spec.kubeletConfig: "+errCgroupsDiffer.Error(), "give both the same value", "spec", "kubeletConfig", "systemReservedCgroup"))
	}
	for _, field := range mco.DropNewerKubeletFields(given) {
		findings = append(findings, object.Finding(decl.Warning, decl.CodeKubeletFieldTooNew,
			"spec.kubeletConfig."+field+" is unknown to OpenShift "+mco.Modelled+", so it reaches no node",
			"remove it until the cluster runs a release that has it", "spec", "kubeletConfig", field))
	}
	return findings
}

func checkReservedFields(object *decl.Object, given *v1beta1.KubeletConfiguration) decl.Findings {
	var findings decl.Findings
	for _, reserved := range []struct {
		field string
		isSet bool
		fix   string
	}{
		{"cgroupDriver", given.CgroupDriver != "", "remove it"},
		{"clusterDNS", len(given.ClusterDNS) > 0, "remove it; the address follows from the cluster's service network"},
		{"clusterDomain", given.ClusterDomain != "", "remove it"},
		{"failSwapOn", given.FailSwapOn != nil, "remove it"},
		{"featureGates", len(given.FeatureGates) > 0, "remove it; gates come from the FeatureGate named cluster"},
		{"memorySwap.swapBehavior", given.MemorySwap.SwapBehavior != "", "remove it"},
		{"staticPodPath", given.StaticPodPath != "", "remove it"},
	} {
		if field := "spec.kubeletConfig." + reserved.field; reserved.isSet {
			findings = append(findings, object.Finding(decl.Error, decl.CodeKubeletReservedField,
				field+" is the operator's to set, and it refuses a KubeletConfig that does", reserved.fix, strings.Split(field, ".")...))
		}
	}
	return findings
}
