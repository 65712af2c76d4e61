package render

import (
	"bytes"
	"slices"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/render/merge"
)

// IrreconcilableFindings is [merge.Refusals] for a pool's new render. Each error
// stands at a MachineConfig that brings the change, or at the pool if none does.
func IrreconcilableFindings(old *mcfgv1.MachineConfig, pool *PoolRender, objects []*decl.Object) decl.Findings {
	from := merge.Parsed{FIPS: old.Spec.FIPS, Ignition: pool.Ignition}
	if !bytes.Equal(old.Spec.Config.Raw, pool.Rendered.Spec.Config.Raw) {
		from.Ignition = merge.DecodeRendered(old)
	}
	var findings decl.Findings
	for _, refusal := range merge.Refusals(from, merge.Parsed{FIPS: pool.Rendered.Spec.FIPS, Ignition: pool.Ignition}, objects) {
		message := refusal.Message + ", so pool " + pool.Object.Name + " would degrade"
		before := len(findings)
		for _, input := range culprits(refusal, pool.Inputs) {
			findings = append(findings, merge.Subject(input).Finding(decl.Error, decl.CodeIrreconcilable, message, refusal.Fix, refusal.FieldOf(input)...))
		}
		if len(findings) == before {
			subject := decl.Find(objects, decl.Ref{Kind: decl.KindPool, Name: pool.Object.Name})
			findings = append(findings, subject.Finding(decl.Error, decl.CodeIrreconcilable, message, refusal.Fix))
		}
	}
	return findings
}

// culprits blames the declarations alone if any has a part in the change.
func culprits(refusal merge.Refusal, inputs []*merge.Input) []*merge.Input {
	involved := slices.DeleteFunc(slices.Clone(inputs), func(input *merge.Input) bool { return refusal.FieldOf(input) == nil })
	if declared := slices.DeleteFunc(slices.Clone(involved), func(input *merge.Input) bool { return input.Class != merge.DeclaredInput }); len(declared) > 0 {
		return declared
	}
	return involved
}
