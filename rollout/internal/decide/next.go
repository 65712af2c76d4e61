// Package decide makes the rollout decision.
package decide

import (
	"time"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"

	"github.com/poolsync/poolsync/rollout/internal/model"
)

// Next is not written yet: it does nothing.
func Next(o *model.Observation) model.Decision { return model.Decision{State: o.State} }

// Drained is not written yet.
func Drained(n *model.Node, _ time.Time) model.NodeUpdate { return model.NodeUpdate{Name: n.Name} }

// MayStart is not written yet.
func MayStart(*mcfgv1.MachineConfigPool, model.State, string, bool, time.Time) *model.Wait {
	return nil
}
