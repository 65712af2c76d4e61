// Package operator is a stand-in for the machine-config-operator's own pod,
// which runs on whether or not the stock controller does. It copies the node
// disruption policy to where the daemons read it, and reports on the pools.
package operator

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"github.com/poolsync/poolsync/test/sandbox/internal/kube"
)

// Name is the operator's service account and field manager.
const Name = "machine-config-operator"

// StandIn is the running operator.
type StandIn struct {
	clients  *kube.Clients
	pools    *kube.Cache[*mcfgv1.MachineConfigPool]
	releases *kube.Cache[*mcfgv1.ControllerConfig]
	settings *kube.Cache[*unstructured.Unstructured]

	copying, reporting *kube.Queue
	policyDelay        atomic.Int64
	policyHolds        atomic.Int32

	mu           sync.Mutex
	degradations []Degradation
}

// Run starts the stand-in, until the tasks stop. Package sandbox calls it.
func Run(ctx context.Context, config *rest.Config, tasks *kube.Tasks) (*StandIn, error) {
	clients, err := kube.NewClients(kube.AsServiceAccount(config, kube.OperatorNamespace, Name), Name)
	if err != nil {
		return nil, err
	}
	s := &StandIn{
		clients:  clients,
		pools:    kube.NewCache[*mcfgv1.MachineConfigPool](clients.Pools),
		releases: kube.NewCache[*mcfgv1.ControllerConfig](clients.ControllerConfigs),
		settings: kube.NewCache[*unstructured.Unstructured](clients.Dynamic.Resource(kube.MachineConfigurations)),
	}
	delay := func() time.Duration { return time.Duration(s.policyDelay.Load()) }
	s.copying = kube.NewQueue(tasks, "operator stand-in: copying the policy of", 1, delay, s.copyPolicy)
	s.reporting = kube.NewQueue(tasks, "operator stand-in: reporting on", 1, kube.AtOnce, s.report)
	s.pools.OnChange(s.judge)
	s.releases.OnChange(func(_, _ *mcfgv1.ControllerConfig) { s.copying.Add(kube.Singleton) })
	s.settings.OnChange(func(_, _ *unstructured.Unstructured) { s.copying.Add(kube.Singleton) })
	for _, cache := range s.caches() {
		if err := cache.Start(ctx, tasks); err != nil {
			return nil, fmt.Errorf("starting the operator stand-in: %w", err)
		}
	}
	s.reporting.Add(ClusterOperator)
	return s, s.WaitIdle(ctx)
}

func (s *StandIn) caches() []kube.Mirror { return []kube.Mirror{s.pools, s.releases, s.settings} }

// WaitIdle waits until the operator has acted on all that the cluster holds, but
// for a policy that is held back. Call it before asserting that it was never Degraded.
func (s *StandIn) WaitIdle(ctx context.Context) error {
	for _, cache := range s.caches() {
		if err := cache.CatchUp(ctx); err != nil {
			return err
		}
	}
	for !s.copying.Idle() || !s.reporting.Idle() {
		if err := kube.Sleep(ctx, 2*time.Millisecond); err != nil {
			return fmt.Errorf("waiting for the operator stand-in: %w", err)
		}
	}
	return nil
}
