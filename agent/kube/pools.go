package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/util/retry"

	"github.com/poolsync/poolsync/agent/state/cluster"
	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/fields"
	"github.com/poolsync/poolsync/rollout"
	"github.com/poolsync/poolsync/rollout/policy"
)

func trimPool(object runtime.Object) *cluster.Pool {
	return cluster.NewPool(typed[mcfgv1.MachineConfigPool](object))
}

func samePool(a, b *cluster.Pool) bool { return a.ResourceVersion == b.ResourceVersion }

// writePool changes a pool only if it is still as it was seen: an apply would
// otherwise create a deleted pool, or overrule a person who was quicker.
func (w *Watch) writePool(ctx context.Context, pool *cluster.Pool, doing string, write Write) error {
	write.Ref, write.IfVersion = decl.PoolRef(pool.Name), pool.ResourceVersion
	if !write.Merge {
		fields.Set(write.Body, string(pool.UID), "metadata", "uid")
	}
	data, err := w.patch(ctx, write)
	if err != nil {
		return fmt.Errorf("%s pool %s: %w", doing, pool.Name, err)
	}
	answer := &unstructured.Unstructured{}
	if err := answer.UnmarshalJSON(data); err != nil {
		return err
	}
	w.pools.put(answer, false)
	return nil
}

// TakeHold pauses a pool in our name, or renews the hold that is on it.
func (w *Watch) TakeHold(ctx context.Context, pool *cluster.Pool, reason string, now time.Time) error {
	if pool.Held() && pool.HalfCreated {
		// To renew the hold would take its selectors away.
		return nil
	}
	// A pause that "kubectl apply" once set has been ended since. Under our hold it would pass for a new one.
	if record, stale := pool.WithoutAppliedPause(); stale && !pool.Spec.Paused {
		patch := fields.Tree{}
		fields.Set(patch, record, "metadata", "annotations", corev1.LastAppliedConfigAnnotation)
		if err := w.writePool(ctx, pool, "pausing", Write{Manager: cluster.HoldManager, Merge: true, Body: patch}); err != nil {
			return err
		}
		pool = cmp.Or(w.Pool(pool.Name), pool)
	}
	hold := cluster.Hold{Reason: reason, Since: now.UTC().Truncate(time.Second)}
	if pool.Hold != nil && !pool.Hold.Since.IsZero() {
		hold.Since, hold.Renewed = pool.Hold.Since, now.UTC()
	}
	return w.writePool(ctx, pool, "pausing", Write{Manager: cluster.HoldManager, Body: cluster.WithHold(cluster.Skeleton(decl.PoolRef(pool.Name)), hold)})
}

// Open takes our pause away and marks the pool as open. Anyone else's pause stays.
func (w *Watch) Open(ctx context.Context, pool *cluster.Pool) error {
	body := cluster.Skeleton(decl.PoolRef(pool.Name))
	fields.Set(body, string(rollout.MarkOpen), "metadata", "annotations", policy.HoldKey)
	return w.writePool(ctx, pool, "opening", Write{Manager: cluster.HoldManager, Body: body})
}

// LiftHold takes our pause and our mark away. It goes by way of Open, since the admission policy
// refuses any other end of a hold.
func (w *Watch) LiftHold(ctx context.Context, pool *cluster.Pool) error {
	if pool.Spec.Paused || pool.Mark == rollout.MarkHeld {
		if err := w.Open(ctx, pool); err != nil {
			return err
		}
		// The watch may have a newer version than our own, with a hold that was taken since.
		pool = w.Pool(pool.Name)
		if pool == nil || pool.Mark != rollout.MarkOpen {
			return nil
		}
	}
	patch := fields.Tree{}
	fields.Set(patch, nil, "metadata", "annotations", policy.HoldKey)
	return w.writePool(ctx, pool, "lifting the hold of", Write{Manager: cluster.HoldManager, Merge: true, Body: patch})
}

// Pause pauses a pool in a person's name. It outlasts a hold of ours.
func (w *Watch) Pause(ctx context.Context, pool *cluster.Pool) error {
	body := cluster.Skeleton(decl.PoolRef(pool.Name))
	fields.Set(body, true, "spec", "paused")
	return w.writePool(ctx, pool, "pausing", Write{Manager: cluster.PauseManager, Body: body})
}

// Resume ends the pauses that people set. A hold of ours stays, so that the
// stock controller is not let loose on a pool that has nodes to move.
func (w *Watch) Resume(ctx context.Context, pool *cluster.Pool) error {
	live, err := w.Get(ctx, decl.PoolRef(pool.Name))
	if live == nil {
		return err
	}
	annotated := pool.Annotations[policy.PausedKey] == "true"
	annotators := fields.Owners(live.Meta.ManagedFields, "metadata", "annotations", policy.PausedKey)
	if slices.Contains(pool.PausedBy, cluster.Manager) || (annotated && slices.Contains(annotators, cluster.Manager)) {
		return fmt.Errorf("pool %s is paused in Git: remove \"paused: true\", or %s, from its declaration", pool.Name, policy.PausedKey)
	}
	patch := fields.Tree{}
	if pool.Held() {
		entries, err := fields.Disown(live.Meta.ManagedFields, cluster.HoldManager, "spec", "paused")
		if err != nil {
			return err
		}
		fields.Set(patch, entries, "metadata", "managedFields")
	} else if pool.Spec.Paused {
		fields.Set(patch, false, "spec", "paused")
	}
	if annotated {
		fields.Set(patch, nil, "metadata", "annotations", policy.PausedKey)
	}
	if record, applied := pool.WithoutAppliedPause(); applied {
		fields.Set(patch, record, "metadata", "annotations", corev1.LastAppliedConfigAnnotation)
	}
	return w.writePool(ctx, pool, "resuming", Write{Manager: cluster.PauseManager, Merge: true, Body: patch})
}

// SetPoolStatus replaces a pool's status.
func (w *Watch) SetPoolStatus(ctx context.Context, pool *cluster.Pool, status *mcfgv1.MachineConfigPoolStatus) error {
	patch, err := statusPatch(pool.Status, status)
	if err != nil {
		return err
	}
	return w.writePool(ctx, pool, "writing the status of", Write{Manager: cluster.RolloutManager, Merge: true, Status: true, Body: patch})
}

// statusPatch gives the merge patch that turns one status into another.
func statusPatch(before, after any) (fields.Tree, error) {
	from, fromErr := fields.Of(before)
	to, toErr := fields.Of(after)
	// The stored status may lack a field that its type gives a zero for, so every field is sent.
	for key := range from {
		if _, kept := to[key]; !kept && to != nil {
			to[key] = nil
		}
	}
	return fields.Tree{"status": to}, errors.Join(fromErr, toErr)
}

// RetryPool calls write with the pool as it stands, again if it met a newer one.
// It does nothing if the pool is gone.
func (w *Watch) RetryPool(ctx context.Context, name string, write func(*cluster.Pool) error) error {
	return retry.OnError(retry.DefaultRetry, Stale, func() error {
		pool := w.Pool(name)
		if pool == nil {
			return nil
		}
		err := write(pool)
		if Stale(err) {
			return errors.Join(err, w.pools.load(ctx))
		}
		return err
	})
}
