package merge

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	configv1 "github.com/openshift/api/config/v1"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	operatorv1 "github.com/openshift/api/operator/v1"

	"github.com/poolsync/poolsync/render/internal/model"
	"github.com/poolsync/poolsync/render/internal/release"
)

// IrreconcilableFindings is Refusals for a pool's new render. Each error
// stands at a MachineConfig that brings the change, or at the pool if none does.
func IrreconcilableFindings(old *mcfgv1.MachineConfig, pool *model.Pool, objects []*model.Object) model.Findings {
	from := Parsed{old.Spec.FIPS, pool.Ignition}
	if !bytes.Equal(old.Spec.Config.Raw, pool.Rendered.Spec.Config.Raw) {
		from.Ignition = decodeRendered(old)
	}
	var findings model.Findings
	for _, refusal := range Refusals(from, Parsed{pool.Rendered.Spec.FIPS, pool.Ignition}, objects) {
		message := refusal.Message + ", so pool " + pool.Object.Name + " would degrade"
		before := len(findings)
		for _, input := range culprits(refusal, pool.Inputs) {
			findings = append(findings, Subject(input).Finding(model.Error, "irreconcilable", message, refusal.Fix, refusal.fieldOf(input)...))
		}
		if len(findings) == before {
			subject := find(objects, model.Ref{Kind: model.KindPool, Name: pool.Object.Name})
			findings = append(findings, subject.Finding(model.Error, "irreconcilable", message, refusal.Fix))
		}
	}
	return findings
}

// culprits blames the declarations alone if any has a part in the change.
func culprits(refusal Refusal, inputs []*model.Input) []*model.Input {
	involved := slices.DeleteFunc(slices.Clone(inputs), func(input *model.Input) bool { return refusal.fieldOf(input) == nil })
	if declared := slices.DeleteFunc(slices.Clone(involved), func(input *model.Input) bool { return input.Class != model.Declared }); len(declared) > 0 {
		return declared
	}
	return involved
}

// Subject gives the object that a finding about an input stands at.
func Subject(input *model.Input) *model.Object {
	if input.Class == model.Declared || input.Class == model.Foreign {
		return input.Causes[0]
	}
	return &model.Object{Ref: model.Ref{Kind: model.KindMachineConfig, Name: input.Config.Name}}
}

// find gives an object with no content if there is none.
func find(objects []*model.Object, ref model.Ref) *model.Object {
	if at := slices.IndexFunc(objects, func(o *model.Object) bool { return o.Ref == ref }); at >= 0 {
		return objects[at]
	}
	return &model.Object{Ref: ref}
}

// waivedSections names the storage sections that the cluster lets differ.
func waivedSections(objects []*model.Object) map[string]bool {
	var featureGate configv1.FeatureGate
	var configuration operatorv1.MachineConfiguration
	if json.Unmarshal(find(objects, model.Ref{Kind: model.KindFeatureGate, Name: model.SingletonName}).JSON, &featureGate) != nil ||
		json.Unmarshal(find(objects, model.Ref{Kind: model.KindMachineConfiguration, Name: model.SingletonName}).JSON, &configuration) != nil {
		return nil
	}
	version := find(objects, model.Ref{Kind: model.KindControllerConfig, Name: model.ControllerConfigName}).Annotations[model.ReleaseVersionAnnotation]
	if !release.GatesOf(&featureGate, version)[release.IrreconcilableWaivers] {
		return nil
	}
	waived := map[string]bool{}
	for _, section := range configuration.Spec.IrreconcilableValidationOverrides.Storage {
		switch name := strings.ToLower(string(section)); name {
		case "disks", "filesystems", "raid":
			waived["storage."+name] = true
		}
	}
	return waived
}
