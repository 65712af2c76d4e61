package limits

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/poolsync/poolsync/test/tools"
)

var program tools.SharedProgram

func TestMain(m *testing.M) {
	defer program.Remove()
	m.Run()
}

// caps are well above what a run needs. They catch work that explodes, and measure nothing.
type caps struct{ mebibytes, cpuSeconds int }

var (
	usual  = caps{1536, 60}
	costly = caps{3072, 240}
)

type limit struct {
	name         string
	below, above func(folder)
	// refusal is what the error says about the input above the limit.
	refusal string
	// large cases are left to `make test-faults`.
	large bool
}

func one(text string) func(folder) { return func(f folder) { f.write("a.yaml", text) } }

func manyConfigs(count int, role string, spec func(i int) string) func(folder) {
	const perFile = 10_000
	return func(f folder) {
		for start := 0; start < count; start += perFile {
			f.write(fmt.Sprint(start, ".yaml"), repeat(min(perFile, count-start), func(i int) string {
				return machineConfig(fmt.Sprint("a", start+i), role, spec(start+i))
			}))
		}
	}
}

func smallFile(i int) string { return withFiles(file(fmt.Sprint("/etc/a", i), []byte("a"))) }

var limits = []limit{
	{
		name:    "a source file",
		below:   func(f folder) { f.write("a.yaml", otherKinds()) },
		above:   func(f folder) { f.hollow("a.yaml", 64<<30) },
		refusal: "16 MiB",
	},
	{
		name:    "a source tree",
		below:   func(f folder) { f.write("a.yaml", otherKinds()); f.copies("a.yaml", 31) },
		above:   func(f folder) { f.write("a.yaml", otherKinds()); f.copies("a.yaml", 1000) },
		refusal: "512 MiB", large: true,
	},
	{
		name:    "objects",
		below:   manyConfigs(199_999, "worker", func(int) string { return "" }),
		above:   func(f folder) { manyConfigs(10_000, "worker", smallFile)(f); f.copies("0.yaml", 150) },
		refusal: "200,000", large: true,
	},
	{
		name:    "objects that no pool selects",
		below:   manyConfigs(199_999, "other", smallFile),
		above:   manyConfigs(400_000, "other", smallFile),
		refusal: "200,000", large: true,
	},
	{
		name:    "a node file",
		below:   one(machineConfig("a", "worker", withFiles(compressedFile("/etc/a", 64)))),
		above:   one(machineConfig("a", "worker", withFiles(compressedFile("/etc/a", 600)))),
		refusal: "64 MiB",
	},
	{
		name:    "node files together",
		below:   manyConfigs(4, "worker", func(i int) string { return withFiles(compressedFile(fmt.Sprint("/etc/a", i), 63)) }),
		above:   manyConfigs(80, "worker", func(i int) string { return withFiles(compressedFile(fmt.Sprint("/etc/a", i), 63)) }),
		refusal: "256 MiB together",
	},
	{name: "nesting", below: one(nested(100)), above: one(nested(100_000)), refusal: "100 levels"},
	{name: "aliases", below: one(doubled(14)), above: one(doubled(90)), refusal: "aliases"},
	{
		name:    "a rendered MachineConfig",
		below:   one(machineConfig("a", "worker", withFiles(file("/etc/a", noise(1100<<10))))),
		above:   manyConfigs(10, "worker", func(i int) string { return withFiles(file(fmt.Sprint("/etc/a", i), noise(1100<<10))) }),
		refusal: "render-too-large",
	},
	{
		name:    "a rendered MachineConfig of small files",
		below:   manyConfigs(12_000, "worker", smallFile),
		above:   manyConfigs(150_000, "worker", smallFile),
		refusal: "render-too-large", large: true,
	},
}

// try runs check, plan and render on what fill adds to an ordinary folder, and gives where render writes.
func (l limit) try(t *testing.T, fill func(folder), wantCode int, wantText string) (out string) {
	t.Helper()
	within := usual
	switch {
	case tools.RaceDetector:
		t.Skip("the race detector needs more memory than the cap")
	case l.large && os.Getenv("POOLSYNC_TEST_FAULTS") != "all":
		t.Skip("left to make test-faults")
	case l.large:
		within = costly
	}
	before, after := newFolder(t), newFolder(t)
	fill(after)
	out = filepath.Join(t.TempDir(), "out")
	capped := fmt.Sprintf(`ulimit -d %d && ulimit -t %d && exec "$@"`, within.mebibytes<<10, within.cpuSeconds)
	for _, args := range [][]string{{"check", after.path}, {"plan", after.path, "--against", before.path}, {"render", after.path, "--out", out}} {
		command := exec.CommandContext(t.Context(), "/bin/sh", append([]string{"-c", capped, "sh", program.Path(t)}, args...)...)
		// With more processors, more files are in memory at once.
		command.Dir, command.Env = before.path, []string{"HOME=" + before.path, "GOMAXPROCS=2"}
		output, err := command.CombinedOutput()
		if command.ProcessState.ExitCode() != wantCode || !strings.Contains(string(output), wantText) {
			t.Fatalf("%s should exit with %d and say %q: %v\n%.600s", args[0], wantCode, wantText, err, output)
		}
		t.Logf("%s: %.1f s of CPU", args[0], (command.ProcessState.UserTime() + command.ProcessState.SystemTime()).Seconds())
	}
	return out
}

func TestInputJustBelowEachLimitWorks(t *testing.T) {
	for _, limit := range limits {
		t.Run(limit.name, func(t *testing.T) {
			out := limit.try(t, limit.below, 0, "")
			if _, err := os.Stat(filepath.Join(out, "pools/worker/machineconfig.yaml")); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestInputFarAboveEachLimitIsRefused(t *testing.T) {
	for _, limit := range limits {
		t.Run(limit.name, func(t *testing.T) {
			if _, err := os.Stat(limit.try(t, limit.above, 1, limit.refusal)); err == nil {
				t.Error("render wrote output")
			}
		})
	}
}
