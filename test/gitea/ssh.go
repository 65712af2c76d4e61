package gitea

import (
	"crypto/ed25519"
	"encoding/pem"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

// AddSSHKey gives Owner a new key, and returns the private key's file.
func (s *Server) AddSSHKey(t testing.TB) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "id_ed25519")
	public := writeKey(t, file)
	s.Call(t, http.MethodPost, "/user/keys", map[string]string{"title": public[len(public)-20 : len(public)-1], "key": public}, nil)
	return file
}

// KnownHosts returns a known_hosts file that holds this server's key.
func (s *Server) KnownHosts(t testing.TB) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "known_hosts")
	check(t, os.WriteFile(file, []byte(knownhosts.Normalize(s.sshAddress)+" "+s.hostKey), 0o600))
	return file
}

// writeKey makes a private key, and returns the public one's line.
func writeKey(t testing.TB, file string) string {
	t.Helper()
	public, private, err := ed25519.GenerateKey(nil)
	check(t, err)
	block, err := ssh.MarshalPrivateKey(private, "")
	check(t, err)
	check(t, os.WriteFile(file, pem.EncodeToMemory(block), 0o600))
	key, err := ssh.NewPublicKey(public)
	check(t, err)
	return string(ssh.MarshalAuthorizedKey(key))
}
