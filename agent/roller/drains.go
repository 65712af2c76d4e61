package roller

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/poolsync/poolsync/agent/kube"
	"github.com/poolsync/poolsync/agent/metrics"
	"github.com/poolsync/poolsync/internal/pace"
	"github.com/poolsync/poolsync/rollout"
)

const (
	// A drain asks again at most this far apart, and more slowly once it has been stuck for long.
	drainInterval     = 5 * time.Second
	slowDrainAfter    = 10 * time.Minute
	slowDrainInterval = 30 * time.Second
	// stuckAfter keeps a budget that only spaces evictions out from being reported.
	stuckAfter = 5 * time.Second
)

// drains empties nodes, each in a goroutine of its own.
type drains struct {
	mutex   sync.Mutex
	byNode  map[string]*drain
	running sync.WaitGroup
}

type drain struct {
	request string
	cancel  context.CancelFunc
	// empty and obstacles are the result of the last round, once there has been one.
	tried, empty bool
	obstacles    []kube.Obstacle
}

// keepOnly stops every drain that is not wanted any more.
func (d *drains) keepOnly(wanted []rollout.Drain) {
	requests := make(map[string]string, len(wanted))
	for _, drain := range wanted {
		requests[drain.Node] = drain.Request
	}
	d.mutex.Lock()
	defer d.mutex.Unlock()
	maps.DeleteFunc(d.byNode, func(node string, running *drain) bool {
		if requests[node] != running.request {
			running.cancel()
			return true
		}
		return false
	})
}

func (d *drains) wait() {
	d.keepOnly(nil)
	d.running.Wait()
}

func (d *drains) emptied(wanted rollout.Drain) bool {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	running := d.byNode[wanted.Node]
	return running != nil && running.request == wanted.Request && running.empty
}

func (d *drains) undecided(node string) bool {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	return d.byNode[node] == nil || !d.byNode[node].tried
}

// stuck names the first obstacle on each node that has one.
func (d *drains) stuck() map[string]string {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	stuck := map[string]string{}
	for node, running := range d.byNode {
		if len(running.obstacles) > 0 {
			stuck[node] = running.obstacles[0].String()
		}
	}
	return stuck
}

func (r *Roller) startDrains(ctx context.Context, wanted []rollout.Drain) {
	d := &r.drains
	d.keepOnly(wanted)
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if d.byNode == nil {
		d.byNode = map[string]*drain{}
	}
	var stuck []metrics.StuckDrain
	for _, request := range wanted {
		if running := d.byNode[request.Node]; running != nil {
			for _, obstacle := range running.obstacles {
				stuck = append(stuck, metrics.StuckDrain{Node: request.Node, Pod: obstacle.Pod, Budget: obstacle.Budget})
			}
			continue
		}
		drainCtx, cancel := context.WithCancel(ctx)
		running := &drain{request: request.Request, cancel: cancel}
		d.byNode[request.Node] = running
		d.running.Go(func() { r.empty(drainCtx, request.Node, running) })
	}
	r.Metrics.SetStuckDrains(stuck)
}

// empty never gives up: a drain cannot be cancelled without letting the node reboot undrained.
func (r *Roller) empty(ctx context.Context, node string, running *drain) {
	started := time.Now()
	retry := pace.Backoff(pace.Moment, drainInterval)
	for ctx.Err() == nil {
		empty, obstacles, err := r.Watch.Evict(ctx, node, r.OwnPod)
		if err != nil && ctx.Err() == nil {
			r.Log.Warn().Err(err).Str("node", node).Msg("drain: trying again")
		}
		if err == nil && (empty || time.Since(started) > stuckAfter) {
			r.drains.mutex.Lock()
			changed := empty || !running.tried || !slices.Equal(obstacles, running.obstacles)
			running.tried, running.empty, running.obstacles = true, empty, obstacles
			r.drains.mutex.Unlock()
			if changed {
				r.Watch.RolloutChanged.Raise()
			}
			if empty {
				return
			}
		}
		pause := retry.Step()
		if time.Since(started) > slowDrainAfter {
			pause = slowDrainInterval
		}
		pace.Sleep(ctx, pause)
	}
}
