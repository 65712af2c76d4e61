package reviewcmd

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing/fstest"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/poolsync/poolsync/render"
	"github.com/poolsync/poolsync/render/load"
	"github.com/poolsync/poolsync/render/record"
)

// copy FROM TO copies a folder.
func copyFolder(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(os.CopyFS(ts.MkAbs(args[1]), os.DirFS(ts.MkAbs(args[0]))))
}

// record RUNS TARGET STATE REASON OUT writes the tree of a cluster whose 3 workers run one folder, and are to get another.
func recordCluster(ts *testscript.TestScript, _ bool, args []string) {
	worker := record.PoolStatus{Name: "worker", State: record.State(args[2]), Reason: args[3], Nodes: 3}
	var previous fs.FS
	var files map[string][]byte
	for i, dir := range args[:2] {
		facts := render.DefaultFacts()
		facts.Nodes = map[string]int{"master": 3, "worker": 3}
		result, err := render.Render(load.Load(os.DirFS(ts.MkAbs(dir)), "."), facts, render.Options{})
		ts.Check(err)
		worker.Target = result.Pool("worker").Rendered.Name
		if i == 0 {
			worker.Runs = []string{worker.Target}
		}
		masters := result.Pool("master").Rendered.Name
		status := &record.Status{Pools: []record.PoolStatus{worker, {Name: "master", State: record.Done, Runs: []string{masters}, Target: masters}}}
		files, err = record.Write(result, record.Options{DigestKey: []byte("key"), Previous: previous, Status: status})
		ts.Check(err)
		tree := fstest.MapFS{}
		for name, data := range files {
			tree[name] = &fstest.MapFile{Data: data}
		}
		previous = tree
	}
	ts.Check(os.CopyFS(filepath.Clean(ts.MkAbs(args[4])), previous))
}
