// Package release holds what differs from one OpenShift release to another.
package release

import (
	"regexp"
	"strconv"
	"strings"

	kubeletv1beta1 "k8s.io/kubelet/config/v1beta1"

	"github.com/poolsync/poolsync/render/internal/model"
)

// Modelled is the release whose bytes a render gives.
const Modelled = "4.22"

const modelledMinor = 22

// Extensions are the OS extensions of the modelled release.
var Extensions = []string{"ipsec", "kerberos", "kernel-devel", "sandboxed-containers", "sysstat", "two-node-ha", "usbguard"}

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

// older lists what releases up to a minor version do otherwise, the newest first.
var older = []struct {
	upTo        int
	differences string
}{
	{21, "kubelet fields and reserved cgroups, extra image stores, the list of extensions"},
	{20, "a psi=0 kernel argument, the choice of OS image, swap settings, node sizing"},
	{18, "Ignition 3.4, inherited compression, cgroup v1, image policies"},
}

const newer = "kubelet fields, OS streams, file modes of old Ignition specs, TLS ciphers, node sizing"

var majorMinor = regexp.MustCompile(`^v?(\d{1,4})\.(\d{1,4})\b`)

// Check warns of a cluster whose release is not the modelled one. A development
// build, which calls itself 0.0.1, says nothing about its release.
func Check(controllerConfig *model.Object) model.Findings {
	match := majorMinor.FindStringSubmatch(controllerConfig.Annotations[model.ReleaseVersionAnnotation])
	if match == nil || match[1] == "0" || match[1]+"."+match[2] == Modelled {
		return nil
	}
	major, _ := strconv.Atoi(match[1])
	minor, _ := strconv.Atoi(match[2])
	differences := []string{newer}
	if major < 4 || major == 4 && minor < modelledMinor {
		differences = nil
		for _, row := range older {
			if major < 4 || minor <= row.upTo {
				differences = append(differences, row.differences)
			}
		}
	}
	return model.Findings{controllerConfig.Finding(model.Warning, "other-release",
		"the cluster runs OpenShift "+match[1]+"."+match[2]+" and poolsync renders as "+Modelled+
			" does, so rendered names may differ from the cluster's; the releases differ in "+strings.Join(differences, ", "),
		"read previews as close, not exact; alongside mode shows the stock render for approval where it differs",
		"metadata", "annotations", model.ReleaseVersionAnnotation)}
}
