package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/util/retry"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/fields"
	"github.com/poolsync/poolsync/rollout/policy"
)

// WatchedPool is a live pool, and who has paused it.
type WatchedPool struct {
	*mcfgv1.MachineConfigPool
	// Hold is nil unless our mark is on the pool.
	Hold *Hold
	// PausedBy names the field managers, other than our hold, that paused it.
	PausedBy []string
}

// Hold is the mark of our pause, as the pool's annotation has it.
type Hold struct {
	Reason string    `json:"reason"`
	Since  time.Time `json:"since"`
	// Renewed changes with every sync that relies on the hold, so that a lift
	// which was decided before that sync meets a conflict.
	Renewed time.Time `json:"renewed,omitzero"`
}

func trimPool(object runtime.Object) *WatchedPool {
	pool := &WatchedPool{MachineConfigPool: typed[mcfgv1.MachineConfigPool](object)}
	if mark, held := pool.Annotations[policy.HoldKey]; held {
		pool.Hold = &Hold{}
		// A mark that someone has edited is still ours.
		_ = json.Unmarshal([]byte(mark), pool.Hold)
	}
	if pool.Spec.Paused {
		owners := fields.Owners(pool.ManagedFields, "spec", "paused")
		pool.PausedBy = slices.DeleteFunc(owners, func(manager string) bool { return manager == HoldManager })
		if len(pool.PausedBy) == 0 && pool.Hold == nil {
			pool.PausedBy = []string{"unknown"}
		}
	}
	pool.ManagedFields = nil
	return pool
}

func (p *WatchedPool) same(other *WatchedPool) bool {
	return p.ResourceVersion == other.ResourceVersion
}

// Held says that our pause stands.
func (p *WatchedPool) Held() bool { return p.Hold != nil && p.Spec.Paused }

// Overridden says that someone has unpaused a pool that we held.
func (p *WatchedPool) Overridden() bool { return p.Hold != nil && !p.Spec.Paused }

// WithHold gives a pool's body with our pause and its mark added.
func WithHold(body fields.Tree, hold Hold) fields.Tree {
	// Strings and times always encode.
	mark, _ := json.Marshal(hold)
	body = fields.Copy(body)
	fields.Set(body, string(mark), "metadata", "annotations", policy.HoldKey)
	fields.Set(body, true, "spec", "paused")
	return body
}

// writePool changes a pool only if it is still as it was seen: an apply would
// otherwise create a deleted pool, or overrule a person who was quicker.
func (w *Watch) writePool(ctx context.Context, pool *WatchedPool, doing string, write Write) error {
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
func (w *Watch) TakeHold(ctx context.Context, pool *WatchedPool, reason string, now time.Time) error {
	hold := Hold{Reason: reason, Since: now.UTC().Truncate(time.Second)}
	if pool.Held() && !pool.Hold.Since.IsZero() {
		hold.Since, hold.Renewed = pool.Hold.Since, now.UTC()
	}
	return w.writePool(ctx, pool, "pausing", Write{Manager: HoldManager, Body: WithHold(Skeleton(decl.PoolRef(pool.Name)), hold)})
}

// LiftHold takes our pause and its mark away. Anyone else's pause stays.
func (w *Watch) LiftHold(ctx context.Context, pool *WatchedPool) error {
	if err := w.writePool(ctx, pool, "releasing", Write{Manager: HoldManager, Body: Skeleton(decl.PoolRef(pool.Name))}); err != nil {
		return err
	}
	// A mark that someone else wrote over is no longer the apply's to remove.
	if pool = w.Pool(pool.Name); pool == nil || pool.Hold == nil {
		return nil
	}
	patch := fields.Tree{}
	fields.Set(patch, nil, "metadata", "annotations", policy.HoldKey)
	return w.writePool(ctx, pool, "releasing", Write{Manager: HoldManager, Merge: true, Body: patch})
}

// Pause pauses a pool in a person's name. It outlasts a hold of ours.
func (w *Watch) Pause(ctx context.Context, pool *WatchedPool) error {
	body := Skeleton(decl.PoolRef(pool.Name))
	fields.Set(body, true, "spec", "paused")
	return w.writePool(ctx, pool, "pausing", Write{Manager: PauseManager, Body: body})
}

// Resume ends the pauses that people set. A hold of ours stays, so that the
// stock controller is not let loose on a pool that has nodes to move.
func (w *Watch) Resume(ctx context.Context, pool *WatchedPool) error {
	live, err := w.Get(ctx, decl.PoolRef(pool.Name))
	if live == nil {
		return err
	}
	patch := fields.Tree{}
	if pool.Held() {
		entries, err := fields.Disown(live.Meta.ManagedFields, HoldManager, "spec", "paused")
		if err != nil {
			return err
		}
		fields.Set(patch, entries, "metadata", "managedFields")
	} else {
		fields.Set(patch, false, "spec", "paused")
	}
	return w.writePool(ctx, pool, "resuming", Write{Manager: PauseManager, Merge: true, Body: patch})
}

// SetPoolStatus replaces a pool's status.
func (w *Watch) SetPoolStatus(ctx context.Context, pool *WatchedPool, status *mcfgv1.MachineConfigPoolStatus) error {
	patch, err := statusPatch(pool.Status, status)
	if err != nil {
		return err
	}
	return w.writePool(ctx, pool, "writing the status of", Write{Manager: RolloutManager, Merge: true, Status: true, Body: patch})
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
func (w *Watch) RetryPool(ctx context.Context, name string, write func(*WatchedPool) error) error {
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
