package nodefile

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"path"
	"regexp"
	"strings"

	"github.com/poolsync/poolsync/internal/decl"
)

const beginCertificate = "-----BEGIN CERTIFICATE-----"

// indentation is what the trust store forgives before and after a line, and Go's reader does not.
var indentation = regexp.MustCompile(`(?m)^[ \t\x{feff}]+|[ \t\r]+$`)

func readAnchor(f *file) {
	// The trust store also takes DER, OpenSSL's trusted certificates and a format of its own.
	otherForm := bytes.Contains(f.data, []byte("BEGIN TRUSTED CERTIFICATE")) || bytes.Contains(f.data, []byte("[p11-kit-object-v1]"))
	if !otherForm && !isCertificate(f.data) {
		f.readCertificates(indentation.ReplaceAll(f.data, nil))
	}
}

func readRegistryCertificate(f *file) {
	switch path.Ext(f.path) {
	case ".crt", ".cert":
		f.readCertificates(f.data)
	case ".key":
	default:
		if len(f.data) > 0 {
			f.report(decl.CodePathNotRead, "has no effect, because only names that end in .crt count there as an authority", "rename it to ca.crt")
		}
	}
}

func (f *file) readCertificates(data []byte) {
	parts := bytes.Split(data, []byte(beginCertificate))
	if len(parts) == 1 && len(bytes.TrimSpace(data)) > 0 {
		f.refuse("holds no PEM certificate", "give the text from BEGIN CERTIFICATE to END CERTIFICATE, encoded once")
	}
	for i := 1; i < len(parts) && !f.hasEnough(); i++ {
		startsLine := len(parts[i-1]) == 0 || bytes.HasSuffix(parts[i-1], []byte("\n"))
		block, _ := pem.Decode(append([]byte(beginCertificate), parts[i]...))
		if !startsLine || block == nil || !isCertificate(block.Bytes) {
			f.refuse(fmt.Sprintf("has a certificate, number %d, that is cut short or damaged", i), "copy it again whole, with its BEGIN and END on lines of their own")
		}
	}
}

// isCertificate goes by structure. Go refuses more than OpenSSL does, such as a negative serial number.
func isCertificate(der []byte) bool {
	_, err := x509.ParseCertificate(der)
	return err == nil || !strings.Contains(err.Error(), "malformed")
}
