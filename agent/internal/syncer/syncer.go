// Package syncer takes a commit to cluster objects: it renders, records and
// applies it, and ends by clearing each pool's target. It moves no node.
package syncer

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/poolsync/poolsync/agent/internal/facts"
	"github.com/poolsync/poolsync/agent/kube"
	"github.com/poolsync/poolsync/agent/metrics"
	"github.com/poolsync/poolsync/agent/state"
	"github.com/poolsync/poolsync/render/withhold"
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
	Watch *kube.Watch
	// Source is nil when only stored declarations are to be used.
	Source  *Source
	Events  *kube.Events
	Metrics *metrics.Metrics
	Log     zerolog.Logger
	Now     func() time.Time

	// last is the outcome of a pass that wrote nothing, and lastInput what it saw.
	last      *Outcome
	lastInput string
	quiet     quietTimer
	redactor  atomic.Pointer[withhold.Redactor]
	// reportedDrift holds the drift that was left in place and has had its event.
	reportedDrift map[string]string
}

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

// Overtaken says that something has happened which rollouts wait for a pass to
// deal with. An agent learns this from its watches; a single sync has to ask.
func (s *Syncer) Overtaken() bool {
	stored, err := s.Watch.State()
	if err != nil || stored.Mode != state.Alongside || s.Source == nil {
		return false
	}
	p := &pass{Syncer: s, state: stored, mode: stored.Mode, source: stored.Source}
	_, blocked := stored.Blocked()
	return !blocked && (p.mustHandBack() || slices.ContainsFunc(s.Watch.Pools(), func(pool *kube.WatchedPool) bool {
		_, known := stored.Mismatches[pool.Name]
		return !known && stored.Rollout.Pools[pool.Name].Target != pool.Spec.Configuration.Name
	}))
}
