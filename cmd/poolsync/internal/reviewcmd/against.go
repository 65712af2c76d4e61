package reviewcmd

import (
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/poolsync/poolsync/cmd/poolsync/internal/cli"
	"github.com/poolsync/poolsync/gitsource"
	"github.com/poolsync/poolsync/internal/decl"
)

// furthestBack bounds the search for a revision without errors.
const furthestBack = 20

// oldSide is what a directory is compared with.
type oldSide struct {
	// load gives nil if the directory does not exist on that side.
	load    func() *decl.Declarations
	earlier iter.Seq2[string, *decl.Declarations]
	// beside names the folders beside it. It is nil unless the old side mirrors the new.
	beside func() []string
	// merged, if set, holds the new side: the work tree with what the old side has gained since they parted.
	merged fs.FS
	// unmerged is set if the clone is too shallow to tell what that is.
	unmerged bool
}

// against finds the old side of a place.
func (in *inputs) against(value string, p location) (oldSide, error) {
	if value == standardInput && (in.several || p.Given == standardInput) {
		return oldSide{}, cli.Usagef("standard input can be only one side of one directory")
	}
	if value == standardInput || in.namesPath(value, p) {
		in.proposeTo(value, p, func() (fs.FS, string) {
			if at, err := new(locationFinder).Find(value); err == nil && at.Exists {
				return in.files(at), at.Dir
			}
			return nil, ""
		})
		counterpart, mirrored, err := in.counterpart(value, p)
		if err == nil && !mirrored {
			err = mustExist(p)
		}
		if err != nil {
			return oldSide{}, err
		}
		old, err := in.locate(counterpart)
		side := oldSide{load: func() *decl.Declarations { return in.resolveAndLoad(in.ofMerged, in.files(old), old) }}
		if mirrored {
			side.beside = func() []string { return folders(os.DirFS(filepath.Dir(old.Path())), ".") }
		}
		return side, err
	}
	if p.Given == standardInput {
		return oldSide{}, fmt.Errorf("--against %s: there is no such file or directory, and standard input has no earlier revision", value)
	}
	snapshot, err := in.snapshot(p, value)
	if err != nil {
		return oldSide{}, notRevision("--against", value, p, err)
	}
	in.proposeTo(value, p, func() (fs.FS, string) { return snapshot.FS, "." })
	earlier := func(yield func(string, *decl.Declarations) bool) {
		for back := 1; back <= furthestBack; back++ {
			parent, err := in.snapshot(p, fmt.Sprintf("%s~%d", snapshot.Commit, back))
			if err != nil || !yield("commit "+parent.Commit[:7], in.resolveAndLoad(in.ofMerged, parent.FS, p)) {
				return
			}
		}
	}
	side := oldSide{
		load: func() *decl.Declarations { return in.resolveAndLoad(in.ofMerged, snapshot.FS, p) }, earlier: earlier,
		beside: func() []string { return folders(snapshot.FS, path.Dir(p.Dir)) },
	}
	if in.workTree(p) == nil {
		return side, nil
	}
	switch merged, err := in.merged(p, value, snapshot); {
	case errors.Is(err, gitsource.ErrNoMergeBase):
		side.unmerged = true
	case err != nil:
		return side, fmt.Errorf("--against %s: %w", value, err)
	case merged != nil:
		side.merged = merged.FS
	}
	return side, nil
}

// namesPath says whether --against means a path. One that exists beats a revision of the same name, but not
// a remote's branch: a pull request could add the folder origin/main, and so choose what it is compared with.
func (in *inputs) namesPath(value string, p location) bool {
	if _, err := os.Stat(value); err != nil {
		return false
	}
	_, err := in.snapshot(p, remoteBranches+strings.TrimPrefix(value, remoteBranches))
	return err != nil
}

// counterpart gives a place's path in an old copy. The copy mirrors the current
// directory or the checkout; for one place it may also be that place itself.
func (in *inputs) counterpart(old string, p location) (counterpart string, mirrored bool, err error) {
	if old == standardInput || p.Given == standardInput {
		return old, false, nil
	}
	var dirs []string
	if here, inside := underHere(p); inside {
		dirs = append(dirs, here)
	}
	if p.InGit {
		dirs = append(dirs, p.Dir)
	}
	exists := func(dir string) bool {
		_, err := os.Lstat(filepath.Join(old, dir))
		return err == nil
	}
	for _, dir := range dirs {
		if dir != "." && exists(dir) {
			return filepath.Join(old, dir), true, nil
		}
	}
	// The directory is new, or lies outside: only its neighbours can tell that the copy is a mirror.
	for _, dir := range dirs {
		hasParent := path.Dir(dir) != "." && exists(path.Dir(dir))
		isCheckout := dir == p.Dir && dir != "." && exists(".git")
		if hasParent || isCheckout || in.several {
			return filepath.Join(old, dir), true, nil
		}
	}
	if in.several {
		return "", false, cli.Usagef("with several directories, --against %s must be an old copy of the current directory, and %s must lie in it", old, p.Given)
	}
	return old, false, nil
}
