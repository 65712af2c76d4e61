package check

import (
	"fmt"
	"maps"
	"slices"
	"time"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	kubeletv1 "k8s.io/kubelet/config/v1beta1"
	"sigs.k8s.io/yaml"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/document"
	"github.com/poolsync/poolsync/internal/ignition"
	"github.com/poolsync/poolsync/internal/memo"
	"github.com/poolsync/poolsync/render"
	"github.com/poolsync/poolsync/render/generate"
)

func init() {
	onObject(decl.KindKubeletConfig, checkKubeletKeys)
	onCluster(checkGeneratedKubelet)
}

var kubeletField = field{"spec", "kubeletConfig"}

func checkKubeletKeys(s *subject) {
	shape := document.ShapeOf[kubeletv1.KubeletConfiguration]()
	for _, unknown := range shape.Unknown(get[any](s, kubeletField)) {
		if unknown.Miscased { // the operator reads keys in any case
			continue
		}
		at, fix := slices.Concat(kubeletField, unknown.Field), shape.Fix(unknown, kubeletField...)
		if _, ofSpec := document.ShapeOf[mcfgv1.KubeletConfigSpec]().Fields[unknown.Key()]; ofSpec {
			fix = "it belongs under spec; check the indentation"
		} else if unknown.Key() == "pidsLimit" {
			fix = "did you mean podPidsLimit?"
		}
		s.report(decl.CodeKubeletUnknownKey, at, document.FieldName(at)+" is not a kubelet setting, so it is dropped and the nodes keep their default", fix)
	}
}

// defaultedWhenZero are settings for which the kubelet itself takes a zero to
// mean its default, which is not zero.
var defaultedWhenZero = []string{
	"streamingConnectionIdleTimeout", "imageMinimumGCAge", "evictionPressureTransitionPeriod", "runtimeRequestTimeout",
	"volumeStatsAggPeriod", "cpuManagerReconcilePeriod", "nodeLeaseDurationSeconds", "registryBurst", "eventBurst", "maxOpenFiles",
}

// checkGeneratedKubelet looks at the generated file, which knows the cluster's template.
func checkGeneratedKubelet(c *cluster) {
	if c.result == nil {
		return
	}
	for _, input := range c.result.Generated {
		causes, file := ofKind(input.Causes, decl.KindKubeletConfig), render.LocateFile(input, generate.KubeletConf)
		if len(causes) != 1 || file == nil || file.Contents.Source == nil || c.isDeclared[causes[0].Ref] == nil {
			continue
		}
		o := c.isDeclared[causes[0].Ref]
		problems, _ := memo.Get(&remembered, memo.KeyOf("generated kubelet", o.JSON, []byte(*file.Contents.Source)), 4<<10, func() ([]problem, error) {
			var generated any
			data, err := ignition.Contents(file.Contents)
			if err == nil {
				err = yaml.Unmarshal(data, &generated)
			}
			given := document.Get[any](*decoded[map[string]any](o), kubeletField...)
			return append(lostZeros(given, generated, kubeletField), unenforceable(generated)...), err
		})
		for _, p := range problems {
			c.report(p.code, o, p.field, p.message, p.fix)
		}
	}
}

func unenforceable(generated any) []problem {
	enforced := document.Get[[]any](generated, "enforceNodeAllocatable")
	enforcesSystem := slices.Contains(enforced, "system-reserved") || slices.Contains(enforced, "system-reserved-compressible")
	if !enforcesSystem || document.Get[string](generated, "systemReservedCgroup") != "" {
		return nil
	}
	return []problem{{decl.CodeKubeletValue, kubeletField.with("enforceNodeAllocatable"),
		"spec.kubeletConfig.enforceNodeAllocatable enforces the system reservation, but the pool has no systemReservedCgroup" + kubeletRefuses,
		"set systemReservedCgroup: /system.slice"}}
}

func lostZeros(given, generated any, at field) []problem {
	if settings, ok := given.(map[string]any); ok {
		var problems []problem
		for _, key := range slices.Sorted(maps.Keys(settings)) {
			problems = append(problems, lostZeros(settings[key], document.Get[any](generated, key), at.with(key))...)
		}
		return problems
	}
	kept := ""
	switch {
	case given == nil || !isZero(given):
		return nil
	case !isZero(generated):
		kept = fmt.Sprint(generated)
	case len(at) == 3 && slices.Contains(defaultedWhenZero, at[2]):
		kept = "the kubelet's default"
	default:
		return nil
	}
	return []problem{{decl.CodeKubeletZeroValue, at, document.FieldName(at) + " has no effect: a zero, false or empty value does not replace a default, so the nodes keep " + kept,
		"remove it, or give a value that is not zero"}}
}

func isZero(value any) bool {
	if text, ok := value.(string); ok {
		duration, err := time.ParseDuration(text)
		noTime := err == nil && duration == 0
		return text == "" || noTime
	}
	return isEmpty(value) || value == false || value == float64(0)
}
