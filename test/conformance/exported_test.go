package conformance

import (
	"os"
	"slices"
	"testing"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/render"
	"github.com/poolsync/poolsync/render/generate"
	"github.com/poolsync/poolsync/render/load"
)

// Each case is here a running cluster, with no template tree at hand. One cache serves all releases.
func TestEachReleasesClusterBearsTheModelOut(t *testing.T) {
	cache := render.NewCache()
	ofAllReleases.eachCase(t, func(t *testing.T, dir string, fails bool) {
		if fails {
			return
		}
		read := func(part string) []*decl.Object {
			declared := load.Load(os.DirFS(dir), part)
			if err := declared.Findings.Err(); err != nil || len(declared.Objects) == 0 {
				t.Fatalf("%s has %d objects: %v", part, len(declared.Objects), err)
			}
			return declared.Objects
		}
		live := slices.Concat(read("input"), read("expected/generated"))
		facts := &decl.Facts{Source: decl.FromCluster, Objects: slices.DeleteFunc(slices.Clone(live), func(o *decl.Object) bool {
			return generate.ControllerVersion(o) != "" && !generate.IsBase(o) && generate.Owner(o).Kind != ""
		})}
		render.Examine(facts, live, func(decl.Ref) bool { return true }, cache)
		result, err := render.Render(&decl.Declarations{}, facts, render.Options{Cache: cache})
		if err != nil {
			t.Fatal(err)
		}
		if result.Doubt != "" || result.Provisional {
			t.Errorf("the render is provisional: %s", result.Doubt)
		}
		for _, want := range read("expected/rendered") {
			if !slices.ContainsFunc(result.Pools, func(pool *render.PoolRender) bool { return pool.Rendered.Name == want.Name }) {
				t.Errorf("no pool renders as %s", want.Name)
			}
		}
	})
}
