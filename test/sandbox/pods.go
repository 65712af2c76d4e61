package sandbox

import (
	"context"

	"github.com/poolsync/poolsync/test/sandbox/internal/kube"
	"github.com/poolsync/poolsync/test/sandbox/internal/workloads"
)

// Apps is the namespace of the pods that Options.Pods adds.
const Apps = "apps"

// Workload is a ReplicaSet or DaemonSet: Namespace, Name, Replicas, DaemonSet
// and the Nodes that it may run on. It never has two pods on one node.
type Workload = workloads.Workload

// Deploy creates a workload, and its namespace if need be, and waits until its
// pods run. A pod that is evicted comes back on a node that has room.
func (s *Sandbox) Deploy(ctx context.Context, w Workload) error {
	if err := s.ensureNamespace(ctx, w.Namespace); err != nil {
		return err
	}
	return s.workloads.Deploy(ctx, w)
}

// SetBudget gives a workload a disruption budget of the same name, or changes
// it. With maxUnavailable 0 it blocks every drain of the workload's nodes.
func (s *Sandbox) SetBudget(ctx context.Context, namespace, workload string, maxUnavailable int) error {
	return s.workloads.SetBudget(ctx, namespace, workload, maxUnavailable)
}

func (s *Sandbox) deployApps(ctx context.Context) error {
	if !s.options.Pods {
		return nil
	}
	workers := 0
	for role, count := range s.options.Nodes {
		if role != kube.Master && role != arbiter {
			workers += count
		}
	}
	for _, w := range []Workload{{Name: "logs", DaemonSet: true}, {Name: "web", Replicas: workers}, {Name: "api", Replicas: min(workers, 2)}} {
		w.Namespace = Apps
		if err := s.Deploy(ctx, w); err != nil {
			return err
		}
	}
	return s.SetBudget(ctx, Apps, "api", 1)
}
