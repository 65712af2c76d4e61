package gitsource_test

import (
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/poolsync/poolsync/gitsource"
)

// startProxy tunnels to loopback for a user with secretToken, and counts the tunnels.
func startProxy(t *testing.T) (url string, tunnels *atomic.Int32) {
	tunnels = new(atomic.Int32)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Header.Set("Authorization", r.Header.Get("Proxy-Authorization"))
		if _, password, _ := r.BasicAuth(); password != secretToken || !strings.HasPrefix(r.Host, "127.0.0.1:") {
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		upstream, err := net.Dial("tcp", r.Host)
		if err != nil {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		client, _, _ := http.NewResponseController(w).Hijack()
		defer client.Close()
		tunnels.Add(1)
		_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
		relay(client, upstream)
	}))
	t.Cleanup(server.Close)
	return "http://user:" + secretToken + "@" + server.Listener.Addr().String(), tunnels
}

func TestProxy(t *testing.T) {
	url, ca := listenTLS(t, oneCommit(t))
	for _, options := range []gitsource.Options{{URL: url, CAFile: tempFile(t, string(ca))}, startSSH(t, emptyRepository).options(t, "/repo.git")} {
		proxy, tunnels := startProxy(t)
		list := func(proxy string) error {
			options.Proxy = proxy
			_, err := open(t, options).Head(t.Context(), "main")
			return err
		}
		check(t, list(proxy))
		same(t, tunnels.Load(), 1)
		wantError(t, list(strings.Replace(proxy, "@", "-wrong@", 1)), "roxy")
		wantTransient(t, list("http://user:"+secretToken+"@"+closedPort(t)), "the proxy is unreachable")
		socks, connections := startSOCKS(t)
		check(t, list(socks))
		same(t, connections.Load(), 1)
	}
}

// startSOCKS connects to loopback for anyone, and counts the connections.
func startSOCKS(t *testing.T) (url string, connections *atomic.Int32) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { listener.Close() })
	connections = new(atomic.Int32)
	serve := func(client net.Conn) {
		defer client.Close()
		var message [10]byte
		_, _ = io.ReadFull(client, message[:3]) // one method: no authentication
		_, _ = client.Write([]byte{5, 0})
		_, _ = io.ReadFull(client, message[:]) // connect to an IPv4 address and a port
		upstream, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", binary.BigEndian.Uint16(message[8:])))
		if err != nil {
			return
		}
		connections.Add(1)
		_, _ = client.Write([]byte{5, 0, 0, 1, 0, 0, 0, 0, 0, 0})
		relay(client, upstream)
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go serve(client)
		}
	}()
	return "socks5://" + listener.Addr().String(), connections
}

func relay(client, upstream net.Conn) {
	go func() {
		_, _ = io.Copy(upstream, client)
		upstream.Close()
	}()
	_, _ = io.Copy(client, upstream)
}
