package gitsource_test

import (
	"crypto/ed25519"
	"encoding/pem"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/crypto/ssh"

	"github.com/poolsync/poolsync/gitsource"
)

const (
	rendered = "rendered"
	// secretToken must appear in no error.
	secretToken = "tok-5ecr3t-do-not-show"
)

var mainBranch = gitsource.Revision{Branch: "main"}

// files are contents by slash path.
type files = map[string]string

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same[T any](t testing.TB, got, want T) {
	t.Helper()
	if difference := cmp.Diff(want, got); difference != "" {
		t.Fatalf("-want +got:\n%s", difference)
	}
}

func wantError(t testing.TB, err error, words ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want one that says %q", words)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Fatalf("error %q does not say %q", err, word)
		}
	}
	if strings.Contains(err.Error(), secretToken) || strings.ContainsAny(err.Error(), "\n\x1b") {
		t.Fatalf("error %q holds the secret or a control character", err)
	}
}

func wantPermanent(t testing.TB, err error, words ...string) {
	t.Helper()
	wantError(t, err, words...)
	if !gitsource.Permanent(err) {
		t.Fatalf("error %q should be permanent", err)
	}
}

func wantTransient(t testing.TB, err error, words ...string) {
	t.Helper()
	wantError(t, err, words...)
	if gitsource.Permanent(err) {
		t.Fatalf("error %q should not be permanent", err)
	}
}

func open(t testing.TB, options gitsource.Options) *gitsource.Repository {
	t.Helper()
	repository, err := gitsource.Open(options)
	check(t, err)
	t.Cleanup(func() { check(t, repository.Close()) })
	return repository
}

func fetch(t testing.TB, repository *gitsource.Repository, revision gitsource.Revision) *gitsource.Snapshot {
	t.Helper()
	snapshot, err := repository.Fetch(t.Context(), revision)
	check(t, err)
	return snapshot
}

func wantSnapshot(t testing.TB, repository *gitsource.Repository, revision gitsource.Revision, commit string, want files) {
	t.Helper()
	snapshot := fetch(t, repository, revision)
	same(t, snapshot.Commit, commit)
	same(t, readAll(t, snapshot.FS), want)
}

// readAll gives nil for no file system.
func readAll(t testing.TB, fsys fs.FS) files {
	t.Helper()
	if fsys == nil {
		return nil
	}
	found := files{}
	check(t, fs.WalkDir(fsys, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(fsys, path)
		found[path] = string(content)
		return err
	}))
	return found
}

func update(dir string, content files) gitsource.Update {
	return gitsource.Update{Branch: rendered, Dir: dir, Build: func(fs.FS) (map[string][]byte, string, error) {
		built := map[string][]byte{}
		for path, text := range content {
			built[path] = []byte(text)
		}
		return built, "Record " + dir, nil
	}}
}

func record(t testing.TB, repository *gitsource.Repository, dir string, content files) gitsource.Recorded {
	t.Helper()
	recorded, err := repository.Record(t.Context(), update(dir, content))
	check(t, err)
	return recorded
}

func tempFile(t testing.TB, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	check(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

type sshKey struct {
	signer ssh.Signer
	// file holds private, and public is a line of authorized_keys.
	file, private, public string
}

func newSSHKey(t testing.TB) sshKey {
	t.Helper()
	_, private, err := ed25519.GenerateKey(nil)
	check(t, err)
	block, err := ssh.MarshalPrivateKey(private, "")
	check(t, err)
	signer, err := ssh.NewSignerFromKey(private)
	check(t, err)
	text := string(pem.EncodeToMemory(block))
	return sshKey{signer, tempFile(t, text), text, string(ssh.MarshalAuthorizedKey(signer.PublicKey()))}
}

func wantSize(t testing.TB, fsys fs.FS, name string, size int) {
	t.Helper()
	info, err := fs.Stat(fsys, name)
	check(t, err)
	same(t, info.Size(), int64(size))
}
