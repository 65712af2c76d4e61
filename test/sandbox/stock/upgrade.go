package stock

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	configv1 "github.com/openshift/api/config/v1"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/util/retry"

	"github.com/poolsync/poolsync/test/sandbox/internal/kube"
	"github.com/poolsync/poolsync/test/sandbox/operator"
)

// Upgrade is a cluster upgrade under way.
type Upgrade struct {
	standIn *StandIn
	version string
}

// BeginUpgrade gives the earliest sign of an upgrade to a version such as
// "4.22.1" or "4.23.0": ClusterVersion wants it, and its history says Partial.
func (s *StandIn) BeginUpgrade(ctx context.Context, version string) (*Upgrade, error) {
	u := &Upgrade{s, version}
	return u, editConfigStatus(ctx, s.clients.Dynamic, "clusterversions", "version", func(cluster *configv1.ClusterVersion) {
		cluster.Status.Desired = configv1.Release{Version: version, Image: operator.Image("release", u.version)}
		cluster.Status.History = slices.Insert(cluster.Status.History, 0, configv1.UpdateHistory{
			State: configv1.PartialUpdate, Version: version, Image: operator.Image("release", u.version), StartedTime: metav1.Now(), Verified: true,
		})
	})
}

// ReplaceController is the upgrade reaching the Machine Config Operator. The new
// controller starts before its ControllerConfig comes, so every pool is
// RenderDegraded when this returns. The old targets stay live: a pool that is
// unpaused now rolls to its old one.
func (u *Upgrade) ReplaceController(ctx context.Context) error {
	s := u.standIn
	if own := s.knobs.version.Load(); own != nil && *own == u.version {
		return nil
	}
	if err := s.Stop(ctx); err != nil {
		return err
	}
	if err := s.serve(ctx, kube.ReleaseOf(u.version)); err != nil {
		return err
	}
	s.knobs.version.Store(&u.version)
	if err := s.Start(ctx); err != nil {
		return err
	}
	return u.awaitPools(ctx, func(pool *mcfgv1.MachineConfigPool) (string, error) {
		_, message := kube.PoolCondition(&pool.Status, mcfgv1.MachineConfigPoolRenderDegraded)
		c := s.running.Load()
		if c == nil || c.awaitedRelease() == "" || strings.Contains(message, kube.AwaitsRelease) {
			return "", nil
		}
		return "has not met the new controller", nil
	})
}

// ReachOperator replaces the controller if need be, and writes the new
// ControllerConfig. That has a new release and OS image, so every pool gets one
// new target, with whatever waited in it.
func (u *Upgrade) ReachOperator(ctx context.Context) error {
	clients := u.standIn.clients
	config, err := clients.ControllerConfigs.Get(ctx, Name, metav1.GetOptions{})
	if err != nil || config.Annotations[kube.ReleaseVersion] == u.version {
		return err
	}
	if err := u.ReplaceController(ctx); err != nil {
		return err
	}
	if err := editConfigStatus(ctx, clients.Dynamic, "featuregates", kube.Singleton, func(gates *configv1.FeatureGate) {
		entry := gates.Status.FeatureGates[0]
		if kube.ReleaseOf(entry.Version) != kube.ReleaseOf(u.version) {
			entry = operator.Gates(u.version)
		}
		entry.Version = u.version
		gates.Status.FeatureGates = slices.Insert(gates.Status.FeatureGates, 0, entry)
	}); err != nil {
		return err
	}
	if err := operator.InstallExtras(ctx, clients, u.version); err != nil {
		return err
	}
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q,%q:%q}},"spec":{"releaseImage":%q,"baseOSContainerImage":%q,"baseOSExtensionsContainerImage":%q}}`,
		kube.ReleaseVersion, u.version, operatorVersion, "v"+u.version+"-stand-in", operator.Image("release", u.version), operator.Image("os", u.version), operator.Image("extensions", u.version))
	_, err = clients.ControllerConfigs.Patch(ctx, Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: operator.Name})
	return err
}

// Finish reaches the operator if need be, waits until the pools that are required
// for an upgrade run the new release and none is Degraded, and reports the upgrade
// complete. So a paused master pool blocks it until ctx ends, while paused or
// slow workers are left on the old release.
func (u *Upgrade) Finish(ctx context.Context) error {
	if err := u.ReachOperator(ctx); err != nil {
		return err
	}
	if err := u.awaitPools(ctx, func(pool *mcfgv1.MachineConfigPool) (string, error) { return u.obstacle(ctx, pool) }); err != nil {
		return err
	}
	client := u.standIn.clients.Dynamic
	return errors.Join(
		editConfigStatus(ctx, client, "clusteroperators", operator.ClusterOperator, func(report *configv1.ClusterOperator) {
			report.Status.Versions = []configv1.OperandVersion{{Name: "operator", Version: u.version}}
		}),
		editConfigStatus(ctx, client, "clusterversions", "version", func(cluster *configv1.ClusterVersion) {
			cluster.Status.History[0].State, cluster.Status.History[0].CompletionTime = configv1.CompletedUpdate, new(metav1.Now())
		}),
	)
}

// obstacle says why the operator waits for a pool, or gives "".
func (u *Upgrade) obstacle(ctx context.Context, pool *mcfgv1.MachineConfigPool) (string, error) {
	if cause := operator.Objection(pool); cause != "" {
		return string(cause), nil
	}
	if _, required := pool.Labels[kube.RequiredForUpgrade]; !required {
		return "", nil
	}
	updated, _ := kube.PoolCondition(&pool.Status, mcfgv1.MachineConfigPoolUpdated)
	if !updated || pool.Status.ObservedGeneration != pool.Generation {
		return "is not updated", nil
	}
	config, err := u.standIn.clients.MachineConfigs.Get(ctx, pool.Status.Configuration.Name, metav1.GetOptions{})
	if err != nil || config.Annotations[kube.ReleaseVersion] == u.version {
		return "", err
	}
	return "runs the old release", nil
}

// awaitPools waits until no pool has an obstacle.
func (u *Upgrade) awaitPools(ctx context.Context, obstacle func(*mcfgv1.MachineConfigPool) (string, error)) error {
	waitsFor := "the pools"
	err := wait.PollUntilContextCancel(ctx, 20*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		pools, err := u.standIn.clients.Pools.List(ctx, metav1.ListOptions{})
		if err != nil {
			return false, err
		}
		for _, pool := range pools.Items {
			why, err := obstacle(&pool)
			if err != nil {
				return false, err
			}
			if why != "" {
				waitsFor = fmt.Sprintf("pool %s, which %s", pool.Name, why)
				return false, nil
			}
		}
		return true, nil
	})
	if err != nil {
		return fmt.Errorf("the upgrade waits for %s: %w", waitsFor, err)
	}
	return nil
}

func editConfigStatus[T any](ctx context.Context, client dynamic.Interface, plural, name string, edit func(*T)) error {
	resource := client.Resource(configv1.GroupVersion.WithResource(plural))
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		object, err := resource.Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		typed := kube.Typed[T](object)
		edit(typed)
		if object.Object, err = runtime.DefaultUnstructuredConverter.ToUnstructured(typed); err != nil {
			return err
		}
		_, err = resource.UpdateStatus(ctx, object, metav1.UpdateOptions{FieldManager: "cluster-version-operator"})
		return err
	})
}
