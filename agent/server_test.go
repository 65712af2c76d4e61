package agent

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/poolsync/poolsync/test/tools"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func serve(ctx context.Context, t *testing.T, o serverOptions) (address string) {
	t.Helper()
	o.Address = "127.0.0.1:0"
	server, err := listenHTTP(o)
	if err != nil {
		t.Fatal(err)
	}
	stopped := make(chan error)
	go func() { stopped <- server.Run(ctx) }()
	t.Cleanup(func() {
		if err := <-stopped; err != nil {
			t.Error(err)
		}
	})
	return server.Address()
}

func TestRoutes(t *testing.T) {
	webhook := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, err := io.Copy(io.Discard, r.Body); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
		}
	})
	on := routes(serverOptions{
		Webhook: webhook,
		Metrics: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "up 1") }),
		Ready:   func() error { return errors.New("still starting") },
	})
	body := func(size int) io.Reader { return bytes.NewReader(make([]byte, size)) }
	for _, c := range []struct {
		handler      http.Handler
		method, path string
		body         io.Reader
		status       int
		text         string
	}{
		{on, "GET", "/healthz", nil, 200, "ok"},
		{on, "GET", "/readyz", nil, 503, "still starting"},
		{on, "GET", "/metrics", nil, 200, "up 1"},
		{on, "GET", "/", nil, 404, ""},
		{on, "GET", "/webhook", nil, 405, ""},
		{on, "POST", "/webhook", body(maxWebhookBytes), 200, ""},
		{on, "POST", "/webhook", body(maxWebhookBytes + 1), 413, "25 MiB"},
		// MultiReader hides the length, as a chunked request does.
		{on, "POST", "/webhook", io.MultiReader(body(maxWebhookBytes + 1)), 400, "too large"},
		{routes(serverOptions{}), "POST", "/webhook", nil, 404, ""},
	} {
		answer := httptest.NewRecorder()
		c.handler.ServeHTTP(answer, httptest.NewRequest(c.method, c.path, c.body))
		if answer.Code != c.status || !strings.Contains(answer.Body.String(), c.text) {
			t.Errorf("%s %s: %d %q, want %d %q", c.method, c.path, answer.Code, answer.Body, c.status, c.text)
		}
	}
}

func TestStopFinishesTheRequestInHand(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	address := serve(ctx, t, serverOptions{Webhook: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		closing := make(chan struct{})
		r.Context().Value(http.ServerContextKey).(*http.Server).RegisterOnShutdown(func() { close(closing) })
		stop()
		<-closing
		w.WriteHeader(http.StatusAccepted)
	})})
	response, err := http.Post("http://"+address+"/webhook", "", nil)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusAccepted {
		t.Errorf("status %s", response.Status)
	}
}

func TestTLSFollowsItsFiles(t *testing.T) {
	dir := t.TempDir()
	o := serverOptions{CertFile: filepath.Join(dir, "tls.crt"), KeyFile: filepath.Join(dir, "tls.key")}
	oldCert, oldKey := tools.Certificate(t)
	newCert, newKey := tools.Certificate(t)
	tools.WriteFile(t, o.CertFile, oldCert)
	tools.WriteFile(t, o.KeyFile, oldKey)
	address := serve(t.Context(), t, o)

	serves := func(when string, cert []byte) {
		t.Helper()
		roots := x509.NewCertPool()
		roots.AppendCertsFromPEM(cert)
		client := http.Client{Transport: &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{RootCAs: roots}}}
		response, err := client.Get("https://" + address + "/healthz")
		if err != nil {
			t.Fatalf("%s: %v", when, err)
		}
		response.Body.Close()
	}
	serves("at the start", oldCert)
	tools.WriteFile(t, o.CertFile, newCert)
	serves("half-way through a rotation", oldCert)
	tools.WriteFile(t, o.KeyFile, newKey)
	serves("after it", newCert)
}

func TestListenRefuses(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	missing := filepath.Join(t.TempDir(), "missing")
	for want, o := range map[string]serverOptions{
		"already in use":           {Address: taken.Addr().String()},
		"missing port":             {Address: "8080"},
		"needs both":               {Address: "127.0.0.1:0", CertFile: missing},
		"read the TLS certificate": {Address: "127.0.0.1:0", CertFile: missing, KeyFile: missing},
	} {
		if _, err := listenHTTP(o); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
