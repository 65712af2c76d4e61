package operator

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	configv1 "github.com/openshift/api/config/v1"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/poolsync/poolsync/test/sandbox/internal/kube"
)

// ClusterOperator names the object that the operator reports in.
const ClusterOperator = "machine-config"

// Cause is why a pool makes the operator Degraded.
type Cause string

// The causes. The last two are only for pools that are required for an upgrade.
const (
	NodeDegraded   Cause = "has a degraded node"
	RenderDegraded Cause = "does not render"
	// NewRelease is the RenderDegraded that every pool has for a moment of an upgrade.
	NewRelease       Cause = "waits for the new release's ControllerConfig"
	PausedNotUpdated Cause = "is paused and not updated"
	// PausedUnobserved lasts from any edit of a paused pool's spec, the pause included, until its status follows.
	PausedUnobserved Cause = "is paused, and its status lags behind its spec"
)

// Degradation is a time for which one pool made the operator Degraded.
type Degradation struct {
	Pool  string
	Cause Cause
	// Until is zero while it lasts.
	Since, Until time.Time
}

func (d Degradation) String() string { return fmt.Sprintf("pool %s %s", d.Pool, d.Cause) }

// Objection gives the reason for which the operator's sync fails on a pool, or "".
func Objection(pool *mcfgv1.MachineConfigPool) Cause {
	degraded, _ := kube.PoolCondition(&pool.Status, mcfgv1.MachineConfigPoolDegraded)
	unrendered, why := kube.PoolCondition(&pool.Status, mcfgv1.MachineConfigPoolRenderDegraded)
	nodeDegraded, _ := kube.PoolCondition(&pool.Status, mcfgv1.MachineConfigPoolNodeDegraded)
	updated, _ := kube.PoolCondition(&pool.Status, mcfgv1.MachineConfigPoolUpdated)
	_, required := pool.Labels[kube.RequiredForUpgrade]
	switch {
	case degraded && (nodeDegraded || !unrendered):
		return NodeDegraded
	case degraded && strings.Contains(why, kube.AwaitsRelease):
		return NewRelease
	case degraded:
		return RenderDegraded
	case !required || !pool.Spec.Paused:
		return ""
	case !updated:
		return PausedNotUpdated
	case pool.Status.ObservedGeneration != pool.Generation:
		return PausedUnobserved
	default:
		return ""
	}
}

// judge sees every version of every pool, so it misses no moment that the real operator could catch.
func (s *StandIn) judge(before, after *mcfgv1.MachineConfigPool) {
	name := cmp.Or(after, before).Name
	var cause Cause
	if after != nil {
		cause = Objection(after)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	lasting := slices.IndexFunc(s.degradations, func(d Degradation) bool { return d.Pool == name && d.Until.IsZero() })
	var was Cause
	if lasting >= 0 {
		was = s.degradations[lasting].Cause
	}
	if cause == was {
		return
	}
	if lasting >= 0 {
		s.degradations[lasting].Until = time.Now()
	}
	if cause != "" {
		s.degradations = append(s.degradations, Degradation{Pool: name, Cause: cause, Since: time.Now()})
	}
	s.reporting.Add(ClusterOperator)
}

// Degradations gives each time that the operator was Degraded, however briefly, but for the given causes.
func (s *StandIn) Degradations(except ...Cause) []Degradation {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.degradations), func(d Degradation) bool { return slices.Contains(except, d.Cause) })
}

// Degraded gives the reasons for which the operator is Degraded now.
func (s *StandIn) Degraded() []Degradation { return slices.DeleteFunc(s.Degradations(), isOver) }

// ResetRecords forgets the degradations that are over.
func (s *StandIn) ResetRecords() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.degradations = slices.DeleteFunc(s.degradations, isOver)
}

func isOver(d Degradation) bool { return !d.Until.IsZero() }

// report writes the conditions of the ClusterOperator, if the cluster has one.
func (s *StandIn) report(ctx context.Context, name string) error {
	now := metav1.Now()
	available := configv1.ClusterOperatorStatusCondition{Type: configv1.OperatorAvailable, Status: configv1.ConditionTrue, LastTransitionTime: now}
	degraded := configv1.ClusterOperatorStatusCondition{Type: configv1.OperatorDegraded, Status: configv1.ConditionFalse, LastTransitionTime: now}
	upgradeable := configv1.ClusterOperatorStatusCondition{Type: configv1.OperatorUpgradeable, Status: configv1.ConditionTrue, LastTransitionTime: now}
	var reasons []string
	for _, d := range s.Degraded() {
		reasons = append(reasons, d.String())
		degraded.Status, degraded.Reason = configv1.ConditionTrue, "RequiredPoolsFailed"
		if d.Cause != PausedNotUpdated && d.Cause != PausedUnobserved {
			upgradeable.Status, upgradeable.Reason = configv1.ConditionFalse, "DegradedPool"
		}
	}
	degraded.Message = strings.Join(reasons, "; ")
	conditions, err := json.Marshal([]configv1.ClusterOperatorStatusCondition{available, degraded, upgradeable})
	if err != nil {
		return err
	}
	patch := fmt.Appendf(nil, `{"status":{"conditions":%s}}`, conditions)
	_, err = s.clients.Dynamic.Resource(configv1.GroupVersion.WithResource("clusteroperators")).Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
