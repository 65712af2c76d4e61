package report

import (
	"slices"

	"github.com/poolsync/poolsync/agent/plan/upgrade"
	"github.com/poolsync/poolsync/internal/decl"
)

// Upgrade is one cluster's way from the release that it runs.
type Upgrade struct {
	Dir  string `json:"dir,omitempty"`
	From string `json:"from"`
	// Steps are the releases on the way, the target last. There is none if the cluster is there already.
	Steps []string `json:"steps"`
}

// UpgradeOf gives the way of a forecast.
func UpgradeOf(forecast *upgrade.Forecast) *Upgrade {
	way := &Upgrade{From: forecast.From.Name, Steps: []string{}}
	for _, release := range forecast.Steps {
		way.Steps = append(way.Steps, release.Name)
	}
	return way
}

// upgrades lists the clusters' ways. It is empty for the plan of a change alone.
func (p *Plan) upgrades() []Upgrade {
	var ways []Upgrade
	for _, cluster := range p.clusters {
		if cluster.Upgrade != nil {
			way := *cluster.Upgrade
			way.Dir = p.dirOf(cluster)
			ways = append(ways, way)
		}
	}
	return ways
}

// upgradeHeadline gives "" for the plan of a change alone, or of one where no cluster has an upgrade ahead.
func (p *Plan) upgradeHeadline(quote quoter) string {
	var starts []string
	var target string
	for _, way := range p.upgrades() {
		if len(way.Steps) > 0 {
			starts, target = append(starts, way.From), way.Steps[len(way.Steps)-1]
		}
	}
	isIdle := p.upgrades() != nil && len(p.pools) == 0 && p.Err() == nil && !p.Unknown()
	switch {
	case starts == nil && isIdle:
		return "No newer release is ahead; an upgrade to a newer patch would reboot every node once"
	case starts == nil:
		return ""
	}
	slices.Sort(starts)
	subject := "The upgrade from " + list(slices.Compact(starts), 5, func(name string) string { return name }) + " to " + target
	failures := slices.DeleteFunc(slices.Clone(p.findings), func(f decl.Finding) bool { return f.Severity != decl.Error })
	if len(failures) > 0 {
		return subject + " would fail: " + Counted(len(failures), "error")
	}
	if len(p.pools) == 0 {
		return subject + " reboots every node"
	}
	return subject + " reboots " + nodePhrase(p.pools) + " in " + where(p.pools, quote)
}
