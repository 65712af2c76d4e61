package mco

import kubeletv1beta1 "k8s.io/kubelet/config/v1beta1"

// Modelled is the name of the default release.
const Modelled = defaultRelease

// Extensions are the OS extensions of the default release.
var Extensions = DefaultRelease().Merge.Extensions

// CgroupArguments are the kernel arguments that the built-in pools get.
var CgroupArguments = []string{"systemd.unified_cgroup_hierarchy=1", `cgroup_no_v1="all"`}

// DropNewerKubeletFields clears the fields that our kubelet library has and the
// modelled release lacks, and names those that were set.
func DropNewerKubeletFields(config *kubeletv1beta1.KubeletConfiguration) (dropped []string) {
	if len(config.TLSCurvePreferences) > 0 {
		dropped = append(dropped, "tlsCurvePreferences")
	}
	if config.MemoryReservationPolicy != "" {
		dropped = append(dropped, "memoryReservationPolicy")
	}
	config.TLSCurvePreferences, config.MemoryReservationPolicy = nil, ""
	return dropped
}
