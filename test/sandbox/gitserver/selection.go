package gitserver

import (
	"fmt"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"
)

// commitNode is kept between requests, so that a fetch reads only new commits.
type commitNode struct {
	hash, tree plumbing.Hash
	parents    []*commitNode
}

func (s *Server) commitNode(hash plumbing.Hash) (*commitNode, error) {
	if node, ok := s.commits[hash]; ok {
		return node, nil
	}
	commit, err := object.GetCommit(s.store, hash)
	if err != nil {
		return nil, fmt.Errorf("commit %s: %w", hash, err)
	}
	node := &commitNode{hash: hash, tree: commit.TreeHash}
	for _, parentHash := range commit.ParentHashes {
		parent, err := s.commitNode(parentHash)
		if err != nil {
			return nil, err
		}
		node.parents = append(node.parents, parent)
	}
	s.commits[hash] = node
	return node, nil
}

// packEntry is an object to send, and an earlier version of it, if any.
type packEntry struct{ hash, like plumbing.Hash }

// selection works out what a fetch lacks. It compares each commit with its
// parents, so the work goes by the size of the change and not of the tree.
type selection struct {
	server        *Server
	fetch         *fetch
	wants, common []*commitNode
	cut           map[plumbing.Hash]bool // commits whose parents are not sent
	covered       map[plumbing.Hash]bool // the client has these, or will get them
	entries       []packEntry
}

func (s *Server) newSelection(f *fetch) (*selection, error) {
	sel := &selection{server: s, fetch: f, cut: f.shallow, covered: map[plumbing.Hash]bool{}}
	for _, hash := range f.wants {
		for tag, err := object.GetTag(s.store, hash); err == nil; tag, err = object.GetTag(s.store, hash) {
			sel.add(hash, plumbing.ZeroHash)
			hash = tag.Target
		}
		commit, err := s.commitNode(hash)
		if err != nil {
			return nil, err
		}
		sel.wants = append(sel.wants, commit)
	}
	for _, hash := range f.haves {
		if commit, err := s.commitNode(hash); err == nil {
			sel.common = append(sel.common, commit)
		}
	}
	return sel, nil
}

// deepen cuts the history at the depth asked for, and gives the lines that
// tell the client where.
func (sel *selection) deepen() (lines []string) {
	sel.cut = map[plumbing.Hash]bool{}
	seen := map[*commitNode]bool{}
	level := slices.Clone(sel.wants)
	for depth := 1; len(level) > 0; depth++ {
		var next []*commitNode
		for _, commit := range level {
			if seen[commit] {
				continue
			}
			seen[commit] = true
			wasShallow := sel.fetch.shallow[commit.hash]
			if depth == sel.fetch.depth {
				sel.cut[commit.hash] = true
				if !wasShallow {
					lines = append(lines, "shallow "+commit.hash.String())
				}
				continue
			}
			if wasShallow {
				lines = append(lines, "unshallow "+commit.hash.String())
				sel.wants = append(sel.wants, commit.parents...)
			}
			next = append(next, commit.parents...)
		}
		level = next
	}
	return lines
}

func (sel *selection) objects() ([]packEntry, error) {
	for _, commit := range sel.common {
		sel.markOwned(commit)
	}
	for _, commit := range sel.wants {
		if err := sel.addCommit(commit); err != nil {
			return nil, err
		}
	}
	return sel.entries, nil
}

func (sel *selection) markOwned(commit *commitNode) {
	if sel.covered[commit.hash] {
		return
	}
	sel.covered[commit.hash] = true
	if !sel.fetch.shallow[commit.hash] {
		for _, parent := range commit.parents {
			sel.markOwned(parent)
		}
	}
}

// addCommit takes parents first: whatever a parent holds is then covered.
func (sel *selection) addCommit(commit *commitNode) error {
	if sel.covered[commit.hash] {
		return nil
	}
	bases := commit.parents
	if sel.cut[commit.hash] {
		bases = sel.common[:min(len(sel.common), 2)]
	}
	var baseTrees []plumbing.Hash
	for _, base := range bases {
		if err := sel.addCommit(base); err != nil {
			return err
		}
		baseTrees = append(baseTrees, base.tree)
	}
	sel.add(commit.hash, plumbing.ZeroHash)
	return sel.addTree(commit.tree, baseTrees)
}

func (sel *selection) addTree(hash plumbing.Hash, bases []plumbing.Hash) error {
	if sel.covered[hash] || slices.Contains(bases, hash) {
		return nil
	}
	tree, err := object.GetTree(sel.server.store, hash)
	if err != nil {
		return fmt.Errorf("tree %s: %w", hash, err)
	}
	like := plumbing.ZeroHash
	baseTrees := make([]*object.Tree, len(bases))
	for i, base := range bases {
		if baseTrees[i], err = object.GetTree(sel.server.store, base); err != nil {
			return fmt.Errorf("tree %s: %w", base, err)
		}
		like = base
	}
	sel.add(hash, like)
	for _, entry := range tree.Entries {
		if entry.Mode == filemode.Submodule || sel.covered[entry.Hash] {
			continue
		}
		before := namesakes(baseTrees, entry)
		if entry.Mode == filemode.Dir {
			if err := sel.addTree(entry.Hash, before); err != nil {
				return err
			}
		} else if !slices.Contains(before, entry.Hash) {
			sel.add(entry.Hash, plumbing.ZeroHash)
		}
	}
	return nil
}

func namesakes(trees []*object.Tree, entry object.TreeEntry) (hashes []plumbing.Hash) {
	for _, tree := range trees {
		if i, found := slices.BinarySearchFunc(tree.Entries, entry, compareEntries); found && tree.Entries[i].Mode == entry.Mode {
			hashes = append(hashes, tree.Entries[i].Hash)
		}
	}
	return hashes
}

func (sel *selection) add(hash, like plumbing.Hash) {
	if !sel.covered[hash] {
		sel.covered[hash] = true
		sel.entries = append(sel.entries, packEntry{hash, like})
	}
}
