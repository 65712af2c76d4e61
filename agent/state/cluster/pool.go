package cluster

import (
	"encoding/json"
	"slices"
	"time"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"

	"github.com/poolsync/poolsync/internal/fields"
	"github.com/poolsync/poolsync/rollout/policy"
)

// Pool is a live pool, and who has paused it.
type Pool struct {
	*mcfgv1.MachineConfigPool
	// Hold is nil unless our mark is on the pool.
	Hold *Hold
	// PausedBy names the field managers, other than our hold, that paused it.
	PausedBy []string
}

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

// Overridden says that someone has unpaused a pool that we held.
func (p *Pool) Overridden() bool { return p.Hold != nil && !p.Spec.Paused }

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
	if mark, held := pool.Annotations[policy.HoldKey]; held {
		pool.Hold = &Hold{}
		// A mark that someone has edited is still ours.
		_ = json.Unmarshal([]byte(mark), pool.Hold)
	}
	if pool.Spec.Paused {
		owners := fields.Owners(pool.ManagedFields, "spec", "paused")
		pool.PausedBy = slices.DeleteFunc(owners, func(manager string) bool { return manager == HoldManager })
		if len(pool.PausedBy) == 0 && pool.Hold == nil {
			pool.PausedBy = []string{"unknown"}
		}
	}
	pool.ManagedFields = nil
	return pool
}
