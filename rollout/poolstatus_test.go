package rollout

import (
	"testing"
	"time"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
)

var statusNoon = time.Date(2027, 3, 1, 12, 0, 0, 0, time.UTC)

func statusTestNode(current, desired, state string, cordoned bool) *Node {
	return &Node{Name: "n", Traits: Traits{CurrentConfig: current, DesiredConfig: desired, State: state, Reason: "why", Ready: true, Cordoned: cordoned}}
}

func statusTestPool() *mcfgv1.MachineConfigPool {
	pool := &mcfgv1.MachineConfigPool{}
	pool.Generation, pool.Spec.Configuration.Name = 3, "new"
	pool.Spec.Configuration.Source = []corev1.ObjectReference{{Name: "00-worker"}}
	return pool
}

func TestHowEachNodeCounts(t *testing.T) {
	for name, c := range map[string]struct {
		node *Node
		want counts
	}{
		"updated":              {statusTestNode("new", "new", StateDone, false), counts{1, 1, 1, 0, 0}},
		"updated and cordoned": {statusTestNode("new", "new", StateDone, true), counts{1, 1, 0, 1, 0}},
		"waiting":              {statusTestNode("old", "old", StateDone, false), counts{1, 0, 0, 0, 0}},
		"sent":                 {statusTestNode("old", "new", StateDone, false), counts{1, 0, 0, 1, 0}},
		"refused":              {statusTestNode("old", "new", StateUnreconcilable, false), counts{1, 0, 0, 0, 1}},
		"failed and cordoned":  {statusTestNode("old", "new", StateDegraded, true), counts{1, 0, 0, 1, 1}},
		"drifted":              {statusTestNode("new", "new", StateDegraded, false), counts{1, 0, 0, 1, 1}},
		"not joined":           {statusTestNode("", "", "", false), counts{1, 0, 0, 1, 0}},
	} {
		s := nextPoolStatus(statusTestPool(), []*Node{c.node}, statusNoon)
		if got := (counts{s.MachineCount, s.UpdatedMachineCount, s.ReadyMachineCount, s.UnavailableMachineCount, s.DegradedMachineCount}); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
		if updated := find(s, mcfgv1.MachineConfigPoolUpdated).Status == corev1.ConditionTrue; updated != (name == "updated") || updated != (s.Configuration.Name == "new") {
			t.Errorf("%s: Updated is %t with the configuration %q", name, updated, s.Configuration.Name)
		}
	}
}

func TestStatusChangesOnlyWhereItMust(t *testing.T) {
	pool := statusTestPool()
	pool.Status.CertExpirys = []mcfgv1.CertExpiry{{Bundle: "theirs"}}
	pool.Status.Conditions = []mcfgv1.MachineConfigPoolCondition{{Type: mcfgv1.MachineConfigPoolImageBuildDegraded, Status: corev1.ConditionTrue}}
	nodes := []*Node{statusTestNode("old", "old", StateDone, false)}
	pool.Status = *nextPoolStatus(pool, nodes, statusNoon)
	if again := nextPoolStatus(pool, nodes, statusNoon.Add(time.Hour)); again != nil {
		t.Fatalf("an unchanged pool gets %+v", again)
	}
	pool.Spec.Paused = true
	s := nextPoolStatus(pool, nodes, statusNoon.Add(time.Hour))
	if c := find(s, mcfgv1.MachineConfigPoolUpdating); c.Status != corev1.ConditionFalse || !c.LastTransitionTime.Time.Equal(statusNoon.Add(time.Hour)) {
		t.Errorf("a paused pool has %+v", c)
	}
	if c := find(s, mcfgv1.MachineConfigPoolUpdated); !c.LastTransitionTime.Time.Equal(statusNoon) {
		t.Errorf("a condition that did not change has %+v", c)
	}
	if len(s.CertExpirys) != 1 || len(s.Conditions) != 6 || find(s, mcfgv1.MachineConfigPoolDegraded).Status != corev1.ConditionTrue {
		t.Errorf("what others wrote is lost or does not count: %+v", s)
	}
	if find(&pool.Status, mcfgv1.MachineConfigPoolUpdating).Status != corev1.ConditionTrue {
		t.Error("the live pool was changed")
	}
}

func TestAnEmptyPoolIsUpdatedAndFollowsItsSources(t *testing.T) {
	pool := statusTestPool()
	pool.Status = *nextPoolStatus(pool, nil, statusNoon)
	pool.Spec.Configuration.Source = []corev1.ObjectReference{{Name: "00-worker"}, {Name: "99-empty"}}
	if s := nextPoolStatus(pool, nil, statusNoon); s == nil || len(s.Configuration.Source) != 2 {
		t.Errorf("got %+v", s)
	}
}

func TestDegradedNodesAreNamed(t *testing.T) {
	c := find(nextPoolStatus(statusTestPool(), []*Node{statusTestNode("old", "new", StateDegraded, true)}, statusNoon), mcfgv1.MachineConfigPoolNodeDegraded)
	if c.Reason != "1 nodes are reporting degraded status on sync" || c.Message != `Node n reports: "why"` {
		t.Errorf("got %+v", c)
	}
}
