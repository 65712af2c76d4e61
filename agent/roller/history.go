package roller

import (
	"context"
	"time"

	"github.com/poolsync/poolsync/agent/kube"
	"github.com/poolsync/poolsync/agent/state"
	"github.com/poolsync/poolsync/rollout"
)

// historyDelay batches the writes of the history.
const historyDelay = 10 * time.Second

// history holds the visits that are not stored yet.
type history struct {
	pending []state.Visit
	due     time.Time
}

func (h *history) add(visits []rollout.Visit, now time.Time) {
	if len(h.pending) == 0 {
		h.due = now.Add(historyDelay)
	}
	for _, visit := range visits {
		h.pending = append(h.pending, state.Visit{
			Node: visit.Node, Pool: visit.Pool, Config: visit.Config, Commit: visit.Commit, Started: visit.Started.UTC(), Finished: visit.At.UTC(),
		})
	}
}

func (h *history) flush(ctx context.Context, watch *kube.Watch) error {
	if len(h.pending) == 0 {
		return nil
	}
	err := watch.AddHistory(ctx, h.pending)
	if err == nil {
		h.pending = nil
	}
	return err
}
