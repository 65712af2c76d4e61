package wire

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/poolsync/poolsync/gitsource/remote"
)

var (
	// ErrNoToken lets a caller say where a token is given.
	ErrNoToken      = remote.Permanentf("authentication is required, but no token is given")
	errTokenRefused = remote.Permanentf("authentication failed: the server refused the token")
	errForbidden    = remote.Permanentf("permission denied")
)

// HTTP is the smart HTTP Transport.
type HTTP struct {
	URL string
	// Usernames are tried with the token in turn, from the one that served last.
	Usernames []string
	Tokens    remote.TokenSource
	Client    *remote.HTTPClient

	served atomic.Int32 // an index of Usernames
}

type httpSession struct {
	*HTTP
	ctx             context.Context
	service         Service
	base            string // after redirects
	username, token string
	body            io.ReadCloser
}

func (h *HTTP) connect(ctx context.Context, service Service) (session, error) {
	token, err := h.Tokens.Token(ctx)
	if err != nil {
		return nil, err
	}
	s := &httpSession{HTTP: h, ctx: ctx, service: service, base: strings.TrimRight(h.URL, "/"), token: token}
	err = s.list()
	if errors.Is(err, errTokenRefused) {
		// The token may have been revoked or rotated a moment ago.
		h.Tokens.Refused()
		if fresh, _ := h.Tokens.Token(ctx); fresh != token && fresh != "" {
			s.token = fresh
			err = s.list()
		}
	}
	return s, err
}

// list asks for the refs, under each user name until the token is taken.
func (s *httpSession) list() error {
	var firstErr error
	first := int(s.served.Load())
	for turn := range s.Usernames {
		at := (first + turn) % len(s.Usernames)
		s.username = s.Usernames[at]
		err := s.send(http.MethodGet, "/info/refs?service="+string(s.service), nil, "advertisement")
		if err == nil {
			s.served.Store(int32(at))
			return nil
		}
		firstErr = cmp.Or(firstErr, err)
		if !errors.Is(err, errTokenRefused) && !errors.Is(err, errForbidden) {
			return err
		}
	}
	return firstErr
}

func (s *httpSession) listing() io.Reader { return s.body }

func (s *httpSession) exchange(request []byte) (io.Reader, error) {
	s.close()
	err := s.send(http.MethodPost, "/"+string(s.service), request, "result")
	return s.body, err
}

func (s *httpSession) explain(err error) error { return brokenAnswer(err) }

func (s *httpSession) secrets() []string {
	if s.token == "" {
		return nil
	}
	return []string{base64.StdEncoding.EncodeToString([]byte(s.username + ":" + s.token)), s.token}
}

func (s *httpSession) close() {
	if s.body != nil {
		s.body.Close()
		s.body = nil
	}
}

func (s *httpSession) send(method, path string, body []byte, answerKind string) error {
	request, err := http.NewRequestWithContext(s.ctx, method, s.base+path, bytes.NewReader(body))
	if err != nil {
		return remote.Permanentf("the repository URL is malformed")
	}
	answerType := fmt.Sprintf("application/x-%s-%s", s.service, answerKind)
	// Some forges serve the smart protocol only to agents that start with "git/".
	request.Header.Set("User-Agent", "git/2.0")
	request.Header.Set("Cache-Control", "no-cache")
	if method == http.MethodPost {
		request.Header.Set("Content-Type", fmt.Sprintf("application/x-%s-request", s.service))
		request.Header.Set("Accept", answerType)
	}
	if s.token != "" {
		request.SetBasicAuth(s.username, s.token)
	}
	response, err := s.Client.Do(request) //nolint:bodyclose // close does
	if err != nil {
		return err
	}
	s.body = response.Body
	if err := s.check(response, answerType); err != nil {
		s.close()
		return err
	}
	if moved, ok := strings.CutSuffix(response.Request.URL.String(), path); ok {
		s.base = moved
	}
	return nil
}

func (s *httpSession) check(response *http.Response, answerType string) error {
	contentType := response.Header.Get("Content-Type")
	status := response.StatusCode
	if status == http.StatusOK && strings.HasPrefix(contentType, answerType) {
		return nil
	}
	detail := fmt.Sprintf("HTTP %d", status)
	if strings.HasPrefix(contentType, "text/plain") {
		text, _ := io.ReadAll(io.LimitReader(response.Body, 64<<10))
		if said := remote.Quote(string(text), s.secrets()...); said != "" {
			detail += ": " + said
		}
	}
	// Azure DevOps answers 203 with its sign-in page.
	unauthorized := status == http.StatusUnauthorized || status == http.StatusNonAuthoritativeInfo
	switch {
	case unauthorized && s.token == "":
		return fmt.Errorf("%w (%s)", ErrNoToken, detail)
	case unauthorized:
		return fmt.Errorf("%w (%s)", errTokenRefused, detail)
	case status == http.StatusTooManyRequests || response.Header.Get("Retry-After") != "":
		return fmt.Errorf("the server asks to try again later (%s)", detail)
	case status == http.StatusForbidden && s.service == ReceivePack:
		return fmt.Errorf("%w: the credentials may not write to the repository (%s)", errForbidden, detail)
	case status == http.StatusForbidden:
		return fmt.Errorf("%w: the credentials may not read the repository (%s)", errForbidden, detail)
	case status == http.StatusNotFound:
		return remote.Permanentf("the repository was not found, or the credentials may not see it (%s)", detail)
	case status == http.StatusProxyAuthRequired:
		return remote.Permanentf("the proxy requires authentication (%s)", detail)
	case status == http.StatusOK:
		return remote.Permanentf("the server sent %q, not Git's smart protocol: give the URL that `git clone` takes", remote.Quote(contentType))
	}
	return &RefusedError{detail}
}
