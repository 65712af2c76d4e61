package bench

import (
	"io/fs"
	"math"
	"path/filepath"
	"testing"
	"time"

	"github.com/poolsync/poolsync/test/bigrepo"
	"github.com/poolsync/poolsync/test/sandbox"
	"github.com/poolsync/poolsync/test/sandbox/gitserver"
)

const (
	anySync     = "poolsync_syncs_total"
	appliedSync = `poolsync_syncs_total{result="applied"}`
)

func BenchmarkBigRepository(b *testing.B) {
	r := newRig(b, sandbox.Options{Nodes: map[string]int{"worker": 3}})
	dir, options := b.TempDir(), bigrepo.Standard
	options.Extra = map[string]string{"nodes/time.yaml": machineConfig(0)}
	_, err := bigrepo.Generate(dir, options)
	r.must(err)
	r.git, err = gitserver.Open(dir)
	r.must(err)
	b.Cleanup(r.git.Close)
	r.start("--path", "nodes")

	var unchanged, changed []time.Duration
	for range rounds {
		for range 4 {
			unchanged = append(unchanged, r.timeSync(anySync))
			time.Sleep(100 * time.Millisecond)
		}
		r.change("nodes/time.yaml")
		changed = append(changed, r.timeSync(appliedSync))
		r.awaitQuiet()
	}
	median, most := spread(unchanged)
	report("50,000 files and 10,000 commits: nothing new", median < 200*time.Millisecond, "under 200 ms", "%v (at most %v)", median, most)
	median, most = spread(changed)
	report("the same, after a one-file change", median < 2*time.Second, "under 2 s", "%v (at most %v)", median, most)
}

// footprint is the most that the agent held during a stretch of syncs.
type footprint struct{ resident, goroutines, files, cache float64 }

func (r *rig) grow(f *footprint) {
	var cache float64
	// Files come and go while the agent works.
	_ = filepath.WalkDir(r.cacheDir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			if info, err := entry.Info(); err == nil {
				cache += float64(info.Size())
			}
		}
		return nil
	})
	*f = footprint{
		math.Max(f.resident, r.metric("process_resident_memory_bytes")/mebibyte), math.Max(f.goroutines, r.metric("go_goroutines")),
		math.Max(f.files, r.metric("process_open_fds")), math.Max(f.cache, cache/mebibyte),
	}
}

func BenchmarkManySyncs(b *testing.B) {
	const syncs, commitEvery = 2000, 5
	r := newRig(b, sandbox.Options{Nodes: map[string]int{"worker": 1}})
	r.git.Push(map[string]string{"time.yaml": machineConfig(0)})
	r.start("--gc-min-age", "0")
	var halves [2]footprint
	for i := range syncs {
		if i%commitEvery == 0 {
			r.change("time.yaml")
			r.timeSync(appliedSync)
		} else {
			r.timeSync(anySync)
		}
		if i%20 == 19 {
			r.grow(&halves[2*i/syncs])
		}
	}
	early, late := halves[0], halves[1]
	flat := late.resident < 1.1*early.resident && late.goroutines <= early.goroutines+10 && late.files <= early.files+5 && late.cache < 1.1*early.cache
	report("2,000 syncs, 400 with a commit: first and last 1,000", flat, "flat", "%.0f and %.0f MiB, %.0f and %.0f goroutines, %.0f and %.0f files, cache %.1f and %.1f MiB",
		early.resident, late.resident, early.goroutines, late.goroutines, early.files, late.files, early.cache, late.cache)
}
