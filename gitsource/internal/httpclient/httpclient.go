// Package httpclient is the one place where CA bundles, proxies and redirects
// are handled, for Git and for the forges' APIs alike.
package httpclient

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/poolsync/poolsync/gitsource/internal/fault"
)

// DialTimeout bounds making a connection.
const DialTimeout = 10 * time.Second

const maxRedirects = 5

// Client sends requests. It reads its CA bundle again when the file changes.
type Client struct {
	caFile string
	proxy  *url.URL

	mu      sync.Mutex
	bundle  []byte
	current *http.Client
}

// New checks the CA bundle and the proxy. Both may be empty; the proxy then
// comes from HTTPS_PROXY, HTTP_PROXY and NO_PROXY.
func New(caFile, proxy string) (*Client, error) {
	proxyURL, err := ParseProxy(proxy)
	if err != nil {
		return nil, err
	}
	c := &Client{caFile: caFile, proxy: proxyURL}
	if _, err := c.client(); err != nil {
		return nil, err
	}
	return c, nil
}

// ParseProxy returns nil for no proxy. Its error does not quote the URL,
// which may hold a password.
func ParseProxy(proxy string) (*url.URL, error) {
	if proxy == "" {
		return nil, nil
	}
	if !strings.Contains(proxy, "://") {
		proxy = "http://" + proxy
	}
	parsed, err := url.Parse(proxy)
	if err != nil || parsed.Hostname() == "" || !slices.Contains([]string{"http", "https", "socks5", "socks5h"}, parsed.Scheme) {
		return nil, fault.Permanentf("the proxy URL is malformed: it should look like http://host:3128 or socks5://host:1080")
	}
	return parsed, nil
}

// Do sends the request. Its errors name the cause in plain words.
func (c *Client) Do(request *http.Request) (*http.Response, error) {
	client, err := c.client()
	if err != nil {
		return nil, err
	}
	request.Header.Set("User-Agent", strings.TrimSpace(request.Header.Get("User-Agent")+" poolsync"))
	response, err := client.Do(request)
	if err != nil {
		return nil, Explain(request.Context(), request.URL.Host, err)
	}
	return response, nil
}

// Close drops idle connections.
func (c *Client) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.current.CloseIdleConnections()
}

func (c *Client) client() (*http.Client, error) {
	var bundle []byte
	if c.caFile != "" {
		var err error
		if bundle, err = os.ReadFile(c.caFile); err != nil {
			return nil, fault.Permanentf("read the CA bundle: %w", err)
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.current != nil && bytes.Equal(bundle, c.bundle) {
		return c.current, nil
	}
	transport, err := c.transport(bundle)
	if err != nil {
		return nil, err
	}
	if c.current != nil {
		c.current.CloseIdleConnections()
	}
	c.bundle, c.current = bundle, &http.Client{Transport: transport, CheckRedirect: checkRedirect}
	return c.current, nil
}

func (c *Client) transport(bundle []byte) (*http.Transport, error) {
	transport := &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: DialTimeout}).DialContext,
		TLSHandshakeTimeout: DialTimeout,
		IdleConnTimeout:     30 * time.Second,
	}
	if c.proxy != nil {
		transport.Proxy = http.ProxyURL(c.proxy)
	}
	if c.caFile == "" {
		return transport, nil
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	if !roots.AppendCertsFromPEM(bundle) {
		return nil, fault.Permanentf("the CA bundle %s holds no PEM certificate", c.caFile)
	}
	transport.TLSClientConfig = &tls.Config{RootCAs: roots}
	return transport, nil
}

// checkRedirect keeps credentials on the server that they were given for.
func checkRedirect(next *http.Request, via []*http.Request) error {
	first := via[0]
	sameServer := next.URL.Scheme == first.URL.Scheme && next.URL.Host == first.URL.Host
	upgraded := first.URL.Scheme == "http" && next.URL.Scheme == "https" && next.URL.Hostname() == first.URL.Hostname()
	// Go turns a redirected POST into a GET, whose success would be taken for the write's.
	if (!sameServer && !upgraded) || next.Method != first.Method {
		target := url.URL{Scheme: next.URL.Scheme, Host: next.URL.Host, Path: next.URL.Path}
		return fault.Permanentf("the server redirects to %s: if the repository has moved, give its new URL", fault.Quote(target.String()))
	}
	if len(via) > maxRedirects {
		return fault.Permanentf("the server redirects more than %d times", maxRedirects)
	}
	return nil
}
