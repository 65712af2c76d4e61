package syncer

import (
	"context"
	"regexp"
	"slices"
	"time"

	"github.com/poolsync/poolsync/agent/kube"
	"github.com/poolsync/poolsync/agent/state"
	"github.com/poolsync/poolsync/internal/decl"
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

var renderedName = regexp.MustCompile(`^rendered-(.+)-[0-9a-f]{32}$`)

// poolOfConfig gives the pool in a rendered MachineConfig's name, or "".
func poolOfConfig(name string) string {
	if match := renderedName.FindStringSubmatch(name); match != nil {
		return match[1]
	}
	return ""
}

func (p *pass) collectGarbage(ctx context.Context) error {
	enabled := p.mode == state.Direct
	if p.Garbage.Enabled != nil {
		enabled = *p.Garbage.Enabled
	}
	failed := p.outcome.Problem != nil && !p.outcome.Problem.Waiting()
	if !enabled || failed || p.DryRun || p.first() || p.state.Applying != nil || p.Watch.CutOff() {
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

func (p *pass) garbage() []*kube.Live {
	needed := p.configsOnNodes()
	for _, pool := range p.Watch.Pools() {
		needed[pool.Spec.Configuration.Name], needed[pool.Status.Configuration.Name] = true, true
	}
	for _, name := range p.state.Rollout.Needed() {
		needed[name] = true
	}
	configs := slices.DeleteFunc(p.inventory.OfKind(decl.KindMachineConfig), func(live *kube.Live) bool { return !live.Rendered() })
	slices.SortStableFunc(configs, func(a, b *kube.Live) int { return b.Meta.CreationTimestamp.Compare(a.Meta.CreationTimestamp.Time) })

	var garbage []*kube.Live
	newer := map[string]int{}
	for _, live := range configs {
		pool := poolOfConfig(live.Name)
		// A config is served until the next rollout ends, and a revert serves an old one again.
		stored := p.state.Rollout.Pools[pool]
		replaced := slices.MaxFunc([]time.Time{stored.ClearedAt, stored.Completed, live.Meta.CreationTimestamp.Time}, time.Time.Compare)
		recent := newer[pool] < p.Garbage.Keep && p.Watch.Pool(pool) != nil
		ours := p.mode == state.Alongside || live.Source() == p.source
		if ours && !needed[live.Name] && !recent && p.now.Sub(replaced) >= p.Garbage.MinAge {
			garbage = append(garbage, live)
		}
		newer[pool]++
	}
	return garbage
}
