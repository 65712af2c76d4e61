package gitserver

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"
)

// Change is a commit to make.
type Change struct {
	// Branch is Main if empty. It is made if it does not exist.
	Branch  string
	Message string
	// Files and Symlinks are by slash path.
	Files, Symlinks map[string]string
	// Removed names files or whole folders. They go before Files are written.
	Removed []string
	// Orphan starts from nothing and replaces the branch, as a force push does.
	Orphan bool
}

// Push commits files to Main, and gives the commit's hash.
func (s *Server) Push(files map[string]string, removed ...string) string {
	return s.Commit(Change{Files: files, Removed: removed})
}

// Commit makes a commit, and gives its hash. It panics on a path such as "../a".
func (s *Server) Commit(c Change) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	branch := plumbing.NewBranchReferenceName(cmp.Or(c.Branch, Main))
	author := object.Signature{Name: "admin", Email: "admin@example.com", When: time.Now()}
	commit := &object.Commit{Author: author, Committer: author, Message: cmp.Or(c.Message, "Change the configuration") + "\n"}
	if tip := s.tip(branch); !tip.IsZero() && !c.Orphan {
		commit.ParentHashes = []plumbing.Hash{tip}
		commit.TreeHash = must(object.GetCommit(s.store, tip)).TreeHash
	}

	removals, writes := edits{}, edits{}
	for _, path := range c.Removed {
		removals[path] = object.TreeEntry{}
	}
	for path, contents := range c.Files {
		writes[path] = object.TreeEntry{Mode: filemode.Regular, Hash: s.writeBlob(contents)}
	}
	for path, target := range c.Symlinks {
		writes[path] = object.TreeEntry{Mode: filemode.Symlink, Hash: s.writeBlob(target)}
	}
	commit.TreeHash = s.editTree(s.editTree(commit.TreeHash, removals), writes)
	if commit.TreeHash.IsZero() {
		commit.TreeHash = s.writeObject(&object.Tree{})
	}
	hash := s.writeObject(commit)
	check(s.store.SetReference(plumbing.NewHashReference(branch, hash)))
	return hash.String()
}

// ForcePush points a branch at a commit, whatever it pointed at before.
func (s *Server) ForcePush(branch, commit string) {
	s.setRef(plumbing.NewBranchReferenceName(branch), commit)
}

// Tag points a lightweight tag at a commit.
func (s *Server) Tag(name, commit string) { s.setRef(plumbing.NewTagReferenceName(name), commit) }

func (s *Server) setRef(name plumbing.ReferenceName, commit string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	check(s.updateRef(name, s.tip(name), plumbing.NewHash(commit)))
}

// DeleteBranch removes a branch.
func (s *Server) DeleteBranch(branch string) { s.ForcePush(branch, plumbing.ZeroHash.String()) }

// edits holds new entries by path. A zero entry removes the path.
type edits map[string]object.TreeEntry

// editTree takes and gives the zero hash for an empty tree.
func (s *Server) editTree(hash plumbing.Hash, changes edits) plumbing.Hash {
	entries := map[string]object.TreeEntry{}
	if !hash.IsZero() {
		for _, entry := range must(object.GetTree(s.store, hash)).Entries {
			entries[entry.Name] = entry
		}
	}
	folders := map[string]edits{}
	for path, entry := range changes {
		if !fs.ValidPath(path) || path == "." {
			check(fmt.Errorf("%q is not a path inside a repository", path))
		}
		name, rest, nested := strings.Cut(path, "/")
		if !nested {
			entry.Name = name
			entries[name] = entry
			continue
		}
		if folders[name] == nil {
			folders[name] = edits{}
		}
		folders[name][rest] = entry
	}
	for name, inside := range folders {
		before := plumbing.ZeroHash
		if entries[name].Mode == filemode.Dir {
			before = entries[name].Hash
		}
		entries[name] = object.TreeEntry{Name: name, Mode: filemode.Dir, Hash: s.editTree(before, inside)}
	}
	maps.DeleteFunc(entries, func(_ string, entry object.TreeEntry) bool { return entry.Hash.IsZero() })
	if len(entries) == 0 {
		return plumbing.ZeroHash
	}
	return s.writeObject(&object.Tree{Entries: slices.SortedFunc(maps.Values(entries), compareEntries)})
}

// compareEntries gives Git's order, in which a folder's name ends in a slash.
func compareEntries(a, b object.TreeEntry) int {
	key := func(entry object.TreeEntry) string {
		if entry.Mode == filemode.Dir {
			return entry.Name + "/"
		}
		return entry.Name
	}
	return strings.Compare(key(a), key(b))
}

func (s *Server) writeBlob(contents string) plumbing.Hash {
	blob := &plumbing.MemoryObject{}
	blob.SetType(plumbing.BlobObject)
	must(blob.Write([]byte(contents)))
	return must(s.store.SetEncodedObject(blob))
}

func (s *Server) writeObject(o object.Object) plumbing.Hash {
	encoded := &plumbing.MemoryObject{}
	check(o.Encode(encoded))
	return must(s.store.SetEncodedObject(encoded))
}
