package gitsource

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"

	"github.com/poolsync/poolsync/gitsource/remote"
	"github.com/poolsync/poolsync/gitsource/store"
)

var (
	revisionSyntax = regexp.MustCompile(`^([^~^:{}]+)((?:[~^][0-9]{0,9})*)(?:\^\{(?:commit)?\})?$`)
	ancestorStep   = regexp.MustCompile(`[~^][0-9]*`)
	hashPrefix     = regexp.MustCompile(`^[0-9a-fA-F]{4,40}$`)
)

// Checkout is a clone on this machine, which is only read. It is safe for concurrent use.
type Checkout struct {
	// Root is the absolute path of the work tree.
	Root string

	repository *store.Local
}

// OpenCheckout opens the repository around dir, which may be in a linked work
// tree or a submodule. If there is none, the error is store.ErrNoRepository.
func OpenCheckout(dir string) (*Checkout, error) {
	repository, err := store.DiscoverLocal(dir)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", dir, err)
	}
	return &Checkout{Root: repository.Root, repository: repository}, nil
}

// HasRemote says that it was cloned, or is set up to fetch.
func (c *Checkout) HasRemote() bool { return c.repository.HasRemote }

// Close releases the files that Snapshots opened.
func (c *Checkout) Close() error { return c.repository.Close() }

// Snapshot returns the commit that revision names: HEAD, FETCH_HEAD, a branch, a tag or a
// hash, and then any of ~N and ^N. A name that exists only on origin means
// that branch, since a CI job's clone has no branches of its own. If there is
// no such commit, the error is ErrNotFound.
func (c *Checkout) Snapshot(revision string) (*Snapshot, error) {
	commit, err := c.resolve(revision)
	if errors.Is(err, store.ErrMissing) {
		advice := "check the name, or run `git fetch`"
		if c.repository.Shallow() {
			advice = "the clone is shallow, so fetch the full history"
		}
		return nil, fmt.Errorf("revision %q was %w in %s: %s", revision, ErrNotFound, c.Root, advice)
	}
	if err != nil {
		return nil, fmt.Errorf("revision %q: %w", revision, err)
	}
	return newSnapshot(c.repository, commit), nil
}

func (c *Checkout) resolve(revision string) (*object.Commit, error) {
	parts := revisionSyntax.FindStringSubmatch(revision)
	if parts == nil {
		return nil, fmt.Errorf("%w: give a branch, a tag or a hash, with ~N or ^N at most", ErrNotFound)
	}
	commit, err := c.named(parts[1])
	for _, step := range ancestorStep.FindAllString(parts[2], -1) {
		number, missing := strconv.Atoi(step[1:])
		if missing != nil {
			number = 1
		}
		generations, parent := number, 1
		if step[0] == '^' {
			generations, parent = min(number, 1), number
		}
		for ; generations > 0 && err == nil; generations-- {
			if parent > len(commit.ParentHashes) {
				return nil, fmt.Errorf("%w: commit %.12s has no such parent", ErrNotFound, commit.Hash)
			}
			commit, err = store.Commit(c.repository, commit.ParentHashes[parent-1])
		}
	}
	return commit, err
}

// named looks a name up in Git's order.
func (c *Checkout) named(name string) (*object.Commit, error) {
	if name == "@" {
		name = "HEAD"
	}
	if name == "FETCH_HEAD" || name == "ORIG_HEAD" || name == "MERGE_HEAD" {
		hash, noted := c.repository.Noted(name)
		if !noted {
			return nil, store.ErrMissing
		}
		commit, _, err := store.Peel(c.repository, hash)
		return commit, err
	}
	all, err := c.repository.Refs()
	if err != nil {
		return nil, err
	}
	for _, rule := range []string{"%s", "refs/%s", "refs/tags/%s", "refs/heads/%s", "refs/remotes/%s", "refs/remotes/%s/HEAD", "refs/remotes/origin/%s"} {
		if hash, ok := all[fmt.Sprintf(rule, name)]; ok && !plumbing.IsHash(name) {
			commit, _, err := store.Peel(c.repository, hash)
			return commit, err
		}
	}
	if !hashPrefix.MatchString(name) {
		return nil, store.ErrMissing
	}
	return c.byHash(strings.ToLower(name))
}

func (c *Checkout) byHash(prefix string) (*object.Commit, error) {
	candidates, err := c.repository.WithPrefix(prefix)
	if err != nil {
		return nil, err
	}
	var found *object.Commit
	for _, hash := range candidates {
		commit, _, err := store.Peel(c.repository, hash)
		switch {
		case remote.IsPermanent(err): // a file or a folder
		case err != nil:
			return nil, err
		case found != nil && found.Hash != commit.Hash:
			return nil, remote.Permanentf("several commits start with %s: give more digits", prefix)
		default:
			found = commit
		}
	}
	if found == nil {
		return nil, store.ErrMissing
	}
	return found, nil
}
