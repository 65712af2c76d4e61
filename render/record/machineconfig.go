package record

import (
	"fmt"
	"slices"

	igntypes "github.com/coreos/ignition/v2/config/v3_5/types"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/ignition"
	"github.com/poolsync/poolsync/internal/mco"
	"github.com/poolsync/poolsync/render/withhold"
)

// renderAnnotations are those that a render reads or writes.
var renderAnnotations = []string{
	mco.ControllerVersionAnnotation, mco.OperatorPrefix + "generated-by-version", mco.ReleaseVersionAnnotation,
	mco.OSImageOverriddenAnnotation, mco.SuffixAnnotation,
}

// manifest is an object with no more metadata than a render needs.
type manifest struct {
	APIVersion string   `json:"apiVersion"`
	Kind       string   `json:"kind"`
	Metadata   metadata `json:"metadata"`
	Spec       any      `json:"spec,omitempty"`
	Status     any      `json:"status,omitempty"`
}

type metadata struct {
	Annotations map[string]string `json:"annotations,omitempty"`
	Labels      map[string]string `json:"labels,omitempty"`
	Name        string            `json:"name"`
	Namespace   string            `json:"namespace,omitempty"`
	Owners      []owner           `json:"ownerReferences,omitempty"`
}

// owner is an owner reference without the UID, which differs on each cluster.
type owner struct {
	APIVersion         string `json:"apiVersion"`
	BlockOwnerDeletion *bool  `json:"blockOwnerDeletion,omitempty"`
	Controller         *bool  `json:"controller,omitempty"`
	Kind               string `json:"kind"`
	Name               string `json:"name"`
}

func newManifest(kindName string, meta metav1.ObjectMeta, spec any) manifest {
	kind, _ := decl.KindNamed(kindName)
	m := manifest{APIVersion: kind.APIVersion(), Kind: kindName, Spec: spec}
	m.Metadata = metadata{Name: meta.Name, Namespace: meta.Namespace, Labels: meta.Labels, Annotations: meta.Annotations}
	for _, o := range meta.OwnerReferences {
		m.Metadata.Owners = append(m.Metadata.Owners, owner{o.APIVersion, o.BlockOwnerDeletion, o.Controller, o.Kind, o.Name})
	}
	return m
}

// machineConfigYAML gives a MachineConfig with its secrets withheld. Its
// Ignition config, which may be nil, is written at the current spec.
func machineConfigYAML(config *mcfgv1.MachineConfig, parsed *igntypes.Config, filter *withhold.Filter) ([]byte, error) {
	spec := filter.Spec(config.Spec)
	if parsed != nil {
		spec.Config.Raw = ignition.Encode(filter.Config(parsed))
	}
	// A list that is empty in memory is missing once stored, or the reverse.
	spec.KernelArguments = append([]string{}, spec.KernelArguments...)
	spec.Extensions = append([]string{}, spec.Extensions...)
	m := newManifest(decl.KindMachineConfig, config.ObjectMeta, spec)
	m.Metadata.Annotations = only(config.Annotations, func(key string) bool { return slices.Contains(renderAnnotations, key) })
	data, err := toYAML(m)
	if err != nil {
		return nil, fmt.Errorf("writing MachineConfig/%s: %w", config.Name, err)
	}
	return data, nil
}

// only gives the entries whose keys are kept, or nil if there are none.
func only[V any](all map[string]V, keep func(key string) bool) map[string]V {
	var kept map[string]V
	for key, value := range all {
		if keep(key) {
			if kept == nil {
				kept = map[string]V{}
			}
			kept[key] = value
		}
	}
	return kept
}
