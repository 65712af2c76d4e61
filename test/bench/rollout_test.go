package bench

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/poolsync/poolsync/test/faultproxy"
	"github.com/poolsync/poolsync/test/sandbox"
)

const rounds = 5

func BenchmarkHundredNodes(b *testing.B) {
	r := newRig(b, sandbox.Options{Nodes: map[string]int{"worker": 100}})
	r.git.Push(map[string]string{"pool.yaml": pool("worker", "10"), "time.yaml": machineConfig(0)})
	r.start()
	var first, whole []time.Duration
	requests := 0
	for range rounds {
		sent := r.roll(100)
		first, whole = append(first, r.Daemon.Sent()[0].At.Sub(sent)), append(whole, r.Daemon.Reached()[99].At.Sub(sent))
		r.awaitQuiet()
		requests = max(requests, len(r.proxy.Requests()))
	}
	median, most := spread(first)
	report("webhook to the first desiredConfig, 100 nodes", median < 500*time.Millisecond, "under 0.5 s", "%v (at most %v)", median, most)

	r.git.Push(map[string]string{"pool.yaml": pool("worker", "1")})
	r.roll(100)
	var gaps []time.Duration
	for i, next := range r.Daemon.Sent()[1:] {
		gaps = append(gaps, next.At.Sub(r.Daemon.Reached()[i].At))
	}
	median, most = spread(gaps)
	report("one node done to the next one targeted", median < 50*time.Millisecond, "under 50 ms", "%v (at most %v)", median, most)

	median, most = spread(whole)
	report("100 nodes, maxUnavailable 10", median < 5*time.Second && requests < 800, "under 5 s and 800 requests", "%v (at most %v), %d requests", median, most, requests)
}

const (
	fleetPools = 30
	masters    = 3
	idleTime   = time.Minute
)

// fleetOf spreads nodes over 30 pools, the masters' included, and declares those.
func fleetOf(nodes int) (roles map[string]int, files map[string]string) {
	roles, files = map[string]int{"master": masters}, map[string]string{"time.yaml": machineConfig(0)}
	for i := range fleetPools - 1 {
		name := fmt.Sprint("rack", i)
		if i == 0 {
			name = "worker"
		}
		roles[name] = (nodes - masters + i) / (fleetPools - 1)
		files[name+".yaml"] = pool(name, `"10%"`)
	}
	return roles, files
}

// fleet has nodes of a realistic size.
func fleet(b *testing.B, nodes int) (r *rig, moving int) {
	roles, files := fleetOf(nodes)
	r = newRig(b, sandbox.Options{Nodes: roles, RealisticNodes: true})
	r.git.Push(files)
	// The agent that is measured starts on a cluster that is already there.
	r.start()()
	r.start()
	return r, nodes - masters
}

type cost struct {
	requests, cpuMillis float64
	listsAllPods        bool
}

func (r *rig) costPerNode(nodes int) cost {
	before := r.metric("process_cpu_seconds_total")
	r.roll(nodes)
	r.awaitQuiet()
	requests := r.proxy.Requests()
	return cost{
		requests: float64(len(requests)) / float64(nodes), cpuMillis: 1000 * (r.metric("process_cpu_seconds_total") - before) / float64(nodes),
		listsAllPods: slices.ContainsFunc(requests, func(request faultproxy.Request) bool {
			return request.Resource == "pods" && !strings.Contains(request.Query, "spec.nodeName")
		}),
	}
}

func (r *rig) reportIdle(work string, mebibytes float64) {
	r.proxy.ClearLog()
	before := r.metric("process_cpu_seconds_total")
	// One scheduled sync falls into the time, where the default has one in five minutes.
	r.webhook()
	time.Sleep(idleTime)
	share := 100 * (r.metric("process_cpu_seconds_total") - before) / idleTime.Seconds()
	resident, writes := r.metric("process_resident_memory_bytes")/mebibyte, len(r.proxy.Requests(faultproxy.Mutating))
	report(work, resident < mebibytes && share < 1 && writes == 0, fmt.Sprintf("under %.0f MiB and 1%%, no write", mebibytes),
		"%.0f MiB, %.2f%% of a core, %d writes", resident, share, writes)
}

func BenchmarkFleet(b *testing.B) {
	var small cost
	b.Run("500", func(b *testing.B) {
		r, moving := fleet(b, 500)
		small = r.costPerNode(moving)
	})
	b.Run("5000", func(b *testing.B) {
		r, moving := fleet(b, 5000)
		r.reportIdle("5,000 nodes in 30 pools, idle", 150)

		large := r.costPerNode(moving)
		report("a rollout over 5,000, for each node", large.requests <= small.requests && large.cpuMillis <= small.cpuMillis && !large.listsAllPods,
			"no more than at 500, no list of all pods", "%.1f requests, %.1f ms of CPU (at 500: %.1f, %.1f ms), lists all pods: %t",
			large.requests, large.cpuMillis, small.requests, small.cpuMillis, large.listsAllPods)
	})
}
