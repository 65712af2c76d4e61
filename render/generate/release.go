package generate

import (
	"fmt"
	"strings"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/mco"
	"github.com/poolsync/poolsync/internal/memo"
)

// Acts says whether a gate is on, and means something to the release.
func (run *Run) Acts(gate string) bool { return run.Gates[gate] && run.Release.Knows(gate) }

// GateIsOff warns of a field that does nothing, since its gate does not act.
func (run *Run) GateIsOff(gate string, object *decl.Object, field ...string) decl.Finding {
	reason := "while the feature gate " + gate + " is off"
	if !run.Release.Knows(gate) {
		reason = "on OpenShift " + run.Release.Name + ", which lacks the feature " + gate
	}
	return object.Finding(decl.Warning, decl.CodeGateIsOff, strings.Join(field, ".")+" reaches no node "+reason,
		"remove it, or use a cluster that has the gate on", field...)
}

// KeyOf is [memo.KeyOf] for a function of the release too. One cache serves clusters of all releases.
func (run *Run) KeyOf(function string, arguments ...[]byte) memo.Key {
	return memo.KeyOf(function+" of "+run.Release.Name, arguments...)
}

// checkRelease doubts a render for a release whose bytes are not known.
func (run *Run) checkRelease(controllerConfig *decl.Object) {
	if run.Release.Knowledge == mco.Exact {
		return
	}
	exact := mco.ExactReleases()
	reason := fmt.Sprintf("the cluster runs OpenShift %s, and poolsync renders exactly only as %s to %s do", run.Release, exact[0], exact[len(exact)-1])
	run.Doubt(reason, controllerConfig.Finding(decl.Warning, decl.CodeOtherRelease, reason+", so rendered names are provisional and direct mode applies nothing",
		"read previews as close, not exact, and leave the rendering to the cluster's own controller", "metadata", "annotations", mco.ReleaseVersionAnnotation))
}

// checkInternalRegistry doubts a base from templates beside an InternalReleaseImage, which
// adds to the pull secret. The gate alone does nothing, and a cluster's own base has the additions.
func (run *Run) checkInternalRegistry() {
	for _, object := range run.Objects(decl.KindMachineConfig) {
		if ControllerVersion(object) != "" && strings.HasSuffix(object.Name, "-internalreleaseimage") && run.Acts(mco.InternalRegistry) {
			const reason = "the cluster has an InternalReleaseImage, whose entries in the pull secret a base from templates lacks"
			run.Doubt(reason, object.Finding(decl.Warning, decl.CodeUnmodelledGate, reason+" (feature gate "+mco.InternalRegistry+")",
				"leave out --templates, so that the cluster's own base is used", "metadata", "name"))
			return
		}
	}
}
