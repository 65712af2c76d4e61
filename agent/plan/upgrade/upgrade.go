// Package upgrade says what an upgrade of OpenShift would do to a cluster before it starts: what
// would stop rendering, which settings would change with no commit, and which pools reboot when.
//
// It is pure. It renders the same declarations under each release on the way.
package upgrade

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/poolsync/poolsync/agent/plan"
	"github.com/poolsync/poolsync/agent/plan/review"
	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/mco"
)

// Forecast is what an upgrade does to one cluster. Its errors would stop or block the upgrade, and
// its warnings are the declared settings that come to act otherwise.
type Forecast struct {
	*review.Review
	From *mco.Release
	// Steps are the releases on the way, the target last. There is none if the cluster is there already.
	Steps []*mco.Release
}

// forecaster is a forecast in the making.
type forecaster struct {
	Forecast
	proposal review.Proposal
	// present is the plan of the declarations under the release that runs.
	present *plan.Plan
}

// To forecasts the upgrade of a proposal's cluster to a release. The proposal's change rides along,
// and its templates are those of the target. It fails only for a cluster that cannot be planned for.
func To(target *mco.Release, proposal review.Proposal) (*Forecast, error) {
	withoutTemplates := proposal
	withoutTemplates.Options.Templates = nil
	input := plan.For(proposal.Known, cmp.Or(proposal.After, &decl.Declarations{}), withoutTemplates.Options)
	input.Now, input.ShowRefused = proposal.Now, true
	present, err := plan.Make(input)
	if err != nil {
		return nil, err
	}
	f := &forecaster{proposal: proposal, present: present}
	f.From = present.Facts.Release(present.Declarations.Objects...)
	f.Steps = slices.DeleteFunc(mco.Releases(), func(r *mco.Release) bool { return !f.From.Before(r) || target.Before(r) })

	f.Review, err = withoutTemplates.Review()
	if err != nil {
		return nil, err
	}
	switch {
	case len(f.Steps) == 0:
		// In a fleet, some clusters are ahead of others.
		f.note("The cluster runs OpenShift %s, so there is no upgrade to %s.", f.From, target)
	case present.Declarations.Findings.Err() != nil:
		f.Findings, f.Unknown = present.Declarations.Findings, true
	default:
		f.forecast()
	}
	return &f.Forecast, nil
}

func (f *forecaster) forecast() {
	// Without these, a render that fails today would say that the cost is unknown. It is a reboot.
	f.Findings, f.Unknown, f.Provisional = nil, false, true
	f.checkStart()
	previous := f.renderStage(f.From, nil)
	for _, release := range f.Steps {
		next := f.renderStage(release, previous)
		f.reportErrors(next)
		f.checkArrival(next)
		f.findEffects(previous, next)
		previous = next
	}
	f.noteMendedErrors()
	f.Findings = f.present.Declarations.WithoutIgnored(f.Findings).Sorted()
	f.findReboots(previous)
	f.noteUnknowns()
}

func (f *forecaster) target() *mco.Release { return f.Steps[len(f.Steps)-1] }

func (f *forecaster) note(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(f.Notes, text) {
		f.Notes = append(f.Notes, text)
	}
}

func (f *forecaster) noteUnknowns() {
	if f.From.Knowledge != mco.Exact {
		f.Unknown = true
		f.note("poolsync does not render OpenShift %s exactly, so the steps up to %s may change more than is said here.", f.From, mco.ExactReleases()[0])
	} else if result := f.present.Result; result != nil && result.Doubt != "" {
		f.Unknown = true
		f.note("More may change than is said here, since %s.", result.Doubt)
	}
	if f.proposal.Options.Templates == nil {
		f.note("The base files of %s are not known here. Give --templates with /etc/mcc/templates of its machine-config-operator image to see them.", f.target())
	} else {
		f.note("The files are shown with today's image references and list of feature gates, which the upgrade changes too.")
	}
	f.note("Not known before the upgrade: the new rendered names, the packages in the OS image, " +
		"what other operators will generate and whether it arrives in time for the same reboot, and how long drains take.")
}
