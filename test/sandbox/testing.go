package sandbox

import (
	"context"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/poolsync/poolsync/test/sandbox/internal/apiserver"
)

// spare holds the API servers that tests have finished with, emptied.
var spare struct {
	sync.Mutex
	servers []*apiserver.Server
}

// New runs a sandbox until the test ends. It reuses the API server of an
// earlier test where it can, so stop whatever writes to the sandbox before the
// test ends. Sandboxes that run at the same time never share a server.
func New(t testing.TB, o Options) *Sandbox {
	t.Helper()
	var server *apiserver.Server
	release := (*apiserver.Server).Stop
	if !o.Private && !o.NoCRDs {
		server, release = takeSpare(), keepSpare
	}
	if server == nil {
		var err error
		if server, err = apiserver.Start(t.Context(), o.crds()); err != nil {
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
	for server := takeSpare(); server != nil; server = takeSpare() {
		server.Stop()
	}
	os.Exit(code)
}

func takeSpare() *apiserver.Server {
	spare.Lock()
	defer spare.Unlock()
	if len(spare.servers) == 0 {
		return nil
	}
	server := spare.servers[0]
	spare.servers = spare.servers[1:]
	return server
}

func keepSpare(server *apiserver.Server) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	if server.Reset(ctx) != nil {
		server.Stop()
		return
	}
	spare.Lock()
	defer spare.Unlock()
	spare.servers = append(spare.servers, server)
}
