package rollout_test

import (
	"encoding/json"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/poolsync/poolsync/rollout"
)

func TestADecisionChangesNoInputAndIgnoresItsOrder(t *testing.T) {
	encode := func(values ...any) string {
		text, err := json.Marshal(values)
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	input := func(o *rollout.Observation) string {
		if o.Memory != nil {
			return encode(o.State, o.Nodes, o.Pools, o.Memory.Moving)
		}
		return encode(o.State, o.Nodes, o.Pools)
	}
	output := func(d rollout.Decision) string {
		updates := slices.SortedFunc(slices.Values(d.Updates), func(a, b rollout.NodeUpdate) int { return strings.Compare(a.Name, b.Name) })
		return encode(d.State, updates, d.Drains, d.Pools, d.Events, d.WakeAt)
	}
	shuffler := rand.New(rand.NewPCG(1, 2))
	for seed := range uint64(60) {
		h := newHistory(t, seed)
		h.decide = func(o rollout.Observation) rollout.Decision {
			before := input(&o)
			d := rollout.Next(o)
			if after := input(&o); after != before {
				t.Fatalf("seed %d: the observation\n%s\nbecame\n%s", seed, before, after)
			}
			shuffler.Shuffle(len(o.Nodes), func(i, j int) { o.Nodes[i], o.Nodes[j] = o.Nodes[j], o.Nodes[i] })
			slices.Reverse(o.Pools)
			if first, second := output(d), output(rollout.Next(o)); first != second {
				t.Fatalf("seed %d: in another order\n%s\nbecame\n%s", seed, first, second)
			}
			return d
		}
		h.unfold()
	}
}
