package generate

import (
	"slices"

	configv1 "github.com/openshift/api/config/v1"

	"github.com/poolsync/poolsync/internal/mco"
)

// TLSSettings are a profile in the names that the kubelet knows.
type TLSSettings struct {
	MinVersion string
	Ciphers    []string
}

// ianaNames is by OpenSSL name. The operator drops a cipher that is not here.
var ianaNames = map[string]string{
	"TLS_AES_128_GCM_SHA256":       "TLS_AES_128_GCM_SHA256",
	"TLS_AES_256_GCM_SHA384":       "TLS_AES_256_GCM_SHA384",
	"TLS_CHACHA20_POLY1305_SHA256": "TLS_CHACHA20_POLY1305_SHA256",

	"ECDHE-ECDSA-AES128-GCM-SHA256": "TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256",
	"ECDHE-ECDSA-AES256-GCM-SHA384": "TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384",
	"ECDHE-ECDSA-CHACHA20-POLY1305": "TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256",
	"ECDHE-ECDSA-AES128-SHA256":     "TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA256",
	"ECDHE-ECDSA-AES128-SHA":        "TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA",
	"ECDHE-ECDSA-AES256-SHA":        "TLS_ECDHE_ECDSA_WITH_AES_256_CBC_SHA",

	"ECDHE-RSA-AES128-GCM-SHA256": "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256",
	"ECDHE-RSA-AES256-GCM-SHA384": "TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384",
	"ECDHE-RSA-CHACHA20-POLY1305": "TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256",
	"ECDHE-RSA-AES128-SHA256":     "TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA256",
	"ECDHE-RSA-AES128-SHA":        "TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA",
	"ECDHE-RSA-AES256-SHA":        "TLS_ECDHE_RSA_WITH_AES_256_CBC_SHA",
	"ECDHE-RSA-DES-CBC3-SHA":      "TLS_ECDHE_RSA_WITH_3DES_EDE_CBC_SHA",

	"AES128-GCM-SHA256": "TLS_RSA_WITH_AES_128_GCM_SHA256",
	"AES256-GCM-SHA384": "TLS_RSA_WITH_AES_256_GCM_SHA384",
	"AES128-SHA256":     "TLS_RSA_WITH_AES_128_CBC_SHA256",
	"AES128-SHA":        "TLS_RSA_WITH_AES_128_CBC_SHA",
	"AES256-SHA":        "TLS_RSA_WITH_AES_256_CBC_SHA",
	"DES-CBC3-SHA":      "TLS_RSA_WITH_3DES_EDE_CBC_SHA",
}

// ResolveTLS gives a profile's settings. One that is absent, unknown or without
// its body is Intermediate.
func ResolveTLS(release *mco.Release, profile *configv1.TLSSecurityProfile) TLSSettings {
	spec := configv1.TLSProfiles[configv1.TLSProfileIntermediateType]
	switch {
	case profile == nil:
	case profile.Type == configv1.TLSProfileCustomType && profile.Custom != nil:
		spec = &profile.Custom.TLSProfileSpec
	case configv1.TLSProfiles[profile.Type] != nil:
		spec = configv1.TLSProfiles[profile.Type]
	}
	settings := TLSSettings{MinVersion: string(spec.MinTLSVersion)}
	for _, cipher := range spec.Ciphers {
		if name, known := ianaNames[cipher]; known && !slices.Contains(release.Kubelet.UnknownCiphers, cipher) {
			settings.Ciphers = append(settings.Ciphers, name)
		}
	}
	return settings
}
