package remote

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
)

// Explain puts a failure to talk to host in plain words.
func Explain(ctx context.Context, host string, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	if IsPermanent(err) {
		return err
	}
	if refused, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return Permanentf("the TLS certificate of %s is not trusted (%w): give its issuer in POOLSYNC_GIT_CA_FILE or --git-ca-file", host, refused.Err)
	}
	if errors.Is(err, http.ErrSchemeMismatch) {
		return Permanentf("%s speaks plain HTTP, but the URL says https", host)
	}
	network, ok := errors.AsType[*net.OpError](err)
	switch {
	case ok && network.Op == "proxyconnect":
		return fmt.Errorf("the proxy is unreachable: %w", network.Err)
	case ok && network.Op == "dial":
		return fmt.Errorf("%s is unreachable: %w", host, network.Err)
	}
	return fmt.Errorf("the connection to %s failed: %w", host, err)
}
