package remote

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
)

// DialTimeout bounds making a connection.
const DialTimeout = 10 * time.Second

const maxRedirects = 5

// HTTPClient sends requests. It reads its CA bundle again when the file changes.
type HTTPClient struct {
	caFile string
	proxy  *url.URL

	mu      sync.Mutex
	bundle  []byte
	current *http.Client
}

// NewHTTPClient checks the CA bundle and the proxy. Both may be empty; the proxy then
// comes from HTTPS_PROXY, HTTP_PROXY and NO_PROXY.
func NewHTTPClient(caFile, proxy string) (*HTTPClient, error) {
	proxyURL, err := ParseProxy(proxy)
	if err != nil {
		return nil, err
	}
	c := &HTTPClient{caFile: caFile, proxy: proxyURL}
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
		return nil, Permanentf("the proxy URL is malformed: it should look like http://host:3128 or socks5://host:1080")
	}
	return parsed, nil
}

// Do sends the request. Its errors name the cause in plain words.
func (c *HTTPClient) Do(request *http.Request) (*http.Response, error) {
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
func (c *HTTPClient) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.current.CloseIdleConnections()
}

func (c *HTTPClient) client() (*http.Client, error) {
	var bundle []byte
	if c.caFile != "" {
		var err error
		if bundle, err = os.ReadFile(c.caFile); err != nil {
			return nil, Permanentf("read the CA bundle: %w", err)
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

func (c *HTTPClient) transport(bundle []byte) (*http.Transport, error) {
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
		return nil, Permanentf("the CA bundle %s holds no PEM certificate", c.caFile)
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
		return Permanentf("the server redirects to %s: if the repository has moved, give its new URL", Quote(target.String()))
	}
	if len(via) > maxRedirects {
		return Permanentf("the server redirects more than %d times", maxRedirects)
	}
	return nil
}
