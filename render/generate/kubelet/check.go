package kubelet

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kubelet/config/v1beta1"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/mco"
	"github.com/poolsync/poolsync/render/generate"
)

const highestLogLevel = 10

// check finds what the operator refuses in a KubeletConfig, before it is laid over any pool's defaults.
func check(run *generate.Run, object *target) decl.Findings {
	var findings decl.Findings
	spec, rules := &object.Value.Spec, run.Release.Kubelet
	if level := spec.LogLevel; level != nil && (*level < rules.LowestLogLevel || *level > highestLogLevel) {
		findings = append(findings, object.Finding(decl.Error, decl.CodeKubeletLogLevel,
			fmt.Sprintf("spec.logLevel is %d, which is out of range on OpenShift %s", *level, run.Release),
			fmt.Sprintf("use %d to %d", rules.LowestLogLevel, highestLogLevel), "spec", "logLevel"))
	}
	known, dropped := withoutUnknown(run.Release, givenJSON(spec))
	given, err := decodeGiven(run.Release, spec)
	if err != nil {
		return append(findings, generate.Undecodable[v1beta1.KubeletConfiguration](object.Object, known, err, "spec", "kubeletConfig"))
	}
	findings = append(findings, checkReservedFields(run, object, given)...)
	if spec.AutoSizingReserved != nil && *spec.AutoSizingReserved && len(given.SystemReserved) > 0 {
		findings = append(findings, object.Finding(decl.Error, decl.CodeKubeletConflict,
			"spec.autoSizingReserved is true and spec.kubeletConfig.systemReserved is set, and they exclude each other",
			"remove one of the two", "spec", "autoSizingReserved"))
	}
	if rules.SettlesCgroups && cgroupsDiffer(given) {
		findings = append(findings, object.Finding(decl.Error, decl.CodeKubeletConflict,
			"spec.kubeletConfig: "+errCgroupsDiffer.Error(), "give both the same value", "spec", "kubeletConfig", "systemReservedCgroup"))
	}
	for _, field := range dropped {
		findings = append(findings, object.Finding(decl.Warning, decl.CodeKubeletFieldTooNew,
			"spec.kubeletConfig."+field+" is unknown to OpenShift "+run.Release.Name+", so it reaches no node",
			"remove it until the cluster runs a release that has it", "spec", "kubeletConfig", field))
	}
	return findings
}

func checkReservedFields(run *generate.Run, object *target, given *v1beta1.KubeletConfiguration) decl.Findings {
	rules := run.Release.Kubelet
	// The operator looks for the text, so an empty value counts too.
	hidesStaticPods := rules.GuardsStaticPods && bytes.Contains(givenJSON(&object.Value.Spec), []byte(`"staticPodPath"`)) &&
		slices.ContainsFunc(object.Pools, func(pool string) bool { return isControlPlane(run, pool) })
	var findings decl.Findings
	for _, reserved := range []struct {
		field string
		isSet bool
		fix   string
	}{
		{"cgroupDriver", given.CgroupDriver != "", "remove it"},
		{"clusterDNS", len(given.ClusterDNS) > 0, "remove it; the address follows from the cluster's service network"},
		{"clusterDomain", given.ClusterDomain != "", "remove it"},
		{"failSwapOn", given.FailSwapOn != nil && !rules.AcceptsSwap, "remove it"},
		{"featureGates", len(given.FeatureGates) > 0, "remove it; gates come from the FeatureGate named cluster"},
		{"memorySwap.swapBehavior", given.MemorySwap.SwapBehavior != "" && !rules.AcceptsSwap, "remove it"},
		{"staticPodPath", given.StaticPodPath != "" || hidesStaticPods, "remove it"},
	} {
		if field := "spec.kubeletConfig." + reserved.field; reserved.isSet {
			findings = append(findings, object.Finding(decl.Error, decl.CodeKubeletReservedField,
				field+" is the operator's to set, and it refuses a KubeletConfig that does", reserved.fix, strings.Split(field, ".")...))
		}
	}
	return findings
}

// isControlPlane also knows a pool of another name that selects the control plane's nodes.
func isControlPlane(run *generate.Run, name string) bool {
	const masterLabel = "node-role.kubernetes.io/master"
	if mco.IsControlPlane(name) {
		return true
	}
	pool, err := generate.Unmarshal[mcfgv1.MachineConfigPool](run.Named(decl.KindPool, name).JSON)
	if err != nil || pool.Spec.NodeSelector == nil {
		return false
	}
	_, matchesLabel := pool.Spec.NodeSelector.MatchLabels[masterLabel]
	return matchesLabel || slices.ContainsFunc(pool.Spec.NodeSelector.MatchExpressions, func(term metav1.LabelSelectorRequirement) bool {
		return term.Key == masterLabel && (term.Operator == metav1.LabelSelectorOpExists || term.Operator == metav1.LabelSelectorOpIn)
	})
}
