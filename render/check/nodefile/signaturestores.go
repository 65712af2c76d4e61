package nodefile

import (
	"maps"
	"slices"

	"github.com/poolsync/poolsync/internal/document"
)

// readSignatureStores reads a file of registries.d, which says where the signatures of a registry's images are.
func readSignatureStores(f *file) {
	top, ok := f.decodeYAML()
	if !ok {
		return
	}
	sections := wordsOf("docker default-docker")
	if key := unknownKey(top, sections); key != "" {
		f.ignore("has the key "+key+" at its top, which is dropped", "put each registry under docker")
	}
	scopes, isMapping := top["docker"].(map[string]any)
	if top["docker"] != nil && !isMapping {
		f.refuse("has a docker section that is not a mapping", "give each registry as a key")
	}
	settings := wordsOf("lookaside lookaside-staging sigstore sigstore-staging use-sigstore-attachments")
	for _, scope := range slices.Sorted(maps.Keys(scopes)) {
		if key := unknownKey(document.Get[map[string]any](scopes[scope]), settings); key != "" {
			f.ignore("has the key "+key+" for a registry, which is dropped", settings.choose(key))
		}
	}
}
