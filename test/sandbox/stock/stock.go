// Package stock is a stand-in for the stock machine-config-controller of
// OpenShift 4.18 to 4.23, with its delays, its intermediate renders, its late passes
// and the lag of its generated MachineConfigs.
//
// It asks package render for fresh bytes, so it cannot show that those are
// right. When they are written, and what is merged, it decides for itself.
package stock

import (
	"context"
	_ "embed"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/poolsync/poolsync/test/sandbox/internal/kube"
)

const (
	// Namespace holds the controller's Deployment and Lease.
	Namespace = kube.OperatorNamespace
	// Name names the Deployment, the Lease, the ControllerConfig, the service account and the field manager.
	Name = kube.Controller
)

// Manifests is what a stock cluster has beside an installed one.
//
//go:embed cluster.yaml
var Manifests string

// StandIn runs while its Deployment has replicas, unless it is told to stop.
type StandIn struct {
	clients *kube.Clients
	// serve makes the API server's CRDs those of a release.
	serve func(context.Context, kube.Release) error
	logf  func(string, ...any)
	tasks *kube.Tasks
	knobs knobs

	lifecycle sync.Mutex
	stopped   bool
	running   atomic.Pointer[controller]
}

// Run starts the stand-in on a cluster that holds Manifests. Package sandbox calls it.
func Run(ctx context.Context, config *rest.Config, serve func(context.Context, kube.Release) error, logf func(string, ...any)) (*StandIn, error) {
	clients, err := kube.NewClients(kube.AsServiceAccount(config, Namespace, Name), Name)
	if err != nil {
		return nil, err
	}
	s := &StandIn{clients: clients, serve: serve, logf: logf, tasks: kube.NewTasks(logf)}
	scaling := kube.NewQueue(s.tasks, "stock stand-in", 1, kube.AtOnce, func(ctx context.Context, _ string) error {
		return s.settle(ctx, func() {})
	})
	deployments := kube.NewCache[*appsv1.Deployment](clients.Kube.AppsV1().Deployments(Namespace))
	deployments.OnChange(func(_, _ *appsv1.Deployment) { scaling.Add(Name) })
	err = s.Start(ctx)
	if err == nil {
		err = deployments.Start(ctx, s.tasks)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Close ends the stand-in for good. Package sandbox calls it.
func (s *StandIn) Close() {
	s.tasks.Stop()
	if c := s.running.Swap(nil); c != nil {
		c.tasks.Stop()
	}
}

// Stop stops the controller cleanly, as between two pods: the Lease is
// released, and the Deployment still asks for a replica.
func (s *StandIn) Stop(ctx context.Context) error { return s.settle(ctx, func() { s.stopped = true }) }

// Start starts a new controller after Stop. It has written its generated
// MachineConfigs when Start returns.
func (s *StandIn) Start(ctx context.Context) error {
	return s.settle(ctx, func() { s.stopped = false })
}

// Restart is Stop and Start. It clears the lag of the 97- and 98- MachineConfigs.
func (s *StandIn) Restart(ctx context.Context) error {
	if err := s.Stop(ctx); err != nil {
		return err
	}
	return s.Start(ctx)
}

// Scale scales the Deployment, and returns once the controller has followed.
// With 0 the cluster is one for direct mode.
func (s *StandIn) Scale(ctx context.Context, replicas int) error {
	patch := fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, replicas)
	if _, err := s.clients.Kube.AppsV1().Deployments(Namespace).Patch(ctx, Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: "admin"}); err != nil {
		return err
	}
	return s.settle(ctx, func() {})
}

// settle makes a change under the lock, and starts or stops the controller to match.
func (s *StandIn) settle(ctx context.Context, change func()) error {
	s.lifecycle.Lock()
	defer s.lifecycle.Unlock()
	change()
	deployment, err := s.clients.Kube.AppsV1().Deployments(Namespace).Get(ctx, Name, metav1.GetOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	wanted := err == nil && *deployment.Spec.Replicas > 0 && !s.stopped

	switch running := s.running.Load(); {
	case wanted && running == nil:
		c := newController(s)
		if err := c.start(ctx); err != nil {
			c.tasks.Stop()
			return fmt.Errorf("starting the stock stand-in: %w", err)
		}
		s.running.Store(c)
	case !wanted && running != nil:
		s.running.Store(nil)
		running.tasks.Stop()
		return running.writeLease(ctx, false)
	}
	return nil
}

// WaitIdle waits until the controller has acted on all that the cluster holds,
// and has nothing more to do. A node may still be rebooting.
func (s *StandIn) WaitIdle(ctx context.Context) error {
	for {
		c := s.running.Load()
		if c == nil {
			return nil
		}
		if before, idle := c.progress(); idle {
			if err := c.catchUp(ctx); err != nil {
				return err
			}
			if after, _ := c.progress(); after == before {
				return nil
			}
		}
		if err := kube.Sleep(ctx, 2*time.Millisecond); err != nil {
			return fmt.Errorf("waiting for the stock stand-in: %w", err)
		}
	}
}
