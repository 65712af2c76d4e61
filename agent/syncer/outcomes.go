package syncer

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"slices"

	"github.com/poolsync/poolsync/gitsource"
	"github.com/poolsync/poolsync/render/record"
)

// RecordStatus puts where the pools stand on the rendered branch, if that is worth a commit.
func (s *Source) RecordStatus(ctx context.Context, status *record.Status) error {
	s.recording.Lock()
	defer s.recording.Unlock()
	gist := gistOf(status)
	s.mutex.Lock()
	known := s.recordedStatus == gist
	s.mutex.Unlock()
	if known {
		return nil
	}
	_, err := s.Rendered.Record(ctx, gitsource.Update{Branch: s.RenderedBranch, Dir: s.Path, Build: func(previous fs.FS) (map[string][]byte, string, error) {
		return record.WriteStatus(previous, continuing(previous, *status))
	}})
	if err != nil {
		return fmt.Errorf("recording the status on the branch %s: %w", s.RenderedBranch, err)
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.recordedStatus = gist
	return nil
}

// gistOf leaves out what changes with each node, so that no node costs a look at the branch.
func gistOf(status *record.Status) string {
	gist := status.Release
	for _, pool := range status.Pools {
		if pool.State == record.Rolling || pool.State == record.Soaking {
			pool.State, pool.Reason, pool.Runs = record.Rolling, "", nil
		}
		gist += fmt.Sprintln(pool.Name, pool.Runs, pool.Target, pool.State, pool.Reason, pool.Approved, pool.Overridden, pool.Paused.By, pool.Breach)
	}
	return gist
}

// continuing takes from the recorded status what the cluster no longer knows.
func continuing(previous fs.FS, status record.Status) *record.Status {
	var before *record.Status
	if previous != nil {
		// One that cannot be read is about to be replaced.
		before, _ = record.ReadStatus(previous)
	}
	status.Pools = slices.Clone(status.Pools)
	for i := range status.Pools {
		pool := &status.Pools[i]
		if earlier := before.Pool(pool.Name); earlier != nil {
			if earlier.Target == pool.Target {
				pool.Action = cmp.Or(pool.Action, earlier.Action)
			}
			if earlier.State == pool.State && earlier.Reason == pool.Reason && earlier.Target == pool.Target {
				pool.Since = earlier.Since
			}
			if !pool.Paused.IsZero() && earlier.Paused.By == pool.Paused.By {
				pool.Paused = earlier.Paused
			}
		}
		if pool.Since.IsZero() {
			pool.Since = status.AsOf
		}
	}
	return &status
}
