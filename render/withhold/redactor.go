package withhold

import "github.com/poolsync/poolsync/render"

// Redactor keeps secrets out of logs, events and statuses. A nil Redactor still
// removes what looks like a password.
type Redactor struct {
	secrets *SecretSet
}

// NewRedactor gives the Redactor for the secrets that went into a render. For a
// render that failed, pass a Result that holds only the facts.
func NewRedactor(r *render.Result) *Redactor { return &Redactor{Secrets(r)} }

// Redact replaces each secret in the text, in whatever encoding.
func (r *Redactor) Redact(text string) string {
	if r == nil {
		return NewSecretSet(nil).Redact(text)
	}
	return r.secrets.Redact(text)
}
