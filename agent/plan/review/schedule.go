package review

import (
	"time"

	"github.com/poolsync/poolsync/internal/mco"
	"github.com/poolsync/poolsync/render"
	"github.com/poolsync/poolsync/render/diff"
	"github.com/poolsync/poolsync/rollout"
)

// Schedule is the forecast of one pool's rollout, if no node fails. Its times
// are in the pool's time zone.
type Schedule struct {
	// Start and End are zero if the pool would not start, or not finish.
	Start time.Time `json:"start,omitzero"`
	End   time.Time `json:"end,omitzero"`
	// NodeSeconds is how long one node is assumed to take.
	NodeSeconds int    `json:"nodeSeconds"`
	Waves       []Wave `json:"waves"`
	Soak        Span   `json:"soak,omitzero"`
	// Windows are those in which nodes start.
	Windows       []Span `json:"windows,omitempty"`
	NeedsApproval bool   `json:"needsApproval,omitempty"`
	Gated         bool   `json:"gated,omitempty"`
	// Blocked says why the pool would not finish.
	Blocked string `json:"blocked,omitempty"`
}

// Span is a stretch of time.
type Span struct {
	Start time.Time `json:"start"`
	End   time.Time `json:"end"`
}

// Wave is a number of nodes that move together.
type Wave struct {
	Span
	Nodes  int  `json:"nodes"`
	Canary bool `json:"canary,omitempty"`
}

// Schedules simulates the rollout with the agent's own decisions, and gives each pool its Schedule.
func Schedules(pools []PoolReview, after *render.Result, now time.Time) {
	simulation := rollout.Simulation{Start: now}
	var scheduled []*PoolReview
	for i := range pools {
		pool := &pools[i]
		if pool.Action == diff.Refused {
			return
		}
		if rendered := after.Pool(pool.Name); rendered != nil && pool.Nodes != nil && *pool.Nodes > 0 {
			simulated := rollout.SimulatedPool{Object: rendered.Object, Nodes: *pool.Nodes, Disrupts: pool.Action.Disrupts()}
			if c := pool.course; c != nil {
				// A node takes all that it lacks in one move, so a light change waits with a heavy one.
				simulated.Disrupts = simulated.Disrupts || c.total().Disrupts()
				if simulated.Disrupts {
					simulated.NodeTime = c.nodeTime
				}
			}
			simulation.Pools = append(simulation.Pools, simulated)
			scheduled = append(scheduled, pool)
		}
	}
	if len(scheduled) == 0 {
		return
	}
	forecasts := rollout.Simulate(simulation).Pools
	if after.Facts.Stock != nil {
		// Beside the stock controller, nothing of a commit is applied until the control plane may start.
		for i, forecast := range forecasts {
			if mco.IsRequiredForUpgrade(simulation.Pools[i].Object) && forecast.Start.After(simulation.Start) {
				simulation.Start = forecast.Start
			}
		}
		if simulation.Start.After(now) {
			forecasts = rollout.Simulate(simulation).Pools
		}
	}
	for i, forecast := range forecasts {
		zone, err := time.LoadLocation(simulation.Pools[i].Object.Annotations["poolsync.io/timezone"])
		if err != nil {
			zone = time.UTC
		}
		scheduled[i].Schedule = newSchedule(forecast, zone)
	}
}

func newSchedule(forecast rollout.PoolSchedule, zone *time.Location) *Schedule {
	span := func(start, end time.Time) Span { return Span{start.In(zone), end.In(zone)} }
	s := &Schedule{
		Start: forecast.Start.In(zone), End: forecast.End.In(zone), NodeSeconds: int(forecast.NodeTime.Seconds()),
		Waves: []Wave{}, NeedsApproval: forecast.NeedsApproval, Gated: forecast.Gated,
	}
	for _, wave := range forecast.Waves {
		s.Waves = append(s.Waves, Wave{span(wave.Start, wave.End), wave.Nodes, wave.Canary})
	}
	for _, window := range forecast.Windows {
		s.Windows = append(s.Windows, span(window.Start, window.End))
	}
	if !forecast.Soak.Start.IsZero() {
		s.Soak = span(forecast.Soak.Start, forecast.Soak.End)
	}
	if forecast.Blocked != nil {
		s.Blocked = forecast.Blocked.Message
	}
	return s
}
