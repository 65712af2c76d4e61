package load

import (
	"os"
	"testing"

	"github.com/poolsync/poolsync/test/biginput"
)

func BenchmarkTenThousandObjects(b *testing.B) {
	fsys := biginput.FS(100, 100)
	b.ReportAllocs()
	for b.Loop() {
		if err := load(fsys, ".").Findings.Err(); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkOverlay(b *testing.B) {
	fsys := os.DirFS("../../examples/fleet")
	b.ReportAllocs()
	for b.Loop() {
		if err := load(fsys, "clusters/production").Findings.Err(); err != nil {
			b.Fatal(err)
		}
	}
}
