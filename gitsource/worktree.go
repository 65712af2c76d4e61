package gitsource

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"

	"github.com/poolsync/poolsync/gitsource/remote"
	"github.com/poolsync/poolsync/gitsource/store"
)

// WorkTree gives the commit that `git add -A` would make, and so what an agent would read: with the
// line ends that Git stores, without what it ignores, and with what a sparse checkout leaves out.
// Submodules and LFS files fail as in any Snapshot. It has no Commit or Tree.
func (c *Checkout) WorkTree() (*Snapshot, error) {
	return c.workTree(object.TreeEntry{}, object.TreeEntry{})
}

func (c *Checkout) workTree(base, theirs object.TreeEntry) (*Snapshot, error) {
	var head object.TreeEntry
	switch commit, err := c.named("HEAD"); {
	case err == nil:
		head = rootOf(commit)
	case !errors.Is(err, store.ErrMissing): // else there is no commit yet
		return nil, err
	}
	settings, err := c.repository.WorkSettings()
	if err != nil {
		return nil, err
	}
	w := &workStore{Reader: c.repository, root: c.Root, settings: settings}
	root := w.add(&workNode{path: ".", onDisk: true, head: head, base: base, theirs: theirs, rules: rootRules(settings)}, filemode.Dir)
	return &Snapshot{FS: newTreeFS(w, root.Hash)}, nil
}

func rootOf(commit *object.Commit) object.TreeEntry {
	return object.TreeEntry{Mode: filemode.Dir, Hash: commit.TreeHash}
}

// workStore lets a treeFS read a work tree. Its files and folders get made-up hashes, so that
// nothing is read before it is asked for; any other hash is the repository's.
type workStore struct {
	store.Reader
	root     string
	settings store.WorkSettings
	nodes    sync.Map // store.Hash to *workNode
}

// workNode is a file or folder that is not simply an object of the repository.
type workNode struct {
	path   string
	mode   filemode.FileMode
	onDisk bool
	size   int64
	// head is what HEAD has at the path. base and theirs are set where a merge has yet to bring in a change.
	head, base, theirs object.TreeEntry
	// rules are those of the folders above.
	rules rules
	// read, if set, gives the contents in place of the disk.
	read func() ([]byte, error)
}

func (w *workStore) add(n *workNode, mode filemode.FileMode) object.TreeEntry {
	// A path's merged form has a hash of its own, or a reader who lists the folder above would undo another's merge.
	identity := fmt.Appendf(nil, "%q %t %s %s", n.path, n.read != nil, n.base.Hash, n.theirs.Hash)
	// No object has this type, so no object has this hash.
	hash := plumbing.ComputeHash(plumbing.InvalidObject, identity)
	n.mode = mode
	w.nodes.Store(hash, n)
	return object.TreeEntry{Name: path.Base(n.path), Mode: mode, Hash: hash}
}

func (w *workStore) node(hash store.Hash) *workNode {
	found, _ := w.nodes.Load(hash)
	n, _ := found.(*workNode)
	return n
}

func (w *workStore) onDisk(name string) string {
	return filepath.Join(w.root, filepath.FromSlash(name))
}

// Size implements store.Reader.
func (w *workStore) Size(hash store.Hash) (int64, error) {
	n := w.node(hash)
	if n == nil {
		return w.Reader.Size(hash)
	}
	mayConvert := w.settings.AutoCRLF || len(n.rules.attributes)+len(n.rules.overrides) > 0
	if mayConvert {
		// A file that cannot be read fails whoever reads it, and not all who list its folder.
		if data, err := w.contents(n); err == nil {
			return int64(len(data)), nil
		}
	}
	return n.size, nil
}

// Read implements store.Reader.
func (w *workStore) Read(hash store.Hash) (store.Object, error) {
	n := w.node(hash)
	if n == nil {
		return w.Reader.Read(hash)
	}
	data, err := w.contents(n)
	return store.Object{Hash: hash, Type: plumbing.BlobObject, Data: data}, err
}

func (w *workStore) contents(n *workNode) ([]byte, error) {
	if n.read != nil {
		return n.read()
	}
	if n.size > store.MaxObjectSize {
		return nil, store.ErrTooLarge
	}
	if n.mode == filemode.Symlink {
		if target, err := os.Readlink(w.onDisk(n.path)); err == nil {
			return []byte(filepath.ToSlash(target)), nil
		}
		// Without support for links, Git checks one out as a file that holds its target.
	}
	data, err := os.ReadFile(w.onDisk(n.path))
	if err != nil {
		return nil, unreadable(err)
	}
	return w.asStored(n, data)
}

// unreadable makes a failure of the disk the fault of that one path, which the reader then names.
func unreadable(err error) error {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = failure.Err
	}
	return remote.Permanentf("%w", err)
}

// entries gives a folder's entries by name, or none if the entry is no folder.
func (w *workStore) entries(dir object.TreeEntry) (map[string]object.TreeEntry, error) {
	byName := map[string]object.TreeEntry{}
	if dir.Mode != filemode.Dir {
		return byName, nil
	}
	list, err := store.Tree(w.Reader, dir.Hash)
	for _, entry := range list {
		byName[entry.Name] = entry
	}
	return byName, err
}

// List implements lister.
func (w *workStore) List(hash store.Hash) ([]object.TreeEntry, error) {
	dir := w.node(hash)
	if dir == nil {
		return store.Tree(w.Reader, hash)
	}
	ours, err := w.ours(dir)
	if err == nil && !sameEntry(dir.base, dir.theirs) {
		err = w.merge(dir, ours)
	}
	return slices.Collect(maps.Values(ours)), err
}

// ours lists a folder as it would be committed.
func (w *workStore) ours(dir *workNode) (map[string]object.TreeEntry, error) {
	committed, err := w.entries(dir.head)
	if err != nil {
		return nil, err
	}
	var present []fs.DirEntry
	if dir.onDisk {
		if present, err = os.ReadDir(w.onDisk(dir.path)); err != nil {
			return nil, unreadable(err)
		}
	}
	inForce := dir.rules.within(w.onDisk(dir.path), dir.path, present)
	ours := map[string]object.TreeEntry{}
	for _, found := range present {
		head, tracked := committed[found.Name()]
		delete(committed, found.Name())
		n := &workNode{path: path.Join(dir.path, found.Name()), onDisk: true, head: head, rules: inForce}
		if found.Name() == ".git" || (!tracked && inForce.ignores(n.path, found.IsDir())) {
			continue
		}
		if entry := w.fromDisk(n, found); entry.Mode != filemode.Empty {
			ours[found.Name()] = entry
		}
	}
	for name, head := range committed {
		// A folder that is not on disk and has a head is left out whole.
		if !dir.onDisk || w.settings.Sparse[path.Join(dir.path, name)] {
			ours[name] = head
		}
	}
	return ours, nil
}

// fromDisk gives the entry of what a folder on disk holds. It has no mode if Git cannot store it.
func (w *workStore) fromDisk(n *workNode, found fs.DirEntry) object.TreeEntry {
	if found.IsDir() {
		if n.head.Mode == filemode.Submodule {
			return n.head
		}
		if _, err := os.Lstat(filepath.Join(w.onDisk(n.path), ".git")); err == nil && n.head.Mode != filemode.Dir {
			return w.add(n, filemode.Submodule)
		}
		return w.add(n, filemode.Dir)
	}
	info, err := found.Info()
	if err != nil {
		return object.TreeEntry{}
	}
	n.size = info.Size()
	linkAsText := n.head.Mode == filemode.Symlink && !w.settings.Symlinks
	executable := info.Mode()&0o100 != 0
	if !w.settings.FileMode {
		executable = n.head.Mode == filemode.Executable
	}
	switch {
	case info.Mode()&fs.ModeSymlink != 0, linkAsText:
		return w.add(n, filemode.Symlink)
	case !info.Mode().IsRegular():
		return object.TreeEntry{}
	case executable:
		return w.add(n, filemode.Executable)
	}
	return w.add(n, filemode.Regular)
}
