package check

import (
	"slices"

	configv1 "github.com/openshift/api/config/v1"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/document"
	"github.com/poolsync/poolsync/internal/mco"
	"github.com/poolsync/poolsync/render/check/schema"
)

func init() {
	onCluster(checkFeatureSet)
	onCluster(checkServedKinds)
	onCluster(checkGatedFields)
	onCluster(checkPKIGate)
}

// pkiGate is read only by the API server.
const pkiGate = "SigstoreImageVerificationPKI"

func checkFeatureSet(c *cluster) {
	featureSet := func(o *decl.Object) configv1.FeatureSet { return decoded[configv1.FeatureGate](o).Spec.FeatureSet }
	for _, o := range c.declaredOfKind(decl.KindFeatureGate) {
		set := featureSet(o)
		alreadyOn := slices.ContainsFunc(ofKind(c.facts.Objects, decl.KindFeatureGate), func(live *decl.Object) bool { return featureSet(live) == set })
		if mco.IsPreview(set) && !alreadyOn {
			c.report(decl.CodeOneWay, o, specField.with("featureSet"),
				"featureSet "+string(set)+" can never be switched off and blocks upgrades, so reverting the commit will not undo it; poolsync itself never applies a FeatureGate",
				"use it only on a cluster that can be thrown away")
		}
	}
}

func (c *cluster) release() *mco.Release {
	if declared := c.isDeclared[decl.Ref{Kind: decl.KindControllerConfig, Name: mco.ControllerConfigName}]; declared != nil {
		return c.facts.Release(declared)
	}
	return c.facts.Release()
}

// hasGateOn says whether a FeatureGate, live or declared, has a gate on or chooses a preview.
func (c *cluster) hasGateOn(gate string) bool {
	isWanted := func(on configv1.FeatureGateAttributes) bool { return string(on.Name) == gate }
	for _, o := range slices.Concat(ofKind(c.facts.Objects, decl.KindFeatureGate), c.declaredOfKind(decl.KindFeatureGate)) {
		featureGate := decoded[configv1.FeatureGate](o)
		isListed := slices.ContainsFunc(featureGate.Status.FeatureGates, func(entry configv1.FeatureGateDetails) bool {
			return slices.ContainsFunc(entry.Enabled, isWanted)
		})
		if isListed || mco.IsPreview(featureGate.Spec.FeatureSet) {
			return true
		}
	}
	return false
}

// lacks says why the cluster's API server does not have what a gate brings, or gives "".
func (c *cluster) lacks(gate string) string {
	switch {
	case !c.release().Knows(gate):
		return "on OpenShift " + c.release().Name
	case c.release().Gates[gate] || c.hasGateOn(gate):
		return ""
	}
	return "on OpenShift " + c.release().Name + " while the feature gate " + gate + " is off"
}

func (c *cluster) mendRelease() string {
	if c.facts.Source == decl.FromDefaults {
		return "remove it; if the cluster runs another release or has the gate on, give --release or its facts"
	}
	return "remove it until the cluster has the feature"
}

func checkServedKinds(c *cluster) {
	for _, kind := range decl.Kinds {
		if kind.Gate == "" || kind.ReadOnly {
			continue
		}
		served := kind.ResourceIn(c.release()).GroupVersion().String()
		for _, o := range c.declaredOfKind(kind.Name) {
			if why := c.lacks(kind.Gate); why != "" {
				c.report(decl.CodeNotServed, o, field{"kind"}, "the API server has no kind "+kind.Name+" "+why, c.mendRelease())
			} else if given := decoded[struct{ APIVersion string }](o).APIVersion; given != served {
				c.report(decl.CodeNotServed, o, field{"apiVersion"},
					"apiVersion is "+given+", and OpenShift "+c.release().Name+" serves "+kind.Name+" only as "+served, "write apiVersion: "+served)
			}
		}
	}
}

func checkGatedFields(c *cluster) {
	for _, gated := range schema.GatedFields {
		for _, o := range c.declaredOfKind(gated.Kind) {
			if document.Get[any](*decoded[any](o), gated.Field...) == nil {
				continue
			}
			if why := c.lacks(gated.Gate); why != "" {
				c.report(decl.CodeUnknownField, o, gated.Field,
					document.FieldName(gated.Field)+" is not a field of the kind "+o.Kind+" "+why+", so the API server refuses the object", c.mendRelease())
			}
		}
	}
}

// checkPKIGate leaves a release with no PKI at all to the render.
func checkPKIGate(c *cluster) {
	if c.release().API.TakesPKI || c.release().Images.PKI == mco.NoPKI || c.hasGateOn(pkiGate) {
		return
	}
	at := specField.with("policy", "rootOfTrust", "policyType")
	for _, o := range slices.Concat(c.declaredOfKind(decl.KindClusterImagePolicy), c.declaredOfKind(decl.KindImagePolicy)) {
		if document.Get[string](*decoded[any](o), at...) == string(configv1.PKIRootOfTrust) {
			c.report(decl.CodeSchema, o, at, document.FieldName(at)+" is PKI, which the API server of OpenShift "+c.release().Name+
				" refuses while the feature gate "+pkiGate+" is off", "use PublicKey or FulcioCAWithRekor")
		}
	}
}
