package syncer

import (
	"context"
	"slices"
	"time"

	"github.com/poolsync/poolsync/agent/state/cluster"
	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/mco"
)

// GarbagePolicy says which old rendered MachineConfigs to delete.
type GarbagePolicy struct {
	// Enabled defaults to on in direct mode. Alongside they are the stock controller's, so it defaults to off.
	Enabled *bool
	// Keep is how many of each pool's newest always stay.
	Keep int
	// MinAge is how long a pool's target must have stood before its older configs
	// go. A machine that was served one may still be booting, and has no Node yet.
	MinAge time.Duration
}

func (p *pass) collectGarbage(ctx context.Context) error {
	enabled := !p.mode.BesideStock()
	if p.Garbage.Enabled != nil {
		enabled = *p.Garbage.Enabled
	}
	failed := p.outcome.Problem != nil && !p.outcome.Problem.Waiting()
	mayDelete := enabled && p.mode.AppliesGit() && !p.DryRun
	stored := p.job.View.State
	unsettled := failed || stored.IsFirst(p.source) || stored.Applying != nil || p.Watch.CutOff()
	if !mayDelete || unsettled {
		return nil
	}
	for _, live := range p.garbage() {
		if err := p.Watch.Delete(ctx, live); err != nil {
			return err
		}
		p.Metrics.Collected()
		p.Log.Info().Str("config", live.Name).Msg("deleted an unused rendered MachineConfig")
	}
	return nil
}

func (p *pass) garbage() []*cluster.Live {
	needed := p.job.View.ConfigsOnNodes()
	// The watch has the targets that this pass has written.
	for _, pool := range slices.Concat(p.job.View.Pools, p.Watch.Pools()) {
		needed[pool.Spec.Configuration.Name], needed[pool.Status.Configuration.Name] = true, true
	}
	for _, name := range p.job.View.State.Rollout.Needed() {
		needed[name] = true
	}
	configs := slices.DeleteFunc(p.job.View.OfKind(decl.KindMachineConfig), func(live *cluster.Live) bool { return !live.Rendered() })
	slices.SortStableFunc(configs, func(a, b *cluster.Live) int { return b.Meta.CreationTimestamp.Compare(a.Meta.CreationTimestamp.Time) })

	var garbage []*cluster.Live
	newer := map[string]int{}
	for _, live := range configs {
		pool := mco.PoolOfConfig(live.Name)
		// A config is served until the next rollout ends, and a revert serves an old one again.
		stored := p.job.View.State.Rollout.Pools[pool]
		replaced := slices.MaxFunc([]time.Time{stored.ClearedAt, stored.Completed, live.Meta.CreationTimestamp.Time}, time.Time.Compare)
		recent := newer[pool] < p.Garbage.Keep && p.job.View.Pool(pool) != nil
		ours := p.mode.BesideStock() || live.Source() == p.source
		if ours && !needed[live.Name] && !recent && p.now.Sub(replaced) >= p.Garbage.MinAge {
			garbage = append(garbage, live)
		}
		newer[pool]++
	}
	return garbage
}
