package review

import (
	"cmp"
	"maps"
	"slices"
	"time"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/poolsync/poolsync/internal/mco"
	"github.com/poolsync/poolsync/render"
	"github.com/poolsync/poolsync/render/diff"
	"github.com/poolsync/poolsync/rollout"
	"github.com/poolsync/poolsync/rollout/policy"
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
	// AfterClusters are the paths in the pool's poolsync.io/after-cluster.
	AfterClusters []string `json:"afterClusters,omitempty"`
	// Blocked says why the pool would not finish.
	Blocked string `json:"blocked,omitempty"`

	// given is what was simulated, and holdsAll says that nothing of the commit is applied until this pool may start.
	given    rollout.SimulatedPool
	holdsAll bool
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
	var schedules []*Schedule
	var scheduled []*PoolReview
	for i := range pools {
		pool := &pools[i]
		if pool.Action == diff.Refused {
			return
		}
		if rendered := after.Pool(pool.Name); rendered != nil && pool.Nodes != nil && *pool.Nodes > 0 {
			simulated := rollout.SimulatedPool{Object: policyOf(rendered.Object), Nodes: *pool.Nodes, Disrupts: pool.Action.Disrupts()}
			if c := pool.course; c != nil {
				// A node takes all that it lacks in one move, so a light change waits with a heavy one.
				simulated.Disrupts = simulated.Disrupts || (c.total().Disrupts() && !c.overtakes)
				if simulated.Disrupts {
					simulated.NodeTime = c.nodeTime
				}
			}
			allowForTuning(&simulated, pool.PoolDifference)
			holdsAll := after.Facts.Stock != nil && mco.IsRequiredForUpgrade(rendered.Object)
			schedules, scheduled = append(schedules, &Schedule{given: simulated, holdsAll: holdsAll}), append(scheduled, pool)
		}
	}
	forecast(schedules, now)
	for i, pool := range scheduled {
		pool.Schedule = schedules[i]
	}
}

// allowForTuning is for the changes that do not take each node once, in its turn.
func allowForTuning(simulated *rollout.SimulatedPool, difference diff.PoolDifference) {
	isTuned := func(change diff.Change) bool { return change.Kind == diff.Tuned }
	switch {
	case difference.SecondReboot != "":
		simulated.NodeTime = 2 * cmp.Or(simulated.NodeTime, policy.AssumedNodeTime)
	case !simulated.Disrupts && difference.From == difference.To && slices.ContainsFunc(difference.Changes, isTuned):
		// It is written only when the pool could start a reboot, and then TuneD reloads on all nodes at once.
		pool := simulated.Object
		simulated.Disrupts, simulated.NodeTime = true, policy.AssumedReloadTime
		pool.Annotations, pool.Spec.MaxUnavailable = maps.Clone(pool.Annotations), new(intstr.FromString("100%"))
		delete(pool.Annotations, policy.CanaryKey)
		delete(pool.Annotations, policy.SoakKey)
	}
}

// policyOf gives what a forecast needs of a pool. That is all that a Schedule keeps.
func policyOf(pool *mcfgv1.MachineConfigPool) *mcfgv1.MachineConfigPool {
	return &mcfgv1.MachineConfigPool{
		ObjectMeta: metav1.ObjectMeta{Name: pool.Name, Annotations: pool.Annotations},
		Spec:       mcfgv1.MachineConfigPoolSpec{Paused: pool.Spec.Paused, MaxUnavailable: pool.Spec.MaxUnavailable},
	}
}

// Promotion says when the clusters that a pool comes after let it start, or else why they never do.
type Promotion func(earlier []policy.EarlierCluster) (at time.Time, obstacle string)

// Postpone makes the schedules anew, for a cluster that waits for others.
func (r *Review) Postpone(promotion Promotion, now time.Time) {
	var schedules []*Schedule
	var obstacles []string
	postponed, obstacleToAll := false, ""
	for _, pool := range r.Pools {
		if s := pool.Schedule; s != nil {
			at, obstacle := promotion(policy.EarlierClusters(s.given.Object.Annotations))
			s.given.Promoted, postponed = at, postponed || at.After(now)
			if obstacle != "" {
				s.given.Object.Spec.Paused, postponed = true, true
			}
			if s.holdsAll {
				obstacleToAll = cmp.Or(obstacleToAll, obstacle)
			}
			schedules, obstacles = append(schedules, s), append(obstacles, obstacle)
		}
	}
	if !postponed {
		return
	}
	forecast(schedules, now)
	for i, s := range schedules {
		if obstacle := cmp.Or(obstacles[i], obstacleToAll); obstacle != "" {
			s.fill(rollout.PoolSchedule{NodeTime: time.Duration(s.NodeSeconds) * time.Second, Blocked: &rollout.Wait{Message: obstacle}})
		}
	}
}

// forecast fills in the schedules of one cluster.
func forecast(schedules []*Schedule, now time.Time) {
	if len(schedules) == 0 {
		return
	}
	simulation := rollout.Simulation{Start: now}
	for _, s := range schedules {
		simulation.Pools = append(simulation.Pools, s.given)
	}
	forecasts := rollout.Simulate(simulation).Pools
	// Beside the stock controller, nothing of a commit is applied until the control plane may start.
	for i, s := range schedules {
		if s.holdsAll && forecasts[i].Start.After(simulation.Start) {
			simulation.Start = forecasts[i].Start
		}
	}
	if simulation.Start.After(now) {
		forecasts = rollout.Simulate(simulation).Pools
	}
	for i, s := range schedules {
		s.fill(forecasts[i])
	}
}

func (s *Schedule) fill(forecast rollout.PoolSchedule) {
	rules, _ := policy.Parse(s.given.Object.Annotations) // the checks report what is wrong with it
	zone := rules.Calendar.Zone
	span := func(start, end time.Time) Span { return Span{start.In(zone), end.In(zone)} }
	*s = Schedule{
		Start: forecast.Start.In(zone), End: forecast.End.In(zone), NodeSeconds: int(forecast.NodeTime.Seconds()),
		Waves: []Wave{}, NeedsApproval: forecast.NeedsApproval, Gated: forecast.Gated, given: s.given, holdsAll: s.holdsAll,
	}
	for _, earlier := range rules.AfterClusters {
		s.AfterClusters = append(s.AfterClusters, earlier.Path)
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
}
