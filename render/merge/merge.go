// Package merge folds a pool's MachineConfigs into one, names the result, and
// finds the changes that a running node cannot take.
package merge

import (
	"cmp"
	"crypto/md5"
	"encoding/hex"
	"slices"

	igntypes "github.com/coreos/ignition/v2/config/v3_5/types"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"

	"github.com/poolsync/poolsync/internal/ignition"
	"github.com/poolsync/poolsync/internal/mco"
	"github.com/poolsync/poolsync/render/merge/mcyaml"
)

// The kernel types.
const (
	DefaultKernel  = "default"
	RealtimeKernel = "realtime"
	Kernel64kPages = "64k-pages"
)

// Order compares MachineConfigs in merge order: the worker role's, then all
// others, each by name.
func Order(a, b *Input) int {
	if IsWorkers(a) != IsWorkers(b) {
		if IsWorkers(a) {
			return -1
		}
		return 1
	}
	return cmp.Compare(a.Config.Name, b.Config.Name)
}

// IsWorkers is true of the MachineConfigs that are merged first.
func IsWorkers(input *Input) bool {
	return input.Config.Labels[mco.RoleLabel] == mco.WorkerPool
}

// Rules are those parts of a merge that depend on the cluster.
type Rules struct {
	mco.Merge
	// CountsGeneratedImages lets the OS images of what a controller made count like any others.
	CountsGeneratedImages bool
}

// CountsForImages says whether an input's OS images have any effect.
func (r Rules) CountsForImages(input *Input) bool {
	return r.CountsGeneratedImages || input.Config.Annotations[mco.ControllerVersionAnnotation] == ""
}

// OSImages are the images of an operating system.
type OSImages struct{ OS, Extensions string }

// Merger is a merge under way.
type Merger struct {
	rules Rules
	fold  fold
	spec  mcfgv1.MachineConfigSpec
}

// NewMerger gives one that has merged nothing.
func NewMerger(rules Rules) *Merger {
	return &Merger{rules: rules, fold: fold{inheritsCompression: rules.InheritsCompression}}
}

// Add merges inputs, which must come in merge order. It leaves them unchanged.
func (m *Merger) Add(inputs ...*Input) {
	for _, input := range inputs {
		spec := &input.Config.Spec
		m.fold.add(input.Ignition)
		m.spec.KernelArguments = append(m.spec.KernelArguments, spec.KernelArguments...)
		m.spec.Extensions = append(m.spec.Extensions, spec.Extensions...)
		m.spec.FIPS = m.spec.FIPS || spec.FIPS
		if spec.KernelType == RealtimeKernel || spec.KernelType == Kernel64kPages {
			m.spec.KernelType = spec.KernelType
		}
		if m.rules.CountsForImages(input) {
			m.spec.OSImageURL = cmp.Or(spec.OSImageURL, m.spec.OSImageURL)
			m.spec.BaseOSExtensionsContainerImage = cmp.Or(spec.BaseOSExtensionsContainerImage, m.spec.BaseOSExtensionsContainerImage)
		}
	}
}

// Clone lets several pools go on from the same start.
func (m *Merger) Clone() *Merger {
	clone := &Merger{rules: m.rules, fold: m.fold.clone(), spec: m.spec}
	clone.spec.KernelArguments, clone.spec.Extensions = slices.Clone(m.spec.KernelArguments), slices.Clone(m.spec.Extensions)
	return clone
}

// Finish gives the merged spec and its config, with the given OS images
// where no input set any. The Merger takes no more after it.
func (m *Merger) Finish(images OSImages) (mcfgv1.MachineConfigSpec, *igntypes.Config) {
	spec, config := m.spec, m.fold.finish()
	spec.Config.Raw = ignition.EncodeAs(m.rules.Ignition, config)
	spec.KernelArguments = append([]string{}, spec.KernelArguments...)
	spec.Extensions = append([]string{}, spec.Extensions...)
	spec.KernelType = cmp.Or(spec.KernelType, DefaultKernel)
	spec.OSImageURL = cmp.Or(spec.OSImageURL, images.OS)
	spec.BaseOSExtensionsContainerImage = cmp.Or(spec.BaseOSExtensionsContainerImage, images.Extensions)
	return spec, config
}

var salt, _ = hex.DecodeString("107ccee48b38afaf4fe586769d9ad36e195d2ffdac6a2507ae0da0b96e115734db830cceda8d7487" +
	"bcb5c097e93e7ea54053b3770fa8d0c5926b3ae385bcee1a211aebca20ad1fea2990944f06ce1716")

// Hash gives the end of the name rendered-<pool>-<hash>.
func Hash(spec mcfgv1.MachineConfigSpec) (string, error) {
	text, err := mcyaml.Marshal(spec)
	if err != nil {
		return "", err
	}
	hash := md5.New()
	hash.Write(salt)
	hash.Write(text)
	return hex.EncodeToString(hash.Sum(nil)), nil
}
