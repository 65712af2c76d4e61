package stock

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	configv1 "github.com/openshift/api/config/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"

	"github.com/poolsync/poolsync/test/sandbox/internal/kube"
)

// Upgrade is a cluster upgrade under way.
type Upgrade struct {
	standIn *StandIn
	version string
}

func (u *Upgrade) image(name string) string {
	return fmt.Sprintf("registry.example.com/sandbox/%s@sha256:%x", name, sha256.Sum256([]byte(name+u.version)))
}

// BeginUpgrade gives the earliest sign of an upgrade to a version such as
// "4.22.1": ClusterVersion wants it, and its history says Partial.
func (s *StandIn) BeginUpgrade(ctx context.Context, version string) (*Upgrade, error) {
	u := &Upgrade{s, version}
	return u, editConfigStatus(ctx, s.clients.Dynamic, "clusterversions", "version", func(cluster *configv1.ClusterVersion) {
		cluster.Status.Desired = configv1.Release{Version: version, Image: u.image("release")}
		cluster.Status.History = slices.Insert(cluster.Status.History, 0, configv1.UpdateHistory{
			State: configv1.PartialUpdate, Version: version, Image: u.image("release"), StartedTime: metav1.Now(), Verified: true,
		})
	})
}

// ReachOperator is the upgrade reaching the Machine Config Operator: a new
// controller starts, with a new release and OS image, so every pool gets a new target.
func (u *Upgrade) ReachOperator(ctx context.Context) error {
	clients := u.standIn.clients
	config, err := clients.ControllerConfigs.Get(ctx, Name, metav1.GetOptions{})
	if err != nil || config.Annotations[releaseVersion] == u.version {
		return err
	}
	if err := u.standIn.Stop(ctx); err != nil {
		return err
	}
	if err := editConfigStatus(ctx, clients.Dynamic, "featuregates", singleton, func(gates *configv1.FeatureGate) {
		entry := gates.Status.FeatureGates[0]
		entry.Version = u.version
		gates.Status.FeatureGates = slices.Insert(gates.Status.FeatureGates, 0, entry)
	}); err != nil {
		return err
	}
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q,%q:%q}},"spec":{"releaseImage":%q,"baseOSContainerImage":%q,"baseOSExtensionsContainerImage":%q}}`,
		releaseVersion, u.version, operatorVersion, "v"+u.version+"-stand-in", u.image("release"), u.image("os"), u.image("extensions"))
	if _, err := clients.ControllerConfigs.Patch(ctx, Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: "machine-config-operator"}); err != nil {
		return err
	}
	return u.standIn.Start(ctx)
}

// Finish reaches the operator if need be, waits for the master pool to run the
// new release, and reports the upgrade complete. So a paused master pool blocks
// it until ctx ends, while paused workers are left behind.
func (u *Upgrade) Finish(ctx context.Context) error {
	if err := u.ReachOperator(ctx); err != nil {
		return err
	}
	if err := wait.PollUntilContextCancel(ctx, 20*time.Millisecond, true, u.controlPlaneDone); err != nil {
		return fmt.Errorf("the upgrade waits for the master pool: %w", err)
	}
	client := u.standIn.clients.Dynamic
	return errors.Join(
		editConfigStatus(ctx, client, "clusteroperators", "machine-config", func(operator *configv1.ClusterOperator) {
			operator.Status.Versions = []configv1.OperandVersion{{Name: "operator", Version: u.version}}
		}),
		editConfigStatus(ctx, client, "clusterversions", "version", func(cluster *configv1.ClusterVersion) {
			cluster.Status.History[0].State, cluster.Status.History[0].CompletionTime = configv1.CompletedUpdate, new(metav1.Now())
		}),
	)
}

func (u *Upgrade) controlPlaneDone(ctx context.Context) (bool, error) {
	pool, err := u.standIn.clients.Pools.Get(ctx, kube.Master, metav1.GetOptions{})
	if err != nil || pool.Status.Configuration.Name != pool.Spec.Configuration.Name {
		return false, err
	}
	config, err := u.standIn.clients.MachineConfigs.Get(ctx, pool.Status.Configuration.Name, metav1.GetOptions{})
	return err == nil && config.Annotations[releaseVersion] == u.version, err
}

func editConfigStatus[T any](ctx context.Context, client dynamic.Interface, plural, name string, edit func(*T)) error {
	resource := client.Resource(configv1.GroupVersion.WithResource(plural))
	object, err := resource.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	typed := new(T)
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, typed); err != nil {
		return err
	}
	edit(typed)
	if object.Object, err = runtime.DefaultUnstructuredConverter.ToUnstructured(typed); err != nil {
		return err
	}
	_, err = resource.UpdateStatus(ctx, object, metav1.UpdateOptions{FieldManager: "cluster-version-operator"})
	return err
}
