package others

import (
	"context"
	"fmt"
	"sync/atomic"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/poolsync/poolsync/test/sandbox/internal/kube"
)

// Style is how a GitOps tool writes a manifest.
type Style string

// The styles.
const (
	// ClientSide patches, and records the manifest in last-applied-configuration.
	ClientSide Style = "client-side"
	// ServerSide applies with force.
	ServerSide Style = "server-side"
	// Replace also drops every annotation, as Argo CD's Replace=true does.
	Replace Style = "replace"
)

// Healer is a GitOps tool whose manifest of a pool says "paused: false".
type Healer struct {
	clients            *kube.Clients
	pool               string
	style              Style
	unpauses, refusals atomic.Int64
	stop               context.CancelFunc
	stopped            chan struct{}
}

// SelfHeal starts Argo CD on a pool. It has tried to apply its manifest once when
// this returns, and does so again whenever the pool is paused, until Stop or the
// end of the sandbox. It retries a refusal for ever.
func (a *Actors) SelfHeal(ctx context.Context, pool string, style Style) (*Healer, error) {
	clients, err := a.As(ArgoCD)
	if err != nil {
		return nil, err
	}
	h := &Healer{clients: clients, pool: pool, style: style, stopped: make(chan struct{})}
	if err := h.heal(ctx, true); err != nil {
		return nil, err
	}
	running, stop := context.WithCancel(context.Background())
	h.stop = stop
	a.tasks.Go(func(sandbox context.Context) {
		defer close(h.stopped)
		defer context.AfterFunc(sandbox, stop)()
		for kube.Sleep(running, retryPause) == nil {
			if err := h.heal(running, false); err != nil && running.Err() == nil {
				a.tasks.Report("healing pool "+pool, err)
			}
		}
	})
	return h, nil
}

// Stop ends the tool.
func (h *Healer) Stop() {
	h.stop()
	<-h.stopped
}

// Unpauses counts the pauses that the tool has lifted.
func (h *Healer) Unpauses() int { return int(h.unpauses.Load()) }

// Refusals counts its writes that admission has refused.
func (h *Healer) Refusals() int { return int(h.refusals.Load()) }

func (h *Healer) heal(ctx context.Context, always bool) error {
	pool, err := h.clients.Pools.Get(ctx, h.pool, metav1.GetOptions{})
	if err != nil {
		return err
	}
	if !pool.Spec.Paused && !always {
		return nil
	}
	err = h.write(ctx, pool.DeepCopy())
	if kube.IsRefusal(err) {
		h.refusals.Add(1)
		return nil
	}
	if err == nil && pool.Spec.Paused {
		h.unpauses.Add(1)
	}
	return err
}

func (h *Healer) write(ctx context.Context, pool *mcfgv1.MachineConfigPool) (err error) {
	manifest := fmt.Sprintf(`{"apiVersion":%q,"kind":"MachineConfigPool","metadata":{"name":%q},"spec":{"paused":false}}`, mcfgv1.GroupVersion, pool.Name)
	switch h.style {
	case ClientSide:
		patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}},"spec":{"paused":false}}`, corev1.LastAppliedConfigAnnotation, manifest)
		_, err = h.clients.Pools.Patch(ctx, pool.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	case ServerSide:
		_, err = h.clients.Pools.Patch(ctx, pool.Name, types.ApplyPatchType, []byte(manifest), metav1.PatchOptions{FieldManager: ArgoCD.Manager, Force: new(true)})
	case Replace:
		pool.Annotations, pool.Spec.Paused = nil, false
		_, err = h.clients.Pools.Update(ctx, pool, metav1.UpdateOptions{})
	default:
		err = fmt.Errorf("there is no style %q", h.style)
	}
	return err
}
