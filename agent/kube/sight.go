package kube

import (
	"fmt"
	"maps"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/poolsync/poolsync/agent/state"
	"github.com/poolsync/poolsync/agent/state/cluster"
	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/mco"
	"github.com/poolsync/poolsync/rollout"
)

// sight remembers what has changed since a sync last looked. A pool must not be open to the stock
// controller in between, since that may render and start a node before the sync has.
type sight struct {
	mutex sync.Mutex
	// configs are the MachineConfigs as the watch has them, and settled as a sync last did.
	configs, settled map[string]input
	// differing holds the names in which the two differ.
	differing sets.Set[string]
	// policies holds each pool's PolicyStamp as a sync last saw it.
	policies map[string]string
	// stripped holds the pools that lost our pause and its mark in one write.
	stripped sets.Set[string]
}

// input is what decides whether a MachineConfig changes a pool's render. It is zero for one that is not there.
type input struct {
	stamp     string
	content   string
	labels    map[string]string
	generated bool
}

func inputOf(meta *metav1.ObjectMeta) input {
	live := &cluster.Live{Ref: decl.ConfigRef(meta.Name), Meta: *meta}
	stamp := cluster.Stamp(decl.KindMachineConfig, meta)
	if live.Rendered() {
		return input{stamp: stamp}
	}
	return input{stamp: stamp, content: fmt.Sprint(meta.UID, meta.Generation), labels: meta.Labels, generated: live.Generated()}
}

func sameInput(a, b input) bool { return a.stamp == b.stamp }

func (s *sight) configTouched(name string, _, after input) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.configs[name] = after
	if after.content == "" {
		delete(s.configs, name)
	}
	s.compare(name)
}

func (s *sight) compare(name string) {
	now, settled := s.configs[name], s.settled[name]
	if s.settled == nil || (now.content == settled.content && maps.Equal(now.labels, settled.labels)) {
		s.differing.Delete(name)
	} else {
		s.differing.Insert(name)
	}
}

func (s *sight) poolTouched(name string, before, after *cluster.Pool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	switch {
	case after == nil || after.Mark != rollout.MarkNone:
		s.stripped.Delete(name)
	case before != nil && before.Held() && !after.Spec.Paused:
		s.stripped.Insert(name)
	}
}

// SettleInputs notes that a sync has accounted for the MachineConfigs of a view.
func (w *Watch) SettleInputs(view *cluster.View) {
	s := &w.sight
	s.mutex.Lock()
	defer w.RolloutChanged.Raise()
	defer s.mutex.Unlock()
	if s.settled == nil {
		// Inputs are not followed.
		return
	}
	clear(s.settled)
	for _, live := range view.OfKind(decl.KindMachineConfig) {
		if !live.Rendered() {
			s.settled[live.Name] = inputOf(&live.Meta)
		}
	}
	// Where the watch only trails the view, its next event compares the two.
	for name := range s.differing {
		s.compare(name)
	}
}

// SettlePolicies notes that the pools of a view have the policies that they are meant to have.
func (w *Watch) SettlePolicies(view *cluster.View) error {
	// The inventory has taken in our writes.
	pools, err := cluster.PoolsOf(view.Inventory)
	policies := make(map[string]string, len(pools))
	for _, pool := range pools {
		policies[pool.Name] = pool.PolicyStamp()
	}
	w.sight.mutex.Lock()
	w.sight.policies = policies
	w.sight.mutex.Unlock()
	w.RolloutChanged.Raise()
	return err
}

// Live gives a pool as a rollout sees it.
func (w *Watch) Live(pool *cluster.Pool, stored *state.State) rollout.LivePool {
	live := rollout.LivePool{
		Object: pool.MachineConfigPool, Mark: pool.Mark, Layered: w.Layered(pool.Name), PausedByOperator: pool.PausedByOperator(),
		PausedByPerson: len(pool.PausedBy) > 0, PauseOutlastsHold: pool.PauseOutlastsHold,
	}
	if stored.Applying != nil && stored.Mode.BesideStock() {
		live.Expected = stored.Applying.Targets[pool.Name]
	}
	_, upgrading := w.Upgrade()
	// An upgrade rewrites these, and the control plane does not wait for that.
	skipGenerated := upgrading && mco.IsRequiredForUpgrade(pool)

	s := &w.sight
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.stripped.Has(pool.Name) && pool.Mark == rollout.MarkNone && !pool.Spec.Paused {
		live.Mark = rollout.MarkHeld
	}
	if stamp, known := s.policies[pool.Name]; known {
		live.PolicyChanged = stamp != pool.PolicyStamp()
	}
	live.InputChanged = stored.Mode.BesideStock() && s.inputChanged(pool, skipGenerated)
	return live
}

func (s *sight) inputChanged(pool *cluster.Pool, skipGenerated bool) bool {
	for name := range s.differing {
		now, settled := s.configs[name], s.settled[name]
		selects := func(in input) bool {
			return in.content != "" && mco.Selects(pool.Spec.MachineConfigSelector, in.labels)
		}
		skipped := skipGenerated && (now.generated || settled.generated)
		changed := selects(now) != selects(settled) || (selects(now) && now.content != settled.content)
		if changed && !skipped {
			return true
		}
	}
	return false
}
