package check_test

import (
	"slices"
	"testing"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/render"
	"github.com/poolsync/poolsync/test/tools"
)

// These are values that the kubelet judges before it looks at the machine.
func TestTheKubeletAgreesOnValues(t *testing.T) {
	tools.Find(t, "kubelet")
	for _, settings := range []string{
		"maxPods: 500, imageGCHighThresholdPercent: 70, imageGCLowThresholdPercent: 60, shutdownGracePeriod: 3m, shutdownGracePeriodCriticalPods: 1m",
		"topologyManagerPolicy: single-numa-node, reservedSystemCPUs: '0-1,8', containerLogMaxFiles: 2, cpuCFSQuotaPeriod: 100ms",
		"maxPods: -1",
		"imageGCHighThresholdPercent: 70",
		"shutdownGracePeriod: 1m, shutdownGracePeriodCriticalPods: 3m",
		"topologyManagerPolicy: single-numa",
		"reservedSystemCPUs: 0 1",
		"containerLogMaxFiles: 1",
		"serializeImagePulls: true, maxParallelImagePulls: 4",
		"imageMaximumGCAge: 1m",
	} {
		config := "MC_API\nkind: KubeletConfig\nmetadata: {name: a}\nspec: {machineConfigPoolSelector: {matchLabels: {POOL_LABEL/worker: ''}}, kubeletConfig: {" + settings + "}}\n"
		findings := evaluate(repository(config), render.DefaultFacts())
		theirs, output := tools.KubeletRefuses(t, "---\n{apiVersion: kubelet.config.k8s.io/v1beta1, kind: KubeletConfiguration, "+settings+"}", t.TempDir())
		if ours := slices.Contains(codes(findings), decl.CodeKubeletValue); ours != theirs {
			t.Errorf("%s: we say %v, and the kubelet %s", settings, findings, output)
		}
	}
}
