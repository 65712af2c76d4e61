package syncer

import (
	"context"
	"fmt"
	"io/fs"
	"slices"

	"github.com/poolsync/poolsync/gitsource"
	"github.com/poolsync/poolsync/render/diff"
	"github.com/poolsync/poolsync/render/record"
)

// Price gives the most that it costs a node to get from any of some configs to another, or "" if all have it.
type Price func(from []string, to string) diff.Action

// RecordStatus puts where the pools stand on the rendered branch, if that is worth a commit.
func (s *Source) RecordStatus(ctx context.Context, status *record.Status, price Price) error {
	s.recording.Lock()
	defer s.recording.Unlock()
	gist := gistOf(status)
	s.mutex.Lock()
	known := s.recordedStatus == gist
	s.mutex.Unlock()
	if known {
		return nil
	}
	recordedCommit, err := s.writeStatus(ctx, status, price, record.WriteStatus)
	if err == nil && recordedCommit != status.Commit && status.Commit != "" {
		err = s.recordNewDeclarations(ctx, status, price, recordedCommit)
	}
	if err != nil {
		return fmt.Errorf("recording the status on the branch %s: %w", s.RenderedBranch, err)
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.recordedStatus = gist
	return nil
}

// recordNewDeclarations is for a commit that moves no node, perhaps because another tool has moved them
// already. The clusters that come after this one take the recorded commit for any with the same
// declarations, and would wait for ever for one with others.
func (s *Source) recordNewDeclarations(ctx context.Context, status *record.Status, price Price, recordedCommit string) error {
	same, err := s.History.SameDeclarations(ctx, s.Path, recordedCommit, status.Commit)
	if err == nil && !same {
		_, err = s.writeStatus(ctx, status, price, record.WriteNewDeclarations)
	}
	return err
}

// writeStatus gives the source commit that the branch names afterwards.
func (s *Source) writeStatus(ctx context.Context, status *record.Status, price Price, write func(fs.FS, *record.Status) (map[string][]byte, string, error)) (commit string, err error) {
	_, err = s.Rendered.Record(ctx, gitsource.Update{Branch: s.RenderedBranch, Dir: s.Path, Build: func(previous fs.FS) (map[string][]byte, string, error) {
		var before *record.Status
		if previous != nil {
			// One that cannot be read is about to be replaced.
			before, _ = record.ReadStatus(previous)
		}
		files, message, err := write(previous, continuing(before, *status, price))
		commit = status.Commit
		if message == "" && before != nil {
			commit = before.Commit
		}
		return files, message, err
	}})
	return commit, err
}

// gistOf leaves out what changes with each node, so that no node costs a look at the branch.
func gistOf(status *record.Status) string {
	gist := status.Release + status.Commit
	for _, pool := range status.Pools {
		if pool.State == record.Rolling || pool.State == record.Soaking {
			pool.State, pool.Reason, pool.Runs = record.Rolling, "", nil
		}
		gist += fmt.Sprintln(pool.Name, pool.Runs, pool.Target, pool.State, pool.Reason, pool.Approved, pool.Overridden, pool.Paused.By, pool.Breach)
	}
	return gist
}

// continuing takes from the recorded status what the cluster no longer knows.
func continuing(before *record.Status, status record.Status, price Price) *record.Status {
	status.Pools = slices.Clone(status.Pools)
	for i := range status.Pools {
		pool := &status.Pools[i]
		if earlier := before.Pool(pool.Name); earlier != nil {
			if earlier.Target == pool.Target {
				// What is left of a rollout may cost less than the whole.
				pool.Action = dearer(pool.Action, earlier.Action)
			}
			if pool.State == record.Done && pool.Action == "" {
				// The nodes got there between two records, perhaps past several targets.
				pool.Action = price(earlier.Runs, pool.Target)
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

// dearer takes "" for no move at all.
func dearer(a, b diff.Action) diff.Action {
	if a == "" || (b != "" && b.Exceeds(a)) {
		return b
	}
	return a
}
