package syncer

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolsync/poolsync/agent/internal/changes"
	"github.com/poolsync/poolsync/agent/internal/facts"
	"github.com/poolsync/poolsync/agent/kube"
	"github.com/poolsync/poolsync/agent/state"
	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/mco"
	"github.com/poolsync/poolsync/render"
	"github.com/poolsync/poolsync/render/diff"
	"github.com/poolsync/poolsync/render/merge"
)

// maxStoredDiffs bounds the diffs of all pools together, which share one ConfigMap.
const maxStoredDiffs = 200 << 10

// verdict is how the stock render compares with ours.
type verdict struct {
	differing map[string]state.Mismatch
	trusted   map[string]string
}

// mismatches keeps an approval that a person has stored in the meantime.
func (v verdict) mismatches(stored *state.State) map[string]state.Mismatch {
	mismatches := maps.Clone(v.differing)
	for pool, mismatch := range mismatches {
		before := stored.Mismatches[pool]
		mismatch.Approved = before.Approved && before.Stock == mismatch.Stock && before.Ours == mismatch.Ours
		mismatch.Held = mismatch.Held && !mismatch.Approved
		mismatches[pool] = mismatch
	}
	return mismatches
}

// quietTimer says how long the cluster's objects have stood still.
type quietTimer struct {
	stamp string
	since time.Time
}

func (q *quietTimer) look(stamp string) time.Duration {
	if stamp != q.stamp {
		q.stamp, q.since = stamp, time.Now()
	}
	return time.Since(q.since)
}

// verify compares each pool's stock target with our prediction. It does not
// wait: until the stock controller is done it marks the outcome Unsettled, and
// the next pass predicts afresh, so that a change by others in between counts.
func (p *pass) verify(ctx context.Context, plan *plan) (verdict, error) {
	if len(plan.changes) > 0 {
		return p.unsettled(), nil
	}
	if err := p.Watch.Refresh(ctx); err != nil {
		return verdict{}, err
	}
	// The targets must be judged by the objects that they were rendered from, and those may have moved on while we predicted.
	fresh, err := p.Watch.Inventory(ctx)
	if err != nil {
		return verdict{}, err
	} else if fresh.Stamp() != p.inventory.Stamp() {
		return p.unsettled(), nil
	}
	quiet := p.quiet.look(fresh.Stamp())
	failed, busy, err := p.stockProgress(plan)
	switch settled := quiet >= p.Settle; {
	case err != nil:
		return verdict{}, err
	case failed != "" && settled:
		return verdict{}, &rejection{failed}
	case busy != "" && quiet > stockPatience:
		return verdict{}, fmt.Errorf("the stock controller has not acted on %s for %s: is it running?", busy, stockPatience)
	case failed != "" || busy != "" || !settled && slices.ContainsFunc(plan.result.Pools, p.inDoubt):
		return p.unsettled(), nil
	}
	return p.judge(ctx, plan)
}

func (p *pass) unsettled() verdict {
	p.outcome.Unsettled = true
	p.outcome.WakeAt = p.Now().Add(min(max(p.Settle/8, 50*time.Millisecond), time.Second))
	return verdict{}
}

// stockProgress gives the stock controller's refusal of something that we have
// just applied, and something that it has yet to look at.
func (p *pass) stockProgress(plan *plan) (failed, busy string, err error) {
	mark := p.state.Applying
	if mark == nil {
		return "", "", nil
	}
	for _, live := range p.generatorInputs() {
		if !slices.Contains(mark.Changing, live.Ref) {
			continue
		}
		object, err := kube.Decode[observed](live)
		if err != nil {
			return "", "", err
		}
		last, seen := object.last(), object.Status.ObservedGeneration >= live.Meta.Generation
		if last.Type == conditionFailure && (seen || !mark.Undoing && !last.LastTransitionTime.Time.Before(mark.Since.Truncate(time.Second))) {
			failed = fmt.Sprintf("%s: the stock controller rejects it: %s", plan.place(live.Ref), last.Message)
		} else if !seen {
			busy = live.String()
		}
	}
	for _, name := range mark.Holds {
		live, pool := p.Watch.Pool(name), plan.result.Pool(name)
		if live == nil || pool == nil || live.Spec.Configuration.Name == pool.Rendered.Name {
			continue
		}
		if message := renderFailure(live.MachineConfigPool); message != "" && failed == "" {
			failed = fmt.Sprintf("the stock controller cannot render pool %s: %s", name, message)
		}
	}
	return failed, busy, nil
}

// inDoubt says that only time can tell whether the pool's stock target is final.
func (p *pass) inDoubt(pool *render.PoolRender) bool {
	name := pool.Object.Name
	live := p.Watch.Pool(name)
	if live == nil {
		return false
	}
	stock, mark := live.Spec.Configuration.Name, p.state.Applying
	if stock != pool.Rendered.Name {
		known := p.state.Mismatches[name]
		return mark != nil || known.Stock != stock || known.Ours != pool.Rendered.Name
	}
	// A target that was right before we wrote proves nothing: an intermediate render may be on its way.
	return mark != nil && slices.Contains(mark.Holds, name) &&
		(stock == p.state.Rollout.Pools[name].Target || stock == live.Status.Configuration.Name && live.Status.MachineCount > 0)
}

func (p *pass) judge(ctx context.Context, plan *plan) (verdict, error) {
	result := verdict{differing: map[string]state.Mismatch{}, trusted: map[string]string{}}
	var doubted []*kube.WatchedPool
	for _, pool := range plan.result.Pools {
		live := p.Watch.Pool(pool.Object.Name)
		if live == nil || live.Spec.Configuration.Name == pool.Rendered.Name {
			continue
		}
		mismatch, err := p.mismatch(ctx, plan, pool, live)
		if err != nil {
			return result, err
		}
		result.differing[live.Name] = mismatch
		doubted = append(doubted, live)
	}
	for _, live := range p.inventory.OfKind(decl.KindMachineConfig) {
		if !live.Generated() || !facts.FromGenerator(live.Name) {
			continue
		}
		digest := facts.SpecDigest(live)
		// What caused a mismatch must not pass for lag in the next prediction.
		if slices.ContainsFunc(doubted, func(pool *kube.WatchedPool) bool {
			return changes.Selects(pool.Spec.MachineConfigSelector, live.Meta.Labels)
		}) && p.state.Trusted != nil {
			digest = p.state.Trusted[live.Name]
		}
		result.trusted[live.Name] = digest
	}
	return result, nil
}

func (p *pass) mismatch(ctx context.Context, plan *plan, pool *render.PoolRender, live *kube.WatchedPool) (state.Mismatch, error) {
	name := live.Spec.Configuration.Name
	mismatch := state.Mismatch{Ours: pool.Rendered.Name, Stock: name, Held: live.Held()}
	mismatch.Cause = clip(p.Redact(p.likelyCause(plan, pool, live)), maxConditionText)
	if name != "" {
		stock, err := p.Watch.Config(ctx, name)
		if err != nil {
			return mismatch, err
		} else if stock != nil {
			mismatch.Diff = clip(diff.Describe(pool.Rendered, stock, plan.result), maxStoredDiffs/max(len(plan.result.Pools), 10))
		}
	}
	if known := p.state.Mismatches[live.Name]; known.Stock != name || known.Ours != mismatch.Ours {
		message := fmt.Sprintf("The stock controller rendered %s where poolsync expected %s: %s", name, mismatch.Ours, mismatch.Cause)
		p.Log.Warn().Str("pool", live.Name).Msg(message)
		p.Events.OnObject(decl.PoolRef(live.Name), live.UID, kube.Event{Reason: "RenderMismatch", Message: message, Warning: true})
	}
	return mismatch, nil
}

func (p *pass) likelyCause(plan *plan, pool *render.PoolRender, live *kube.WatchedPool) string {
	if message := renderFailure(live.MachineConfigPool); message != "" {
		return "it cannot render the pool: " + message
	}
	all := plan.pools()
	for _, input := range p.generatorInputs() {
		object, err := kube.Decode[observed](input)
		if err == nil && object.last().Type == conditionFailure && changes.Reaches(input.Ref, input.JSON, pool.Object, all) {
			return fmt.Sprintf("it renders nothing while %s has failed: %s", input.Ref, object.last().Message)
		}
	}
	ours, theirs := sourceNames(pool.Object.Spec.Configuration.Source), sourceNames(live.Spec.Configuration.Source)
	if extra := slices.DeleteFunc(slices.Clone(theirs), func(name string) bool { return slices.Contains(ours, name) }); len(extra) > 0 {
		return "it merged " + strings.Join(extra, ", ") + ", which poolsync did not expect"
	}
	if missing := slices.DeleteFunc(ours, func(name string) bool { return slices.Contains(theirs, name) }); len(missing) > 0 {
		return "it has not merged " + strings.Join(missing, ", ")
	}
	if differing := p.differingGenerated(plan, pool); len(differing) > 0 {
		return "it generated " + strings.Join(differing, ", ") + " differently, as another OpenShift release than " + mco.Modelled + " may"
	}
	return "it merged the same MachineConfigs differently, as another OpenShift release than " + mco.Modelled + " may"
}

func (p *pass) differingGenerated(plan *plan, pool *render.PoolRender) []string {
	list, _ := plan.differ.Generated(p.inventory, &render.Result{Generated: slices.DeleteFunc(slices.Clone(pool.Inputs), func(input *merge.Input) bool {
		return input.Class != merge.GeneratedInput
	})})
	var names []string
	for _, change := range list {
		if change.ChangesSpec() {
			names = append(names, change.Name)
		}
	}
	return names
}

func sourceNames(sources []corev1.ObjectReference) []string {
	names := make([]string, len(sources))
	for i, source := range sources {
		names[i] = source.Name
	}
	return names
}
