package kube

import (
	"context"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
)

// fence stops writes below every client, so that no code path can forget to ask.
type fence struct {
	// leading fails once the Lease may have passed to another agent.
	leading atomic.Pointer[func() error]
	// cluster fails while the cluster's own objects are not ours to write.
	cluster atomic.Pointer[func() error]
}

// FenceCluster refuses writes outside our namespace whenever check fails. A nil
// check removes the fence.
func (c *Client) FenceCluster(check func() error) {
	if check == nil {
		c.fence.cluster.Store(nil)
		return
	}
	c.fence.cluster.Store(&check)
}

func (f *fence) allow(request *http.Request) error {
	path := request.URL.Path
	if request.Method == http.MethodGet || strings.Contains(path, "/coordination.k8s.io/") {
		return nil
	}
	if check := f.leading.Load(); check != nil {
		if err := (*check)(); err != nil {
			return err
		}
	}
	bookkeeping := strings.Contains(path, "/api/v1/namespaces/") && !strings.HasSuffix(path, "/eviction")
	if check := f.cluster.Load(); check != nil && !bookkeeping {
		return (*check)()
	}
	return nil
}

// fencedTransport applies the fence, and gives each request but a watch a deadline.
type fencedTransport struct {
	next  http.RoundTripper
	fence *fence
}

func (t *fencedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := t.fence.allow(request); err != nil {
		if request.Body != nil {
			_ = request.Body.Close()
		}
		return nil, err
	}
	if request.URL.Query().Has("watch") {
		return t.next.RoundTrip(request)
	}
	ctx, cancel := context.WithTimeout(request.Context(), requestTimeout)
	response, err := t.next.RoundTrip(request.WithContext(ctx))
	if err != nil {
		cancel()
		return nil, err
	}
	response.Body = &cancelOnClose{response.Body, cancel}
	return response, nil
}

type cancelOnClose struct {
	io.ReadCloser
	cancel context.CancelFunc
}

func (c *cancelOnClose) Close() error {
	defer c.cancel()
	return c.ReadCloser.Close()
}
