package load

import (
	"path"
	"slices"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/render/load/source"
)

// withoutManifests drops the output of a render in the manifests format that
// lies below dir. Files that were copied out of one stay.
func withoutManifests(repository *source.Tree, dir string, files []source.File) []source.File {
	outputs := map[string]bool{}
	for _, file := range files {
		if parent := path.Dir(file.Name); path.Base(parent) == "rendered" && path.Dir(parent) != dir && !outputs[path.Dir(parent)] {
			outputs[path.Dir(parent)] = isManifest(repository, file)
		}
	}
	return slices.DeleteFunc(files, func(file source.File) bool {
		return outputs[path.Dir(path.Dir(file.Name))] && isManifest(repository, file)
	})
}

func isManifest(repository *source.Tree, file source.File) bool {
	return file.Err == nil && string(repository.Head(file.Entry, len(decl.ManifestHeader))) == decl.ManifestHeader
}
