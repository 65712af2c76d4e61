package sandbox

import (
	"context"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/poolsync/poolsync/test/sandbox/internal/apiserver"
	"github.com/poolsync/poolsync/test/sandbox/internal/kube"
)

// spare holds the API servers that tests have finished with, emptied, the newest first.
var spare struct {
	sync.Mutex
	servers []spareServer
}

type spareServer struct {
	*apiserver.Server
	since time.Time
}

// maxSpareTime is about how long a server idles on the processor time that it takes to start one.
const maxSpareTime = 2 * time.Minute

// New runs a sandbox until the test ends. It reuses the API server of an
// earlier test where it can, so stop whatever writes to the sandbox before the
// test ends. Sandboxes that run at the same time never share a server.
func New(t testing.TB, o Options) *Sandbox {
	t.Helper()
	var server *apiserver.Server
	var environment []string
	release := (*apiserver.Server).Stop
	if !o.Private && !o.NoCRDs {
		server, release = takeSpare(o.crds()), keepSpare
		// Several run at once, so more threads would only spin.
		environment = []string{"GOMAXPROCS=1"}
	}
	if server == nil {
		var err error
		if server, err = apiserver.Start(t.Context(), o.crds(), environment...); err != nil {
			t.Fatal(err)
		}
	}
	s, err := startOn(t.Context(), server, release, o, t.Logf)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Stop)
	return s
}

// Main is the body of a TestMain. It runs the tests, stops the API servers that
// they shared, and exits. Without it those stop a moment after the tests exit.
func Main(m interface{ Run() int }) {
	code := m.Run()
	stopSpares(time.Now())
	os.Exit(code)
}

// takeSpare prefers a server that has the release's CRDs already.
func takeSpare(release kube.Release) *apiserver.Server {
	spare.Lock()
	defer spare.Unlock()
	if len(spare.servers) == 0 {
		return nil
	}
	at := max(0, slices.IndexFunc(spare.servers, func(server spareServer) bool { return server.Release() == release }))
	server := spare.servers[at].Server
	spare.servers = slices.Delete(spare.servers, at, at+1)
	return server
}

func keepSpare(server *apiserver.Server) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	if server.Reset(ctx) != nil {
		server.Stop()
		return
	}
	stopSpares(time.Now().Add(-maxSpareTime))
	spare.Lock()
	defer spare.Unlock()
	spare.servers = slices.Insert(spare.servers, 0, spareServer{server, time.Now()})
}

// stopSpares stops the servers that no test has used after a time.
func stopSpares(unusedAfter time.Time) {
	spare.Lock()
	defer spare.Unlock()
	var kept []spareServer
	for _, server := range spare.servers {
		if server.since.After(unusedAfter) {
			kept = append(kept, server)
		} else {
			server.Stop()
		}
	}
	spare.servers = kept
}
