// Package crio generates a MachineConfig, with storage.conf and drop-ins for
// CRI-O, for each ContainerRuntimeConfig and pool that it selects.
package crio

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	igntypes "github.com/coreos/ignition/v2/config/v3_5/types"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/ignition"
	"github.com/poolsync/poolsync/internal/mco"
	"github.com/poolsync/poolsync/internal/memo"
	"github.com/poolsync/poolsync/render/generate"
	"github.com/poolsync/poolsync/render/merge"
)

// typicalSize is about what a generated config takes in memory.
const typicalSize = 4 << 10

type target = generate.Target[mcfgv1.ContainerRuntimeConfig]

// settings is a ContainerRuntimeConfig with its stores as plain paths.
type settings struct {
	*mcfgv1.ContainerRuntimeConfiguration
	layerStores, imageStores, artifactStores []string
}

// Generate gives the MachineConfigs, and the name suffix of each ContainerRuntimeConfig.
func Generate(run *generate.Run, b *generate.Base) ([]*merge.Input, map[decl.Ref]string) {
	targets := generate.Targets(run, decl.KindContainerRuntimeConfig, "containerruntime",
		func(c *mcfgv1.ContainerRuntimeConfig) *metav1.LabelSelector { return c.Spec.MachineConfigPoolSelector })
	inputs := generate.InParallel(targets, func(t *target) []*merge.Input { return forTarget(run, b, t) })
	return slices.Concat(inputs...), generate.Suffixes(targets)
}

func forTarget(run *generate.Run, b *generate.Base, t *target) []*merge.Input {
	if t.Value.Spec.ContainerRuntimeConfig == nil {
		run.Report(t.Finding(decl.Error, decl.CodeRuntimeSetting, "spec.containerRuntimeConfig is missing, which crashes the operator's controller",
			"add the settings under that key, or remove the object", "spec"))
		return nil
	}
	given := settingsOf(t.Value.Spec.ContainerRuntimeConfig)
	withStores := run.Acts(mco.AdditionalStores)
	if !withStores && run.Gates != nil {
		run.Report(ignoredStores(run, t.Object, given)...)
	}
	withoutStores := settings{ContainerRuntimeConfiguration: given.ContainerRuntimeConfiguration}
	if !run.Release.Knows(mco.AdditionalStores) {
		given = withoutStores
	}
	isValid := run.Report(check(t.Object, given)...)
	if !isValid || run.Gates == nil {
		return nil
	}
	if !withStores {
		given = withoutStores
	}
	var inputs []*merge.Input
	for _, pool := range t.Pools {
		from, ok := b.ContainerFiles(pool)
		if !ok {
			continue
		}
		key := run.KeyOf("ContainerRuntimeConfig", from.Storage, t.JSON, strconv.AppendBool(nil, withStores))
		content, err := memo.Get(run.Memo, key, typicalSize, func() (generate.Content, error) { return files(run, from.Storage, given) })
		if err != nil {
			b.Fault(pool, generate.StorageConf, "is not a valid storage.conf")
			continue
		}
		inputs = append(inputs, generate.Config{
			Name: t.Name(pool), Role: pool, Version: b.Version, Content: content,
			Owners: run.ControlledBy(t.Ref), Causes: []*decl.Object{t.Object},
		}.Input())
	}
	return inputs
}

func settingsOf(config *mcfgv1.ContainerRuntimeConfiguration) settings {
	given := settings{ContainerRuntimeConfiguration: config}
	for _, store := range config.AdditionalLayerStores {
		given.layerStores = append(given.layerStores, string(store.Path))
	}
	for _, store := range config.AdditionalImageStores {
		given.imageStores = append(given.imageStores, string(store.Path))
	}
	for _, store := range config.AdditionalArtifactStores {
		given.artifactStores = append(given.artifactStores, string(store.Path))
	}
	return given
}

func isSet(quantity *resource.Quantity) bool { return quantity != nil && !quantity.IsZero() }

func files(run *generate.Run, baseStorage []byte, given settings) (generate.Content, error) {
	var files []igntypes.File
	if isSet(given.OverlaySize) || len(given.layerStores)+len(given.imageStores) > 0 {
		text, err := editStorage(baseStorage, given)
		if err != nil {
			return generate.Content{}, err
		}
		files = append(files, ignition.NewFile(generate.StorageConf, text))
	}
	// The values are validated, so none needs escaping.
	dropIn := func(name, format string, value any) {
		files = append(files, ignition.NewFile(generate.RuntimeDropIns+"01-ctrcfg-"+name, generate.RuntimeDropIn(fmt.Sprintf(format, value))))
	}
	if given.LogLevel != "" {
		dropIn("logLevel", `log_level = "%s"`, given.LogLevel)
	}
	if given.PidsLimit != nil {
		dropIn("pidsLimit", "pids_limit = %d", *given.PidsLimit)
	}
	if isSet(given.LogSizeMax) {
		dropIn("logSizeMax", "log_size_max = %d", given.LogSizeMax.Value())
	}
	if given.DefaultRuntime != "" {
		dropIn("defaultRuntime", `default_runtime = "%s"`, given.DefaultRuntime)
	}
	if len(given.artifactStores) > 0 {
		dropIn("additionalArtifactStores", `additional_artifact_stores = ["%s"]`, strings.Join(given.artifactStores, `", "`))
	}
	return run.Files(files...), nil
}
