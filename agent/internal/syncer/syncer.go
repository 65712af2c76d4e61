// Package syncer takes a commit to cluster objects: it renders, records and
// applies it, and ends by clearing each pool's target. It moves no node.
package syncer

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/poolsync/poolsync/agent/internal/cluster"
	"github.com/poolsync/poolsync/agent/internal/facts"
	"github.com/poolsync/poolsync/agent/internal/metrics"
	"github.com/poolsync/poolsync/agent/internal/state"
	"github.com/poolsync/poolsync/render"
)

// Config says how to sync.
type Config struct {
	Mode      state.Mode
	Templates fs.FS
	// Adopt allows taking over from another tool, and a first sync that moves nodes.
	Adopt bool
	// ConfirmPrune allows a commit to remove most of what we manage.
	ConfirmPrune bool
	// ReportDrift leaves drift in place.
	ReportDrift bool
	// DryRun works everything out and writes nothing.
	DryRun bool
	// ShowAdoption lets a dry run show what a first sync would do with Adopt.
	ShowAdoption bool
	// Once is set for a sync that a person runs, and not for the agent.
	Once bool
	// Settle is how long the stock controller must be quiet before its render counts as final.
	Settle  time.Duration
	Garbage GarbagePolicy
}

// Syncer syncs one cluster. It is used by one goroutine.
type Syncer struct {
	Config
	Watch *cluster.Watch
	// Source is nil when only stored declarations are to be used.
	Source  *Source
	Events  *cluster.Events
	Metrics *metrics.Metrics
	Log     zerolog.Logger
	Now     func() time.Time

	// last is the outcome of a pass that wrote nothing, and lastInput what it saw.
	last      *Outcome
	lastInput string
	quiet     quietTimer
	redactor  atomic.Pointer[render.Redactor]
	// reportedDrift holds the drift that was left in place and has had its event.
	reportedDrift map[string]string
}

// Outcome is what one pass found and did.
type Outcome struct {
	Mode state.Mode
	// Commit is the commit that is now enforced, or would be after a dry run.
	Commit string
	// Recorded is the commit that this pass added to the rendered branch, and Subject its subject.
	Recorded, Subject string
	Changes           []Change
	Pools             []PoolChange
	// Findings are the newest commit's, errors included.
	Findings render.Findings
	Notes    []string
	// Problem says why the newest commit is not applied.
	Problem *state.Problem
	// Unsettled is set while the stock controller has yet to finish rendering.
	Unsettled bool
	// WakeAt is when another pass is due even if nothing changes.
	WakeAt time.Time
	// OSImageOverridden names the pools that do not run the release's OS image.
	OSImageOverridden []string
}

// Change is one object that a pass changes, or would.
type Change struct {
	Object string
	Verb   string
	Fields []string
	// Drift is set if the cluster had left what was applied. By names who did that, if known.
	Drift bool
	By    string
	// Left is set for drift that is only reported.
	Left bool
}

// PoolChange is a pool whose target changes.
type PoolChange struct {
	Name, From, To string
	Action         render.Action
	Summary        string
	Nodes          int
	// Diff is the decoded difference, with secrets withheld. Only a dry run has it.
	Diff string
}

// Changed says whether the pass did, or would do, anything.
func (o *Outcome) Changed() bool { return o.Recorded != "" || len(o.Changes) > 0 || len(o.Pools) > 0 }

// Pass looks at Git's newest commit as last fetched and at the cluster, and
// does what is due. An error is a fault that a retry may cure; what is wrong
// with a commit is the outcome's Problem.
func (s *Syncer) Pass(ctx context.Context) (*Outcome, error) {
	p, err := s.observe(ctx)
	if err != nil {
		return nil, err
	}
	input := p.fingerprint()
	if s.last != nil && input == s.lastInput && (s.last.WakeAt.IsZero() || p.now.Before(s.last.WakeAt)) {
		return s.last, p.collectGarbage(ctx)
	}
	s.last = nil
	if err := p.run(ctx); err != nil {
		return p.outcome, p.redacted(err)
	}
	if !p.wrote && !p.outcome.Unsettled {
		unchanged := *p.outcome
		unchanged.Recorded, unchanged.Subject = "", ""
		s.last, s.lastInput = &unchanged, input
	}
	return p.outcome, p.collectGarbage(ctx)
}

func (s *Syncer) observe(ctx context.Context) (*pass, error) {
	p := &pass{Syncer: s, now: s.Now().UTC(), outcome: &Outcome{}, standingDrift: map[string]string{}}
	var err error
	if p.state, err = s.Watch.RefreshState(ctx); err != nil {
		return nil, err
	}
	if p.mode, err = ChooseMode(s.Mode, p.state.Mode, s.Watch.StockController()); err != nil {
		return nil, err
	}
	if p.inventory, err = s.Watch.Inventory(ctx); err != nil {
		return nil, err
	}
	if s.redactor.Load() == nil {
		s.redactor.Store(facts.Secrets(p.inventory))
	}
	p.outcome.Mode, p.source = p.mode, p.state.Source
	if s.Source != nil {
		p.source, p.fetched = s.Source.ID(), s.Source.latest()
	}
	return p, nil
}

// fingerprint covers all that a pass depends on, but for the time.
func (p *pass) fingerprint() string {
	stored, _ := p.state.Encode()
	_, upgrading := p.Watch.Upgrade()
	sum := sha256.Sum256(fmt.Append(stored,
		p.inventory.Stamp(), p.fetched.stamp(), p.mode, upgrading, p.Adopt,
		facts.CountNodes(p.Watch.Nodes(), p.Watch.PoolObjects()), slices.Sorted(maps.Keys(p.configsOnNodes())),
	))
	return string(sum[:])
}

// configsOnNodes holds every config that a node runs or was sent to.
func (p *pass) configsOnNodes() map[string]bool {
	configs := map[string]bool{}
	for _, node := range p.Watch.Nodes() {
		configs[node.CurrentConfig], configs[node.DesiredConfig] = true, true
	}
	return configs
}

// Then gives one outcome for this pass and a later one. Either may be nil.
func (o *Outcome) Then(next *Outcome) *Outcome {
	if o == nil || next == nil {
		return cmp.Or(next, o)
	}
	both := *next
	if both.Recorded == "" {
		both.Recorded, both.Subject = o.Recorded, o.Subject
	}
	if next.Problem == nil || next.Problem.Reason != state.Rejected {
		// The first pass saw the pools before anything was applied.
		both.Pools = slices.Clone(next.Pools)
		for i, pool := range both.Pools {
			if first := slices.IndexFunc(o.Pools, func(first PoolChange) bool { return first.To == pool.To }); first >= 0 {
				both.Pools[i] = o.Pools[first]
			}
		}
		both.Changes = slices.Clone(o.Changes)
		for _, change := range next.Changes {
			if !slices.ContainsFunc(both.Changes, func(known Change) bool { return known.Object == change.Object }) {
				both.Changes = append(both.Changes, change)
			}
		}
	}
	return &both
}

// Overtaken says that something has happened which rollouts wait for a pass to
// deal with. An agent learns this from its watches; a single sync has to ask.
func (s *Syncer) Overtaken() bool {
	stored, err := s.Watch.State()
	if err != nil || stored.Mode != state.Alongside || s.Source == nil {
		return false
	}
	p := &pass{Syncer: s, state: stored, mode: stored.Mode, source: stored.Source}
	_, blocked := stored.Blocked()
	return !blocked && (p.mustHandBack() || slices.ContainsFunc(s.Watch.Pools(), func(pool *cluster.Pool) bool {
		_, known := stored.Mismatches[pool.Name]
		return !known && stored.Rollout.Pools[pool.Name].Target != pool.Spec.Configuration.Name
	}))
}
