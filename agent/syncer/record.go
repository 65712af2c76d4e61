package syncer

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"time"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"

	"github.com/poolsync/poolsync/agent/plan"
	"github.com/poolsync/poolsync/agent/state"
	"github.com/poolsync/poolsync/agent/state/cluster"
	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/pace"
	"github.com/poolsync/poolsync/render/record"
)

// record puts the plan's render on the rendered branch.
func (p *pass) record(ctx context.Context) error {
	planned := p.job.Plan
	// Undoing drift is a race with the stock controller, and needs nothing new on the branch.
	if planned.Steady && planned.Purpose == plan.Newest && len(planned.Changes) > 0 {
		p.recordPutOff = true
		return nil
	}
	if p.Source == nil || (planned.Steady && planned.Purpose != plan.Newest) {
		return nil
	}
	if err := p.ensureDigestKey(ctx); err != nil {
		return err
	}
	approved, err := p.approvedConfigs(ctx)
	if err != nil {
		return err
	}
	var subject string
	pushing, finish := p.untilDrift(ctx)
	recorded, err := p.Source.record(pushing, contentKey(planned), func(previous fs.FS) (map[string][]byte, string, error) {
		files, err := record.Write(planned.Result, record.Options{DigestKey: p.job.View.DigestKey, Previous: previous, Approved: approved})
		if err != nil {
			return nil, "", err
		}
		var body string
		subject, body = record.Subject(previous, files, planned.Result)
		return files, commitMessage(subject, body, planned), nil
	})
	drifted := finish()
	if drifted && err != nil {
		p.outdated, err = true, errors.New("the remote is slow, and drift has to be undone first")
	}
	// When handing back, the stock controller moves the nodes, and an upgrade must not wait for Git.
	if err != nil && planned.Purpose == plan.HandingBack {
		p.Log.Warn().Err(p.redacted(err)).Msg("the handing back is not recorded")
	} else if err != nil {
		return fmt.Errorf("recording on the branch %s: %w", p.Source.RenderedBranch, err)
	}
	if recorded.Changed {
		p.outcome.Recorded, p.outcome.Subject = recorded.Commit, subject
		p.Log.Info().Str("commit", state.ShortCommit(recorded.Commit)).Str("subject", subject).Msg("recorded")
	}
	return nil
}

// slowRecord is how long a record may take before it is checked for keeping drift waiting.
const slowRecord = 2 * time.Second

// untilDrift gives a context that ends if a slow record keeps the agent from
// undoing drift. finish then says so.
func (p *pass) untilDrift(ctx context.Context) (_ context.Context, finish func() bool) {
	ctx, cancel := context.WithCancel(ctx)
	var watching sync.WaitGroup
	planned, drifted := p.job.Plan, false
	racing := p.mode.BesideStock() && !p.Once && !p.ReportDrift && !planned.First && !p.job.Wrote && p.job.View.State.Applying == nil
	if racing && planned.Purpose == plan.Newest {
		watching.Go(func() {
			for pace.Sleep(ctx, slowRecord); ctx.Err() == nil; pace.Sleep(ctx, slowRecord/2) {
				if fresh, err := p.Watch.Inventory(ctx); err == nil && (len(planned.Drift) > 0 || p.editedSince(fresh)) {
					drifted = true
					cancel()
				}
			}
		})
	}
	return ctx, func() bool {
		cancel()
		watching.Wait()
		return drifted
	}
}

// editedSince leaves out pools, whose spec the stock controller writes too.
func (p *pass) editedSince(fresh *cluster.Inventory) bool {
	return slices.ContainsFunc(p.job.View.All(), func(live *cluster.Live) bool {
		now := fresh.Get(live.Ref)
		return live.Source() == p.source && live.Kind != decl.KindPool && (now == nil || now.Meta.Generation != live.Meta.Generation)
	})
}

func (p *pass) approvedConfigs(ctx context.Context) (map[string]*mcfgv1.MachineConfig, error) {
	planned := p.job.Plan
	approved := map[string]*mcfgv1.MachineConfig{}
	for _, pool := range planned.Result.Pools {
		name := planned.Targets[pool.Object.Name]
		if name == pool.Rendered.Name {
			continue
		}
		config, err := p.Watch.Config(ctx, name)
		if err != nil {
			return nil, err
		} else if config == nil {
			return nil, fmt.Errorf("the approved MachineConfig %s no longer exists", name)
		}
		approved[pool.Object.Name] = config
	}
	return approved, nil
}

// contentKey is equal for two plans whose trees are, node counts aside.
func contentKey(planned *plan.Plan) string {
	sum := sha256.New()
	_, _ = fmt.Fprint(sum, planned.Revision.Digest, planned.Result.Facts.Suffixes)
	for _, pool := range planned.Result.Pools {
		_, _ = fmt.Fprint(sum, planned.Targets[pool.Object.Name])
	}
	for _, input := range planned.Result.Generated {
		_, _ = fmt.Fprint(sum, input.Config.Name)
		sum.Write(input.Config.Spec.Config.Raw)
	}
	for _, object := range planned.Result.Facts.Objects {
		sum.Write(object.JSON)
	}
	return string(sum.Sum(nil))
}

func commitMessage(subject, body string, planned *plan.Plan) string {
	paragraphs := []string{subject}
	if body = strings.TrimSpace(body); body != "" {
		paragraphs = append(paragraphs, body)
	}
	if planned.Purpose == plan.HandingBack {
		paragraphs = append(paragraphs, "This is the last finished rollout, put back before the pools are handed\nto the stock controller.")
	}
	if planned.Revision.Commit != "" {
		paragraphs = append(paragraphs, "Source-Commit: "+planned.Revision.Commit)
	}
	return strings.Join(paragraphs, "\n\n") + "\n"
}
