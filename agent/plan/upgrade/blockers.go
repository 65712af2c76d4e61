package upgrade

import (
	"bytes"
	"slices"
	"strings"

	configv1 "github.com/openshift/api/config/v1"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/mco"
	"github.com/poolsync/poolsync/render/generate"
)

// checkStart finds what keeps any upgrade from starting or finishing.
func (f *forecaster) checkStart() {
	for _, object := range slices.Concat(f.present.Declarations.Objects, f.present.Facts.Objects) {
		if object.Kind != decl.KindFeatureGate {
			continue
		}
		if gate, _ := generate.Unmarshal[configv1.FeatureGate](object.JSON); mco.IsPreview(gate.Spec.FeatureSet) {
			f.Findings = append(f.Findings, object.Finding(decl.Error, decl.CodeUpgradeBlocked,
				"spec.featureSet is "+string(gate.Spec.FeatureSet)+", and a cluster with preview gates cannot be upgraded to another release",
				"install a new cluster", "spec", "featureSet"))
			break
		}
	}
	if f.present.Result == nil {
		return
	}
	for _, pool := range f.present.Result.Pools {
		if f.isStopped(pool) && mco.IsRequiredForUpgrade(pool.Object) {
			f.Findings = append(f.Findings, f.find(decl.KindPool, pool.Object.Name).Finding(decl.Error, decl.CodeUpgradeBlocked,
				"the pool is paused, and an upgrade cannot finish until it has rolled", "unpause it before the upgrade", "spec", "paused"))
		}
	}
	isObserved := f.present.Facts.Source == decl.FromCluster || f.present.Facts.Source == decl.FromBranch
	if isObserved && f.present.Facts.Stock == nil {
		f.note("If poolsync renders this cluster in direct mode, hand it back first: an upgrade needs the stock controller.")
	}
}

// checkArrival finds what the operator asks for before it lets a cluster move to a release.
func (f *forecaster) checkArrival(s *stage) {
	asks := s.release.Arrival
	for _, object := range s.ofKind(decl.KindClusterImagePolicy) {
		if object.Name == asks.OwnImagePolicy {
			f.Findings = append(f.Findings, object.Finding(decl.Error, decl.CodeUpgradeBlocked,
				"metadata.name blocks the upgrade to "+s.release.Name+", which brings a ClusterImagePolicy named "+object.Name+" of its own",
				"give yours another name", "metadata", "name"))
		}
	}
	for _, object := range s.ofKind(decl.KindImageDigestMirrorSet, decl.KindImageContentSourcePolicy) {
		// It is no error, since no commit can mend it, and whether it was given cannot be seen from here.
		if asks.AsksForMirroredSignatures && bytes.Contains(object.JSON, []byte(`"source"`)) {
			f.Findings = append(f.Findings, object.Finding(decl.Warning, decl.CodeUpgradeAcknowledgement,
				"a digest mirror blocks the upgrade to "+s.release.Name+" until an administrator acknowledges that the mirrors hold the release's signatures",
				"mirror the signatures with the images, and give the acknowledgement that oc adm upgrade asks for", "spec"))
		}
	}
}

// reportErrors reports each error once, under the first release that has it.
func (f *forecaster) reportErrors(s *stage) {
	earlier := slices.Clone(f.Findings)
	for _, finding := range s.findings {
		if finding.Severity != decl.Error || hasFault(earlier, finding) {
			continue
		}
		if hasFault(f.present.Findings, finding) {
			finding.Message += "; that is so today, and on " + s.release.Name
		} else {
			finding.Message += "; that is new in " + s.release.Name
		}
		f.Findings = append(f.Findings, finding)
	}
}

// noteMendedErrors tells of today's errors that no release on the way has.
func (f *forecaster) noteMendedErrors() {
	for _, finding := range f.present.Findings {
		if finding.Severity == decl.Error && !hasFault(f.Findings, finding) {
			f.note("These declarations have errors on %s that %s does not have, so the agent applies none of them before the upgrade. poolsync check lists them.",
				f.From, f.Steps[0])
		}
	}
}

// hasFault looks for an error about the same field, however a release words it.
func hasFault(findings decl.Findings, wanted decl.Finding) bool {
	subject := func(finding decl.Finding) string {
		word, _, _ := strings.Cut(finding.Message, " ")
		return word
	}
	return slices.ContainsFunc(findings, func(other decl.Finding) bool {
		isAtSamePlace := other.Object == wanted.Object && other.File == wanted.File && other.Line == wanted.Line
		return other.Severity == decl.Error && other.Code == wanted.Code && isAtSamePlace && subject(other) == subject(wanted)
	})
}
