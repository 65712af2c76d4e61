// Package templates renders a tree of Machine Config Operator templates into
// the base configs of a role, such as 00-worker and 01-worker-kubelet. It takes
// the tree of an OpenShift release unchanged, and embeds a small one of its own.
package templates

import (
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"hash"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/poolsync/poolsync/internal/mco"
)

// The prefix all: keeps the directories named _base.
//
//go:embed all:tree
var embedded embed.FS

// Embedded gives poolsync's own tree. It has a release's defaults but not its
// bytes, so it is for previews and tests, and never for a real node.
var Embedded = sync.OnceValue(func() *Tree {
	root, err := fs.Sub(embedded, "tree")
	if err != nil {
		panic(err)
	}
	tree, err := Load(root)
	if err != nil {
		panic(err)
	}
	return tree
})

const (
	commonDir = "common"

	filesKind      = "files"
	unitsKind      = "units"
	extensionsKind = "extensions"

	maxTemplateBytes = 16 << 20
	// maxDepth ends a loop of symbolic links.
	maxDepth = 16
)

var kinds = []string{filesKind, unitsKind, extensionsKind}

// Tree is a template tree in memory. It is safe for concurrent use.
type Tree struct {
	roles []string
	// configs names the subdirectories of each role's directory.
	configs map[string][]string
	// sources holds the templates below each files, units or extensions directory.
	sources map[string][]*source
	digest  []byte
}

// Error is a fault of one template or directory of a tree. It quotes no data.
type Error struct {
	// Path is from the root of the tree. Line is 0 when it is not known.
	Path   string
	Line   int
	Reason string
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return e.Path + ": " + e.Reason
	}
	return fmt.Sprintf("%s:%d: %s", e.Path, e.Line, e.Reason)
}

// Load reads a tree. A template is parsed only when a render reaches it.
func Load(fsys fs.FS) (*Tree, error) {
	l := &loader{fsys: fsys, hash: sha256.New(), tree: &Tree{configs: map[string][]string{}, sources: map[string][]*source{}}}
	for _, name := range l.subdirectories(".") {
		if name == commonDir {
			l.overlays(name)
			continue
		}
		l.tree.roles = append(l.tree.roles, name)
		if mco.IsBuiltIn(name) {
			l.tree.configs[name] = l.subdirectories(name)
			for _, config := range l.tree.configs[name] {
				l.overlays(path.Join(name, config))
			}
		}
	}
	if l.err == nil && len(l.tree.configs) == 0 {
		l.err = errors.New("there is no master or worker directory, so this is not a template tree")
	}
	if l.err != nil {
		return nil, l.err
	}
	l.tree.digest = l.hash.Sum(nil)
	return l.tree, nil
}

// Digest is the same for two trees only if they render the same.
func (t *Tree) Digest() []byte { return slices.Clone(t.digest) }

// loader keeps its first error, and reads nothing after it.
type loader struct {
	fsys fs.FS
	tree *Tree
	hash hash.Hash
	err  error
}

func (l *loader) fail(name string, err error) {
	var pathErr *fs.PathError
	if errors.As(err, &pathErr) {
		err = pathErr.Err
	}
	if l.err == nil {
		l.err = &Error{Path: name, Reason: err.Error()}
	}
}

// list follows symbolic links, of which a mounted ConfigMap is made.
func (l *loader) list(dir string) []fs.FileInfo {
	if l.err != nil {
		return nil
	}
	entries, err := fs.ReadDir(l.fsys, dir)
	if err != nil {
		l.fail(dir, err)
	}
	var found []fs.FileInfo
	for _, entry := range entries {
		info, err := fs.Stat(l.fsys, path.Join(dir, entry.Name()))
		if err != nil {
			l.fail(path.Join(dir, entry.Name()), err)
			return nil
		}
		found = append(found, info)
	}
	return found
}

func (l *loader) subdirectories(dir string) []string {
	var names []string
	for _, info := range l.list(dir) {
		if info.IsDir() && !strings.HasPrefix(info.Name(), ".") {
			names = append(names, info.Name())
			fmt.Fprintf(l.hash, "%q\n", path.Join(dir, info.Name()))
		}
	}
	return names
}

func (l *loader) overlays(dir string) {
	for _, overlay := range l.subdirectories(dir) {
		for _, kind := range l.subdirectories(path.Join(dir, overlay)) {
			if slices.Contains(kinds, kind) {
				kindDir := path.Join(dir, overlay, kind)
				l.tree.sources[kindDir] = l.sources(kindDir, 0)
			}
		}
	}
}

func (l *loader) sources(dir string, depth int) []*source {
	if depth > maxDepth {
		l.fail(dir, errors.New("directories are nested too deeply"))
	}
	var found []*source
	for _, info := range l.list(dir) {
		name := path.Join(dir, info.Name())
		switch {
		case info.IsDir():
			found = append(found, l.sources(name, depth+1)...)
		case !info.Mode().IsRegular():
			l.fail(name, errors.New("a template must be a regular file"))
		case info.Size() > maxTemplateBytes:
			l.fail(name, errors.New("a template may not exceed 16 MiB"))
		default:
			text, err := fs.ReadFile(l.fsys, name)
			if err != nil {
				l.fail(name, err)
			}
			fmt.Fprintf(l.hash, "%q %d\n%s", name, len(text), text)
			found = append(found, newSource(name, string(text)))
		}
	}
	return found
}
