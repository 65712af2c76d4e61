package merge

import (
	"encoding/json"
	"errors"
	"strings"

	configv1 "github.com/openshift/api/config/v1"
	operatorv1 "github.com/openshift/api/operator/v1"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/mco"
)

// Subject gives the object that a finding about an input stands at.
func Subject(input *Input) *decl.Object {
	if input.Class == DeclaredInput || input.Class == ForeignInput {
		return input.Causes[0]
	}
	return &decl.Object{Ref: decl.Ref{Kind: decl.KindMachineConfig, Name: input.Config.Name}}
}

// waivedSections names the storage sections that the cluster lets differ.
func waivedSections(objects []*decl.Object) map[string]bool {
	var featureGate configv1.FeatureGate
	var configuration operatorv1.MachineConfiguration
	read := func(kind string, into any) error {
		return json.Unmarshal(decl.Find(objects, decl.Ref{Kind: kind, Name: mco.SingletonName}).JSON, into)
	}
	if err := errors.Join(read(decl.KindFeatureGate, &featureGate), read(decl.KindMachineConfiguration, &configuration)); err != nil {
		return nil
	}
	version := decl.Find(objects, decl.Ref{Kind: decl.KindControllerConfig, Name: mco.ControllerConfigName}).Annotations[mco.ReleaseVersionAnnotation]
	if !mco.GatesOf(&featureGate, version)[mco.IrreconcilableWaivers] || !mco.ReleaseOf(version).Knows(mco.IrreconcilableWaivers) {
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
