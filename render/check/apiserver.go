package check

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/document"
	"github.com/poolsync/poolsync/internal/mco"
	"github.com/poolsync/poolsync/render/check/schema"
	"github.com/poolsync/poolsync/render/generate"
)

func init() {
	onObject("", checkSchema)
	onObject("", checkSelectors)
}

const maxObjectSize = generate.MaxConfigBytes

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

// apiServer is what an object's own checks know of its cluster.
type apiServer struct {
	release *mco.Release
	gates   gateState
}

// key tells servers apart that may judge an object differently.
func (a apiServer) key() []byte { return append([]byte(a.release.Name), byte(a.gates)) }

func (c *cluster) apiServer(kind string) apiServer {
	server, widening := apiServer{release: c.release()}, schema.Gates(kind)
	switch {
	case len(widening) == 0:
	case slices.ContainsFunc(widening, c.hasGateOn):
		server.gates = gatesOn
	case c.facts.Source == decl.FromDefaults || c.facts.Source == decl.FromInput:
		// An input that describes a whole cluster often lists only the gates that the render reads.
		server.gates = gatesUnknown
	}
	return server
}

func checkSchema(s *subject) {
	kind := decl.KindOf(s.Ref)
	violations := schema.Validate(s.server.release, kind, s.value, s.server.gates == gatesOn)
	if len(violations) > 0 && s.server.gates == gatesUnknown {
		standard := violations
		violations = schema.Validate(s.server.release, kind, s.value, true)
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
		at := specField.with(name)
		if fits := s.decodeField(at, &selector); fits && get[any](s, at) != nil {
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
