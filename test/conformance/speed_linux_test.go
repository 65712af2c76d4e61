package conformance

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/poolsync/poolsync/test/biginput"
)

// BenchmarkRenderCommand measures the whole process, by pools and MachineConfigs in each.
func BenchmarkRenderCommand(b *testing.B) {
	for _, size := range []struct{ pools, configs int }{{3, 20}, {20, 50}, {100, 100}} {
		b.Run(fmt.Sprintf("%dx%d", size.pools, size.configs), func(b *testing.B) {
			input, out := b.TempDir(), filepath.Join(b.TempDir(), "out")
			if err := biginput.Write(input, size.pools, size.configs); err != nil {
				b.Fatal(err)
			}
			program.Path(b) // the build is not to be timed
			var cpu time.Duration
			var peakKiB int64
			for b.Loop() {
				state, messages := renderManifests(b, input, out, ofOneRelease.flags()...)
				b.StopTimer()
				if rendered, _ := os.ReadDir(filepath.Join(out, "rendered")); len(rendered) != size.pools {
					b.Fatalf("%d pools were rendered:\n%s", len(rendered), messages)
				}
				cpu += state.UserTime() + state.SystemTime()
				peakKiB = max(peakKiB, state.SysUsage().(*syscall.Rusage).Maxrss)
				os.RemoveAll(out)
				b.StartTimer()
			}
			b.ReportMetric(cpu.Seconds()/float64(b.N), "cpu-s/op")
			b.ReportMetric(float64(peakKiB)/1024, "peak-MiB")
		})
	}
}
