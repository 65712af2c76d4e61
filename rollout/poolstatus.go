package rollout

import (
	"fmt"
	"slices"
	"strings"
	"time"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

type counts struct {
	machines, updated, ready, unavailable, degraded int32
}

// nextPoolStatus gives the status that the pool should have, or nil if it has it. Fields and conditions that
// belong to others are kept.
func nextPoolStatus(pool *mcfgv1.MachineConfigPool, nodes []*Node, now time.Time) *mcfgv1.MachineConfigPoolStatus {
	live, target := &pool.Status, pool.Spec.Configuration.Name
	c, degraded := countForStatus(nodes, target)
	updated := target != "" && c.ready == c.machines
	conditions := conditionsOf(pool, updated, degraded)
	sameCounts := c == counts{live.MachineCount, live.UpdatedMachineCount, live.ReadyMachineCount, live.UnavailableMachineCount, live.DegradedMachineCount}
	sameConfig := !updated || sameConfiguration(&live.Configuration, &pool.Spec.Configuration)
	sameConditions := !slices.ContainsFunc(conditions[:], func(want condition) bool { return !want.standsIn(live) })
	if live.ObservedGeneration == pool.Generation && sameCounts && sameConfig && sameConditions {
		return nil
	}
	status := live.DeepCopy()
	status.ObservedGeneration = pool.Generation
	status.MachineCount, status.UpdatedMachineCount, status.ReadyMachineCount = c.machines, c.updated, c.ready
	status.UnavailableMachineCount, status.DegradedMachineCount = c.unavailable, c.degraded
	if updated {
		status.Configuration = *pool.Spec.Configuration.DeepCopy()
	}
	for _, want := range conditions {
		want.setIn(status, now)
	}
	return status
}

func countForStatus(nodes []*Node, target string) (c counts, degraded []*Node) {
	for _, n := range nodes {
		c.machines++
		ready, done := n.Ready && !n.Cordoned, n.Done()
		if done && n.CurrentConfig == target {
			c.updated++
			if ready {
				c.ready++
			}
		}
		// As upstream counts: a failed update that left the node in service is degraded only.
		if failing := !done && n.Degraded() && n.CurrentConfig != n.DesiredConfig; !ready || !done && !failing {
			c.unavailable++
		}
		if !done && n.Degraded() {
			c.degraded++
			degraded = append(degraded, n)
		}
	}
	return c, degraded
}

func sameConfiguration(a, b *mcfgv1.MachineConfigPoolStatusConfiguration) bool {
	return a.ObjectReference == b.ObjectReference && slices.Equal(a.Source, b.Source)
}

type condition struct {
	kind            mcfgv1.MachineConfigPoolConditionType
	holds           bool
	reason, message string
}

func conditionsOf(pool *mcfgv1.MachineConfigPool, updated bool, degraded []*Node) [5]condition {
	target := pool.Spec.Configuration.Name
	done := condition{kind: mcfgv1.MachineConfigPoolUpdated, holds: updated}
	updating := condition{kind: mcfgv1.MachineConfigPoolUpdating, holds: !updated && !pool.Spec.Paused}
	switch {
	case updated:
		done.message = "Every node runs " + target
	case target == "":
		updating.message = "The pool has no rendered config yet"
	case pool.Spec.Paused:
		updating.message = "The pool is paused, short of " + target
	default:
		updating.message = "Not every node is ready on " + target
	}
	nodes := nodesDegraded(degraded)
	render := condition{kind: mcfgv1.MachineConfigPoolRenderDegraded}
	if live := find(&pool.Status, render.kind); live != nil {
		render.holds, render.reason, render.message = live.Status == corev1.ConditionTrue, live.Reason, live.Message
	}
	build := find(&pool.Status, mcfgv1.MachineConfigPoolImageBuildDegraded)
	overall := condition{
		kind:  mcfgv1.MachineConfigPoolDegraded,
		holds: nodes.holds || render.holds || build != nil && build.Status == corev1.ConditionTrue,
	}
	return [...]condition{render, done, updating, nodes, overall}
}

func nodesDegraded(degraded []*Node) condition {
	c := condition{kind: mcfgv1.MachineConfigPoolNodeDegraded, holds: len(degraded) > 0}
	if !c.holds {
		return c
	}
	slices.SortFunc(degraded, ByName)
	var errors []string
	for _, n := range degraded[:min(len(degraded), maxNamed)] {
		errors = append(errors, fmt.Sprintf("Node %s reports: %q", n.Name, n.Complaint()))
	}
	// Tools match on this wording of the reason.
	c.reason = fmt.Sprintf("%d nodes are reporting degraded status on sync", len(degraded))
	c.message = strings.Join(errors, ", ")
	return c
}

func find(status *mcfgv1.MachineConfigPoolStatus, kind mcfgv1.MachineConfigPoolConditionType) *mcfgv1.MachineConfigPoolCondition {
	for i := range status.Conditions {
		if status.Conditions[i].Type == kind {
			return &status.Conditions[i]
		}
	}
	return nil
}

func (c condition) status() corev1.ConditionStatus {
	if c.holds {
		return corev1.ConditionTrue
	}
	return corev1.ConditionFalse
}

func (c condition) standsIn(status *mcfgv1.MachineConfigPoolStatus) bool {
	live := find(status, c.kind)
	return live != nil && live.Status == c.status() && live.Reason == c.reason && live.Message == c.message
}

func (c condition) setIn(status *mcfgv1.MachineConfigPoolStatus, now time.Time) {
	if find(status, c.kind) == nil {
		status.Conditions = append(status.Conditions, mcfgv1.MachineConfigPoolCondition{Type: c.kind})
	}
	live := find(status, c.kind)
	if live.Status != c.status() {
		live.Status, live.LastTransitionTime = c.status(), metav1.NewTime(now.Truncate(time.Second))
	}
	live.Reason, live.Message = c.reason, c.message
}
