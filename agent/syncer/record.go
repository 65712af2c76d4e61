package syncer

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"

	"github.com/poolsync/poolsync/agent/plan"
	"github.com/poolsync/poolsync/agent/state"
	"github.com/poolsync/poolsync/render"
	"github.com/poolsync/poolsync/render/record"
)

// record puts the render on the rendered branch. Of a commit that waits that is the whole one, so
// that the branch does not go back and forth.
func (p *pass) record(ctx context.Context) error {
	planned := p.job.Plan
	whole := cmp.Or(p.waiting, planned)
	switch {
	case planned.Steady && planned.Purpose == plan.LastGood:
		return nil
	case planned.Steady && planned.Same && len(planned.Changes) > 0:
		// Undoing drift is a race with the stock controller, and needs nothing new on the branch.
		p.again = true
		return nil
	}
	if err := p.ensureDigestKey(ctx); err != nil {
		return err
	}
	options, err := p.treeOptions(ctx, whole)
	if err != nil {
		return err
	}
	var subject string
	pushing, finish := p.untilDrift(ctx)
	recorded, err := p.Source.record(pushing, contentKey(whole)+fmt.Sprint(planned.Targets), func(previous fs.FS) (map[string][]byte, string, error) {
		options.Previous = previous
		files, err := record.Write(whole.Result, options)
		if err != nil {
			return nil, "", err
		}
		var body string
		subject, body = record.Subject(previous, files, whole.Result)
		return files, commitMessage(subject, body, whole), nil
	})
	drifted := finish()
	if drifted && err != nil {
		p.outdated, err = true, errors.New("the remote is slow, and drift has to be undone first")
	}
	if err != nil {
		err = fmt.Errorf("recording on the branch %s: %w", p.Source.RenderedBranch, err)
		if drifted || ctx.Err() != nil || !p.goesUnrecorded() {
			return err
		}
		p.unrecorded = err
	}
	if recorded.Changed {
		p.outcome.Recorded, p.outcome.Subject = recorded.Commit, subject
		p.Log.Info().Str("commit", state.ShortCommit(recorded.Commit)).Str("subject", subject).Msg("recorded")
	}
	return nil
}

// goesUnrecorded says that all that is new is others' doing and needs no drain, such as a pull
// secret. That does not wait for Git.
func (p *pass) goesUnrecorded() bool {
	planned := p.job.Plan
	nothingOfOurs := planned.Same || planned.Purpose == plan.LastGood || !p.mode.AppliesGit()
	disrupts := slices.ContainsFunc(planned.Moves, func(move plan.Move) bool { return move.Nodes > 0 && move.Action.Disrupts() })
	return nothingOfOurs && len(planned.Changes) == 0 && !disrupts
}

// treeOptions adds the configs that the branch has to show beside the render.
func (p *pass) treeOptions(ctx context.Context, whole *plan.Plan) (record.Options, error) {
	options := record.Options{DigestKey: p.job.View.DigestKey, Approved: map[string]*mcfgv1.MachineConfig{}, Running: map[string][]*mcfgv1.MachineConfig{}}
	for _, pool := range whole.Result.Pools {
		name := pool.Object.Name
		target, err := p.targetConfig(ctx, whole, pool)
		if err != nil {
			return options, err
		} else if target != pool.Rendered {
			options.Approved[name] = target
		}
		if running := whole.Facts.Current[name]; running != nil {
			options.Running[name] = append(options.Running[name], running)
		}
		if meanwhile := p.job.Plan.Result.Pool(name); p.waiting != nil && meanwhile != nil {
			if target, err = p.targetConfig(ctx, p.job.Plan, meanwhile); err != nil {
				return options, err
			}
			options.Running[name] = append(options.Running[name], target)
		}
	}
	return options, nil
}

// targetConfig gives our render of a pool, or the stock one that is approved in its place.
func (p *pass) targetConfig(ctx context.Context, planned *plan.Plan, pool *render.PoolRender) (*mcfgv1.MachineConfig, error) {
	name := planned.Targets[pool.Object.Name]
	if name == pool.Rendered.Name {
		return pool.Rendered, nil
	}
	config, err := p.Watch.Config(ctx, name)
	if err == nil && config == nil {
		err = fmt.Errorf("the approved MachineConfig %s no longer exists", name)
	}
	return config, err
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
	body = strings.TrimSpace(body)
	if body != "" {
		paragraphs = append(paragraphs, body)
	}
	// A render that only others have changed is no commit's doing.
	onlyOthers := len(planned.Moves) > 0 && !planned.First && !slices.ContainsFunc(planned.Moves, func(move plan.Move) bool { return move.Origin.Commit != "" })
	if planned.Revision.Commit != "" && (!onlyOthers || !planned.Same) {
		paragraphs = append(paragraphs, "Source-Commit: "+planned.Revision.Commit)
	}
	return strings.Join(paragraphs, "\n\n") + "\n"
}
