package export

import (
	"crypto/sha256"
	"fmt"
	"path"
	"regexp"
	"strings"

	"github.com/poolsync/poolsync/internal/decl"
)

const (
	kustomizationFile = "kustomization.yaml"
	longestName       = 100
)

var (
	unsafeInName = regexp.MustCompile(`[^a-z0-9.-]|^[.-]|\.\.+|\.$`)
	// reservedName would be taken for a kustomization or a Helm chart, or is a device on Windows.
	reservedName = regexp.MustCompile(`^(kustomization|chart|con|prn|aux|nul|com\d|lpt\d)(\.|$)`)
)

func fileName(kind decl.Kind, ref decl.Ref) string {
	folder := kind.Resource.Resource
	if ref.Namespace != "" {
		folder = path.Join(folder, safeName(ref.Namespace))
	}
	return path.Join(folder, safeName(ref.Name)+".yaml")
}

// safeName gives a name that every file system takes. One that had to change
// ends in a digest, after an underscore, which no unchanged name has.
func safeName(name string) string {
	safe := unsafeInName.ReplaceAllString(name, "_")
	if reservedName.MatchString(safe) {
		safe = "_" + safe
	}
	if safe == name && len(safe) <= longestName {
		return name
	}
	digest := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%s_%x", safe[:min(len(safe), longestName)], digest[:6])
}

func kustomization(files []string) []byte {
	const head = "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\n"
	if len(files) == 0 {
		// No line can be appended to "resources: []". Without that, kustomize refuses the file as empty unless it has another field.
		return []byte(head + "metadata:\n  name: nodes\nresources:\n")
	}
	return []byte(head + "resources:\n  - " + strings.Join(files, "\n  - ") + "\n")
}
