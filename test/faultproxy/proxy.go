// Package faultproxy stands between one client and both the API server and the
// Git remote. It logs each request, and breaks those that its rules pick.
//
// Give each life of an agent a proxy of its own: one that has cut its client
// off stays so.
package faultproxy

import (
	"bytes"
	"context"
	"encoding/pem"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"sync"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/poolsync/poolsync/test/sandbox/kubeconfig"
)

// Proxy is a running proxy.
type Proxy struct {
	// Config and Kubeconfig reach the API server through the proxy, as the same user.
	Config     *rest.Config
	Kubeconfig string
	// GitURL reaches the remote through the proxy.
	GitURL string

	alive  context.Context // ends when the client is cut off
	cut    context.CancelFunc
	writes sync.WaitGroup // those that were let through and have not been answered
	dead   chan struct{}

	mu      sync.Mutex
	log     []*Request
	rules   []*rule
	thawed  chan struct{} // closed unless frozen
	watches map[*Request]context.CancelFunc
	expired map[string]bool // the watches that cannot be resumed
}

// New runs a proxy until the test ends. The config must log in with a token.
func New(t testing.TB, config *rest.Config, gitURL string) *Proxy {
	t.Helper()
	p := &Proxy{dead: make(chan struct{}), thawed: make(chan struct{}), watches: map[*Request]context.CancelFunc{}, expired: map[string]bool{}}
	close(p.thawed)
	p.alive, p.cut = context.WithCancel(context.Background())
	context.AfterFunc(p.alive, func() {
		p.writes.Wait()
		close(p.dead)
	})

	tlsConfig, err := rest.TLSConfigFor(config)
	if err != nil {
		t.Fatal(err)
	}
	cluster := p.newServer(t, config.Host, &http.Transport{TLSClientConfig: tlsConfig, ForceAttemptHTTP2: true}, describeAPIRequest)
	cluster.EnableHTTP2 = true
	cluster.StartTLS()
	p.Config = rest.CopyConfig(config)
	p.Config.Host = cluster.URL
	p.Config.TLSClientConfig = rest.TLSClientConfig{CAData: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cluster.Certificate().Raw})}
	p.Kubeconfig = filepath.Join(t.TempDir(), "kubeconfig")
	if err := kubeconfig.Write(p.Kubeconfig, p.Config); err != nil {
		t.Fatal(err)
	}

	remote := p.newServer(t, gitURL, &http.Transport{}, describeGitRequest)
	remote.Start()
	p.GitURL = remote.URL + mustParse(t, gitURL).Path
	return p
}

func mustParse(t testing.TB, address string) *url.URL {
	parsed, err := url.Parse(address)
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

func (p *Proxy) newServer(t testing.TB, address string, transport *http.Transport, describe func(*http.Request, []byte) Request) *httptest.Server {
	upstream := mustParse(t, address)
	transport.DisableCompression = true
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			panic(http.ErrAbortHandler)
		}
		request := describe(r, body)
		out := r.Clone(r.Context())
		out.RequestURI, out.Host, out.URL.Scheme, out.URL.Host = "", upstream.Host, upstream.Scheme, upstream.Host
		out.Body, out.ContentLength, out.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
		if len(body) == 0 {
			out.Body = http.NoBody
		}
		if !p.serve(w, &request, out, transport) {
			panic(http.ErrAbortHandler) // The way to drop a connection.
		}
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	t.Cleanup(func() {
		p.Cut()
		server.CloseClientConnections()
		server.Close()
		transport.CloseIdleConnections()
	})
	return server
}

// serve says whether the client got a whole answer.
func (p *Proxy) serve(w http.ResponseWriter, request *Request, out *http.Request, transport http.RoundTripper) bool {
	client, cancel := context.WithCancel(out.Context())
	defer cancel()
	defer context.AfterFunc(p.alive, cancel)()
	if !p.awaitThaw(client) {
		return false
	}

	upstream, endWatch := context.WithCancel(client)
	defer endWatch()
	fault := p.admit(request, endWatch)
	defer p.forget(request)
	if !fault.forward {
		return p.refuse(client, w, request, fault)
	}
	if request.Mutating {
		// A write that is on its way takes effect, whatever becomes of its sender.
		upstream = context.WithoutCancel(upstream)
	}
	response, err := transport.RoundTrip(out.WithContext(upstream))
	if err == nil {
		defer response.Body.Close()
		p.setStatus(request, response.StatusCode)
	}
	if request.Mutating {
		p.writes.Done()
	}
	return err == nil && !fault.loseReply && p.relay(client, w, response, request.Verb == "watch")
}

func (p *Proxy) relay(client context.Context, w http.ResponseWriter, response *http.Response, isWatch bool) bool {
	maps.Copy(w.Header(), response.Header)
	w.WriteHeader(response.StatusCode)
	buffer := make([]byte, 32<<10)
	for {
		if isWatch {
			_ = http.NewResponseController(w).Flush() // The next write fails too.
		}
		n, readErr := response.Body.Read(buffer)
		if !p.awaitThaw(client) {
			return false
		}
		if _, err := w.Write(buffer[:n]); err != nil {
			return false
		}
		if readErr != nil {
			// A watch may end at any time.
			return readErr == io.EOF || isWatch
		}
	}
}
