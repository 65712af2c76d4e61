package check_test

import (
	"fmt"
	"os"
	"testing"
	"testing/fstest"

	"github.com/poolsync/poolsync/render"
	"github.com/poolsync/poolsync/render/check"
	"github.com/poolsync/poolsync/render/load"
	"github.com/poolsync/poolsync/test/biginput"
)

func BenchmarkHundredPools(b *testing.B) {
	declared := load.Load(biginput.FS(100, 100), ".")
	facts, _ := render.FactsInInput(declared)
	result, err := render.Render(declared, facts, render.Options{})
	if err != nil {
		b.Fatal(err)
	}
	for b.Loop() {
		b.ReportMetric(float64(len(check.Run(declared, facts, result, nil))), "findings")
	}
}

// Each overlay adds a file of its own to a base with files of many formats.
func BenchmarkThousandOverlays(b *testing.B) {
	base, err := os.ReadFile("../../test/fieldcases/testdata/accept-ordinary-node-files/input/60-worker-files.yaml")
	if err != nil {
		b.Fatal(err)
	}
	fsys := fstest.MapFS{"base/a.yaml": {Data: base}, "base/kustomization.yaml": {Data: []byte("resources: [a.yaml]")}}
	fsys["site/kustomization.yaml"] = &fstest.MapFile{Data: []byte("resources: [../base, a.yaml]")}
	for b.Loop() {
		loader, options := new(load.Loader), render.Options{Cache: render.NewCache()}
		for i := range 1000 {
			own := machineConfig("70-site", fmt.Sprintf("storage: {files: [{path: /etc/site, contents: {source: 'data:,%d'}}]}", i))
			fsys["site/a.yaml"] = &fstest.MapFile{Data: []byte(expand.Replace(own))}
			declared := loader.Load(fsys, "site")
			result, err := render.Render(declared, render.DefaultFacts(), options)
			if findings := check.Run(declared, render.DefaultFacts(), result, err); len(findings) > 0 {
				b.Fatal(findings)
			}
		}
	}
}
