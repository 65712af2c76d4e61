package reviewcmd

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/poolsync/poolsync/gitsource"
	"github.com/poolsync/poolsync/gitsource/store"
)

// checkouts opens each Git checkout, and each view of one, once. The zero value is ready.
type checkouts struct {
	mu     sync.Mutex
	byRoot map[string]*gitsource.Checkout
	views  map[view]opened
}

// view is a revision, the work tree (no revision), or the work tree merged with a revision.
type view struct {
	root, revision string
	merged         bool
}

type opened struct {
	snapshot *gitsource.Snapshot
	err      error
}

func (c *checkouts) open(p location, v view, read func(*gitsource.Checkout) (*gitsource.Snapshot, error)) (*gitsource.Snapshot, error) {
	if !p.InGit {
		return nil, store.ErrNoRepository
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byRoot == nil {
		c.byRoot, c.views = map[string]*gitsource.Checkout{}, map[view]opened{}
	}
	if c.byRoot[p.Root] == nil {
		checkout, err := gitsource.OpenCheckout(p.Root)
		if err != nil {
			return nil, err
		}
		c.byRoot[p.Root] = checkout
	}
	v.root = p.Root
	if _, known := c.views[v]; !known {
		snapshot, err := read(c.byRoot[p.Root])
		c.views[v] = opened{snapshot, err}
	}
	return c.views[v].snapshot, c.views[v].err
}

// snapshot gives a revision of the checkout around a place.
func (c *checkouts) snapshot(p location, revision string) (*gitsource.Snapshot, error) {
	return c.open(p, view{revision: revision}, func(checkout *gitsource.Checkout) (*gitsource.Snapshot, error) { return checkout.Snapshot(revision) })
}

// merged gives the work tree merged with a revision, or nil if that adds nothing.
func (c *checkouts) merged(p location, revision string, with *gitsource.Snapshot) (*gitsource.Snapshot, error) {
	return c.open(p, view{revision: revision, merged: true}, func(checkout *gitsource.Checkout) (*gitsource.Snapshot, error) { return checkout.Merged(with) })
}

// workTree gives the files around a place as an agent would read them once they are committed.
// It gives nil for a place that is not to be committed, or in a repository that no agent could read.
func (c *checkouts) workTree(p location) fs.FS {
	snapshot, err := c.open(p, view{}, (*gitsource.Checkout).WorkTree)
	if err != nil {
		return nil
	}
	if _, err := fs.Lstat(snapshot.FS, p.Dir); p.Exists && errors.Is(err, fs.ErrNotExist) {
		return nil // Git ignores it, as it would a tool's output
	}
	return snapshot.FS
}

// files is the workTree, or else the disk.
func (c *checkouts) files(p location) fs.FS {
	if tree := c.workTree(p); tree != nil {
		return tree
	}
	return os.DirFS(p.Root)
}

// failure gives a read that failed through no fault of the declarations. Nothing that was made from them then counts.
func (c *checkouts) failure() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, v := range slices.SortedFunc(maps.Keys(c.views), func(a, b view) int { return strings.Compare(a.revision, b.revision) }) {
		snapshot := c.views[v].snapshot
		if snapshot == nil || snapshot.Err() == nil {
			continue
		}
		if conflict, ok := errors.AsType[*gitsource.ConflictError](snapshot.Err()); ok {
			return fmt.Errorf("this change conflicts with %s, so there is no merge to plan: %w; merge or rebase first", v.revision, conflict)
		}
		if v.revision == "" {
			return fmt.Errorf("cannot read the checkout: %w", snapshot.Err())
		}
		return fmt.Errorf("cannot read %s: %w", v.revision, snapshot.Err())
	}
	return nil
}

func (c *checkouts) close() {
	for _, checkout := range c.byRoot {
		_ = checkout.Close() // it was only read
	}
}

// notRevision words the failure to find what a flag names.
func notRevision(flag, value string, p location, err error) error {
	switch {
	case errors.Is(err, store.ErrNoRepository):
		return fmt.Errorf("%s %s: there is no such directory, and %s is not in a Git checkout", flag, value, p.Given)
	case errors.Is(err, gitsource.ErrNotFound):
		return fmt.Errorf("%s %s: there is no such directory; %w", flag, value, err)
	}
	return fmt.Errorf("%s %s: %w", flag, value, err)
}
