package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync/atomic"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"
)

var (
	// ErrDamaged means that the cache changed under us. Repair empties it.
	ErrDamaged = errors.New("the Git cache is damaged and will be fetched again")
	// ErrWrite marks a failure to write the cache, such as a full disk.
	ErrWrite = errors.New("write the Git cache")
)

// Cache is a Reader that holds the trees of a few pinned commits of a remote, without their history.
//
// Reads are safe at any time. The other methods need one caller at a time, who begins with Repair and ends with Settle.
type Cache struct {
	storage storage
	claim   *claim
	seal    seal
	// changed is set from the first write until Settle.
	changed bool
	damaged atomic.Bool
	// missed is set when a read finds no object. That is usual in a history, and damage under a pin.
	missed atomic.Bool
}

// OpenCache takes a folder in dir for the remote called name, which no other process uses.
// With dir "" the folder is temporary.
func OpenCache(dir, name string) (*Cache, error) {
	c := &Cache{claim: &claim{parent: dir, remote: name}}
	if err := c.takeFolder(); err != nil {
		return nil, fmt.Errorf("open the Git cache: %w", err)
	}
	c.seal = readSeal(c.claim.dir)
	return c, nil
}

func (c *Cache) takeFolder() error {
	c.storage.mu.Lock()
	defer c.storage.mu.Unlock()
	c.storage.drop()
	err := c.claim.take()
	c.storage.folder = newGitFolder(c.claim.dir, c.claim.dir)
	return err
}

// Close releases the folder to other processes.
func (c *Cache) Close() error {
	if c.isDamaged() {
		breakSeal(c.claim.dir)
	}
	return errors.Join(c.storage.Close(), c.claim.release())
}

// Size implements Reader.
func (c *Cache) Size(hash Hash) (int64, error) {
	size, err := c.storage.Size(hash)
	return size, c.noteDamage(err)
}

// Read implements Reader.
func (c *Cache) Read(hash Hash) (Object, error) {
	found, err := c.storage.Read(hash)
	return found, c.noteDamage(err)
}

func (c *Cache) noteDamage(err error) error {
	if errors.Is(err, ErrMissing) {
		c.missed.Store(true)
	}
	if !isUnreadable(err) {
		return err
	}
	c.damaged.Store(true)
	return fmt.Errorf("%w (%w)", ErrDamaged, err)
}

// isDamaged looks through the pins after a miss: the seal does not show what was deleted before Settle.
func (c *Cache) isDamaged() bool {
	if c.missed.Swap(false) {
		seen := map[Hash]bool{}
		for name := range c.seal.Pins {
			if err := c.walk(c.pinned(name), Hash{}, seen, c.require); errors.Is(err, ErrMissing) {
				c.damaged.Store(true)
			}
		}
	}
	return c.damaged.Load()
}

// Repair empties the cache if a read has failed, or if its files are not as Settle left them.
func (c *Cache) Repair() error {
	if c.isDamaged() {
		return c.Clear()
	}
	if c.changed {
		return nil
	}
	if files, _ := survey(c.claim.dir); files != c.seal.Files || !c.claim.stands() {
		return c.Clear()
	}
	return nil
}

// Clear empties the cache.
func (c *Cache) Clear() error {
	c.seal, c.changed = seal{}, true
	// If the folder was deleted, its name may be another process's by now.
	if !c.claim.stands() {
		if err := c.takeFolder(); err != nil {
			return writeError(err)
		}
	}
	c.storage.mu.Lock()
	defer c.storage.mu.Unlock()
	c.storage.drop()
	err := os.RemoveAll(objectsIn(c.claim.dir))
	c.damaged.Store(err != nil)
	return writeError(err)
}

// Put stores objects. They stay only if a pin comes to need them.
func (c *Cache) Put(objects []Object) error {
	c.changed = true
	if len(objects) >= packFrom {
		return writeError(c.putPack(objects))
	}
	for _, object := range objects {
		if _, err := c.storage.put(object); err != nil {
			return writeError(err)
		}
	}
	return nil
}

// CheckWhole fails with ErrMissing unless all of the tree of a commit or tag is here. It looks
// only at what differs from the one that is pinned under name.
func (c *Cache) CheckWhole(name string, hash Hash) error {
	var whole Hash
	if before, _, err := Peel(&c.storage, c.pinned(name)); err == nil {
		whole = before.TreeHash
	}
	return c.walk(hash, whole, map[Hash]bool{}, c.require)
}

func (c *Cache) require(file Hash) error {
	if !c.storage.has(file) {
		return Missing(file)
	}
	return nil
}

// Pin keeps the tree of a commit or tag, in place of what was pinned under that name.
func (c *Cache) Pin(name string, hash Hash) {
	if c.seal.Pins == nil {
		c.seal.Pins = map[string]string{}
	}
	c.seal.Pins[name], c.changed = hash.String(), true
}

func (c *Cache) pinned(name string) Hash { return plumbing.NewHash(c.seal.Pins[name]) }

// Pinned reports whether hash is what is pinned under name, and is still here.
func (c *Cache) Pinned(name string, hash Hash) bool {
	return c.pinned(name) == hash && c.storage.has(hash)
}

// Commits returns the commits whose whole trees are here.
func (c *Cache) Commits() []Hash {
	var commits []Hash
	for name := range c.seal.Pins {
		if commit, _, err := Peel(c, c.pinned(name)); err == nil {
			commits = append(commits, commit.Hash)
		}
	}
	plumbing.HashesSort(commits)
	return commits
}

// walk adds the objects of a commit or tag to seen, and visits the files among them. It passes
// over whatever the tree except, which may be zero, has at the same path.
func (c *Cache) walk(hash, except Hash, seen map[Hash]bool, visit func(file Hash) error) error {
	commit, tags, err := Peel(c, hash)
	if err != nil {
		return err
	}
	seen[commit.Hash] = true
	for _, tag := range tags {
		seen[tag.Hash] = true
	}
	type pair struct{ tree, except Hash }
	for pending := []pair{{commit.TreeHash, except}}; len(pending) > 0; {
		next := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		if next.tree == next.except || seen[next.tree] {
			continue
		}
		seen[next.tree] = true
		entries, err := Tree(c, next.tree)
		if err != nil {
			return err
		}
		excepted := c.entriesByName(next.except)
		for _, entry := range entries {
			other := excepted[entry.Name]
			switch {
			case entry == other || entry.Mode == filemode.Submodule:
			case entry.Mode == filemode.Dir && other.Mode == filemode.Dir:
				pending = append(pending, pair{entry.Hash, other.Hash})
			case entry.Mode == filemode.Dir:
				pending = append(pending, pair{tree: entry.Hash})
			case !seen[entry.Hash]:
				seen[entry.Hash] = true
				if err := visit(entry.Hash); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// entriesByName gives none for a tree that is zero or cannot be read.
func (c *Cache) entriesByName(tree Hash) map[string]object.TreeEntry {
	if tree.IsZero() {
		return nil
	}
	entries, _ := Tree(c, tree)
	byName := make(map[string]object.TreeEntry, len(entries))
	for _, entry := range entries {
		byName[entry.Name] = entry
	}
	return byName
}

// Settle removes what no pin needs, if that has become worth the work, and notes how the files stand.
// If it finds a pin damaged, the next Repair empties the cache.
func (c *Cache) Settle() {
	c.storage.mu.Lock()
	c.storage.drop() // so what is held in memory does not grow from one commit to the next
	c.storage.mu.Unlock()
	if !c.changed {
		return
	}
	c.changed = false
	// If the folder was deleted, what is there now may be another process's.
	if !c.claim.stands() {
		return
	}
	files, size := survey(c.claim.dir)
	if size > c.seal.Swept+c.seal.Swept/wasteRatio {
		if err := c.sweep(); errors.Is(err, ErrMissing) {
			c.damaged.Store(true)
		}
		files, c.seal.Swept = survey(c.claim.dir)
	}
	c.seal.Files = files
	c.seal.write(c.claim.dir)
}

// writeError marks a failure of the disk. It leaves any other error, and nil, as it is.
func writeError(err error) error {
	if errors.As(err, new(*fs.PathError)) || errors.As(err, new(*os.LinkError)) {
		return fmt.Errorf("%w: %w", ErrWrite, err)
	}
	return err
}
