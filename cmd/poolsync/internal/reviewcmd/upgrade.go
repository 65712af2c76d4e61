package reviewcmd

import (
	"github.com/poolsync/poolsync/agent/plan/review"
	"github.com/poolsync/poolsync/agent/plan/upgrade"
	"github.com/poolsync/poolsync/cmd/poolsync/internal/cli"
	"github.com/poolsync/poolsync/cmd/poolsync/internal/report"
	"github.com/poolsync/poolsync/internal/mco"
)

// review reviews a change, or with --upgrade-to the upgrade that it rides along with.
func (p *planner) review(proposal review.Proposal) (*review.Review, *report.Upgrade, error) {
	if p.upgradeTo.Release == nil {
		reviewed, err := proposal.Review()
		return reviewed, nil, err
	}
	if p.old == "" {
		proposal.Before = proposal.After
	}
	forecast, err := upgrade.To(p.upgradeTo.Release, proposal)
	if err != nil {
		return nil, nil, err
	}
	return forecast.Review, report.UpgradeOf(forecast), nil
}

// refuseDowngrade fails if every cluster is past the target of --upgrade-to.
func (p *planner) refuseDowngrade(clusters []report.Cluster) error {
	for _, cluster := range clusters {
		if cluster.Upgrade == nil || !p.upgradeTo.Release.Before(mco.ReleaseOf(cluster.Upgrade.From)) {
			return nil
		}
	}
	return cli.Usagef("--upgrade-to %s is older than %s, which %s is taken to run; without facts, --release says where an upgrade starts",
		p.upgradeTo.Release, clusters[0].Upgrade.From, clusters[0].Dir)
}
