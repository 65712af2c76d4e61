package diff

import (
	"maps"
	"reflect"
	"slices"

	"sigs.k8s.io/yaml"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/ignition"
	"github.com/poolsync/poolsync/render"
	"github.com/poolsync/poolsync/render/merge"
)

// singletonSettings are all that the cluster's singletons set in kubelet.conf.
var singletonSettings = map[string][]string{
	decl.KindAPIServer:   {"tlsMinVersion", "tlsCipherSuites", "tlsCurvePreferences"},
	decl.KindFeatureGate: {"featureGates"},
	decl.KindNode:        {"nodeStatusUpdateFrequency"},
}

// settings are names at the top of kubelet.conf.
type settings []string

// kubeletOf gives the input whose kubelet.conf a pool gets, and that file's settings.
func kubeletOf(pool *render.PoolRender) (winner *merge.Input, values map[string]any) {
	for _, input := range pool.Inputs {
		if render.LocateFile(input, kubeletPath) != nil {
			winner = input
		}
	}
	for _, file := range pool.Ignition.Storage.Files {
		if file.Path == kubeletPath {
			// A file that cannot be read has no settings to blame anyone for.
			contents, _ := ignition.Contents(file.Contents)
			_ = yaml.Unmarshal(contents, &values)
		}
	}
	return winner, values
}

func changedSettings(old, next *render.PoolRender) settings {
	_, before := kubeletOf(old)
	_, after := kubeletOf(next)
	names := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return reflect.DeepEqual(before[name], after[name]) })
}

// declaration is the place where a KubeletConfig has a setting.
type declaration struct {
	object *decl.Object
	at     decl.Origin
}

// declared gives the KubeletConfig that sets each setting, or else the one that did. It need not have
// been edited: its value also arrives when another one goes, or when the stock controller catches up.
func (s settings) declared(old, next *render.PoolRender) []declaration {
	nextWinner, _ := kubeletOf(next)
	oldWinner, _ := kubeletOf(old)
	var found []declaration
	for _, name := range s {
		for _, winner := range []*merge.Input{nextWinner, oldWinner} {
			if winner == nil {
				continue
			}
			if claim, declared := declaredIn(winner, home{field: "kubeletConfig." + name}); declared {
				found = append(found, declaration{kubeletConfigOf(winner), decl.Origin{File: claim.File, Line: claim.Line}})
				break
			}
		}
	}
	return found
}

// causes gives the objects behind an input, less the singletons that set none of the settings.
func (s settings) causes(input *merge.Input) []*decl.Object {
	return slices.DeleteFunc(slices.Clone(input.Causes), func(cause *decl.Object) bool {
		own, isSingleton := singletonSettings[cause.Kind]
		return isSingleton && !slices.ContainsFunc(own, func(name string) bool { return slices.Contains(s, name) })
	})
}
