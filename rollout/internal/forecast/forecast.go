// Package forecast runs the rollout decision against nodes that never fail.
package forecast

import "github.com/poolsync/poolsync/rollout/internal/model"

// Run is not written yet: it gives an empty schedule.
func Run(s model.Simulation) model.Schedule { return model.Schedule{Start: s.Start} }
