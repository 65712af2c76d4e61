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

	"github.com/poolsync/poolsync/agent/kube"
	"github.com/poolsync/poolsync/agent/state"
	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/pace"
	"github.com/poolsync/poolsync/render/record"
)

// record puts the plan's render on the rendered branch.
func (p *pass) record(ctx context.Context, plan *plan) error {
	if p.Source == nil {
		return nil
	}
	if err := p.ensureDigestKey(ctx, plan); err != nil {
		return err
	}
	approved, err := p.approvedConfigs(ctx, plan)
	if err != nil {
		return err
	}
	var subject string
	pushing, finish := p.untilDrift(ctx, plan)
	recorded, err := p.Source.record(pushing, p.contentKey(plan), func(previous fs.FS) (map[string][]byte, string, error) {
		files, err := record.Write(plan.result, record.Options{DigestKey: p.digestKey, Previous: previous, Approved: approved})
		if err != nil {
			return nil, "", err
		}
		var body string
		subject, body = record.Subject(previous, files, plan.result)
		return files, commitMessage(subject, body, plan), nil
	})
	if fresh := finish(); fresh != nil && err != nil {
		p.inventory, err = fresh, errors.New("the remote is slow, and drift has to be undone first")
	}
	// When handing back, the stock controller moves the nodes, and an upgrade must not wait for Git.
	if err != nil && plan.purpose == handingBack {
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
// undoing drift. finish then gives the inventory in which the drift shows.
func (p *pass) untilDrift(ctx context.Context, plan *plan) (_ context.Context, finish func() *kube.Inventory) {
	ctx, cancel := context.WithCancel(ctx)
	var watching sync.WaitGroup
	var drifted *kube.Inventory
	racing := p.mode == state.Alongside && !p.Once && !p.ReportDrift && !p.first() && !p.wrote && p.state.Applying == nil
	if racing && plan.purpose == newest {
		watching.Go(func() {
			for pace.Sleep(ctx, slowRecord); ctx.Err() == nil; pace.Sleep(ctx, slowRecord/2) {
				if fresh, err := p.Watch.Inventory(ctx); err == nil && (len(plan.drift) > 0 || p.editedSince(fresh)) {
					drifted = fresh
					cancel()
				}
			}
		})
	}
	return ctx, func() *kube.Inventory {
		cancel()
		watching.Wait()
		return drifted
	}
}

// editedSince leaves out pools, whose spec the stock controller writes too.
func (p *pass) editedSince(fresh *kube.Inventory) bool {
	return slices.ContainsFunc(p.inventory.All(), func(live *kube.Live) bool {
		now := fresh.Get(live.Ref)
		return live.Source() == p.source && live.Kind != decl.KindPool && (now == nil || now.Meta.Generation != live.Meta.Generation)
	})
}

// ensureDigestKey makes the key only now, so that a commit which fails leaves nothing behind.
func (p *pass) ensureDigestKey(ctx context.Context, plan *plan) (err error) {
	if p.digestKey == nil {
		p.digestKey, err = p.Watch.DigestKey(ctx, true)
		plan.revision.Digest = state.Digest(p.digestKey, plan.objects)
	}
	return err
}

func (p *pass) approvedConfigs(ctx context.Context, plan *plan) (map[string]*mcfgv1.MachineConfig, error) {
	approved := map[string]*mcfgv1.MachineConfig{}
	for _, pool := range plan.result.Pools {
		name := p.target(pool)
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
func (p *pass) contentKey(plan *plan) string {
	sum := sha256.New()
	_, _ = fmt.Fprint(sum, plan.revision.Digest, plan.result.Facts.Suffixes)
	for _, pool := range plan.result.Pools {
		_, _ = fmt.Fprint(sum, p.target(pool))
	}
	for _, input := range plan.result.Generated {
		_, _ = fmt.Fprint(sum, input.Config.Name)
		sum.Write(input.Config.Spec.Config.Raw)
	}
	for _, object := range plan.result.Facts.Objects {
		sum.Write(object.JSON)
	}
	return string(sum.Sum(nil))
}

func commitMessage(subject, body string, plan *plan) string {
	paragraphs := []string{subject}
	if body = strings.TrimSpace(body); body != "" {
		paragraphs = append(paragraphs, body)
	}
	if plan.purpose == handingBack {
		paragraphs = append(paragraphs, "This is the last finished rollout, put back before the pools are handed\nto the stock controller.")
	}
	if plan.revision.Commit != "" {
		paragraphs = append(paragraphs, "Source-Commit: "+plan.revision.Commit)
	}
	return strings.Join(paragraphs, "\n\n") + "\n"
}
