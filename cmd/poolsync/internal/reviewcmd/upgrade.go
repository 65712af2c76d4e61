package reviewcmd

import (
	"github.com/poolsync/poolsync/agent/plan/review"
	"github.com/poolsync/poolsync/agent/plan/upgrade"
	"github.com/poolsync/poolsync/cmd/poolsync/internal/report"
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
