package check

import (
	"fmt"
	"slices"
	"strings"

	configv1 "github.com/openshift/api/config/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/document"
	"github.com/poolsync/poolsync/render/check/schema"
)

func init() {
	onObject("", checkSchema)
	onObject("", checkSelectors)
}

const maxObjectSize = 1536 << 10

func checkSize(s *subject) {
	s.report(decl.CodeObjectTooLarge, nil, fmt.Sprintf("the object takes %d KiB, and a cluster stores at most 1536 KiB", len(s.JSON)>>10),
		"compress large files, or ship them in an image")
}

// gateState says whether a cluster has the gates that widen a kind's schema.
type gateState byte

const (
	gatesOff gateState = iota
	gatesOn
	gatesUnknown
)

func (c *cluster) gateState(kind string) gateState {
	widening := schema.Gates(kind)
	if len(widening) == 0 {
		return gatesOff
	}
	for _, o := range append(ofKind(c.facts.Objects, decl.KindFeatureGate), c.declaredOfKind(decl.KindFeatureGate)...) {
		gate := decoded[configv1.FeatureGate](o)
		if set := gate.Spec.FeatureSet; set == configv1.TechPreviewNoUpgrade || set == configv1.DevPreviewNoUpgrade || set == configv1.CustomNoUpgrade {
			return gatesOn
		}
		for _, version := range gate.Status.FeatureGates {
			if slices.ContainsFunc(version.Enabled, func(on configv1.FeatureGateAttributes) bool { return slices.Contains(widening, string(on.Name)) }) {
				return gatesOn
			}
		}
	}
	// An input that describes a whole cluster often lists only the gates that the render reads.
	if c.facts.Source == decl.FromDefaults || c.facts.Source == decl.FromInput {
		return gatesUnknown
	}
	return gatesOff
}

func checkSchema(s *subject) {
	kind, _ := decl.KindNamed(s.Kind)
	violations := schema.Validate(kind, s.value, s.gates == gatesOn)
	if len(violations) > 0 && s.gates == gatesUnknown {
		standard := violations
		violations = schema.Validate(kind, s.value, true)
		for _, v := range standard {
			if !slices.ContainsFunc(violations, func(also schema.Violation) bool { return slices.Equal(also.Field, v.Field) }) {
				s.report(decl.CodeNeedsFeatureGate, v.Field, document.FieldName(v.Field)+" is refused unless the cluster has a feature gate on ("+strings.Join(schema.Gates(s.Kind), ", ")+")",
					"remove it, or check against the cluster's facts")
			}
		}
	}
	for _, v := range violations {
		code := decl.CodeSchema
		if v.Unknown {
			code = decl.CodeUnknownField
		}
		s.report(code, v.Field, v.Message, v.Fix)
	}
}

func checkSelectors(s *subject) {
	for _, name := range []string{"machineConfigSelector", "nodeSelector", "machineConfigPoolSelector"} {
		var selector metav1.LabelSelector
		if at := specField.with(name); get[any](s, at) != nil && s.decodeField(at, &selector) {
			incomplete := slices.ContainsFunc(selector.MatchExpressions, func(term metav1.LabelSelectorRequirement) bool {
				return term.Key == "" || term.Operator == "" // which the schema refuses
			})
			if _, err := metav1.LabelSelectorAsSelector(&selector); err != nil && !incomplete {
				s.report(decl.CodeInvalidSelector, at, "spec."+name+" is not valid, so the controllers fail on it: "+err.Error(),
					"use In or NotIn with values, or Exists or DoesNotExist without")
			}
		}
	}
}
