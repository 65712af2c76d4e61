package rollout_test

import (
	"fmt"
	"runtime"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolsync/poolsync/rollout"
)

const (
	fleetNodes = 5000
	fleetPools = 30
)

func fleetPool(i int) string {
	if i%fleetPools == 0 {
		return "worker"
	}
	return fmt.Sprint("custom-", i%fleetPools)
}

// fleetNode has the labels and annotations of a node in a cloud. With ownLabel, no two share their labels.
func fleetNode(i int, ownLabel bool) *corev1.Node {
	name, running := fmt.Sprintf("ip-10-0-%d-%d.ec2.internal", i/250, i%250), config(fleetPool(i), "0123456789abcdef0123456789abcdef")
	zone := fmt.Sprintf("us-east-1%c", 'a'+i/fleetPools%3)
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{
		Name: name, ResourceVersion: fmt.Sprint(1e6 + i), CreationTimestamp: metav1.NewTime(monday.Add(-time.Duration(i*7919%5000) * time.Minute)),
		Labels: map[string]string{
			"kubernetes.io/hostname": name, "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64",
			"beta.kubernetes.io/os": "linux", "beta.kubernetes.io/arch": "amd64", "node.openshift.io/os_id": "rhel",
			"node.kubernetes.io/instance-type": "m6i.2xlarge", "topology.kubernetes.io/region": "us-east-1",
			"topology.kubernetes.io/zone": zone, "topology.ebs.csi.aws.com/zone": zone,
			rolePrefix + "worker": "", rolePrefix + fleetPool(i): "",
		},
		Annotations: map[string]string{
			rollout.CurrentConfigKey: running, rollout.DesiredConfigKey: running, rollout.StateKey: rollout.StateDone,
			rollout.DesiredDrainKey: "uncordon-" + running, rollout.LastAppliedDrainKey: "uncordon-" + running,
		},
	}}
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
	if ownLabel {
		node.Labels["example.com/serial"] = name
	}
	return node
}

func fleet(b *testing.B, ownLabels bool, settings ...string) *world {
	w := newWorld(b, direct)
	for i := range fleetPools {
		w.addPool(fleetPool(i), 0, settings...)
	}
	for i := range fleetNodes {
		n := rollout.ObserveNode(fleetNode(i, ownLabels))
		w.nodes = append(w.nodes, &machine{Node: n, pool: fleetPool(i), disk: n.CurrentConfig, rebootTime: nodeTime})
	}
	w.commit("0123456789abcdef0123456789abcdef")
	w.settle()
	return w
}

// BenchmarkNext times one decision over 5,000 nodes in 30 pools.
func BenchmarkNext(b *testing.B) {
	rolling := func(w *world) {
		w.commit("fedcba9876543210fedcba9876543210")
		w.run(2*nodeTime + time.Minute)
		// One node has just finished, so the decision has a start to make.
		for _, m := range w.nodes {
			if m.stage == rebooting {
				m.edit(func(n *rollout.Node) {
					n.CurrentConfig, n.State, n.Ready, n.Cordoned, n.OurCordon = n.DesiredConfig, rollout.StateDone, true, false, false
				})
				return
			}
		}
	}
	for _, c := range []struct {
		name      string
		ownLabels bool
		setting   string
		prepare   func(*world)
		updates   int
	}{
		{"idle", false, "maxUnavailable=5%", func(*world) {}, 0},
		{"rolling", false, "maxUnavailable=5%", rolling, 1},
		{"rolling-no-shared-labels", true, "maxUnavailable=5%", rolling, 1},
		{"outside-the-window", false, saturdays, rolling, 0},
	} {
		b.Run(c.name, func(b *testing.B) {
			w := fleet(b, c.ownLabels, c.setting)
			c.prepare(w)
			o := w.observe()
			b.ReportAllocs()
			for b.Loop() {
				if d := rollout.Next(o); len(d.Updates) != c.updates {
					b.Fatalf("the decision has %d updates, want %d", len(d.Updates), c.updates)
				}
			}
		})
	}
}

// BenchmarkObserveNode also reports the memory that each of 5,000 observed nodes keeps.
func BenchmarkObserveNode(b *testing.B) {
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	nodes := make([]*rollout.Node, fleetNodes)
	before := heap()
	for i := range nodes {
		nodes[i] = rollout.ObserveNode(fleetNode(i, false))
	}
	kept := heap() - before
	node := fleetNode(0, false)
	b.ReportAllocs()
	for b.Loop() {
		nodes[0] = rollout.ObserveNode(node)
	}
	b.ReportMetric(kept/fleetNodes, "B-kept/node")
}

func BenchmarkSimulate(b *testing.B) {
	for _, c := range []struct {
		nodes  int
		budget string
	}{{12, "2"}, {5000, "10%"}, {5000, "1"}} {
		b.Run(fmt.Sprintf("%d-nodes-%s-at-a-time", c.nodes, c.budget), func(b *testing.B) {
			pool := poolObject("worker", saturdays, "canary=1", "soak=30m", "maxUnavailable="+c.budget)
			s := rollout.Simulation{Start: monday, Pools: []rollout.SimulatedPool{{Object: pool, Nodes: c.nodes, Disrupts: true}}}
			b.ReportAllocs()
			for b.Loop() {
				if rollout.Simulate(s).Pools[0].End.IsZero() {
					b.Fatal("the pool does not finish")
				}
			}
		})
	}
}
