package syncer

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"

	"github.com/poolsync/poolsync/agent/internal/changes"
	"github.com/poolsync/poolsync/agent/internal/facts"
	"github.com/poolsync/poolsync/agent/kube"
	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/fields"
	"github.com/poolsync/poolsync/render"
)

const osImageOverridden = "machineconfiguration.openshift.io/os-image-url-overridden"

// applyDirect does the work of the stock render controllers as well as ours.
func (p *pass) applyDirect(ctx context.Context, plan *plan) error {
	if err := p.createMissingPools(ctx, plan); err != nil {
		return err
	}
	for _, change := range plan.changes {
		if err := p.write(ctx, plan, change); err != nil {
			return err
		}
	}
	// Only now do the owners of the generated MachineConfigs have UIDs.
	generated, err := p.generatedChanges(ctx, plan)
	if err != nil {
		return err
	}
	for _, change := range generated {
		if err := p.write(ctx, plan, change); err != nil {
			return err
		}
	}
	for _, pool := range plan.result.Pools {
		if err := p.setTarget(ctx, pool); err != nil {
			return err
		}
	}
	if err := p.markHealthy(ctx, plan); err != nil {
		return err
	}
	return p.finish(ctx, plan, verdict{})
}

// createMissingPools uses a manager of their own, so that they count as the
// cluster's and a declaration can lie over them.
func (p *pass) createMissingPools(ctx context.Context, plan *plan) error {
	for _, pool := range facts.MissingPools(p.inventory, plan.objects) {
		body, err := fields.Parse(pool.JSON)
		if err != nil {
			return err
		}
		p.wrote = true
		live, err := p.Watch.Write(ctx, kube.Write{Ref: pool.Ref, Manager: kube.DefaultsManager, Body: body})
		if err != nil {
			return fmt.Errorf("creating %s: %w", pool.Ref, err)
		}
		p.inventory.Put(live)
	}
	return nil
}

// generatedChanges also reports them as drift if the render is steady: then only someone's edit can explain them.
func (p *pass) generatedChanges(ctx context.Context, plan *plan) ([]*changes.Change, error) {
	for _, pool := range plan.result.Pools {
		if ref := decl.ConfigRef(pool.Rendered.Name); p.inventory.Get(ref) != nil {
			live, err := p.Watch.WholeConfig(ctx, p.inventory, ref.Name)
			if live == nil {
				return nil, cmp.Or(err, fmt.Errorf("%s was deleted during the sync", ref))
			}
			p.inventory.Put(live)
		}
	}
	list, err := plan.differ.Generated(p.inventory, plan.result)
	if err != nil || !plan.steady || !plan.same {
		return list, err
	}
	drifted := func(change *changes.Change) bool { return change.Verb != changes.Delete && change.Renders() }
	for _, change := range list {
		if drifted(change) {
			// A daemon that cannot read its config degrades the node, so a rendered one is always mended.
			p.reportDrift(change, p.leavesDrift(plan) && poolOfConfig(change.Name) == "")
		}
	}
	return slices.DeleteFunc(list, func(change *changes.Change) bool {
		return p.leavesDrift(plan) && drifted(change) && poolOfConfig(change.Name) == ""
	}), nil
}

func (p *pass) setTarget(ctx context.Context, pool *render.PoolRender) error {
	ref, wanted := decl.PoolRef(pool.Object.Name), pool.Object.Spec.Configuration
	live := p.inventory.Get(ref)
	if live == nil {
		// It was deleted, and the drift is only reported.
		return nil
	}
	current, err := kube.Decode[mcfgv1.MachineConfigPool](live)
	if err != nil || reflect.DeepEqual(current.Spec.Configuration, wanted) {
		return err
	}
	p.wrote = true
	patch := fields.Tree{"spec": fields.Tree{"configuration": wanted}}
	if live, err = p.Watch.Write(ctx, kube.Write{Ref: ref, Manager: kube.RolloutManager, Body: patch, Merge: true}); err != nil {
		return fmt.Errorf("setting the target of %s: %w", ref, err)
	}
	p.inventory.Put(live)
	if current.Spec.Configuration.Name == wanted.Name {
		return nil
	}
	p.Events.OnObject(ref, live.Meta.UID, kube.Event{Reason: "RenderedConfigGenerated", Message: "The target is " + wanted.Name})
	if pool.Rendered.Annotations[osImageOverridden] != "" {
		p.Events.OnObject(ref, live.Meta.UID, kube.Event{
			Reason: "OSImageURLOverridden", Message: "The pool runs " + p.Redact(pool.Rendered.Spec.OSImageURL) + " in place of the release's OS image",
		})
	}
	return nil
}
