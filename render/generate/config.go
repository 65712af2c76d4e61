package generate

import (
	"encoding/json"

	igntypes "github.com/coreos/ignition/v2/config/v3_5/types"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/ignition"
	"github.com/poolsync/poolsync/internal/mco"
	"github.com/poolsync/poolsync/render/merge"
)

// Content is an Ignition config with its JSON, which many pools may share.
type Content struct {
	config *igntypes.Config
	raw    []byte
}

func (run *Run) newContent(config *igntypes.Config) Content {
	return Content{config, ignition.EncodeAs(run.Release.Merge.Ignition, config)}
}

// Files gives the content that holds just these files.
func (run *Run) Files(files ...igntypes.File) Content {
	return run.newContent(&igntypes.Config{Ignition: igntypes.Ignition{Version: ignition.Version}, Storage: igntypes.Storage{Files: files}})
}

// RuntimeDropIn gives the text of a drop-in with one setting of CRI-O's runtime.
func RuntimeDropIn(setting string) []byte {
	return []byte("[crio]\n  [crio.runtime]\n    " + setting + "\n")
}

// Config describes a generated MachineConfig.
type Config struct {
	Name, Role string
	// Version is the generated-by-controller-version.
	Version string
	Content Content
	Owners  []metav1.OwnerReference
	Causes  []*decl.Object
}

// Input makes the MachineConfig.
func (c Config) Input() *merge.Input {
	config := NewMachineConfig(c.Name, c.Version)
	config.Labels = map[string]string{mco.RoleLabel: c.Role}
	config.OwnerReferences = c.Owners
	config.Spec.Config.Raw = c.Content.raw
	return &merge.Input{Class: merge.GeneratedInput, Config: config, Ignition: c.Content.config, Causes: c.Causes}
}

// NewMachineConfig gives an empty MachineConfig that a controller of that version made.
func NewMachineConfig(name, version string) *mcfgv1.MachineConfig {
	return &mcfgv1.MachineConfig{
		TypeMeta:   metav1.TypeMeta{APIVersion: mcfgv1.GroupVersion.String(), Kind: decl.KindMachineConfig},
		ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{mco.ControllerVersionAnnotation: version}},
	}
}

// OwnedBy gives an owner reference. Its UID is left for whoever applies it.
func (run *Run) OwnedBy(owner decl.Ref) []metav1.OwnerReference {
	apiVersion := decl.KindOf(owner).ResourceIn(run.Release).GroupVersion().String()
	return []metav1.OwnerReference{{APIVersion: apiVersion, Kind: owner.Kind, Name: owner.Name}}
}

// ControlledBy is OwnedBy for an owner that is the controller.
func (run *Run) ControlledBy(owner decl.Ref) []metav1.OwnerReference {
	owners := run.OwnedBy(owner)
	owners[0].Controller, owners[0].BlockOwnerDeletion = new(true), new(true)
	return owners
}

// AsObject gives one of the API's types as a cluster would report it.
func AsObject(value any) *decl.Object {
	raw, err := json.Marshal(value)
	if err != nil {
		panic(err) // The value is of our own making.
	}
	o, err := decl.NewObject(raw)
	if err != nil {
		panic(err)
	}
	return o
}
