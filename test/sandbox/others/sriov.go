package others

import (
	"context"
	"fmt"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/poolsync/poolsync/test/sandbox/internal/kube"
)

// SRIOVState is the annotation that says "Paused" while the SR-IOV operator drains a pool's nodes, and "Idle" afterwards.
const SRIOVState = "sriovnetwork.openshift.io/state"

// SRIOVPause is the SR-IOV operator's pause of a pool.
type SRIOVPause struct {
	clients  *kube.Clients
	pool     string
	refusals atomic.Int64
}

// PauseForSRIOV has the SR-IOV operator pause a pool, and then mark it. It waits
// while the pool's target differs from its status, so a waiting target stalls it
// until ctx ends.
func (a *Actors) PauseForSRIOV(ctx context.Context, pool string) (*SRIOVPause, error) {
	clients, err := a.As(SRIOVOperator)
	if err != nil {
		return nil, err
	}
	err = wait.PollUntilContextCancel(ctx, retryPause, true, func(ctx context.Context) (bool, error) {
		live, err := clients.Pools.Get(ctx, pool, metav1.GetOptions{})
		return err == nil && live.Spec.Configuration.Name == live.Status.Configuration.Name, err
	})
	if err != nil {
		return nil, fmt.Errorf("the SR-IOV operator waits for pool %s to reach its target: %w", pool, err)
	}
	p := &SRIOVPause{clients: clients, pool: pool}
	return p, p.set(ctx, true, "Paused")
}

// End unpauses the pool, whoever else has paused it, and then takes the mark
// back. It retries a refusal until ctx ends.
func (p *SRIOVPause) End(ctx context.Context) error { return p.set(ctx, false, "Idle") }

// Refusals counts the operator's writes that admission has refused.
func (p *SRIOVPause) Refusals() int { return int(p.refusals.Load()) }

func (p *SRIOVPause) set(ctx context.Context, paused bool, state string) error {
	for _, patch := range [][]byte{
		fmt.Appendf(nil, `{"spec":{"paused":%t}}`, paused),
		fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, SRIOVState, state),
	} {
		err := wait.PollUntilContextCancel(ctx, retryPause, true, func(ctx context.Context) (bool, error) {
			_, err := p.clients.Pools.Patch(ctx, p.pool, types.MergePatchType, patch, metav1.PatchOptions{})
			if kube.IsRefusal(err) {
				p.refusals.Add(1)
				return false, nil
			}
			return true, err
		})
		if err != nil {
			return fmt.Errorf("the SR-IOV operator writes %s to pool %s, with %d refusals: %w", patch, p.pool, p.Refusals(), err)
		}
	}
	return nil
}
