package record

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// A status keeps a little of its own past, so that no reader has to fetch the history of a branch
// that thousands of clusters write to.

const (
	mostRuns     = 32
	mostOutcomes = 12
	runSeparator = " since "
)

// Run says that since some time every pool has run a commit, or a later one.
type Run struct {
	Commit string
	Since  time.Time
}

// MarshalText gives one line for a run, which keeps the file short and quick to read.
func (r Run) MarshalText() ([]byte, error) {
	return []byte(r.Commit + runSeparator + r.Since.UTC().Format(time.RFC3339)), nil
}

// UnmarshalText reads what MarshalText gives.
func (r *Run) UnmarshalText(text []byte) (err error) {
	commit, since, _ := strings.Cut(string(text), runSeparator)
	r.Commit = commit
	r.Since, err = time.Parse(time.RFC3339, since)
	return err
}

// Outcome is something that happened, in the words of the commit that recorded it.
type Outcome struct {
	At   time.Time `json:"at"`
	Text string    `json:"text"`
	// By is set for what a person did.
	By string `json:"by,omitempty"`
}

// Runs gives the commits that the whole cluster has run since its last failure, oldest first.
func (s *Status) Runs() []Run {
	if s == nil || s.Failure() != nil {
		return nil
	}
	if current, done := s.currentRun(); done {
		return append(slices.Clone(s.Ran), current)
	}
	return s.Ran
}

func (s *Status) currentRun() (run Run, done bool) {
	run.Commit = s.Commit
	for _, pool := range s.Pools {
		if pool.State != Done {
			return run, false
		}
		if since := cmp.Or(pool.Since, s.AsOf); since.After(run.Since) {
			run.Since = since
		}
	}
	return run, s.Commit != "" && len(s.Pools) > 0
}

// beginningAnew gives the status with its current run starting now.
func (s Status) beginningAnew() *Status {
	s.Pools = slices.Clone(s.Pools)
	for i := range s.Pools {
		if s.Pools[i].State == Done {
			s.Pools[i].Since = s.AsOf
		}
	}
	return &s
}

// withUnmoved gives the status with each pool's Unmoved, which only the step from the old one tells. That may be nil.
func (s Status) withUnmoved(old *Status) *Status {
	s.Pools = slices.Clone(s.Pools)
	for i := range s.Pools {
		pool := &s.Pools[i]
		switch was := old.Pool(pool.Name); {
		case was == nil || pool.State == Done:
			pool.Unmoved = 0
		case was.Target == pool.Target:
			pool.Unmoved = min(was.Unmoved, pool.Updated)
		case slices.Contains(was.Runs, pool.Target):
			// Those that had reached the old target have moved, even if they are back by now.
			pool.Unmoved = max(min(pool.Updated, pool.Nodes-was.Updated), 0)
		}
	}
	return &s
}

// Failed says that the pool is halted or goes back.
func (p *PoolStatus) Failed() bool { return p.State == Halted || p.State == RollingBack }

// Failure gives the first pool that has failed, or else one that is halted because another has, or nil.
func (s *Status) Failure() *PoolStatus {
	var found *PoolStatus
	for i := range s.Pools {
		pool := &s.Pools[i]
		if pool.Failed() && (found == nil || found.Reason == "after-halted") {
			found = pool
		}
	}
	return found
}

// continuedFrom gives the status with the past of the old one, which may be nil, and with what has just happened.
func (s Status) continuedFrom(old *Status, outcomes []outcome) *Status {
	s.Ran, s.Recent = nil, nil
	if s.Failure() == nil {
		s.Ran = earlierRuns(old.Runs(), &s)
	}
	for _, o := range outcomes {
		s.Recent = append(s.Recent, Outcome{At: s.AsOf, Text: o.line(), By: o.by})
	}
	if old != nil {
		s.Recent = append(s.Recent, old.Recent...)
	}
	s.Recent = s.Recent[:min(len(s.Recent), mostOutcomes)]
	return &s
}

// earlierRuns leaves out what the status itself, or an earlier run of the same commit, says already.
func earlierRuns(runs []Run, next *Status) []Run {
	runs = slices.CompactFunc(slices.Clone(runs), func(a, b Run) bool { return a.Commit == b.Commit })
	current, done := next.currentRun()
	if last := len(runs) - 1; last >= 0 && done && runs[last].Commit == current.Commit && !runs[last].Since.Before(current.Since.Truncate(time.Second)) {
		runs = runs[:last]
	}
	for len(runs) > mostRuns {
		// A commit whose run is dropped counts from the next run. Dropping the oldest instead would keep a
		// long soak from ever ending behind a cluster that changes often.
		at := shortestLived(runs)
		runs = slices.Delete(runs, at, at+1)
	}
	return runs
}

// shortestLived finds the run without which the gap between its neighbours is the smallest, given its age.
func shortestLived(runs []Run) int {
	newest := runs[len(runs)-1].Since
	loss := func(i int) float64 {
		age := newest.Sub(runs[i+1].Since) + time.Hour
		return runs[i+1].Since.Sub(runs[i-1].Since).Seconds() / age.Seconds()
	}
	best := 1
	for i := 2; i < len(runs)-1; i++ {
		if loss(i) < loss(best) {
			best = i
		}
	}
	return best
}
