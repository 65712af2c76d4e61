package generate

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/mco"
)

const modelledMinor = 22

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

// checkRelease warns of a cluster whose release is not the modelled one. A development
// build, which calls itself 0.0.1, says nothing about its release.
func checkRelease(controllerConfig *decl.Object) decl.Findings {
	match := majorMinor.FindStringSubmatch(controllerConfig.Annotations[mco.ReleaseVersionAnnotation])
	if match == nil || match[1] == "0" || match[1]+"."+match[2] == mco.Modelled {
		return nil
	}
	major, _ := strconv.Atoi(match[1])
	minor, _ := strconv.Atoi(match[2])
	differences := []string{newer}
	if major < 4 || (major == 4 && minor < modelledMinor) {
		differences = nil
		for _, row := range older {
			if major < 4 || minor <= row.upTo {
				differences = append(differences, row.differences)
			}
		}
	}
	return decl.Findings{controllerConfig.Finding(decl.Warning, decl.CodeOtherRelease,
		"the cluster runs OpenShift "+match[1]+"."+match[2]+" and poolsync renders as "+mco.Modelled+
			" does, so rendered names may differ from the cluster's; the releases differ in "+strings.Join(differences, ", "),
		"read previews as close, not exact; alongside mode shows the stock render for approval where it differs",
		"metadata", "annotations", mco.ReleaseVersionAnnotation)}
}

// checkGates warns of each gate that is on and not modelled.
func checkGates(gates mco.Gates, featureGate *decl.Object) decl.Findings {
	var findings decl.Findings
	for _, preview := range mco.UnmodelledGates {
		if gates[preview.Gate] {
			findings = append(findings, featureGate.Finding(decl.Warning, decl.CodeUnmodelledGate,
				"status.featureGates: the preview gate "+preview.Gate+" is on; it "+preview.Effect+
					", which poolsync does not model, so rendered names may differ from the cluster's",
				"read previews as close, not exact, and do not use direct mode on this cluster", "status", "featureGates"))
		}
	}
	return findings
}
