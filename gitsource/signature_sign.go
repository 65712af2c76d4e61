package gitsource

import (
	"bytes"
	"errors"
	"os"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/hiddeco/sshsig"
	"golang.org/x/crypto/ssh"

	"github.com/poolsync/poolsync/gitsource/remote"
)

var errPassphrase = errors.New("it has a passphrase: give one without")

// signPayload returns an armored signature of payload by the SSH or armored PGP
// private key in keyFile.
func signPayload(keyFile string, payload []byte) (string, error) {
	key, err := os.ReadFile(keyFile)
	if err != nil {
		return "", remote.Permanentf("read the signing key: %w", err)
	}
	sign := signSSH
	if bytes.Contains(key, []byte("-----BEGIN PGP")) {
		sign = signPGP
	}
	signature, err := sign(key, payload)
	if err != nil {
		return "", remote.Permanentf("use the signing key %s: %w", keyFile, err)
	}
	return string(signature), nil
}

func signSSH(key, payload []byte) ([]byte, error) {
	signer, err := ssh.ParsePrivateKey(key)
	if errors.As(err, new(*ssh.PassphraseMissingError)) {
		return nil, errPassphrase
	}
	if err != nil {
		return nil, errors.New("it is neither an SSH nor an armored PGP private key")
	}
	signature, err := sshsig.Sign(bytes.NewReader(payload), signer, sshsig.HashSHA512, namespace)
	if err != nil {
		return nil, err
	}
	return sshsig.Armor(signature), nil
}

func signPGP(key, payload []byte) ([]byte, error) {
	ring, err := openpgp.ReadArmoredKeyRing(bytes.NewReader(key))
	switch {
	case err != nil || len(ring) == 0 || ring[0].PrivateKey == nil:
		return nil, errors.New("it is not a PGP private key")
	case ring[0].PrivateKey.Encrypted:
		return nil, errPassphrase
	}
	var signature bytes.Buffer
	err = openpgp.ArmoredDetachSign(&signature, ring[0], bytes.NewReader(payload), nil)
	return signature.Bytes(), err
}
