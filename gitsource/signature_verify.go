package gitsource

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	pgperrors "github.com/ProtonMail/go-crypto/openpgp/errors"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
	"github.com/hiddeco/sshsig"
	"golang.org/x/crypto/ssh"
)

const (
	// namespace keeps a signature made for a file or a mail from passing for a commit's.
	namespace    = "git"
	pgpHeader    = "-----BEGIN PGP SIGNATURE-----"
	sshHeader    = "-----BEGIN SSH SIGNATURE-----"
	commitHeader = "gpgsig "
)

var errUnsigned = errors.New("it is not signed")

// VerifyCommit checks a raw commit. It works on the bytes, as Git does, and
// not on a parsed commit, which need not encode back to what was signed.
func (k *trustedKeys) VerifyCommit(raw []byte) error {
	var payload, signature []byte
	inHeaders, inSignature := true, false
	for line := range bytes.Lines(raw) {
		inHeaders = inHeaders && line[0] != '\n'
		switch {
		case inHeaders && bytes.HasPrefix(line, []byte(commitHeader)):
			if signature != nil {
				return errors.New("it has more than one signature")
			}
			signature, inSignature = append(signature, line[len(commitHeader):]...), true
		case inSignature && line[0] == ' ':
			signature = append(signature, line[1:]...)
		default:
			payload, inSignature = append(payload, line...), false
		}
	}
	return k.verify(payload, signature)
}

// VerifyTag checks a raw annotated tag, whose signature ends its message.
func (k *trustedKeys) VerifyTag(raw []byte) error {
	at := max(bytes.LastIndex(raw, []byte("\n"+pgpHeader)), bytes.LastIndex(raw, []byte("\n"+sshHeader)))
	if at < 0 {
		return errUnsigned
	}
	return k.verify(raw[:at+1], raw[at+1:])
}

func (k *trustedKeys) verify(payload, signature []byte) error {
	switch {
	case len(signature) == 0:
		return errUnsigned
	case bytes.HasPrefix(signature, []byte(pgpHeader)):
		return k.verifyPGP(payload, signature)
	case bytes.HasPrefix(signature, []byte(sshHeader)):
		return k.verifySSH(payload, signature)
	}
	return errors.New("its signature is neither PGP nor SSH")
}

func (k *trustedKeys) verifyPGP(payload, signature []byte) error {
	_, err := openpgp.CheckArmoredDetachedSignature(k.pgp, bytes.NewReader(payload), bytes.NewReader(signature), nil)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, pgperrors.ErrUnknownIssuer):
		return fmt.Errorf("it is signed by PGP key %s, which is not trusted", pgpIssuer(signature))
	}
	return fmt.Errorf("its PGP signature is not valid: %w", err)
}

func pgpIssuer(signature []byte) string {
	if block, err := armor.Decode(bytes.NewReader(signature)); err == nil {
		first, _ := packet.Read(block.Body)
		if parsed, ok := first.(*packet.Signature); ok && parsed.IssuerKeyId != nil {
			return fmt.Sprintf("%016X", *parsed.IssuerKeyId)
		}
	}
	return "(unknown)"
}

func (k *trustedKeys) verifySSH(payload, armored []byte) error {
	signature, err := sshsig.Unarmor(armored)
	if err != nil {
		return errors.New("its SSH signature is malformed")
	}
	// A signature carries its own key, which proves nothing; only ours may check it.
	for _, trusted := range k.ssh {
		if bytes.Equal(trusted.Marshal(), signature.PublicKey.Marshal()) {
			if err := sshsig.Verify(bytes.NewReader(payload), signature, trusted, signature.HashAlgorithm, namespace); err != nil {
				return fmt.Errorf("its SSH signature is not valid: %w", err)
			}
			return nil
		}
	}
	return fmt.Errorf("it is signed by SSH key %s, which is not trusted", ssh.FingerprintSHA256(signature.PublicKey))
}
