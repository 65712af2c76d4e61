package forge

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"net/http"
	"slices"
	"strings"
)

// proof is a sender's claim to know the secret. The body is written to it as
// it arrives. A nil proof has failed already, and the body is not read.
type proof struct {
	mac        hash.Hash // nil if the headers were proof enough
	signatures [][]byte
}

func (p *proof) Write(body []byte) (int, error) {
	if p.mac == nil {
		return len(body), nil
	}
	return p.mac.Write(body)
}

func (p *proof) holds() bool {
	if p.mac == nil {
		return true
	}
	sum := p.mac.Sum(nil)
	return slices.ContainsFunc(p.signatures, func(signature []byte) bool { return hmac.Equal(signature, sum) })
}

// signedIn authenticates by the hex HMAC-SHA256 of the body, with or without
// "sha256=", in the first of the headers that is set.
func signedIn(names ...string) func(http.Header, []byte) *proof {
	return func(header http.Header, secret []byte) *proof {
		signature, err := hex.DecodeString(strings.TrimPrefix(firstHeader(header, names...), "sha256="))
		if err != nil || len(signature) != sha256.Size {
			return nil
		}
		return &proof{mac: hmac.New(sha256.New, secret), signatures: [][]byte{signature}}
	}
}

// byToken authenticates a secret that is sent in clear. Comparing digests
// keeps even its length from showing in the time taken.
func byToken(token string, secret []byte) *proof {
	given, wanted := sha256.Sum256([]byte(token)), sha256.Sum256(secret)
	if !hmac.Equal(given[:], wanted[:]) {
		return nil
	}
	return &proof{}
}

// byPassword authenticates Basic credentials, whatever their user name.
func byPassword(header http.Header, secret []byte) *proof {
	_, password, _ := (&http.Request{Header: header}).BasicAuth()
	return byToken(password, secret)
}

func firstHeader(header http.Header, names ...string) string {
	for _, name := range names {
		if value := header.Get(name); value != "" {
			return value
		}
	}
	return ""
}
