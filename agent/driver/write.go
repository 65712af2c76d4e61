package driver

import (
	"context"
	"fmt"

	"github.com/poolsync/poolsync/agent/kube"
	"github.com/poolsync/poolsync/agent/plan"
	"github.com/poolsync/poolsync/agent/state/cluster"
)

// write makes one change, and keeps the inventory up to date with it.
func (d Tools) write(ctx context.Context, job *Job, change *plan.Change) error {
	job.Wrote = true
	var err error
	if change.Verb == plan.Delete {
		if err = d.Watch.Delete(ctx, change.Live); err == nil {
			d.Pruned(change.Kind)
		}
	} else {
		err = d.overwrite(ctx, job, change)
	}
	switch {
	// An object that vanished under us is only a race.
	case kube.Refused(err) && (change.Live == nil || !kube.Missing(err)):
		return &Rejection{refusal(job.Plan, change, err)}
	case err != nil:
		return fmt.Errorf("trying to %s %s: %w", change.Verb, change.Ref, err)
	}
	d.Log.Debug().Stringer("object", change.Ref).Str("verb", string(change.Verb)).Msg("applied")
	return nil
}

func (d Tools) overwrite(ctx context.Context, job *Job, change *plan.Change) error {
	if change.PatchFirst {
		if err := d.patch(ctx, job, change); err != nil || change.Body == nil {
			return err
		}
	}
	live, err := d.Watch.Write(ctx, kube.Write{Ref: change.Ref, Manager: cluster.Manager, Body: change.Body})
	if err != nil {
		return err
	}
	if live.Leaving() {
		return fmt.Errorf("it is still being deleted (finalizers: %v)", live.Meta.Finalizers)
	}
	job.View.Put(live)
	// Items that others added to a list outlive even a forced apply.
	rest, err := job.Plan.Differ.Diff(change.Ref, live, change.Body)
	if err != nil || rest == nil {
		return err
	}
	if len(rest.Patch) == 0 && !rest.DropsManagers() {
		return nil
	}
	return d.patch(ctx, job, rest)
}

func (d Tools) patch(ctx context.Context, job *Job, change *plan.Change) error {
	write := kube.Write{Ref: change.Ref, Manager: cluster.Manager, Body: change.Patch, Merge: true}
	if change.DropsManagers() {
		// The list of managers is replaced whole, so it must be the present one. Our own pause has changed it since.
		fresh, err := d.Watch.Get(ctx, change.Ref)
		if fresh == nil {
			return err
		}
		change.SetManagers(fresh)
		write.IfVersion = fresh.Meta.ResourceVersion
	}
	live, err := d.Watch.Write(ctx, write)
	if err == nil {
		job.View.Put(live)
	}
	return err
}
