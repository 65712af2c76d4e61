package render

import (
	"io"
	"io/fs"

	"github.com/poolsync/poolsync/render/internal/load"
	"github.com/poolsync/poolsync/render/internal/object"
)

// Load reads the declarations in dir, which is a slash path to a directory or
// a file of the repository fsys. A directory with a kustomization is built
// with kustomize. Otherwise every YAML, JSON and Butane file below it is read.
//
// The result is never nil. The load failed if its Findings hold an error, and
// then only the objects that could be read are there. Faults inside an object
// are left to [Check].
func Load(fsys fs.FS, dir string) *Declarations { return NewLoader().Load(fsys, dir) }

// Loader loads many directories, and parses the bases that they share once. It
// is safe for concurrent use. What it keeps is found by content, and is bounded.
type Loader struct{ loader load.Loader }

// NewLoader gives a Loader that has read nothing yet.
func NewLoader() *Loader { return &Loader{} }

// Load is like the function [Load].
func (l *Loader) Load(fsys fs.FS, dir string) *Declarations { return l.loader.Load(fsys, dir) }

// LoadStream reads the documents of r. Findings call it by the given name.
func LoadStream(name string, r io.Reader) *Declarations { return load.Stream(name, r) }

// NewObject reads a live or stored object of one of the [Kinds]. Equal objects
// give equal JSON, without what a server sets or poolsync's ownership labels.
func NewObject(json []byte) (*Object, error) { return object.New(json) }
