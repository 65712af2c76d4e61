// Package kubelet generates the MachineConfigs that hold kubelet.conf: two for
// every pool, and one for each KubeletConfig and pool that it selects.
package kubelet

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	configv1 "github.com/openshift/api/config/v1"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolsync/poolsync/render/internal/base"
	"github.com/poolsync/poolsync/render/internal/generate"
	"github.com/poolsync/poolsync/render/internal/ignition"
	"github.com/poolsync/poolsync/render/internal/memo"
	"github.com/poolsync/poolsync/render/internal/model"
	"github.com/poolsync/poolsync/render/internal/release"
	"github.com/poolsync/poolsync/render/internal/scene"
	"github.com/poolsync/poolsync/templates"
)

// typicalSize is about what a generated config takes in memory.
const typicalSize = 32 << 10

// statusIntervals is how often a worker's kubelet reports, by latency profile.
var statusIntervals = map[configv1.WorkerLatencyProfileType]time.Duration{
	"":                                    0,
	configv1.DefaultUpdateDefaultReaction: 10 * time.Second,
	configv1.MediumUpdateAverageReaction:  20 * time.Second,
	configv1.LowUpdateSlowReaction:        time.Minute,
}

type target = generate.Target[mcfgv1.KubeletConfig]

type generator struct {
	scene *scene.Scene
	base  *base.Base
	// starts holds each pool's start, unless its base is at fault.
	starts map[string]*start
}

// Generate gives the MachineConfigs, and the name suffix of each KubeletConfig.
func Generate(s *scene.Scene, b *base.Base) ([]*model.Input, map[model.Ref]string) {
	g := &generator{scene: s, base: b, starts: map[string]*start{}}
	inputs := g.defaults(readNode(s))
	targets := generate.Targets(s, model.KindKubeletConfig, "kubelet",
		func(c *mcfgv1.KubeletConfig) *metav1.LabelSelector { return c.Spec.MachineConfigPoolSelector })
	return append(inputs, slices.Concat(scene.Map(targets, g.forTarget)...)...), generate.Suffixes(targets)
}

// readNode checks the config Node, and gives the workers' status interval, or 0.
func readNode(s *scene.Scene) time.Duration {
	node, _ := scene.Singleton[configv1.Node](s, model.KindNode)
	spec := node.Value.Spec
	if spec.CgroupMode != "" && spec.CgroupMode != configv1.CgroupModeV2 {
		s.Report(node.Finding(model.Error, "cgroup-mode",
			fmt.Sprintf("spec.cgroupMode is %.40q, and OpenShift %s supports only v2", spec.CgroupMode, release.Modelled),
			"use v2, or leave cgroupMode out", "spec", "cgroupMode"))
	}
	interval, known := statusIntervals[spec.WorkerLatencyProfile]
	if !known && s.Named(model.KindPool, model.WorkerPool) != nil {
		s.Report(node.Finding(model.Error, "latency-profile",
			fmt.Sprintf("spec.workerLatencyProfile %.40q is not a latency profile", spec.WorkerLatencyProfile),
			"use Default, MediumUpdateAverageReaction or LowUpdateSlowReaction", "spec", "workerLatencyProfile"))
	}
	return interval
}

// defaults makes each pool's start, and from it the 97- and 98- MachineConfigs.
func (g *generator) defaults(workerInterval time.Duration) []*model.Input {
	if g.base == nil || g.scene.Gates == nil {
		return nil
	}
	var inputs []*model.Input
	causes := g.scene.Singletons(model.KindNode, model.KindFeatureGate, model.KindAPIServer)
	shared := map[string]*start{}
	for _, pool := range g.scene.Objects(model.KindPool) {
		builtIn := templates.RoleDirectory(pool.Name) == pool.Name
		key, interval := "", time.Duration(0)
		if builtIn {
			key = pool.Name
		}
		if pool.Name == model.WorkerPool {
			interval = workerInterval
		}
		if _, made := shared[key]; !made {
			shared[key] = g.newStart(pool.Name, interval)
		}
		if g.starts[pool.Name] = shared[key]; shared[key] == nil {
			continue
		}
		for _, number := range []string{"97", "98"} {
			input := generate.Config{
				Name: number + "-" + pool.Name + "-generated-kubelet", Role: pool.Name, Version: g.base.Version,
				Content: shared[key].content, Causes: causes,
			}.Input()
			if number == "97" && builtIn {
				input.Config.Spec.KernelArguments = release.CgroupArguments
			}
			inputs = append(inputs, input)
		}
	}
	return inputs
}

func (g *generator) newStart(pool string, interval time.Duration) *start {
	template, ok := g.base.File(pool, base.KubeletConf)
	if !ok {
		return nil
	}
	settings := startSettings{g.scene.Gates, interval, g.base.NewTLS}
	identity, _ := json.Marshal(settings) // It holds only strings, numbers and booleans.
	key := memo.KeyOf("kubelet defaults", template, identity)
	made, err := memo.Get(g.scene.Memo, key, typicalSize, func() (*start, error) {
		config, err := decodeTemplate(template, settings)
		if err != nil {
			return nil, err
		}
		text, err := encode(config)
		return &start{key, config, generate.Files(ignition.NewFile(base.KubeletConf, text))}, err
	})
	if err != nil {
		g.base.Fault(pool, base.KubeletConf, "is not a KubeletConfiguration")
		return nil
	}
	return made
}

func (g *generator) forTarget(t *target) []*model.Input {
	if !g.scene.Report(check(t.Typed)...) {
		return nil
	}
	var inputs []*model.Input
	for _, pool := range t.Pools {
		from := g.starts[pool]
		if from == nil {
			continue
		}
		content, err := memo.Get(g.scene.Memo, memo.KeyOf("KubeletConfig", from.key[:], t.JSON), typicalSize, func() (generate.Content, error) {
			return customise(from.config.DeepCopy(), &t.Value.Spec)
		})
		if err != nil {
			g.scene.Report(mergeFinding(t.Object, err))
			continue
		}
		inputs = append(inputs, generate.Config{
			Name: t.Name(pool), Role: pool, Version: g.base.Version, Content: content,
			Owners: generate.ControlledBy(t.Ref), Causes: []*model.Object{t.Object},
		}.Input())
	}
	return inputs
}

func mergeFinding(object *model.Object, err error) model.Finding {
	fix := "remove the values that cannot be merged"
	if errors.Is(err, errCgroupsDiffer) {
		fix = "give systemReservedCgroup and systemCgroups the same value"
	}
	return object.Finding(model.Error, "kubelet-conflict", "spec.kubeletConfig, once laid over the pool's defaults: "+err.Error(), fix, "spec", "kubeletConfig")
}
