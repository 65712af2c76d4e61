package images

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"strings"
)

// policyFile is policy.json, with keys in the order in which containers/image
// writes them. That library's own package needs cgo or a build tag.
type policyFile struct {
	Default    []requirement           `json:"default"`
	Transports map[string]requirements `json:"transports"`
}

// requirements are by scope.
type requirements map[string][]requirement

type requirement struct {
	Type                string    `json:"type"`
	KeyType             string    `json:"keyType,omitempty"`
	KeyPath             string    `json:"keyPath,omitempty"`
	KeyPaths            []string  `json:"keyPaths,omitempty"`
	KeyData             []byte    `json:"keyData,omitempty"`
	KeyDatas            [][]byte  `json:"keyDatas,omitempty"`
	Fulcio              *fulcio   `json:"fulcio,omitempty"`
	RekorPublicKeyPath  string    `json:"rekorPublicKeyPath,omitempty"`
	RekorPublicKeyPaths []string  `json:"rekorPublicKeyPaths,omitempty"`
	RekorPublicKeyData  []byte    `json:"rekorPublicKeyData,omitempty"`
	RekorPublicKeyDatas [][]byte  `json:"rekorPublicKeyDatas,omitempty"`
	PKI                 *pki      `json:"pki,omitempty"`
	SignedIdentity      *identity `json:"signedIdentity,omitempty"`
	BaseLayerIdentity   *identity `json:"baseLayerIdentity,omitempty"`
}

type fulcio struct {
	CAPath       string `json:"caPath,omitempty"`
	CAData       []byte `json:"caData,omitempty"`
	OIDCIssuer   string `json:"oidcIssuer,omitempty"`
	SubjectEmail string `json:"subjectEmail,omitempty"`
}

type pki struct {
	RootsPath         string `json:"caRootsPath,omitempty"`
	RootsData         []byte `json:"caRootsData,omitempty"`
	IntermediatesPath string `json:"caIntermediatesPath,omitempty"`
	IntermediatesData []byte `json:"caIntermediatesData,omitempty"`
	SubjectEmail      string `json:"subjectEmail,omitempty"`
	SubjectHostname   string `json:"subjectHostname,omitempty"`

	// writesEmptyKeys is for the release whose library did.
	writesEmptyKeys bool
}

// pkiWithEmptyKeys is pki with other tags.
type pkiWithEmptyKeys struct {
	RootsPath         string `json:"caRootsPath"`
	RootsData         []byte `json:"caRootsData"`
	IntermediatesPath string `json:"caIntermediatesPath"`
	IntermediatesData []byte `json:"caIntermediatesData"`
	SubjectEmail      string `json:"subjectEmail"`
	SubjectHostname   string `json:"subjectHostname"`

	writesEmptyKeys bool
}

// MarshalJSON writes the keys that the release does.
func (p pki) MarshalJSON() ([]byte, error) {
	type plain pki
	if p.writesEmptyKeys {
		return json.Marshal(pkiWithEmptyKeys(p))
	}
	return json.Marshal(plain(p))
}

// UnmarshalJSON keeps the form, since a namespace's file starts from the cluster's. Nothing that we write has a path.
func (p *pki) UnmarshalJSON(raw []byte) error {
	type plain pki
	p.writesEmptyKeys = bytes.Contains(raw, []byte(`"caRootsPath": ""`))
	return json.Unmarshal(raw, (*plain)(p))
}

type identity struct {
	Type             string `json:"type"`
	DockerReference  string `json:"dockerReference,omitempty"`
	DockerRepository string `json:"dockerRepository,omitempty"`
	Prefix           string `json:"prefix,omitempty"`
	SignedPrefix     string `json:"signedPrefix,omitempty"`
}

const (
	sigstoreSigned  = "sigstoreSigned"
	dockerTransport = "docker"
	atomicTransport = "atomic"
)

var (
	accept          = []requirement{{Type: "insecureAcceptAnything"}}
	reject          = []requirement{{Type: "reject"}}
	defaultIdentity = &identity{Type: "matchRepoDigestOrExact"}
)

// UnmarshalJSON fills in the default identity, as containers/image does.
func (r *requirement) UnmarshalJSON(raw []byte) error {
	type plain requirement
	err := json.Unmarshal(raw, (*plain)(r))
	if r.SignedIdentity == nil && (r.Type == sigstoreSigned || r.Type == "signedBy") {
		r.SignedIdentity = defaultIdentity
	}
	return err
}

func decodePolicy(text []byte) (*policyFile, error) {
	policy := &policyFile{}
	if err := json.Unmarshal(text, policy); err != nil {
		return nil, err
	}
	if len(policy.Default) == 0 {
		return nil, errors.New("the policy has no default")
	}
	if policy.Transports == nil {
		policy.Transports = map[string]requirements{}
	}
	return policy, nil
}

// add appends requirements to their scopes. The atomic transport knows only
// host/namespace/stream.
func (p *policyFile) add(scopes requirements) {
	for _, transport := range []string{dockerTransport, atomicTransport} {
		if p.Transports[transport] == nil {
			p.Transports[transport] = requirements{}
		}
		for scope, more := range scopes {
			if transport == dockerTransport || strings.Count(scope, "/") < 3 {
				p.Transports[transport][scope] = slices.Concat(p.Transports[transport][scope], more)
			}
		}
	}
}

func clusterPolicy(baseText []byte, a access, signed requirements) ([]byte, error) {
	if len(a.allowed)+len(a.blocked)+len(signed) == 0 {
		return baseText, nil
	}
	policy, err := decodePolicy(baseText)
	if err != nil {
		return nil, err
	}
	listed := requirements{}
	for _, scope := range a.allowed {
		policy.Default = reject
		if signed[scope] == nil {
			listed[scope] = accept
		}
	}
	for _, scope := range a.blocked {
		policy.Default, listed[scope] = accept, reject
	}
	delete(policy.Transports, dockerTransport)
	delete(policy.Transports, atomicTransport)
	policy.add(listed)
	policy.add(signed)
	return json.MarshalIndent(policy, "", "  ")
}

func namespacePolicy(clusterText []byte, signed requirements, indent string) ([]byte, error) {
	policy, err := decodePolicy(clusterText)
	if err != nil {
		return nil, err
	}
	policy.add(signed)
	return json.MarshalIndent(policy, "", indent)
}
