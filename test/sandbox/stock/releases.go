package stock

import (
	"context"
	"fmt"
	"slices"
	"strings"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/render/merge"
	"github.com/poolsync/poolsync/test/sandbox/internal/kube"
	"github.com/poolsync/poolsync/test/sandbox/operator"
)

// The ends of the names of the MachineConfigs with which 4.20 keeps its defaults through an upgrade.
const (
	pinnedUlimits = "-generated-crio-default-ulimits"
	pinnedSizing  = "-auto-sizing-disabled"
)

func (c *controller) release() kube.Release {
	return kube.RunningRelease(c.inputs[decl.KindControllerConfig])
}

func isPinned(in *merge.Input) bool {
	return strings.HasSuffix(in.Config.Name, pinnedUlimits) || strings.HasSuffix(in.Config.Name, pinnedSizing)
}

// pinDefaults creates those MachineConfigs, with no owner and no version: that of
// the ulimits once in a cluster's life, and that of the sizing at each start.
func (c *controller) pinDefaults(ctx context.Context) error {
	const done = "pinned defaults"
	if c.release() != 20 || c.seen[done] != "" {
		return nil
	}
	configs, err := c.freshConfigs(nil, isPinned)
	if err != nil {
		return err
	}
	for _, config := range configs {
		madeBefore := strings.HasSuffix(config.Name, pinnedUlimits) && c.knobs.madeUlimits.Load()
		if madeBefore || c.configs.Get(config.Name) != nil {
			continue
		}
		created, err := c.MachineConfigs.Create(ctx, config, metav1.CreateOptions{})
		if err != nil {
			return err
		}
		if err := c.configs.Await(ctx, created); err != nil {
			return err
		}
	}
	c.knobs.madeUlimits.Store(true)
	c.seen[done] = done
	return nil
}

// baseEdits changes with any edit of a base MachineConfig, in the releases that undo one at once.
func (c *controller) baseEdits() string {
	var text strings.Builder
	for _, config := range c.configs.List() {
		if c.repairs(config) {
			fmt.Fprintln(&text, config.UID, config.Generation)
		}
	}
	return text.String()
}

func (c *controller) repairs(config *mcfgv1.MachineConfig) bool {
	owner := metav1.GetControllerOf(config)
	return owner != nil && owner.Kind == decl.KindControllerConfig && c.release() <= 21
}

// editedArguments is how the controller writes the kernel arguments of a 97-
// MachineConfig that exists. It drops only those of the other cgroup mode, so
// psi=0 outlives the last release that adds it.
func editedArguments(live, fresh []string) []string {
	kept := slices.DeleteFunc(slices.Clone(live), func(argument string) bool {
		ofCgroupV2 := argument == "psi=0" && slices.Contains(fresh, "systemd.unified_cgroup_hierarchy=0")
		return ofCgroupV2 || (strings.Contains(argument, "cgroup") && !slices.Contains(fresh, argument))
	})
	for _, argument := range fresh {
		if !slices.Contains(kept, argument) {
			kept = append(kept, argument)
		}
	}
	return kept
}

// followDefaultStream copies a user's choice of the default OS to the status, if there is such a stream.
func (c *controller) followDefaultStream(ctx context.Context) error {
	cache := c.inputs[decl.KindOSImageStream]
	streams := kube.Typed[mcfgv1.OSImageStream](cache.Get(kube.Singleton))
	wanted := streams.Spec.DefaultStream
	exists := slices.ContainsFunc(streams.Status.AvailableStreams, func(stream mcfgv1.OSImageStreamSet) bool { return stream.Name == wanted })
	if !exists || wanted == streams.Status.DefaultStream {
		return nil
	}
	patch := fmt.Appendf(nil, `{"status":{"defaultStream":%q}}`, wanted)
	written, err := c.Dynamic.Resource(operator.Streams).Patch(ctx, kube.Singleton, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
	if err != nil {
		return err
	}
	return cache.Await(ctx, written)
}

// streamInputs changes with whatever chooses a pool's operating system.
func (c *controller) streamInputs(pool *mcfgv1.MachineConfigPool) string {
	streams := kube.Typed[mcfgv1.OSImageStream](c.inputs[decl.KindOSImageStream].Get(kube.Singleton))
	return fmt.Sprint(streams.ResourceVersion, "/", pool.Spec.OSImageStream, "/", c.workersStream())
}

func (c *controller) workersStream() string {
	if workers := c.pools.Get(kube.Worker); workers != nil {
		return workers.Spec.OSImageStream.Name
	}
	return ""
}
