package render

import (
	"io/fs"

	"github.com/poolsync/poolsync/render/internal/secret"
	"github.com/poolsync/poolsync/render/internal/tree"
	"github.com/poolsync/poolsync/render/internal/veil"
)

// TreeOptions adjust a tree.
type TreeOptions = tree.Options

// ErrNoFacts is the error of ReadFacts for a folder that holds none.
var ErrNoFacts = tree.ErrNoFacts

// Tree gives a render as files for people to read, by slash path, with secrets
// withheld. It fails if a known secret would stand in them all the same. If
// only node counts differ from the previous tree, it gives that tree.
func Tree(r *Result, o TreeOptions) (map[string][]byte, error) { return tree.Write(r, o) }

// IsTree says whether a folder holds a tree. It fails for one that a later release wrote.
func IsTree(folder fs.FS) (bool, error) { return tree.Is(folder) }

// TreeSubject gives the commit message for going from the previous tree, which
// may be nil, to the next, as in "worker: reboot 12 nodes for /etc/chrony.conf".
func TreeSubject(previous fs.FS, next map[string][]byte, r *Result) (subject, body string) {
	return tree.Subject(previous, next, r)
}

// ReadFacts reads the facts that a tree records, from its top or from its
// cluster folder. Secrets and others' contents are placeholders in them.
func ReadFacts(folder fs.FS) (*Facts, error) { return tree.ReadFacts(folder) }

// ManifestHeader is the first line of every file of Manifests.
const ManifestHeader = tree.ManifestHeader

// Manifests hands write one file for each generated MachineConfig, rendered
// MachineConfig and pool, from several goroutines. Nothing is withheld.
func Manifests(r *Result, write func(path string, data []byte) error) error {
	return tree.Manifests(r, write)
}

// Redactor keeps secrets out of logs, events and statuses. A nil Redactor still
// removes what looks like a password.
type Redactor struct {
	secrets *secret.Set
}

// Secrets gives the Redactor for the secrets that went into a render. For a
// render that failed, pass a Result that holds only the facts.
func Secrets(r *Result) *Redactor { return &Redactor{veil.Secrets(r)} }

// Redact replaces each secret in the text, in whatever encoding.
func (r *Redactor) Redact(text string) string {
	if r == nil {
		return secret.NewSet(nil).Redact(text)
	}
	return r.secrets.Redact(text)
}
