package wire

import (
	"bufio"
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"net"
	"net/http"
	"net/url"

	"golang.org/x/net/proxy"

	"github.com/poolsync/poolsync/gitsource/remote"
)

// dial connects to host for SSH: directly, or through a SOCKS5 or HTTP proxy.
func dial(ctx context.Context, via *url.URL, host string) (net.Conn, error) {
	direct := &net.Dialer{Timeout: remote.DialTimeout}
	if via == nil {
		return direct.DialContext(ctx, "tcp", host)
	}
	if via.Scheme == "http" {
		conn, err := direct.DialContext(ctx, "tcp", net.JoinHostPort(via.Hostname(), cmp.Or(via.Port(), "80")))
		if err != nil {
			return nil, &net.OpError{Op: "proxyconnect", Err: err}
		}
		context.AfterFunc(ctx, func() { conn.Close() })
		return tunnel(conn, via, host)
	}
	dialer, err := proxy.FromURL(via, direct)
	socks, ok := dialer.(proxy.ContextDialer)
	if err != nil || !ok {
		return nil, remote.Permanentf("SSH can use an http or socks5 proxy, but not %s", via.Scheme)
	}
	return socks.DialContext(ctx, "tcp", host)
}

func tunnel(conn net.Conn, via *url.URL, host string) (net.Conn, error) {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: host}, Host: host, Header: http.Header{}}
	if password, ok := via.User.Password(); ok {
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(via.User.Username()+":"+password)))
	}
	if err := request.Write(conn); err != nil {
		return nil, err
	}
	buffered := bufio.NewReader(conn)
	response, err := http.ReadResponse(buffered, request) //nolint:bodyclose // the body is the tunnel
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the proxy answered with HTTP %d", response.StatusCode)
	}
	return bufferedConn{conn, buffered}, nil
}

// bufferedConn keeps the SSH greeting that may arrive with the proxy's answer.
type bufferedConn struct {
	net.Conn
	reader *bufio.Reader
}

func (b bufferedConn) Read(into []byte) (int, error) { return b.reader.Read(into) }
