package rollout_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/poolsync/poolsync/rollout"
)

func describeSchedule(s rollout.PoolSchedule) string {
	const layout = "Mon 15:04"
	var parts []string
	for _, wave := range s.Waves {
		part := fmt.Sprintf("%d at %s", wave.Nodes, wave.Start.Format(layout))
		if wave.Canary {
			part += " (canary)"
		}
		parts = append(parts, part)
	}
	if !s.Soak.Start.IsZero() {
		parts = append(parts, "soak to "+s.Soak.End.Format(layout))
	}
	for _, window := range s.Windows {
		parts = append(parts, "window "+window.Start.Format("01-02 15:04")+" to "+window.End.Format("15:04"))
	}
	if s.Blocked != nil {
		return strings.Join(append(parts, "blocked: "+s.Blocked.Reason), ", ")
	}
	return strings.Join(append(parts, "done "+s.End.Format(layout+":05")), ", ")
}

func TestSimulateForecastsWavesSoaksAndWindows(t *testing.T) {
	paused := poolObject("paused")
	paused.Spec.Paused = true
	cases := []struct {
		pool rollout.SimulatedPool
		want string
	}{
		{
			rollout.SimulatedPool{Object: poolObject("master", "maxUnavailable=3"), Nodes: 3, Disrupts: true},
			"1 at Mon 12:00, 1 at Mon 12:10, 1 at Mon 12:20, done Mon 12:30:00",
		},
		{
			rollout.SimulatedPool{Object: poolObject("worker", "maxUnavailable=40%", "canary=10%", "soak=30m", "after=master, unchanged", "window=0 2 * * SAT for 55m"), Nodes: 10, Disrupts: true},
			"1 at Sat 02:00 (canary), 4 at Sat 02:40, 4 at Sat 02:00, 1 at Sat 02:10, soak to Sat 02:40, " +
				"window 03-06 02:00 to 02:55, window 03-13 02:00 to 02:55, done Sat 02:20:00",
		},
		{
			rollout.SimulatedPool{Object: poolObject("light", saturdays, "approval=always", "gate=ALERTS"), Nodes: 2},
			"1 at Mon 12:00, 1 at Mon 12:00, done Mon 12:01:00",
		},
		{
			rollout.SimulatedPool{Object: poolObject("stock", "driver=stock", "canary=1", "soak=1h", "maxUnavailable=2"), Nodes: 2, Disrupts: true, NodeTime: 2 * time.Hour},
			"2 at Mon 12:00, done Mon 14:00:00",
		},
		{rollout.SimulatedPool{Object: poolObject("empty", saturdays), Disrupts: true}, "done Mon 12:00:00"},
		{rollout.SimulatedPool{Object: paused, Nodes: 2, Disrupts: true}, "blocked: paused"},
		{rollout.SimulatedPool{Object: poolObject("later", "after=paused"), Nodes: 2, Disrupts: true}, "blocked: after"},
		{rollout.SimulatedPool{Object: poolObject("broken", "canary=!!", "after=,"), Nodes: 2, Disrupts: true}, "blocked: invalid-policy"},
	}
	simulation := rollout.Simulation{Start: monday}
	for _, c := range cases {
		simulation.Pools = append(simulation.Pools, c.pool)
	}
	schedule := rollout.Simulate(simulation)
	for i, c := range cases {
		if got := describeSchedule(schedule.Pools[i]); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", c.pool.Object.Name, got, c.want)
		}
	}
	if light := schedule.Pools[2]; !light.NeedsApproval || !light.Gated {
		t.Errorf("the forecast does not say what it took for granted: %+v", light)
	}
	if !schedule.End.Equal(schedule.Pools[1].End) {
		t.Errorf("the schedule ends at %s, and its last pool at %s", schedule.End, schedule.Pools[1].End)
	}
}

// A forecast shows the decision only a few of the nodes, which must make no difference.
func TestSimulateAgreesWithAWholeCluster(t *testing.T) {
	for seed := range uint64(150) {
		h := &history{world: newWorld(t, direct), random: rand.New(rand.NewPCG(seed, 1))}
		simulation := rollout.Simulation{Start: monday}
		for _, name := range []string{"arbiter", "master", "infra", "worker"} {
			nodes := map[string]int{"arbiter": h.random.IntN(2), "master": pick(h, 2, 3, 5), "infra": h.random.IntN(5), "worker": h.random.IntN(25)}[name]
			p := h.addPool(name, nodes,
				pick(h, "maxUnavailable=1", "maxUnavailable=3", "maxUnavailable=30%"),
				pick(h, "canary=0", "canary=1", "canary=5", "canary=25%"),
				pick(h, "soak=0", "soak=25m"),
				pick(h, "prune=false", "window=0 */3 * * * for 45m", "freeze=2027-03-01", "after=arbiter"))
			if name == "arbiter" {
				delete(p.Object.Annotations, "poolsync.io/after")
			}
			simulation.Pools = append(simulation.Pools, rollout.SimulatedPool{Object: p.Object, Nodes: nodes, Disrupts: true})
		}
		schedule := rollout.Simulate(simulation)
		h.commit("b")
		h.run(7 * 24 * time.Hour)
		for _, p := range schedule.Pools {
			if real := h.state.Pools[p.Name].Completed; !p.End.Equal(real) {
				t.Fatalf("seed %d: %s ends at %s, and the forecast was: %s", seed, p.Name, real, describeSchedule(p))
			}
		}
	}
}
