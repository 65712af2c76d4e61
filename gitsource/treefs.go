package gitsource

import (
	"bytes"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"

	"github.com/poolsync/poolsync/gitsource/remote"
	"github.com/poolsync/poolsync/gitsource/store"
)

const (
	maxLinks      = 40
	maxLinkTarget = 4096
	// An LFS pointer is a short file that starts with this line.
	lfsStart   = "version https://git-lfs.github.com/spec/v1"
	maxLFSSize = 1024
)

var (
	errSubmodule = errors.New("this is a Git submodule, whose files are not in the repository: commit the files themselves")
	errLFS       = errors.New("this is a Git LFS pointer, whose content is not in the repository: commit the file itself")
	errEscapes   = errors.New("a symbolic link leads out of the repository")
)

// treeFS reads objects as they are asked for, and is safe for concurrent use.
// Like os.DirFS it follows symbolic links, but only within the tree.
type treeFS struct {
	// AllowLFS makes LFS pointers read as the text that they are.
	AllowLFS bool

	store store.Reader
	root  store.Hash
	trees sync.Map // store.Hash to []object.TreeEntry, sorted by name

	mu      sync.Mutex
	failure error
}

// newTreeFS shows the tree root of store.
func newTreeFS(store store.Reader, root store.Hash) *treeFS { return &treeFS{store: store, root: root} }

// Err returns the first failure of the store, as opposed to a fault in the tree.
func (f *treeFS) Err() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.failure
}

// Open implements fs.FS. It reads no content yet.
func (f *treeFS) Open(name string) (fs.File, error) {
	found, err := f.stat("open", name, true)
	if err != nil {
		return nil, err
	}
	return &file{fs: f, path: name, info: found}, nil
}

// Stat implements fs.StatFS.
func (f *treeFS) Stat(name string) (fs.FileInfo, error) {
	return asFileInfo(f.stat("stat", name, true))
}

// Lstat implements fs.ReadLinkFS.
func (f *treeFS) Lstat(name string) (fs.FileInfo, error) {
	return asFileInfo(f.stat("lstat", name, false))
}

// ReadLink implements fs.ReadLinkFS.
func (f *treeFS) ReadLink(name string) (string, error) {
	entry, err := f.lookup(name, false)
	if err == nil && entry.Mode != filemode.Symlink {
		err = fs.ErrInvalid
	}
	var target string
	if err == nil {
		target, err = f.target(entry)
	}
	return target, pathError("readlink", name, err)
}

// ReadFile implements fs.ReadFileFS.
func (f *treeFS) ReadFile(name string) ([]byte, error) {
	entry, err := f.lookup(name, true)
	if err != nil {
		return nil, pathError("open", name, err)
	}
	data, err := f.content(entry)
	return data, pathError("read", name, err)
}

// ReadDir implements fs.ReadDirFS. A submodule is listed as a folder that cannot be read.
func (f *treeFS) ReadDir(name string) ([]fs.DirEntry, error) {
	entry, err := f.lookup(name, true)
	if err != nil {
		return nil, pathError("open", name, err)
	}
	children, err := f.children(entry)
	if err != nil {
		return nil, pathError("readdir", name, err)
	}
	list := make([]fs.DirEntry, len(children))
	for i := range children {
		list[i] = dirEntry{f, &children[i]}
	}
	return list, nil
}

func (f *treeFS) stat(op, name string, follow bool) (info, error) {
	entry, err := f.lookup(name, follow)
	if err != nil {
		return info{}, pathError(op, name, err)
	}
	entry.Name = path.Base(name)
	found, err := f.describe(entry)
	return found, pathError(op, name, err)
}

// lookup walks to name. Links on the way are followed, and the last if follow is set.
func (f *treeFS) lookup(name string, follow bool) (object.TreeEntry, error) {
	if !fs.ValidPath(name) {
		return object.TreeEntry{}, fs.ErrInvalid
	}
	trail := append(make([]object.TreeEntry, 0, 16), object.TreeEntry{Mode: filemode.Dir, Hash: f.root})
	for links := 0; name != ""; {
		var step string
		step, name, _ = strings.Cut(name, "/")
		switch {
		case step == "" || step == ".":
			continue
		case step == ".." && len(trail) == 1:
			return object.TreeEntry{}, errEscapes
		case step == "..":
			trail = trail[:len(trail)-1]
			continue
		}
		entry, err := f.child(trail[len(trail)-1], step)
		if err != nil {
			return entry, err
		}
		if entry.Mode != filemode.Symlink || (name == "" && !follow) {
			trail = append(trail, entry)
			continue
		}
		links++
		if links > maxLinks {
			return entry, syscall.ELOOP
		}
		target, err := f.target(entry)
		if err != nil {
			return entry, err
		}
		if strings.HasPrefix(target, "/") {
			return entry, errEscapes
		}
		name = target + "/" + name
	}
	return trail[len(trail)-1], nil
}

func (f *treeFS) child(dir object.TreeEntry, name string) (object.TreeEntry, error) {
	children, err := f.children(dir)
	if errors.Is(err, syscall.ENOTDIR) {
		err = fs.ErrNotExist
	}
	if err != nil {
		return object.TreeEntry{}, err
	}
	at, ok := slices.BinarySearchFunc(children, name, func(e object.TreeEntry, name string) int { return strings.Compare(e.Name, name) })
	if !ok {
		return object.TreeEntry{}, fs.ErrNotExist
	}
	return children[at], nil
}

func (f *treeFS) children(dir object.TreeEntry) ([]object.TreeEntry, error) {
	if dir.Mode == filemode.Submodule {
		return nil, errSubmodule
	}
	if dir.Mode != filemode.Dir {
		return nil, syscall.ENOTDIR
	}
	if known, ok := f.trees.Load(dir.Hash); ok {
		return known.([]object.TreeEntry), nil
	}
	entries, err := f.list(dir.Hash)
	if err != nil {
		return nil, f.note(err)
	}
	// Git sorts a folder as if its name ended in a slash; io/fs does not.
	slices.SortFunc(entries, func(a, b object.TreeEntry) int { return strings.Compare(a.Name, b.Name) })
	for i, entry := range entries {
		if entry.Name == "." || entry.Name == ".." || strings.Contains(entry.Name, "/") || (i > 0 && entry.Name == entries[i-1].Name) {
			return nil, remote.Permanentf("the folder has an invalid or repeated name, %q", entry.Name)
		}
	}
	f.trees.Store(dir.Hash, entries)
	return entries, nil
}

// lister is a store some of whose folders are not objects.
type lister interface {
	List(store.Hash) ([]object.TreeEntry, error)
}

func (f *treeFS) list(tree store.Hash) ([]object.TreeEntry, error) {
	if own, ok := f.store.(lister); ok {
		return own.List(tree)
	}
	return store.Tree(f.store, tree)
}

func (f *treeFS) content(entry object.TreeEntry) ([]byte, error) {
	switch entry.Mode {
	case filemode.Submodule:
		return nil, errSubmodule
	case filemode.Dir:
		return nil, syscall.EISDIR
	}
	blob, err := f.store.Read(entry.Hash)
	if err != nil {
		return nil, f.note(err)
	}
	if !f.AllowLFS && len(blob.Data) < maxLFSSize && bytes.HasPrefix(blob.Data, []byte(lfsStart)) {
		return nil, errLFS
	}
	return blob.Data, nil
}

func (f *treeFS) target(link object.TreeEntry) (string, error) {
	found, err := f.describe(link)
	if err != nil {
		return "", err
	}
	if found.size == 0 || found.size > maxLinkTarget {
		return "", errors.New("a symbolic link's target is empty or too long")
	}
	data, err := f.content(link)
	return string(data), err
}

func (f *treeFS) describe(entry object.TreeEntry) (info, error) {
	if modeOf(entry).IsDir() {
		return info{entry: entry}, nil
	}
	size, err := f.store.Size(entry.Hash)
	return info{entry, size}, f.note(err)
}

// note keeps a failure of the store for Err.
func (f *treeFS) note(err error) error {
	if err != nil && !remote.IsPermanent(err) {
		f.mu.Lock()
		defer f.mu.Unlock()
		if f.failure == nil {
			f.failure = err
		}
	}
	return err
}

func pathError(op, name string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: name, Err: err}
}
