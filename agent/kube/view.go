package kube

import (
	"context"
	"errors"

	"github.com/poolsync/poolsync/agent/state/cluster"
	"github.com/poolsync/poolsync/internal/decl"
)

// Glance gives a view that is good for its fingerprint and its objects' metadata. The state and
// the objects are read from the API server, since a watch may trail our own writes.
func (w *Watch) Glance(ctx context.Context) (*cluster.View, error) {
	view := &cluster.View{}
	var err error
	if view.State, err = w.RefreshState(ctx); err != nil {
		return nil, err
	}
	if view.Inventory, err = w.Inventory(ctx); err != nil {
		return nil, err
	}
	view.Nodes, view.Layered, view.StockController = w.Nodes(), w.layered.all(), w.StockController()
	view.Upgrade, view.Upgrading = w.Upgrade()
	view.Pools, err = cluster.PoolsOf(view.Inventory)
	return view, err
}

// Complete adds to a glance what a plan needs.
func (w *Watch) Complete(ctx context.Context, view *cluster.View) error {
	for _, name := range view.ConfigsInPlay() {
		if err := w.ReadConfig(ctx, view.Inventory, name); err != nil {
			return err
		}
	}
	var err error
	if view.DigestKey, err = w.DigestKey(ctx, false); err != nil || view.State.Applied == nil {
		return err
	}
	if view.Applied, err = w.declarationsIfStored(ctx, view.State.Applied.Digest); err != nil || view.State.Applying == nil {
		return err
	}
	view.Begun, err = w.declarationsIfStored(ctx, view.State.Applying.Revision.Digest)
	return err
}

func (w *Watch) declarationsIfStored(ctx context.Context, digest string) ([]*decl.Object, error) {
	objects, err := w.LoadDeclarations(ctx, digest)
	if errors.Is(err, ErrNotStored) {
		return nil, nil
	}
	return objects, err
}
