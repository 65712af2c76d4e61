package plan

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/poolsync/poolsync/agent/state"
	"github.com/poolsync/poolsync/render"
	"github.com/poolsync/poolsync/render/diff"
	"github.com/poolsync/poolsync/render/merge"
	"github.com/poolsync/poolsync/render/tuning"
)

// What the Node Tuning Operator makes is announced before its inputs are written, and held to that afterwards.

// tuningCost is what a pool's nodes are told to expect.
func (m *maker) tuningCost(pool *render.PoolRender) diff.Action {
	action := m.priced(m.move(pool), pool).Action
	switch {
	case pool.Tuning == nil:
	case pool.Tuning.MayReboot != "":
		return diff.Reboot
	case pool.Tuning.Reloads && diff.Reload.Exceeds(action):
		return diff.Reload
	}
	return action
}

// unrendered is a stamp of what in a pool's tuning its render does not show.
func unrendered(pool *render.PoolRender) string {
	if pool.Tuning == nil {
		return ""
	}
	return shortStamp([]byte(pool.Tuning.Runtime + pool.Tuning.Hidden))
}

// tunedInfix stands between a render's name and the stamp of a change that leaves it as it is.
const tunedInfix = "-tuned-"

// askedName is the name by which people approve a change of a pool's tuning. One that leaves the
// render as it is, or as an earlier commit made it, gets a name of its own, lest an earlier approval cover it.
func (m *maker) askedName(pool *render.PoolRender) string {
	name := pool.Rendered.Name
	if pool.Tuning == nil || m.bringsRender(pool) {
		return name
	}
	change := fmt.Append(nil, pool.Tuning.Runtime)
	for _, input := range m.plan.tuningInputs {
		if slices.Contains(pool.Tuning.Sources, input.Ref) {
			change = append(change, input.Stamp...)
		}
	}
	return name + tunedInfix + shortStamp(change)
}

// bringsRender says that nodes have to move to a pool's render, and that its name never stood for other tuning.
func (m *maker) bringsRender(pool *render.PoolRender) bool {
	name, config, stored := pool.Object.Name, pool.Rendered.Name, m.view.State
	switch awaited := stored.Awaited(name); {
	case m.moving(name, config) == 0, strings.HasPrefix(awaited, config+tunedInfix):
		return false
	case awaited == config:
		return stored.Problem.Tunings[name] == unrendered(pool)
	}
	return stored.Rollout.Pools[name].Target != config
}

// announce notes what the plan says of each pool, if the operator has the last word on any.
func (m *maker) announce() {
	before := m.view.State.Tuning.Announced
	retunes := slices.ContainsFunc(m.plan.Result.Pools, func(pool *render.PoolRender) bool { return len(m.plan.retuning(pool)) > 0 })
	if !retunes && len(before) == 0 {
		return
	}
	m.plan.Announced = map[string]state.Announcement{}
	for _, pool := range m.plan.Result.Pools {
		name := pool.Object.Name
		earlier, announced := before[name]
		if !slices.Contains(m.plan.Affected, name) {
			if announced {
				m.plan.Announced[name] = earlier
			}
			continue
		}
		m.plan.Announced[name] = state.Announcement{
			Commit: m.credited, Config: pool.Rendered.Name, Asked: m.askedName(pool), Action: string(m.tuningCost(pool)), Rest: restDigest(pool),
			Provisional: pool.Tuning != nil && pool.Tuning.Provisional+pool.Tuning.MayReboot+pool.Tuning.Stall != "",
		}
	}
}

// restDigest tells apart two renders of a pool that differ in more than what comes from the operator.
func restDigest(pool *render.PoolRender) string {
	sum := sha256.New()
	for _, input := range pool.Inputs {
		if input.Class != merge.TuningInput && !slices.ContainsFunc(input.Causes, tuning.IsOutput) {
			// It was decoded from JSON.
			spec, _ := json.Marshal(input.Config.Spec)
			sum.Write(append([]byte(input.Config.Name), spec...))
		}
	}
	return fmt.Sprintf("%x", sum.Sum(nil)[:8])
}

// judgeAnnounced compares what the operator has made with what was said beforehand. An approval of a
// provisional name covers a render that differs only in the operator's objects, and costs no more.
func (m *maker) judgeAnnounced() {
	m.plan.Covered, m.plan.Surprises = map[string]string{}, map[string]state.Mismatch{}
	for name, announced := range m.view.State.Tuning.Announced {
		pool := m.plan.Result.Pool(name)
		if pool == nil || m.view.State.Tuning.Holding(name) != "" {
			continue
		}
		if pool.Rendered.Name == announced.Config {
			if m.moving(name, announced.Config) > 0 {
				m.plan.Covered[name] = announced.Asked
			}
			continue
		}
		if restDigest(pool) != announced.Rest {
			// Others have a part in it, so it rolls as theirs would.
			continue
		}
		surprise := state.Mismatch{Ours: announced.Config, Stock: pool.Rendered.Name, Held: true, Commit: announced.Commit}
		action := m.priced(m.move(pool), pool).Action
		switch {
		case action.Exceeds(diff.Action(announced.Action)):
			surprise.Cause = fmt.Sprintf("what the Node Tuning Operator made costs a %s, and the plan said %s", action, announced.Action)
		case !announced.Provisional:
			surprise.Cause = "the Node Tuning Operator made other objects than its rules say, as another patch release may"
		default:
			m.plan.Covered[name] = announced.Asked
			continue
		}
		if running := m.plan.Facts.Current[name]; running != nil {
			surprise.Diff = state.Clip(diff.Describe(running, pool.Rendered, m.plan.Result), maxSurpriseDiff)
		}
		m.plan.Surprises[name] = surprise
	}
}

// maxSurpriseDiff bounds a diff that is stored.
const maxSurpriseDiff = 16 << 10
