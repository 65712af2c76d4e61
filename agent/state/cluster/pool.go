package cluster

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/poolsync/poolsync/internal/fields"
	"github.com/poolsync/poolsync/rollout"
	"github.com/poolsync/poolsync/rollout/policy"
)

// Pool is a live pool, and who has paused it.
type Pool struct {
	*mcfgv1.MachineConfigPool
	Mark rollout.Mark
	// Hold is nil unless the Mark is that of our hold.
	Hold *Hold
	// PausedBy names the field managers, other than our hold, that paused it.
	PausedBy []string
	// PauseOutlastsHold says that one of them owns spec.paused.
	PauseOutlastsHold bool
	// HalfCreated says that our hold made the pool, and nobody has taken its selectors over yet.
	HalfCreated bool
}

// clientSideApply is the field manager of a plain "kubectl apply".
const clientSideApply = "kubectl-client-side-apply"

// Hold is the mark of our pause, as the pool's annotation has it.
type Hold struct {
	Reason string    `json:"reason"`
	Since  time.Time `json:"since"`
	// Renewed changes with every sync that relies on the hold, so that a lift
	// which was decided before that sync meets a conflict.
	Renewed time.Time `json:"renewed,omitzero"`
}

// Held says that our pause stands.
func (p *Pool) Held() bool { return p.Hold != nil && p.Spec.Paused }

// WithHold gives a pool's body with our pause and its mark added.
func WithHold(body fields.Tree, hold Hold) fields.Tree {
	// Strings and times always encode.
	mark, _ := json.Marshal(hold)
	body = fields.Copy(body)
	fields.Set(body, string(mark), "metadata", "annotations", policy.HoldKey)
	fields.Set(body, true, "spec", "paused")
	return body
}

// NewPool takes over a pool as the API server has it, and works out who has paused it.
func NewPool(object *mcfgv1.MachineConfigPool) *Pool {
	pool := &Pool{MachineConfigPool: object}
	switch mark, marked := pool.Annotations[policy.HoldKey]; {
	case !marked:
	case mark == string(rollout.MarkOpen) || mark == string(rollout.MarkReleased):
		pool.Mark = rollout.Mark(mark)
	default:
		pool.Mark, pool.Hold = rollout.MarkHeld, &Hold{}
		// A mark that someone has edited is still ours.
		_ = json.Unmarshal([]byte(mark), pool.Hold)
	}
	if pool.Spec.Paused {
		pool.findPausers()
		pool.HalfCreated = slices.Equal(fields.Owners(pool.ManagedFields, "spec", "machineConfigSelector"), []string{HoldManager})
	}
	pool.ManagedFields = nil
	return pool
}

func (p *Pool) findPausers() {
	owners := fields.Owners(p.ManagedFields, "spec", "paused")
	ours := slices.Contains(owners, HoldManager)
	p.PausedBy = slices.DeleteFunc(owners, func(manager string) bool { return manager == HoldManager })
	switch {
	case len(p.PausedBy) > 0:
		p.PauseOutlastsHold = true
	case !ours && p.Hold == nil:
		p.PausedBy, p.PauseOutlastsHold = []string{"unknown"}, true
	case p.Mark == rollout.MarkNone:
		// Someone has taken the annotation off our pause. That frees nothing.
		p.Mark = rollout.MarkOpen
	}
	// On a pool that is paused already, "kubectl apply" changes only its own record.
	if _, applied := p.WithoutAppliedPause(); applied && !slices.Contains(p.PausedBy, clientSideApply) {
		p.PausedBy = append(p.PausedBy, clientSideApply)
	}
}

// WithoutAppliedPause gives the record of "kubectl apply" less its "paused: true", if it has that.
func (p *Pool) WithoutAppliedPause() (record string, had bool) {
	applied, err := fields.Parse([]byte(p.Annotations[corev1.LastAppliedConfigAnnotation]))
	if err != nil || fields.Get(applied, "spec", "paused") != true {
		return "", false
	}
	fields.Remove(applied, "spec", "paused")
	// It was JSON a moment ago.
	text, _ := json.Marshal(applied)
	return string(text) + "\n", true
}

// PausedByOperator names an operator that has the pool paused for work of its own, or gives "".
func (p *Pool) PausedByOperator() string {
	if p.Spec.Paused && p.Annotations[rollout.SRIOVStateKey] == "Paused" {
		return "the SR-IOV operator"
	}
	return ""
}

// PolicyStamp changes with the pool's policy and budget.
func (p *Pool) PolicyStamp() string {
	return fmt.Sprint(policy.Of(p.Annotations), p.Spec.MaxUnavailable)
}

// GuardReason is the reason of a hold that no sync has taken.
const GuardReason = "nodes start only as the pool's policy allows"
