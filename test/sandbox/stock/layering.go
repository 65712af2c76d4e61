package stock

import (
	"context"
	"crypto/sha256"
	"fmt"
	"sync"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// HoldBuilds keeps the builds of layered pools running until released, so that their nodes cannot start.
func (s *StandIn) HoldBuilds() (release func()) {
	s.knobs.buildHolds.Add(1)
	return sync.OnceFunc(func() {
		s.knobs.buildHolds.Add(-1)
		if c := s.running.Load(); c != nil {
			c.queuePools(c.building)
		}
	})
}

// osConfigOf gives nil for a pool that is not layered.
func (c *controller) osConfigOf(pool *mcfgv1.MachineConfigPool) *mcfgv1.MachineOSConfig {
	for _, config := range c.osConfigs.List() {
		if config.Spec.MachineConfigPool.Name == pool.Name {
			return config
		}
	}
	return nil
}

func buildName(config *mcfgv1.MachineOSConfig, pool *mcfgv1.MachineConfigPool) string {
	return fmt.Sprintf("%s-%.16x", config.Name, sha256.Sum256(fmt.Append(nil, config.UID, config.Generation, pool.Spec.Configuration.Name)))
}

// goalOf gives where a pool's nodes are to go. A layered pool has no goal until the build of its very target is finished.
func (c *controller) goalOf(pool *mcfgv1.MachineConfigPool) goal {
	g := goal{config: pool.Spec.Configuration.Name}
	if config := c.osConfigOf(pool); config != nil {
		if build := c.builds.Get(buildName(config, pool)); build != nil {
			g.image = string(build.Status.DigestedImagePushSpec)
		}
		g.unbuilt = g.image == ""
	}
	return g
}

// buildImage is the build controller, which takes no notice of a pause. It starts
// a build on one turn, and finishes it on the next.
func (c *controller) buildImage(ctx context.Context, name string) error {
	pool := c.pools.Get(name)
	if pool == nil || pool.Spec.Configuration.Name == "" {
		return nil
	}
	config := c.osConfigOf(pool)
	if config == nil {
		return nil
	}
	build := c.builds.Get(buildName(config, pool))
	if build == nil {
		created, err := c.OSBuilds.Create(ctx, &mcfgv1.MachineOSBuild{
			ObjectMeta: metav1.ObjectMeta{Name: buildName(config, pool), OwnerReferences: ownedBy(config, "MachineOSConfig")},
			Spec: mcfgv1.MachineOSBuildSpec{
				MachineConfig:         mcfgv1.MachineConfigReference{Name: pool.Spec.Configuration.Name},
				MachineOSConfig:       mcfgv1.MachineOSConfigReference{Name: config.Name},
				RenderedImagePushSpec: config.Spec.RenderedImagePushSpec,
			},
		}, metav1.CreateOptions{})
		if err != nil {
			return err
		}
		return c.builds.Await(ctx, created)
	}
	if build.Status.DigestedImagePushSpec != "" || c.knobs.buildHolds.Load() > 0 {
		return nil
	}
	return c.finishBuild(ctx, config, build.DeepCopy())
}

func (c *controller) finishBuild(ctx context.Context, config *mcfgv1.MachineOSConfig, build *mcfgv1.MachineOSBuild) error {
	image := fmt.Sprintf("registry.example.com/sandbox/layered@sha256:%x", sha256.Sum256([]byte(build.Name)))
	patch := fmt.Appendf(nil, `{"status":{"currentImagePullSpec":%q,"observedGeneration":%d}}`, image, config.Generation)
	if _, err := c.OSConfigs.Patch(ctx, config.Name, types.MergePatchType, patch, metav1.PatchOptions{}, "status"); err != nil {
		return err
	}
	build.Status.DigestedImagePushSpec = mcfgv1.ImageDigestFormat(image)
	meta.SetStatusCondition(&build.Status.Conditions, metav1.Condition{Type: string(mcfgv1.MachineOSBuildSucceeded), Status: metav1.ConditionTrue, Reason: "Ready"})
	written, err := c.OSBuilds.UpdateStatus(ctx, build, metav1.UpdateOptions{})
	if err != nil {
		return err
	}
	return c.builds.Await(ctx, written)
}
