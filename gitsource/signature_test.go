package gitsource_test

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	"github.com/ProtonMail/go-crypto/openpgp/packet"

	"github.com/poolsync/poolsync/gitsource"
	"github.com/poolsync/poolsync/test/sandbox/gitserver"
	"github.com/poolsync/poolsync/test/tools"
)

var renderedBranch = gitsource.Revision{Branch: rendered}

type pgpKey struct{ file, public, binary, revoked string }

func newPGPKey(t *testing.T) pgpKey {
	t.Helper()
	config := &packet.Config{Algorithm: packet.PubKeyAlgoEdDSA, Time: func() time.Time { return time.Now().Add(-time.Hour) }}
	entity, err := openpgp.NewEntity("poolsync", "", "poolsync@localhost", config)
	check(t, err)
	armored := func(kind string, content []byte) string {
		var text bytes.Buffer
		writer, err := armor.Encode(&text, kind, nil)
		check(t, err)
		_, err = writer.Write(content)
		check(t, errors.Join(err, writer.Close()))
		return text.String() + "\n"
	}
	var private, public, revoked bytes.Buffer
	check(t, errors.Join(entity.SerializePrivate(&private, config), entity.Serialize(&public)))
	check(t, errors.Join(entity.RevokeKey(packet.KeyCompromised, "", config), entity.Serialize(&revoked)))
	return pgpKey{
		file:   tempFile(t, armored(openpgp.PrivateKeyType, private.Bytes())),
		public: armored(openpgp.PublicKeyType, public.Bytes()), binary: public.String(), revoked: revoked.String(),
	}
}

func wantUnverified(t *testing.T, repository *gitsource.Repository, revision gitsource.Revision, commit, reason string) {
	t.Helper()
	_, err := repository.Fetch(t.Context(), revision)
	wantPermanent(t, err, reason)
	refusal, ok := errors.AsType[*gitsource.UnverifiedError](err)
	if !ok || refusal.Commit != commit {
		t.Fatalf("%v is no UnverifiedError for %s", err, commit)
	}
}

func TestOnlyTrustedSignaturesPass(t *testing.T) {
	t.Parallel()
	remote, folder := gitserver.New(t), t.TempDir()
	ssh, otherSSH, pgp, otherPGP := newSSHKey(t), newSSHKey(t), newPGPKey(t), newPGPKey(t)
	trust := func(keys string) { tools.WriteFile(t, filepath.Join(folder, "keys"), []byte(keys)) }
	trust(otherSSH.public)
	check(t, os.Mkdir(filepath.Join(folder, "..data"), 0o755))
	reader := open(t, gitsource.Options{URL: remote.URL, TrustedKeyFiles: []string{folder}})
	signWith := func(keyFile string) string {
		return record(t, open(t, gitsource.Options{URL: remote.URL, SigningKeyFile: keyFile}), ".", files{"key": keyFile}).Commit
	}

	wantUnverified(t, reader, renderedBranch, signWith(""), "not signed")

	commit := signWith(ssh.file)
	for _, keys := range []string{otherSSH.public + pgp.public, `admin namespaces="file" ` + ssh.public + otherSSH.public} {
		trust(keys)
		wantUnverified(t, reader, renderedBranch, commit, "SSH key SHA256:")
	}
	for _, keys := range []string{ssh.public, "# team\r\n" + pgp.public + "admin@example.test " + ssh.public, `a@example.test,b@example.test namespaces="git" ` + ssh.public} {
		trust(keys)
		fetch(t, reader, renderedBranch)
	}

	commit = signWith(pgp.file)
	for keys, reason := range map[string]string{otherPGP.public: "not trusted", ssh.public: "not trusted", pgp.revoked: "revoked"} {
		trust(keys)
		wantUnverified(t, reader, renderedBranch, commit, reason)
	}
	for _, keys := range []string{pgp.binary, otherPGP.public + pgp.public, strings.ReplaceAll(pgp.public, "\n", "\r\n")} {
		trust(keys)
		fetch(t, reader, renderedBranch)
	}
}

func TestGitAcceptsOurSSHSignature(t *testing.T) {
	t.Parallel()
	tools.Find(t, "ssh-keygen")
	o, key := newOrigin(t), newSSHKey(t)
	record(t, open(t, gitsource.Options{URL: o.dir, SigningKeyFile: key.file, AuthorName: "Cluster East", AuthorEmail: "east@example.test"}), ".", files{"a": "1"})
	runGit(t, o.dir, "-c", "gpg.ssh.allowedSignersFile="+tempFile(t, "east@example.test "+key.public), "verify-commit", rendered)
	same(t, runGit(t, o.dir, "log", "--format=%an %ce", rendered), "Cluster East east@example.test")
}

func TestGitAcceptsOurPGPSignature(t *testing.T) {
	o, key, home := newOrigin(t), newPGPKey(t), t.TempDir()
	// Without autostart GnuPG leaves no agent behind, and without a key server it asks none.
	check(t, os.WriteFile(filepath.Join(home, "gpg.conf"), []byte("no-autostart\nno-auto-key-retrieve\nbatch\n"), 0o600))
	record(t, open(t, gitsource.Options{URL: o.dir, SigningKeyFile: key.file}), ".", files{"a": "1"})
	for _, command := range []*exec.Cmd{
		exec.Command(tools.Find(t, "gpg"), "--import", tempFile(t, key.public)),
		exec.Command(tools.Find(t, "git"), "-C", o.dir, "verify-commit", rendered),
	} {
		command.Env = append(gitEnvironment(), "GNUPGHOME="+home)
		if output, err := command.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", command, err, output)
		}
	}
}

func TestWeAcceptGitsSignatures(t *testing.T) {
	t.Parallel()
	tools.Find(t, "ssh-keygen")
	clone, key := newClone(t), newSSHKey(t)
	runGit(t, clone, "config", "gpg.format", "ssh")
	runGit(t, clone, "config", "user.signingKey", key.file)
	repository := open(t, gitsource.Options{URL: listen(t, httpBackend(t, clone)), TrustedKeyFiles: []string{tempFile(t, key.public)}})
	signed := commitFiles(t, clone, files{"a": "1"}, "-S", "-m", "gpgsig in the message\n and an indented line")
	wantSnapshot(t, repository, mainBranch, signed, files{"a": "1"})

	altered := strings.Replace(runGit(t, clone, "cat-file", "commit", signed), "Change", "Altered", 1) + "\n"
	forged := runGit(t, clone, "hash-object", "-w", "-t", "commit", tempFile(t, altered))
	runGit(t, clone, "branch", "forged", forged)
	wantUnverified(t, repository, gitsource.Revision{Branch: "forged"}, forged, "not valid")

	unsigned := commitFiles(t, clone, files{"a": "2"})
	runGit(t, clone, "tag", "-s", "-m", "Release", "v1")
	runGit(t, clone, "tag", "-a", "-m", "Release", "plain")
	runGit(t, clone, "update-ref", "refs/tags/v2", "v1")
	wantSnapshot(t, repository, gitsource.Revision{Tag: "v1"}, unsigned, files{"a": "2"})
	for _, revision := range []gitsource.Revision{mainBranch, {Tag: "plain"}, {Tag: "v2"}} {
		wantUnverified(t, repository, revision, unsigned, "not signed")
	}
	wantUnverified(t, repository, gitsource.Revision{Tag: "v2"}, unsigned, "as for tag v2, it was signed as v1")
}
