package render_test

import (
	"testing"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"

	"github.com/poolsync/poolsync/render"
	"github.com/poolsync/poolsync/render/load"
	"github.com/poolsync/poolsync/test/biginput"
)

// BenchmarkRenderOverRunningPools is the agent's render: each pool is also held against what its nodes run.
func BenchmarkRenderOverRunningPools(b *testing.B) {
	declared := load.Load(biginput.FS(100, 100), ".")
	facts, _ := render.FactsInInput(declared)
	first, err := render.Render(declared, facts, render.Options{})
	if err != nil {
		b.Fatal(err)
	}
	facts.Current = map[string]*mcfgv1.MachineConfig{}
	for _, pool := range first.Pools {
		facts.Current[pool.Object.Name] = pool.Rendered
	}
	for b.Loop() {
		if _, err := render.Render(declared, facts, render.Options{}); err != nil {
			b.Fatal(err)
		}
	}
}
