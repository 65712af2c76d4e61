package gitsource

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"sync"

	"github.com/aymanbagabas/go-udiff"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"

	"github.com/poolsync/poolsync/gitsource/store"
)

// ErrNoMergeBase means that a shallow clone holds no commit that two others both come from.
var ErrNoMergeBase = errors.New("the clone is too shallow to hold a common ancestor")

// ConflictError is a path that both sides of a merge have changed, in ways that do not go together.
type ConflictError struct {
	Path, Reason string
}

func (e *ConflictError) Error() string { return fmt.Sprintf("%s: %s", e.Path, e.Reason) }

// Merged gives the WorkTree merged with a commit, or nil if HEAD has all of that commit already, or is unrelated to it.
// A conflict counts only if its path is read, and is then the Snapshot's Err. Renames are not
// followed: a file that one side moved and the other edited is a conflict.
func (c *Checkout) Merged(with *Snapshot) (*Snapshot, error) {
	theirs, err := store.Commit(c.repository, plumbing.NewHash(with.Commit))
	if err != nil {
		return nil, err
	}
	head, err := c.named("HEAD")
	if errors.Is(err, store.ErrMissing) {
		return nil, nil
	}
	if err != nil || head.TreeHash == theirs.TreeHash {
		return nil, err
	}
	base, err := mergeBase(c.repository, head, theirs)
	if errors.Is(err, ErrNoMergeBase) && !c.repository.Shallow() {
		return nil, nil
	}
	if err != nil || base.Hash == theirs.Hash {
		return nil, err
	}
	return c.workTree(rootOf(base), rootOf(theirs))
}

// mergeBase walks back from both commits, the newest first, to the nearest that both reach.
// go-git's own needs its storage, and fails at the end of a shallow history.
func mergeBase(objects store.Reader, a, b *object.Commit) (*object.Commit, error) {
	const fromA, fromB, behindBase = 1, 2, 4
	marks := map[store.Hash]int{a.Hash: fromA}
	marks[b.Hash] |= fromB
	var bases []*object.Commit
	queue := []*object.Commit{a, b}
	isOpen := func(commit *object.Commit) bool { return marks[commit.Hash]&behindBase == 0 }
	for slices.ContainsFunc(queue, isOpen) {
		slices.SortStableFunc(queue, func(x, y *object.Commit) int { return y.Committer.When.Compare(x.Committer.When) })
		commit := queue[0]
		queue = queue[1:]
		mark := marks[commit.Hash]
		if mark == fromA|fromB {
			bases, mark = append(bases, commit), mark|behindBase
		}
		for _, hash := range commit.ParentHashes {
			if marks[hash]&mark == mark {
				continue
			}
			marks[hash] |= mark
			parent, err := store.Commit(objects, hash)
			switch {
			case err == nil:
				queue = append(queue, parent)
			case !errors.Is(err, store.ErrMissing):
				return nil, err
			}
		}
	}
	if nearest := slices.IndexFunc(bases, isOpen); nearest >= 0 {
		return bases[nearest], nil
	}
	return nil, ErrNoMergeBase
}

func sameEntry(a, b object.TreeEntry) bool { return a.Mode == b.Mode && a.Hash == b.Hash }

// merge brings into our entries of a folder what they changed since the base.
func (w *workStore) merge(dir *workNode, ours map[string]object.TreeEntry) error {
	base, baseErr := w.entries(dir.base)
	theirs, theirsErr := w.entries(dir.theirs)
	if err := cmp.Or(baseErr, theirsErr); err != nil {
		return err
	}
	for name := range base {
		if _, kept := theirs[name]; !kept {
			theirs[name] = object.TreeEntry{}
		}
	}
	for name := range theirs {
		if sameEntry(base[name], theirs[name]) {
			continue
		}
		merged, err := w.mergeEntry(path.Join(dir.path, name), base[name], ours[name], theirs[name])
		if err != nil {
			return err
		}
		merged.Name = name
		ours[name] = merged
		if merged.Mode == filemode.Empty {
			delete(ours, name)
		}
	}
	return nil
}

func (w *workStore) mergeEntry(name string, base, ours, theirs object.TreeEntry) (object.TreeEntry, error) {
	stored := w.stored(ours)
	isFolder := func(entry object.TreeEntry) bool { return entry.Mode == filemode.Dir || entry.Mode == filemode.Empty }
	switch {
	case sameEntry(stored, base), sameEntry(stored, theirs):
		return theirs, nil
	case isFolder(base) && isFolder(ours) && isFolder(theirs):
		return w.mergeFolder(name, base, ours, theirs)
	}
	conflict := func(reason string) ([]byte, error) { return nil, &ConflictError{name, reason} }
	merged := &workNode{path: name, size: 1, read: sync.OnceValues(func() ([]byte, error) {
		if ours.Mode == filemode.Empty || theirs.Mode == filemode.Empty {
			return conflict("one side changes it, and the other removes or moves it")
		}
		var texts [3]string
		for i, entry := range []object.TreeEntry{base, ours, theirs} {
			if entry.Mode != filemode.Regular && entry.Mode != filemode.Executable {
				return conflict("the two sides add or replace it differently")
			}
			blob, err := w.Read(entry.Hash)
			if err != nil {
				return nil, err
			}
			texts[i] = string(blob.Data)
		}
		text, clean := mergeText(texts[0], texts[1], texts[2])
		if !clean {
			return conflict("both sides change the same lines")
		}
		return []byte(text), nil
	})}
	if data, err := merged.read(); err == nil {
		merged.size = int64(len(data))
	} else if ours.Mode == filemode.Dir || theirs.Mode == filemode.Dir {
		// A reader would pass over a file of this name, and miss all that the folder holds.
		return object.TreeEntry{}, err
	}
	mode := filemode.Regular
	executable := ours.Mode == filemode.Executable
	if ours.Mode == base.Mode {
		executable = theirs.Mode == filemode.Executable
	}
	if executable {
		mode = filemode.Executable
	}
	return w.add(merged, mode), nil
}

// stored gives a file's entry with the hash that Git would give it. One that cannot be read is taken to be as HEAD has it.
func (w *workStore) stored(entry object.TreeEntry) object.TreeEntry {
	n := w.node(entry.Hash)
	if n == nil || !entry.Mode.IsFile() {
		return entry
	}
	data, err := w.contents(n)
	if err != nil {
		return n.head
	}
	entry.Hash = plumbing.ComputeHash(plumbing.BlobObject, data)
	return entry
}

func (w *workStore) mergeFolder(name string, base, ours, theirs object.TreeEntry) (object.TreeEntry, error) {
	folder := workNode{path: name}
	if n := w.node(ours.Hash); n != nil {
		folder = *n
	} else if ours.Mode == filemode.Dir {
		folder.head = ours // a sparse checkout leaves it out
	}
	folder.base, folder.theirs = base, theirs
	merged := w.add(&folder, filemode.Dir)
	if ours.Mode == filemode.Dir && theirs.Mode == filemode.Dir {
		return merged, nil
	}
	// One side has removed it, and Git has no empty folders.
	left, err := w.List(merged.Hash)
	if len(left) == 0 {
		merged = object.TreeEntry{}
	}
	return merged, err
}

// mergeText applies both sides' edits. As in Git, edits that touch conflict unless they are the same.
func mergeText(base, ours, theirs string) (merged string, clean bool) {
	type sidedEdit struct {
		udiff.Edit
		side int
	}
	var all []sidedEdit
	for side, text := range []string{ours, theirs} {
		for _, edit := range udiff.Lines(base, text) {
			// A replacement may come as a removal and an insertion.
			if last := len(all) - 1; last >= 0 && all[last].side == side && all[last].End == edit.Start {
				all[last].End, all[last].New = edit.End, all[last].New+edit.New
			} else {
				all = append(all, sidedEdit{edit, side})
			}
		}
	}
	slices.SortStableFunc(all, func(a, b sidedEdit) int { return cmp.Compare(a.Start, b.Start) })
	var edits []udiff.Edit
	for _, edit := range all {
		switch last := len(edits) - 1; {
		case last < 0 || edits[last].End < edit.Start:
			edits = append(edits, edit.Edit)
		case edits[last] != edit.Edit:
			return "", false
		}
	}
	merged, err := udiff.Apply(base, edits)
	return merged, err == nil
}
