package check

import (
	"slices"

	configv1 "github.com/openshift/api/config/v1"

	"github.com/poolsync/poolsync/internal/decl"
)

func init() { onCluster(checkFeatureSet) }

func checkFeatureSet(c *cluster) {
	featureSet := func(o *decl.Object) configv1.FeatureSet { return decoded[configv1.FeatureGate](o).Spec.FeatureSet }
	for _, o := range c.declaredOfKind(decl.KindFeatureGate) {
		set := featureSet(o)
		permanent := set == configv1.TechPreviewNoUpgrade || set == configv1.DevPreviewNoUpgrade || set == configv1.CustomNoUpgrade
		alreadyOn := slices.ContainsFunc(ofKind(c.facts.Objects, decl.KindFeatureGate), func(live *decl.Object) bool { return featureSet(live) == set })
		if permanent && !alreadyOn {
			c.report(decl.CodeOneWay, o, specField.with("featureSet"),
				"featureSet "+string(set)+" can never be switched off and blocks upgrades, so reverting the commit will not undo it; poolsync itself never applies a FeatureGate",
				"use it only on a cluster that can be thrown away")
		}
	}
}
