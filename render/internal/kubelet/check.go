package kubelet

import (
	"fmt"
	"strings"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	"k8s.io/kubelet/config/v1beta1"

	"github.com/poolsync/poolsync/render/internal/model"
	"github.com/poolsync/poolsync/render/internal/release"
	"github.com/poolsync/poolsync/render/internal/scene"
)

const highestLogLevel = 10

// check finds what the operator refuses in a KubeletConfig, whatever its pools.
func check(object *scene.Typed[mcfgv1.KubeletConfig]) model.Findings {
	var findings model.Findings
	spec := &object.Value.Spec
	if level := spec.LogLevel; level != nil && (*level < 0 || *level > highestLogLevel) {
		findings = append(findings, object.Finding(model.Error, "kubelet-log-level",
			fmt.Sprintf("spec.logLevel is %d, which is out of range", *level), "use 0 to 10", "spec", "logLevel"))
	}
	given, err := decodeGiven(spec)
	if err != nil {
		return append(findings, scene.Undecodable[v1beta1.KubeletConfiguration](object.Object, givenJSON(spec), err, "spec", "kubeletConfig"))
	}
	findings = append(findings, checkReservedFields(object.Object, given)...)
	if spec.AutoSizingReserved != nil && *spec.AutoSizingReserved && len(given.SystemReserved) > 0 {
		findings = append(findings, object.Finding(model.Error, "kubelet-conflict",
			"spec.autoSizingReserved is true and spec.kubeletConfig.systemReserved is set, and they exclude each other",
			"remove one of the two", "spec", "autoSizingReserved"))
	}
	if cgroupsDiffer(given) {
		findings = append(findings, object.Finding(model.Error, "kubelet-conflict",
			"spec.kubeletConfig: "+errCgroupsDiffer.Error(), "give both the same value", "spec", "kubeletConfig", "systemReservedCgroup"))
	}
	for _, field := range release.DropNewerKubeletFields(given) {
		findings = append(findings, object.Finding(model.Warning, "kubelet-field-too-new",
			"spec.kubeletConfig."+field+" is unknown to OpenShift "+release.Modelled+", so it reaches no node",
			"remove it until the cluster runs a release that has it", "spec", "kubeletConfig", field))
	}
	return findings
}

func checkReservedFields(object *model.Object, given *v1beta1.KubeletConfiguration) model.Findings {
	var findings model.Findings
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
			findings = append(findings, object.Finding(model.Error, "kubelet-reserved-field",
				field+" is the operator's to set, and it refuses a KubeletConfig that does", reserved.fix, strings.Split(field, ".")...))
		}
	}
	return findings
}
