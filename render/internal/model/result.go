package model

import (
	igntypes "github.com/coreos/ignition/v2/config/v3_5/types"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
)

// Result is a finished render.
type Result struct {
	// Pools are sorted by name.
	Pools []*Pool
	// Generated are the MachineConfigs that a controller would make, the base
	// included, sorted by name.
	Generated []*Input
	// Objects are the declarations laid over the facts: all that was rendered.
	Objects []*Object
	// Facts are the facts as they will stand once this result is applied, new
	// suffixes included. The same declarations over them give the same result.
	Facts *Facts
	// Findings are the warnings and notes of the render itself.
	Findings Findings
	// Provisional is set when the rendered names may differ from a cluster's.
	Provisional bool
}

// Pool is one pool's render.
type Pool struct {
	// Object is the whole pool, with spec.configuration filled in.
	Object   *mcfgv1.MachineConfigPool
	Rendered *mcfgv1.MachineConfig
	// Ignition is Rendered's config, parsed. Pools may share parts of it.
	Ignition *igntypes.Config
	// Inputs are in merge order, so of those that set a thing the last wins.
	Inputs []*Input
}

// InputClass says how a MachineConfig came to be.
type InputClass string

// The classes of input.
const (
	Declared  InputClass = "declared"
	Foreign   InputClass = "foreign"
	Generated InputClass = "generated"
	Base      InputClass = "base"
)

// Input is one MachineConfig that a pool may select.
type Input struct {
	Class  InputClass
	Config *mcfgv1.MachineConfig
	// Ignition is Config's config at spec 3.5, or nil if it has none.
	Ignition *igntypes.Config
	// Causes are the objects behind it: itself if it is declared or foreign,
	// else those that the generator read.
	Causes []*Object
}

// Pool finds a pool by name. It gives nil if there is none.
func (r *Result) Pool(name string) *Pool {
	for _, pool := range r.Pools {
		if pool.Object.Name == name {
			return pool
		}
	}
	return nil
}
