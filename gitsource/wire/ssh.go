package wire

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing/format/pktline"
	gitssh "github.com/go-git/go-git/v5/plumbing/transport/ssh"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/poolsync/poolsync/gitsource/remote"
)

// farewell bounds the wait for a server to finish once we are done with it.
const farewell = 2 * time.Second

// SSH is the Transport over SSH. It reads its two files for each connection,
// and nothing else: no agent, no ssh_config.
type SSH struct {
	Address                 remote.Address
	KeyFile, KnownHostsFile string
	Proxy                   *url.URL
}

// Check reads the files, so that a bad one shows at start.
func (t *SSH) Check() error {
	_, err := t.config()
	return err
}

func (t *SSH) config() (*ssh.ClientConfig, error) {
	if t.KeyFile == "" || t.KnownHostsFile == "" {
		return nil, remote.Permanentf("an SSH repository needs a private key in --ssh-key-file, and a known_hosts file in --known-hosts-file")
	}
	pem, err := os.ReadFile(t.KeyFile)
	if err != nil {
		return nil, remote.Permanentf("read the SSH key: %w", err)
	}
	signer, err := ssh.ParsePrivateKey(pem)
	if errors.As(err, new(*ssh.PassphraseMissingError)) {
		return nil, remote.Permanentf("the SSH key %s has a passphrase: give one without", t.KeyFile)
	}
	if err != nil {
		return nil, remote.Permanentf("%s is not an SSH private key", t.KeyFile)
	}
	hosts, err := gitssh.NewKnownHostsDb(t.KnownHostsFile)
	if err != nil {
		if _, missing := os.Stat(t.KnownHostsFile); missing != nil {
			err = missing
		}
		return nil, remote.Permanentf("read the known_hosts file: %w", err)
	}
	return &ssh.ClientConfig{
		User:            cmp.Or(t.Address.User, "git"),
		Auth:            []ssh.AuthMethod{ssh.PublicKeys(signer)},
		HostKeyCallback: t.explainHostKey(hosts.HostKeyCallback()),
		// Without this the server may show a key of a type that the file lacks,
		// which looks like a changed key.
		HostKeyAlgorithms: hosts.HostKeyAlgorithms(t.Address.HostPort("22")),
	}, nil
}

func (t *SSH) explainHostKey(check ssh.HostKeyCallback) ssh.HostKeyCallback {
	return func(host string, peer net.Addr, key ssh.PublicKey) error {
		err := check(host, peer, key)
		if err == nil {
			return nil
		}
		shown := fmt.Sprintf("the host key of %s (%s %s)", host, key.Type(), ssh.FingerprintSHA256(key))
		mismatch, ok := errors.AsType[*knownhosts.KeyError](err)
		switch {
		case ok && len(mismatch.Want) == 0:
			return remote.Permanentf("%s is not in %s: check it and add it", shown, t.KnownHostsFile)
		case ok:
			return remote.Permanentf("%s differs from the one in %s: either it was replaced or this is another server", shown, t.KnownHostsFile)
		}
		return remote.Permanentf("%s is refused: %w", shown, err)
	}
}

func (t *SSH) connect(ctx context.Context, service Service) (session, error) {
	config, err := t.config()
	if err != nil {
		return nil, err
	}
	host := t.Address.HostPort("22")
	conn, err := dial(ctx, t.Proxy, host)
	if err != nil {
		return nil, remote.Explain(ctx, host, err)
	}
	// The SSH library takes no context; closing the connection is what stops it.
	context.AfterFunc(ctx, func() { conn.Close() })
	secured, channels, requests, err := ssh.NewClientConn(conn, host, config)
	if err != nil {
		return nil, t.explainHandshake(ctx, host, err)
	}
	s := &sshSession{client: ssh.NewClient(secured, channels, requests), said: make(chan string, 1)}
	if err := s.start(fmt.Sprintf("%s '%s'", service, strings.ReplaceAll(t.Address.Path, "'", `'\''`))); err != nil {
		s.client.Close()
		return nil, remote.Explain(ctx, host, err)
	}
	return s, nil
}

func (t *SSH) explainHandshake(ctx context.Context, host string, err error) error {
	switch {
	case remote.IsPermanent(err):
		return cmp.Or(errors.Unwrap(err), err)
	case strings.Contains(err.Error(), "unable to authenticate"):
		return remote.Permanentf("authentication failed: %s refused the SSH key %s", host, t.KeyFile)
	case strings.Contains(err.Error(), "no common algorithm for host key"):
		return remote.Permanentf("%s has no host key of a type that %s lists for it", host, t.KnownHostsFile)
	}
	return remote.Explain(ctx, host, err)
}

type sshSession struct {
	client  *ssh.Client
	command *ssh.Session
	stdin   io.WriteCloser
	stdout  io.Reader
	said    chan string // the start of the server's standard error, once it ends
	asked   bool
}

func (s *sshSession) start(command string) (err error) {
	if s.command, err = s.client.NewSession(); err != nil {
		return err
	}
	// The pipes fail only once the command has started.
	s.stdin, _ = s.command.StdinPipe()
	s.stdout, _ = s.command.StdoutPipe()
	stderr, _ := s.command.StderrPipe()
	go func() {
		text, _ := io.ReadAll(io.LimitReader(stderr, 4096))
		_, _ = io.Copy(io.Discard, stderr)
		s.said <- string(text)
	}()
	return s.command.Start(command)
}

func (s *sshSession) listing() io.Reader { return s.stdout }

func (s *sshSession) secrets() []string { return nil }

func (s *sshSession) exchange(request []byte) (io.Reader, error) {
	s.asked = true
	// If the server hangs up early, its answer says why better than this error would.
	_, _ = s.stdin.Write(request)
	_ = s.stdin.Close()
	return s.stdout, nil
}

func (s *sshSession) explain(err error) error {
	var said string
	select {
	case text := <-s.said:
		said = remote.Quote(text)
	case <-time.After(farewell):
	}
	if said == "" {
		return brokenAnswer(err)
	}
	// Forges have no codes for these, only words.
	for _, word := range []string{"not found", "cannot find", "not be found", "does not exist", "does not appear", "denied", "not allowed", "not authorized", "unauthorized", "permission", "read only", "read-only"} {
		if !s.asked && strings.Contains(strings.ToLower(said), word) {
			return remote.Permanentf("the repository was not found, or the key may not use it: %w", &RefusedError{said})
		}
	}
	return &RefusedError{said}
}

// close lets the server end by itself, so that it logs no failure and its hooks finish.
func (s *sshSession) close() {
	impatience := time.AfterFunc(farewell, func() { s.client.Close() })
	defer impatience.Stop()
	if !s.asked {
		_, _ = s.exchange(pktline.FlushPkt)
	}
	_ = s.command.Wait()
	s.client.Close()
}
