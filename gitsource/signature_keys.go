package gitsource

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ProtonMail/go-crypto/openpgp"
	"golang.org/x/crypto/ssh"

	"github.com/poolsync/poolsync/gitsource/remote"
)

const pgpKeyHeader = "-----BEGIN PGP PUBLIC KEY BLOCK-----"

// trustedKeys are the public keys whose signatures count.
type trustedKeys struct {
	pgp openpgp.EntityList
	ssh []ssh.PublicKey
}

// readTrustedKeys reads files, or folders of files, that hold PGP public keys or SSH
// public keys in the form of authorized_keys or allowed_signers.
func readTrustedKeys(paths []string) (*trustedKeys, error) {
	keys := &trustedKeys{}
	for _, path := range paths {
		before := len(keys.pgp) + len(keys.ssh)
		for _, file := range filesAt(path) {
			if err := keys.read(file); err != nil {
				return nil, remote.Permanentf("read the trusted keys in %s: %w", file, err)
			}
		}
		if len(keys.pgp)+len(keys.ssh) == before {
			return nil, remote.Permanentf("%s holds no trusted key", path)
		}
	}
	return keys, nil
}

// filesAt skips hidden entries, which is where a mounted Secret keeps its versions.
func filesAt(path string) (files []string) {
	entries, err := os.ReadDir(path)
	if err != nil {
		return []string{path}
	}
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), ".") && !entry.IsDir() {
			files = append(files, filepath.Join(path, entry.Name()))
		}
	}
	return files
}

func (k *trustedKeys) read(file string) error {
	content, err := remote.ReadCredential(file)
	if err != nil {
		return err
	}
	switch {
	case bytes.Contains(content, []byte("PRIVATE KEY")):
		return errors.New("it holds a private key: give the public one")
	case len(content) > 0 && content[0] >= 0x80: // a binary PGP packet
		ring, err := openpgp.ReadKeyRing(bytes.NewReader(content))
		k.pgp = append(k.pgp, ring...)
		return err
	}
	var block strings.Builder
	for i, line := range strings.Split(string(content), "\n") {
		var err error
		switch line = strings.TrimSpace(line); {
		case line == pgpKeyHeader || block.Len() > 0:
			// The library reads only the first block of a file, so each goes to it apart.
			block.WriteString(line + "\n")
			if strings.HasPrefix(line, "-----END") {
				err = k.addPGP(block.String())
				block.Reset()
			}
		case line != "" && line[0] != '#':
			err = k.addSSH(line)
		}
		if err != nil {
			return fmt.Errorf("line %d: %w", i+1, err)
		}
	}
	if block.Len() > 0 {
		return errors.New("a PGP key block has no end")
	}
	return nil
}

func (k *trustedKeys) addPGP(block string) error {
	ring, err := openpgp.ReadArmoredKeyRing(strings.NewReader(block))
	k.pgp = append(k.pgp, ring...)
	return err
}

func (k *trustedKeys) addSSH(line string) error {
	// The parser takes the principals of allowed_signers for options; with both, skip them.
	key, _, options, _, err := ssh.ParseAuthorizedKey([]byte(line))
	if at := strings.IndexAny(line, " \t"); err != nil && at > 0 {
		key, _, options, _, err = ssh.ParseAuthorizedKey([]byte(line[at:]))
	}
	if err != nil {
		return errors.New("not a PGP or SSH public key")
	}
	for _, option := range options {
		name, value, _ := strings.Cut(strings.ToLower(option), "=")
		switch name {
		case "cert-authority", "valid-after", "valid-before":
			return fmt.Errorf("the option %s is not supported", name)
		case "namespaces":
			if spaces := strings.Split(strings.Trim(value, `"`), ","); !slices.Contains(spaces, namespace) && !slices.Equal(spaces, []string{"*"}) {
				return nil
			}
		}
	}
	k.ssh = append(k.ssh, key)
	return nil
}
