package agent

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/rs/zerolog"
)

const (
	maxWebhookBytes = 25 << 20
	maxHeaderBytes  = 64 << 10
	shutdownGrace   = 3 * time.Second
)

// serverOptions say what to serve, and where.
type serverOptions struct {
	// Address is host:port. Port 0 picks a free one.
	Address string
	// Webhook answers POST /webhook. With nil the route is off.
	Webhook http.Handler
	// Metrics answers GET /metrics.
	Metrics http.Handler
	// Healthy and Ready answer /healthz and /readyz, and must not block. Anyone
	// may read the error's text. A nil function always passes.
	Healthy, Ready func() error
	// CertFile and KeyFile turn on TLS. They are read again when they change.
	CertFile, KeyFile string
	Log               zerolog.Logger
}

// httpServer holds a port from Listen until Run returns.
type httpServer struct {
	listener net.Listener
	http     *http.Server
}

// listenHTTP takes the port, so that a bad address or certificate fails at start-up.
func listenHTTP(o serverOptions) (*httpServer, error) {
	server := &http.Server{
		Handler:           routes(o),
		ReadHeaderTimeout: 5 * time.Second,
		ReadTimeout:       30 * time.Second,
		WriteTimeout:      40 * time.Second,
		IdleTimeout:       90 * time.Second,
		MaxHeaderBytes:    maxHeaderBytes,
		ErrorLog:          log.New(errorLog{o.Log}, "", 0),
	}
	if o.CertFile != "" || o.KeyFile != "" {
		certificate, err := loadCertificate(o.CertFile, o.KeyFile, o.Log)
		if err != nil {
			return nil, err
		}
		server.TLSConfig = &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: certificate.get}
	}
	listener, err := net.Listen("tcp", o.Address)
	if err != nil {
		return nil, fmt.Errorf("serve HTTP on %q: %w", o.Address, err)
	}
	return &httpServer{listener: listener, http: server}, nil
}

// Address gives the host:port that the server listens on.
func (s *httpServer) Address() string { return s.listener.Addr().String() }

// Run serves until ctx ends, gives requests in hand a moment to finish, and
// returns nil. It fails only if the port does.
func (s *httpServer) Run(ctx context.Context) error {
	stopped := make(chan error, 1)
	go func() {
		if s.http.TLSConfig != nil {
			stopped <- s.http.ServeTLS(s.listener, "", "")
		} else {
			stopped <- s.http.Serve(s.listener)
		}
	}()
	defer s.http.Close()
	select {
	case err := <-stopped:
		return fmt.Errorf("serve HTTP on %s: %w", s.Address(), err)
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownGrace)
	defer cancel()
	if err := s.http.Shutdown(grace); err != nil && !errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("stop serving HTTP: %w", err)
	}
	<-stopped
	return nil
}

func routes(o serverOptions) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /healthz", probe(o.Healthy))
	mux.Handle("GET /readyz", probe(o.Ready))
	if o.Metrics != nil {
		mux.Handle("GET /metrics", o.Metrics)
	}
	if o.Webhook != nil {
		mux.Handle("POST /webhook", limitBody(o.Webhook))
	}
	return mux
}

func probe(check func() error) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if check != nil {
			if err := check(); err != nil {
				http.Error(w, err.Error(), http.StatusServiceUnavailable)
				return
			}
		}
		fmt.Fprintln(w, "ok")
	}
}

func limitBody(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.ContentLength > maxWebhookBytes {
			http.Error(w, fmt.Sprintf("the body is larger than %d MiB", maxWebhookBytes>>20), http.StatusRequestEntityTooLarge)
			return
		}
		http.MaxBytesHandler(next, maxWebhookBytes).ServeHTTP(w, r)
	}
}

// errorLog keeps failed handshakes, which any client can cause, out of the usual log.
type errorLog struct{ log zerolog.Logger }

func (e errorLog) Write(line []byte) (int, error) {
	level, text := zerolog.WarnLevel, strings.TrimSpace(string(line))
	if strings.Contains(text, "TLS handshake error") {
		level = zerolog.DebugLevel
	}
	e.log.WithLevel(level).Msg(text)
	return len(line), nil
}
