package tools

import (
	"crypto/rand"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"sync/atomic"
	"testing"
)

// Target is a host:port whose /metrics Prometheus scrapes, and labels for its series.
type Target struct {
	Address string
	Labels  map[string]string
}

// Prometheus is a real Prometheus behind a proxy that wants TLS and a bearer
// token, as OpenShift's querier does.
type Prometheus struct {
	URL, TokenFile, CAFile string

	token atomic.Pointer[string]
}

// StartPrometheus returns once every target has been scraped. It scrapes twice a second.
func StartPrometheus(t testing.TB, targets ...Target) *Prometheus {
	t.Helper()
	program := Find(t, "prometheus")
	dir := t.TempDir()
	config := filepath.Join(dir, "prometheus.yaml")
	WriteFile(t, config, scrapeConfig(t, targets))

	backend := &url.URL{Scheme: "http"}
	startOnFreePorts(t, 1, func(addresses []string) []*process {
		backend.Host = addresses[0]
		return []*process{start(t, program, "--config.file", config, "--storage.tsdb.path", t.TempDir(), "--web.listen-address", backend.Host)}
	}, func() error { return scraped(backend, len(targets)) })

	p := &Prometheus{TokenFile: filepath.Join(dir, "token"), CAFile: filepath.Join(dir, "ca.crt")}
	p.RotateToken(t)
	proxy := httptest.NewUnstartedServer(p.guard(httputil.NewSingleHostReverseProxy(backend)))
	proxy.Config.ErrorLog = log.New(io.Discard, "", 0)
	proxy.StartTLS()
	t.Cleanup(proxy.Close)
	p.URL = proxy.URL
	WriteFile(t, p.CAFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: proxy.Certificate().Raw}))
	return p
}

// RotateToken writes a new token to TokenFile, and refuses the old one from now on.
func (p *Prometheus) RotateToken(t testing.TB) {
	t.Helper()
	token := rand.Text()
	p.token.Store(&token)
	WriteFile(t, p.TokenFile, []byte(token+"\n"))
}

func (p *Prometheus) guard(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+*p.token.Load() {
			http.Error(w, "Unauthorized", http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	}
}

func scrapeConfig(t testing.TB, targets []Target) []byte {
	t.Helper()
	type group struct {
		Targets []string          `json:"targets"`
		Labels  map[string]string `json:"labels,omitempty"`
	}
	groups := []group{}
	for _, target := range targets {
		groups = append(groups, group{[]string{target.Address}, target.Labels})
	}
	list, err := json.Marshal(groups)
	if err != nil {
		t.Fatal(err)
	}
	return fmt.Appendf(nil, "scrape_configs:\n- {job_name: test, scrape_interval: 500ms, static_configs: %s}\n", list)
}

func scraped(prometheus *url.URL, targets int) error {
	var answer struct {
		Data struct{ Result []json.RawMessage }
	}
	if err := call(http.MethodGet, prometheus.String()+"/api/v1/query?query="+url.QueryEscape("up == 1"), "", &answer); err != nil {
		return err
	}
	if up := len(answer.Data.Result); up != targets {
		return fmt.Errorf("%d of %d targets are up", up, targets)
	}
	return nil
}

// Signal is a target with one gauge, test_signal, for a test to open and close a
// gate such as "test_signal > 0". Prometheus sees a change a scrape later.
type Signal struct {
	Target Target
	value  atomic.Int64
}

// StartSignal serves a Signal that starts at 0.
func StartSignal(t testing.TB) *Signal {
	s := &Signal{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; version=0.0.4")
		fmt.Fprintf(w, "test_signal %d\n", s.value.Load())
	}))
	t.Cleanup(server.Close)
	s.Target.Address = server.Listener.Addr().String()
	return s
}

// Set changes the gauge.
func (s *Signal) Set(value int64) { s.value.Store(value) }
