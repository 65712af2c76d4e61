package render

import (
	"fmt"
	"slices"
	"strings"

	igntypes "github.com/coreos/ignition/v2/config/v3_5/types"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/poolsync/poolsync/internal/mco"
	"github.com/poolsync/poolsync/internal/memo"
	"github.com/poolsync/poolsync/render/generate"
	"github.com/poolsync/poolsync/render/merge"
)

// poolRenderer renders the pools of one run, several at a time.
type poolRenderer struct {
	run *generate.Run
	// version is the generated-by-controller-version.
	version string
	rules   merge.Rules
	// prefixes holds merged worker MachineConfigs, with which every custom pool starts.
	prefixes memo.Table
}

// newPoolRenderer needs a run with a ControllerConfig. base is nil if it failed.
func newPoolRenderer(run *generate.Run, base *generate.Base) *poolRenderer {
	r := &poolRenderer{run: run, version: mco.OwnVersion, rules: merge.Rules{Merge: run.Release.Merge}}
	if base != nil {
		r.version, r.rules.CountsGeneratedImages = base.Version, base.HasOSImage
	}
	return r
}

type merged struct {
	spec     mcfgv1.MachineConfigSpec
	ignition *igntypes.Config
	hash     string
}

// Render merges a pool's inputs, which it sorts. It gives nil, and reports why,
// if the result has no name.
func (r *poolRenderer) Render(pool *selectingPool, stream stream, inputs []*merge.Input) *PoolRender {
	slices.SortFunc(inputs, merge.Order)
	key, size := r.keyOf(stream.images, inputs)
	m, err := memo.Get(r.run.SharedMemo, key, size, func() (m merged, err error) {
		m.spec, m.ignition = r.merge(inputs).Finish(stream.images)
		m.hash, err = merge.Hash(m.spec)
		return m, err
	})
	if err != nil {
		r.run.Report(unhashable(pool, inputs)...)
		return nil
	}

	controller := r.run.Controller
	rendered := generate.NewMachineConfig("rendered-"+pool.Name+"-"+m.hash, r.version)
	rendered.Spec, rendered.OwnerReferences = m.spec, r.run.ControlledBy(pool.Ref)
	rendered.Annotations[mco.ReleaseVersionAnnotation] = controller.Annotations[mco.ReleaseVersionAnnotation]
	if m.spec.OSImageURL != stream.images.OS {
		rendered.Annotations[mco.OSImageOverriddenAnnotation] = "true"
	}
	object := *pool.Value
	object.Spec.Configuration = mcfgv1.MachineConfigPoolStatusConfiguration{ObjectReference: corev1.ObjectReference{Name: rendered.Name}}
	for _, input := range inputs {
		object.Spec.Configuration.Source = append(object.Spec.Configuration.Source,
			corev1.ObjectReference{APIVersion: rendered.APIVersion, Kind: rendered.Kind, Name: input.Config.Name})
	}
	return &PoolRender{Object: &object, Rendered: rendered, Ignition: m.ignition, Inputs: inputs, StreamChosenBy: stream.chosenBy}
}

// keyOf identifies a merge to other renders, if there may be any.
func (r *poolRenderer) keyOf(images merge.OSImages, inputs []*merge.Input) (key memo.Key, size int) {
	if r.run.SharedMemo == nil {
		return key, 0
	}
	parts := [][]byte{[]byte(images.OS), []byte(images.Extensions)}
	for _, input := range inputs {
		spec := &input.Config.Spec
		size += 2 * len(spec.Config.Raw)
		parts = append(parts, spec.Config.Raw, fmt.Appendf(nil, "%q%q%q%q%q%t%t", spec.KernelArguments, spec.Extensions,
			spec.KernelType, spec.OSImageURL, spec.BaseOSExtensionsContainerImage, spec.FIPS, r.rules.CountsForImages(input)))
	}
	return r.run.KeyOf("pool", parts...), size
}

func (r *poolRenderer) merge(inputs []*merge.Input) *merge.Merger {
	var identity strings.Builder
	count := 0
	for ; count < len(inputs) && merge.IsWorkers(inputs[count]); count++ {
		// Not the name: beside the stock controller, one name has two contents.
		fmt.Fprintf(&identity, "%p", inputs[count])
	}
	prefix, _ := memo.Get(&r.prefixes, memo.KeyOf(identity.String()), 0, func() (*merge.Merger, error) {
		prefix := merge.NewMerger(r.rules)
		prefix.Add(inputs[:count]...)
		return prefix, nil
	})
	merger := prefix.Clone()
	merger.Add(inputs[count:]...)
	return merger
}
