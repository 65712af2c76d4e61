package agent

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"sync"

	"github.com/rs/zerolog"
)

// certificate follows a pair of files. It compares their contents at each
// handshake, since a mounted Secret can change with its size and time the same.
type certificate struct {
	certFile, keyFile string
	log               zerolog.Logger

	mu              sync.Mutex
	certPEM, keyPEM []byte
	current         *tls.Certificate
	failing         bool
}

func loadCertificate(certFile, keyFile string, log zerolog.Logger) (*certificate, error) {
	if certFile == "" || keyFile == "" {
		return nil, errors.New("TLS needs both a certificate file and a key file")
	}
	c := &certificate{certFile: certFile, keyFile: keyFile, log: log}
	return c, c.refresh()
}

// get keeps the last good pair, since a rotation replaces one file after the other.
func (c *certificate) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	err := c.refresh()
	if err != nil && !c.failing {
		c.log.Warn().Err(err).Msg("still serving the previous TLS certificate")
	}
	c.failing = err != nil
	return c.current, nil
}

func (c *certificate) refresh() error {
	certPEM, err := os.ReadFile(c.certFile)
	if err != nil {
		return fmt.Errorf("read the TLS certificate: %w", err)
	}
	keyPEM, err := os.ReadFile(c.keyFile)
	if err != nil {
		return fmt.Errorf("read the TLS key: %w", err)
	}
	if c.current != nil && bytes.Equal(certPEM, c.certPEM) && bytes.Equal(keyPEM, c.keyPEM) {
		return nil
	}
	pair, err := tls.X509KeyPair(certPEM, keyPEM)
	if err != nil {
		return fmt.Errorf("load %s and %s: %w", c.certFile, c.keyFile, err)
	}
	c.certPEM, c.keyPEM, c.current = certPEM, keyPEM, &pair
	return nil
}
