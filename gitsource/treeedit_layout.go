package gitsource

import (
	"maps"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"

	"github.com/poolsync/poolsync/gitsource/remote"
	"github.com/poolsync/poolsync/gitsource/store"
)

// folder is a tree that is not written yet.
type folder struct {
	entries map[string]object.TreeEntry // files, and other clusters' folders
	folders map[string]*folder
}

func newFolder() *folder {
	return &folder{entries: map[string]object.TreeEntry{}, folders: map[string]*folder{}}
}

// place reports false if the path, or a folder on the way to it, is taken.
func (f *folder) place(name string, mode filemode.FileMode, hash store.Hash) bool {
	first, rest, nested := strings.Cut(name, "/")
	if _, taken := f.entries[first]; taken || (!nested && f.folders[first] != nil) {
		return false
	}
	if !nested {
		f.entries[first] = object.TreeEntry{Name: first, Mode: mode, Hash: hash}
		return true
	}
	if f.folders[first] == nil {
		f.folders[first] = newFolder()
	}
	return f.folders[first].place(rest, mode, hash)
}

// layOut arranges the files and the other clusters' folders.
func (e *treeEdit) layOut(files map[string][]byte) (*folder, error) {
	top := newFolder()
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if err := checkTreePath(name); err != nil {
			return nil, err
		}
		if !top.place(name, filemode.Regular, e.add(store.NewObject(plumbing.BlobObject, files[name]))) {
			return nil, remote.Permanentf("%q cannot be written: one of its folders is also a file", name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(e.others)) {
		if !top.place(name, filemode.Dir, e.others[name]) {
			return nil, remote.Permanentf("%q holds another cluster's %s, and this cluster writes there too: move one of the two", path.Join(e.dir, name), marker)
		}
	}
	return top, nil
}

// checkTreePath refuses what go-git would write and Git would not check out.
func checkTreePath(name string) error {
	for step := range strings.SplitSeq(name, "/") {
		if step == "" || step == "." || step == ".." || strings.ContainsRune(step, 0) || isGitFolder(step) {
			return remote.Permanentf("%q is not a path that Git can store", name)
		}
	}
	return nil
}

// isGitFolder knows the spellings that mean ".git" on macOS or Windows.
func isGitFolder(name string) bool {
	name = strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Cf, r) {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
	for part := range strings.SplitSeq(name, `\`) {
		part, _, _ = strings.Cut(part, ":")
		part = strings.TrimRight(part, ". ")
		if part == ".git" || part == "git~1" {
			return true
		}
	}
	return false
}
