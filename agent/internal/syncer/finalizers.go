package syncer

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolsync/poolsync/agent/internal/facts"
	"github.com/poolsync/poolsync/agent/kube"
	"github.com/poolsync/poolsync/internal/fields"
	"github.com/poolsync/poolsync/render/merge"
)

// dropStaleFinalizers removes those of the stock controller's finalizers whose
// MachineConfig is no longer generated. We add none: an object could then not
// be deleted while no agent runs.
func (p *pass) dropStaleFinalizers(ctx context.Context, live *kube.Live, plan *plan) error {
	live, err := p.freshIfFinalized(ctx, live)
	if live == nil {
		return err
	}
	kept := slices.DeleteFunc(slices.Clone(live.Meta.Finalizers), func(finalizer string) bool {
		return facts.FromGenerator(finalizer) && (live.Leaving() || !slices.ContainsFunc(plan.result.Generated, func(input *merge.Input) bool {
			owner := metav1.GetControllerOf(input.Config)
			return input.Config.Name == finalizer && owner != nil && owner.Name == live.Name
		}))
	})
	if len(kept) == len(live.Meta.Finalizers) {
		return nil
	}
	p.wrote = true
	patch := fields.Tree{"metadata": fields.Tree{"finalizers": kept}}
	_, err = p.Watch.Write(ctx, kube.Write{Ref: live.Ref, Manager: kube.RolloutManager, Body: patch, Merge: true, IfVersion: live.Meta.ResourceVersion})
	if err != nil && !kube.Missing(err) {
		return fmt.Errorf("removing the finalizers of %s: %w", live.Ref, err)
	}
	return nil
}

// freshIfFinalized reads an object with finalizers again, since this pass may have deleted it.
func (p *pass) freshIfFinalized(ctx context.Context, live *kube.Live) (*kube.Live, error) {
	if len(live.Meta.Finalizers) == 0 {
		return nil, nil
	}
	return p.Watch.Get(ctx, live.Ref)
}
