package gitsource_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"io"
	"net"
	"os/exec"
	"strings"
	"testing"
	"time"

	sshserver "github.com/gliderlabs/ssh"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/poolsync/poolsync/gitsource"
	"github.com/poolsync/poolsync/test/tools"
)

type sshHost struct {
	address      string
	host, client sshKey
}

// startSSH serves one client key. Beside the host key that known_hosts will
// list, it has one of a type that Go prefers.
func startSSH(t *testing.T, handler sshserver.Handler) sshHost {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	h := sshHost{listener.Addr().String(), newSSHKey(t), newSSHKey(t)}
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	preferred, err := ssh.NewSignerFromKey(private)
	check(t, err)
	server := &sshserver.Server{
		Handler:     handler,
		HostSigners: []sshserver.Signer{preferred, h.host.signer},
		PublicKeyHandler: func(ctx sshserver.Context, key sshserver.PublicKey) bool {
			return ctx.User() == "git" && sshserver.KeysEqual(key, h.client.signer.PublicKey())
		},
	}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() {
		server.Close()
		listener.Close()
	})
	return h
}

func (h sshHost) knownAs(key sshKey) string {
	return knownhosts.Normalize(h.address) + " " + key.public
}

func (h sshHost) options(t *testing.T, path string) gitsource.Options {
	return gitsource.Options{
		URL:  "ssh://" + h.address + path,
		Auth: gitsource.Auth{SSHKeyFile: h.client.file, KnownHostsFile: tempFile(t, h.knownAs(h.host))},
	}
}

func runGitService(program string) sshserver.Handler {
	return func(session sshserver.Session) {
		words := session.Command()
		command := exec.Command(program, strings.TrimPrefix(words[0], "git-"), words[1])
		command.Env, command.Stdout, command.Stderr = gitEnvironment(), session, session.Stderr()
		// With Stdin set, Run would wait for the client even after Git has ended.
		stdin, _ := command.StdinPipe()
		go func() {
			_, _ = io.Copy(stdin, session)
			stdin.Close()
		}()
		if command.Run() != nil {
			_ = session.Exit(1)
		}
	}
}

// emptyRepository needs no git program.
func emptyRepository(session sshserver.Session) { _, _ = io.WriteString(session, "0000") }

func TestSSHKeysAreStrictAndReadAgain(t *testing.T) {
	t.Parallel()
	server, other := startSSH(t, emptyRepository), newSSHKey(t)
	options := server.options(t, "/repo.git")
	repository := open(t, options)
	list := func(knownHosts string, key sshKey) error {
		tools.WriteFile(t, options.Auth.KnownHostsFile, []byte(knownHosts))
		tools.WriteFile(t, options.Auth.SSHKeyFile, []byte(key.private))
		_, err := repository.Head(t.Context(), "main")
		return err
	}
	wantPermanent(t, list("", server.client), "is not in "+options.Auth.KnownHostsFile, "SHA256:")
	wantPermanent(t, list(server.knownAs(other), server.client), "differs", ssh.FingerprintSHA256(server.host.signer.PublicKey()))
	wantPermanent(t, list(server.knownAs(server.host)+"@revoked * "+server.host.public, server.client), "revoked")
	wantPermanent(t, list(server.knownAs(server.host), other), "authentication failed")
	check(t, list(server.knownAs(server.host), server.client))
	check(t, list(knownhosts.HashHostname(knownhosts.Normalize(server.address))+" "+server.host.public, server.client))
}

func TestSSHServerThatHangs(t *testing.T) {
	t.Parallel()
	silent, err := net.Listen("tcp", "127.0.0.1:0") // connections wait in its backlog
	check(t, err)
	defer silent.Close()
	beforeHandshake := sshHost{silent.Addr().String(), newSSHKey(t), newSSHKey(t)}
	afterHandshake := startSSH(t, func(session sshserver.Session) { <-session.Context().Done() })
	for _, server := range []sshHost{beforeHandshake, afterHandshake} {
		options := server.options(t, "/repo.git")
		options.Timeout = 300 * time.Millisecond
		_, err := open(t, options).Fetch(t.Context(), mainBranch)
		wantTransient(t, err, "within 300ms")
	}
}

func TestSSHPathThatIsNoRepository(t *testing.T) {
	t.Parallel()
	server := startSSH(t, runGitService(tools.Find(t, "git")))
	_, err := open(t, server.options(t, t.TempDir())).Fetch(t.Context(), mainBranch)
	wantPermanent(t, err, "not found", "does not appear to be a git repository")
}
