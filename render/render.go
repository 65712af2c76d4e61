package render

import (
	"io/fs"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/memo"
	"github.com/poolsync/poolsync/render/generate"
	"github.com/poolsync/poolsync/templates"
)

// Options are the optional parts of a render.
type Options struct {
	// Templates is a release's template tree. Without one, the base is the
	// cluster's own, or else comes from the embedded tree.
	Templates fs.FS
	// Cache shares work between renders.
	Cache *Cache
}

// Cache holds parsed MachineConfigs, bases, generated files and merges by their
// content, so it never changes a result. Its size is bounded. The zero value is
// ready, and safe for concurrent use.
type Cache struct {
	table memo.Table
}

// NewCache gives an empty cache.
func NewCache() *Cache { return &Cache{} }

func (c *Cache) memo() *memo.Table {
	if c == nil {
		return nil
	}
	return &c.table
}

// Render lays the declarations over the facts, and gives what the Machine Config
// Operator would settle on. It fails only where the operator would, and its
// error is a [decl.Findings] that holds every reason. It does not look at d.Findings.
//
// A result shares memory with its inputs and with other results, so copy a part
// of it before changing it.
func Render(d *decl.Declarations, f *decl.Facts, o Options) (*Result, error) {
	var tree *templates.Tree
	if o.Templates != nil {
		var err error
		tree, err = templates.Load(o.Templates)
		if err != nil {
			return nil, generate.TemplateFindings(err)
		}
	}
	return runStages(d.Objects, f, tree, o.Cache.memo())
}
