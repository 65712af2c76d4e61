package render

import "github.com/poolsync/poolsync/render/internal/export"

// ExportOptions say what Export cannot tell from the objects.
type ExportOptions = export.Options

// Export turns a cluster's objects into the files of a repository, by slash
// path, with a kustomization. Loaded and rendered over the same objects, they
// give the same rendered names.
//
// It leaves out facts, what is generated or an operator owns, and what built-in
// pools and singletons had from the start. An object that looks secret gets a
// warning, and is left out whole unless o keeps it.
func Export(objects []*Object, o ExportOptions) (files map[string][]byte, findings Findings) {
	return export.Files(objects, o)
}
