package bench

import (
	"flag"
	"fmt"
	"os"
	"runtime"
	"slices"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/poolsync/poolsync/test/sandbox"
)

var program = flag.String("poolsync", "", "the program to measure")

type row struct {
	work, measured, target string
	met                    bool
}

var table []row

func report(work string, met bool, target, format string, args ...any) {
	table = append(table, row{work, fmt.Sprintf(format, args...), target, met})
}

type suite struct{ *testing.M }

func (s suite) Run() int {
	code := s.M.Run()
	if len(table) == 0 {
		return code
	}
	fmt.Printf("\n%s/%s, %d cores, shared by the agent, the API server, etcd and the stand-ins\n\n", runtime.GOOS, runtime.GOARCH, runtime.NumCPU())
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(out, "WORK\tMEASURED\tTARGET\t")
	for _, row := range table {
		_, _ = fmt.Fprintf(out, "%s\t%s\t%s\t%s\n", row.work, row.measured, row.target, map[bool]string{true: "met", false: "MISSED"}[row.met])
	}
	_ = out.Flush()
	return code
}

func TestMain(m *testing.M) { sandbox.Main(suite{m}) }

// spread gives the median and the largest of some times.
func spread(times []time.Duration) (median, most time.Duration) {
	slices.Sort(times)
	return times[len(times)/2].Round(time.Millisecond), times[len(times)-1].Round(time.Millisecond)
}

const mebibyte = 1 << 20
