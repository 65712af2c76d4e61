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

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/ignition"
	"github.com/poolsync/poolsync/internal/mco"
	"github.com/poolsync/poolsync/internal/memo"
	"github.com/poolsync/poolsync/render/generate"
	"github.com/poolsync/poolsync/render/merge"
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
	run  *generate.Run
	base *generate.Base
	// starts holds each pool's start, unless its base is at fault.
	starts map[string]*start
}

// Generate gives the MachineConfigs, and the name suffix of each KubeletConfig.
func Generate(run *generate.Run, b *generate.Base) ([]*merge.Input, map[decl.Ref]string) {
	g := &generator{run: run, base: b, starts: map[string]*start{}}
	node, _ := generate.DecodeSingleton[configv1.Node](run, decl.KindNode)
	inputs := g.defaults(readCgroupMode(run, node), readLatency(run, node))
	targets := generate.Targets(run, decl.KindKubeletConfig, "kubelet",
		func(c *mcfgv1.KubeletConfig) *metav1.LabelSelector { return c.Spec.MachineConfigPoolSelector })
	return append(inputs, slices.Concat(generate.InParallel(targets, g.forTarget)...)...), generate.Suffixes(targets)
}

// readLatency gives the workers' status interval, or 0.
func readLatency(run *generate.Run, node *generate.Typed[configv1.Node]) time.Duration {
	spec := node.Value.Spec
	interval, known := statusIntervals[spec.WorkerLatencyProfile]
	if !known && run.Named(decl.KindPool, mco.WorkerPool) != nil {
		run.Report(node.Finding(decl.Error, decl.CodeLatencyProfile,
			fmt.Sprintf("spec.workerLatencyProfile %.40q is not a latency profile", spec.WorkerLatencyProfile),
			"use Default, MediumUpdateAverageReaction or LowUpdateSlowReaction", "spec", "workerLatencyProfile"))
	}
	return interval
}

// defaults makes each pool's start, and from it the 97- and 98- MachineConfigs.
func (g *generator) defaults(mode configv1.CgroupMode, workerInterval time.Duration) []*merge.Input {
	if g.base == nil || g.run.Gates == nil {
		return nil
	}
	var inputs []*merge.Input
	causes := g.run.Singletons(decl.KindNode, decl.KindFeatureGate, decl.KindAPIServer)
	shared := map[string]*start{}
	for _, pool := range g.run.Objects(decl.KindPool) {
		builtIn := g.run.Release.BaseRole(pool.Name) == pool.Name
		key, interval := "", time.Duration(0)
		if builtIn {
			key = pool.Name
		}
		if pool.Name == mco.WorkerPool {
			interval = workerInterval
		}
		if _, made := shared[key]; !made {
			shared[key] = g.newStart(pool.Name, interval)
		}
		g.starts[pool.Name] = shared[key]
		if shared[key] == nil {
			continue
		}
		config := generate.Config{Name: NodeConfigName(pool.Name), Role: pool.Name, Version: g.base.Version, Content: shared[key].content, Causes: causes}
		forNode := config.Input()
		forNode.Config.Spec.KernelArguments = cgroupArguments(g.run, pool.Name, mode)
		config.Name = "98-" + pool.Name + "-generated-kubelet"
		inputs = append(inputs, forNode, config.Input())
	}
	return inputs
}

func (g *generator) newStart(pool string, interval time.Duration) *start {
	template, ok := g.base.File(pool, generate.KubeletConf)
	if !ok {
		return nil
	}
	settings := startSettings{g.run.Gates, interval, g.base.NewTLS}
	identity, _ := json.Marshal(settings) // It holds only strings, numbers and booleans.
	key := g.run.KeyOf("kubelet defaults", template, identity)
	made, err := memo.Get(g.run.Memo, key, typicalSize, func() (*start, error) {
		config, err := decodeTemplate(template, settings)
		if err != nil {
			return nil, err
		}
		text, err := encode(g.run.Release, config)
		return &start{key, config, g.run.Files(ignition.NewFile(generate.KubeletConf, text))}, err
	})
	if err != nil {
		g.base.Fault(pool, generate.KubeletConf, "is not a KubeletConfiguration")
		return nil
	}
	return made
}

func (g *generator) forTarget(t *target) []*merge.Input {
	isValid := g.run.Report(check(g.run, t)...)
	if !isValid {
		return nil
	}
	var inputs []*merge.Input
	for _, pool := range t.Pools {
		from := g.starts[pool]
		if from == nil {
			continue
		}
		content, err := memo.Get(g.run.Memo, memo.KeyOf("KubeletConfig", from.key[:], t.JSON), typicalSize, func() (generate.Content, error) {
			return customise(g.run, from.config.DeepCopy(), &t.Value.Spec)
		})
		if err != nil {
			g.run.Report(mergeFinding(t.Object, err))
			continue
		}
		inputs = append(inputs, generate.Config{
			Name: t.Name(pool), Role: pool, Version: g.base.Version, Content: content,
			Owners: g.run.ControlledBy(t.Ref), Causes: []*decl.Object{t.Object},
		}.Input())
	}
	return inputs
}

func mergeFinding(object *decl.Object, err error) decl.Finding {
	fix := "remove the values that cannot be merged"
	if errors.Is(err, errCgroupsDiffer) {
		fix = "give systemReservedCgroup and systemCgroups the same value"
	}
	return object.Finding(decl.Error, decl.CodeKubeletConflict, "spec.kubeletConfig, once laid over the pool's defaults: "+err.Error(), fix, "spec", "kubeletConfig")
}
