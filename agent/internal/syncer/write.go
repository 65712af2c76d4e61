package syncer

import (
	"context"
	"fmt"

	"github.com/poolsync/poolsync/agent/internal/changes"
	"github.com/poolsync/poolsync/agent/kube"
)

// write makes one change, and keeps the inventory up to date with it.
func (p *pass) write(ctx context.Context, plan *plan, change *changes.Change) error {
	p.wrote = true
	var err error
	if change.Verb == changes.Delete {
		if err = p.Watch.Delete(ctx, change.Live); err == nil {
			p.Metrics.Pruned(change.Kind)
		}
	} else {
		err = p.overwrite(ctx, plan, change)
	}
	switch {
	// An object that vanished under us is only a race.
	case kube.Refused(err) && (change.Live == nil || !kube.Missing(err)):
		return &rejection{fmt.Sprintf("%s: the API server refuses it: %v", plan.place(change.Ref), err)}
	case err != nil:
		return fmt.Errorf("trying to %s %s: %w", change.Verb, change.Ref, err)
	}
	p.Log.Debug().Stringer("object", change.Ref).Str("verb", string(change.Verb)).Msg("applied")
	return nil
}

func (p *pass) overwrite(ctx context.Context, plan *plan, change *changes.Change) error {
	if change.PatchFirst {
		if err := p.patch(ctx, change); err != nil || change.Body == nil {
			return err
		}
	}
	live, err := p.Watch.Write(ctx, kube.Write{Ref: change.Ref, Manager: kube.Manager, Body: change.Body})
	if err != nil {
		return err
	}
	if live.Leaving() {
		return fmt.Errorf("it is still being deleted (finalizers: %v)", live.Meta.Finalizers)
	}
	p.inventory.Put(live)
	// Items that others added to a list outlive even a forced apply.
	rest, err := plan.differ.Diff(change.Ref, live, change.Body)
	if err != nil || rest == nil || len(rest.Patch) == 0 && !rest.DropsManagers() {
		return err
	}
	return p.patch(ctx, rest)
}

func (p *pass) patch(ctx context.Context, change *changes.Change) error {
	write := kube.Write{Ref: change.Ref, Manager: kube.Manager, Body: change.Patch, Merge: true}
	if change.DropsManagers() {
		// The list of managers is replaced whole, so it must be the present one. Our own pause has changed it since.
		fresh, err := p.Watch.Get(ctx, change.Ref)
		if fresh == nil {
			return err
		}
		change.SetManagers(fresh)
		write.IfVersion = fresh.Meta.ResourceVersion
	}
	live, err := p.Watch.Write(ctx, write)
	if err == nil {
		p.inventory.Put(live)
	}
	return err
}
