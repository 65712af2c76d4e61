package resolve

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/poolsync/poolsync/gitsource"
	"github.com/poolsync/poolsync/gitsource/remote"
)

const (
	maxRedirects = 10
	maxFile      = 16 << 20

	giveCredentials = "give credentials for that host in --remote-auth-file"
)

var commitInPath = regexp.MustCompile(`(?i)/[0-9a-f]{40}/`)

// HostOf gives a host as Permit is told it: in lower case, and with its port unless that is a usual one.
func HostOf(hostAndPort string) string {
	parsed := url.URL{Host: strings.ToLower(hostAndPort)}
	if slices.Contains([]string{"", "22", "80", "443"}, parsed.Port()) {
		return parsed.Hostname()
	}
	return parsed.Host
}

func (r reference) host() string {
	if parsed, err := url.Parse(r.URL); err == nil && parsed.Host != "" {
		return HostOf(parsed.Host)
	}
	address, _ := remote.ParseAddress(r.URL) // one that is malformed has no host, and is refused
	return HostOf(address.Host)
}

func (r reference) isPinned() bool {
	switch r.Kind {
	case repositoryKind:
		return isCommit(r.Version)
	case chartKind:
		version, _, _ := strings.Cut(r.Version, "@")
		return isExact(version)
	}
	address, _, _ := strings.Cut(r.URL, "?")
	return strings.Contains(r.URL, "#sha256=") || commitInPath.MatchString(address)
}

// trip is the requests for one reference. Each passes through it, so that it alone decides which
// hosts are asked, and which credentials they get.
type trip struct {
	options Options
	client  *remote.HTTPClient

	mutex sync.Mutex
	hosts []string
}

func (t *trip) visit(ctx context.Context, host string) error {
	if t.options.Permit != nil {
		if err := t.options.Permit(ctx, host); err != nil {
			return remote.Permanentf("%w", err)
		}
	}
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if !slices.Contains(t.hosts, host) {
		t.hosts = append(t.hosts, host)
	}
	return nil
}

// fetch asks the servers. What is known from before may be nil.
func (t *trip) fetch(ctx context.Context, wanted reference, known *content) (got *content, err error) {
	if t.client, err = remote.NewHTTPClient(t.options.Git.CAFile, t.options.Git.Proxy); err != nil {
		return nil, err
	}
	defer t.client.Close()
	limit := cmp.Or(t.options.Git.Timeout, gitsource.DefaultTimeout)
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("%s did not finish its answer within %s", wanted.host(), limit))
	defer cancel()
	got = &content{}
	switch {
	case wanted.Kind == repositoryKind:
		got, err = t.repository(ctx, wanted, known)
	case wanted.Kind == fileKind:
		got.data, err = t.file(ctx, wanted.URL)
	case strings.HasPrefix(wanted.URL, "oci://"):
		got.data, err = t.chartOfRegistry(ctx, wanted)
	default:
		got.data, err = t.chartOfIndex(ctx, wanted)
	}
	if err != nil {
		return nil, err
	}
	got.Hosts = t.hosts
	return got, nil
}

func (t *trip) file(ctx context.Context, address string) ([]byte, error) {
	data, err := t.get(ctx, address, maxFile)
	if err != nil {
		return nil, err
	}
	_, digest, _ := strings.Cut(address, "#sha256=")
	return data, verify(data, digest, "the file")
}

func verify(data []byte, digest, what string) error {
	found := fmt.Sprintf("%x", sha256.Sum256(data))
	if digest != "" && !strings.EqualFold(strings.TrimPrefix(digest, "sha256:"), found) {
		return remote.Permanentf("%s has changed: its SHA-256 is now %s", what, found)
	}
	return nil
}

// get never quotes an address's query, which may hold a token.
func (t *trip) get(ctx context.Context, address string, limit int64) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, remote.Permanentf("the address is malformed")
	}
	response, err := t.httpClient(true).Do(request)
	if err != nil {
		return nil, remote.Explain(ctx, request.URL.Host, err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, refusal(response.Request.URL, response.StatusCode)
	}
	data, err := io.ReadAll(io.LimitReader(response.Body, limit+1))
	if err != nil {
		return nil, remote.Explain(ctx, request.URL.Host, err)
	}
	if int64(len(data)) > limit {
		return nil, remote.Permanentf("%s is larger than the limit of %d MiB", remote.Quote(request.URL.Path), limit>>20)
	}
	return data, nil
}

func refusal(from *url.URL, status int) error {
	message := fmt.Sprintf("%s answers %d %s for %s", from.Host, status, http.StatusText(status), remote.Quote(from.Path))
	switch {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return remote.Permanentf("%s: %s", message, giveCredentials)
	case status >= http.StatusInternalServerError || status == http.StatusTooManyRequests:
		return errors.New(message)
	}
	return remote.Permanentf("%s", message)
}

// httpClient sends a host's credentials unasked, or else only where its user has put some.
func (t *trip) httpClient(unasked bool) *http.Client {
	return &http.Client{Transport: transport{t, unasked}, CheckRedirect: func(next *http.Request, via []*http.Request) error {
		switch {
		case len(via) > maxRedirects:
			return remote.Permanentf("the server redirects more than %d times", maxRedirects)
		case via[len(via)-1].URL.Scheme == "https" && next.URL.Scheme != "https":
			return remote.Permanentf("the server redirects from HTTPS to plain HTTP")
		case next.URL.Host != via[0].URL.Host:
			// Go keeps a token for another port, and for a subdomain. The last address may hold one too.
			next.Header.Del("Authorization")
			next.Header.Del("Referer")
		}
		return nil
	}}
}

type transport struct {
	*trip
	unasked bool
}

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := t.visit(request.Context(), HostOf(request.URL.Host)); err != nil {
		return nil, err
	}
	request = request.Clone(request.Context())
	request.Header.Set("User-Agent", "poolsync")
	// A registry may name any host to give out its tokens. That one gets its own password, or none.
	if _, _, hasPassword := request.BasicAuth(); hasPassword || t.unasked {
		request.Header.Del("Authorization")
		login, err := t.loginFor(request.URL.Scheme, request.URL.Host)
		if err != nil {
			return nil, err
		}
		if login.Password != "" {
			request.SetBasicAuth(login.Username, login.Password)
		}
	}
	return t.client.RoundTrip(request)
}

// login is one entry of the auth file.
type login struct{ Auth, Username, Password string }

// loginFor gives the credentials for a host, or none. They travel in the clear only to this machine, or if their entry says http://.
func (t *trip) loginFor(scheme, host string) (login, error) {
	if t.options.AuthFile == "" {
		return login{}, nil
	}
	var file struct{ Auths map[string]login }
	data, err := remote.ReadCredential(t.options.AuthFile)
	if err != nil {
		return login{}, remote.Permanentf("--remote-auth-file: %w", err)
	}
	if json.Unmarshal(data, &file) != nil || file.Auths == nil {
		return login{}, remote.Permanentf(`--remote-auth-file: %s is not JSON like {"auths": {"HOST": {"username": "…", "password": "…"}}}`, t.options.AuthFile)
	}
	keys := []string{scheme + "://" + host}
	if scheme == "https" || isLoopback(host) {
		keys = append(keys, host, HostOf(host))
	}
	for _, key := range keys {
		for name, found := range file.Auths {
			if strings.EqualFold(strings.TrimSuffix(name, "/"), key) {
				return found.decoded(name)
			}
		}
	}
	return login{}, nil
}

func (l login) decoded(host string) (login, error) {
	if l.Auth == "" {
		return l, nil
	}
	pair, err := base64.StdEncoding.DecodeString(l.Auth)
	username, password, found := strings.Cut(strings.TrimSpace(string(pair)), ":")
	if err != nil || !found {
		return login{}, remote.Permanentf("--remote-auth-file: the auth of %s is not base64 of name:password", host)
	}
	return login{Username: username, Password: password}, nil
}

func isLoopback(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	return name == "localhost" || net.ParseIP(name).IsLoopback()
}
