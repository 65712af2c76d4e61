package store

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
)

// It stands in for go-git's stores, which cannot be read in parallel, cannot
// take thin packs and never shrink. Objects lie whole and uncompressed, so a
// read is one system call and a size is none. Only the trees of a few pinned
// commits are kept: no history.
//
// Reads are safe at any time. The methods that write need one caller at a time.

var (
	// ErrDamaged means that the file changed under us. Repair mends it.
	ErrDamaged = errors.New("the Git cache is damaged and will be fetched again")
	// ErrWrite marks a failure to write the file, such as a full disk.
	ErrWrite = errors.New("write the Git cache")
)

// Cache is an Reader.
type Cache struct {
	path string // "" for a file with no name

	mu    sync.RWMutex // guards file and index against readers
	file  *os.File
	index map[Hash]entry

	end     int64 // where the next record goes
	pins    map[string]pin
	stamp   time.Time // the file's modification time as we left it
	damaged atomic.Bool
}

// pin is a commit or tag whose whole tree is in the cache.
type pin struct {
	hash Hash
	size int64 // of all the records that it needs
}

// OpenCache takes a cache file for the remote called name that no other process
// uses. With dir "" the file is temporary, and gone however the process ends.
func OpenCache(dir, name string) (*Cache, error) {
	file, path, err := claim(dir, name)
	if err != nil {
		return nil, fmt.Errorf("open the Git cache: %w", err)
	}
	c := &Cache{path: path, file: file}
	if err := c.load(); err != nil {
		file.Close()
		return nil, err
	}
	return c, nil
}

// Close releases the file to other processes.
func (c *Cache) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.file.Close()
}

// Size implements Reader.
func (c *Cache) Size(hash Hash) (int64, error) {
	found, ok := c.find(hash)
	if !ok {
		return 0, Missing(hash)
	}
	return found.size, nil
}

func (c *Cache) find(hash Hash) (entry, bool) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	found, ok := c.index[hash]
	return found, ok
}

// Read implements Reader.
func (c *Cache) Read(hash Hash) (Object, error) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	found, ok := c.index[hash]
	switch {
	case !ok:
		return Object{}, Missing(hash)
	case found.size > MaxObjectSize:
		return Object{}, ErrTooLarge
	}
	data := make([]byte, found.size)
	_, err := c.file.ReadAt(data, found.offset+headerSize)
	if errors.Is(err, os.ErrClosed) {
		return Object{}, errors.New("the repository is closed")
	}
	if err != nil || checksum(found.kind, hash, data) != found.sum {
		c.damaged.Store(true)
		return Object{}, ErrDamaged
	}
	return Object{Hash: hash, Type: plumbing.ObjectType(found.kind), Data: data}, nil
}

// Repair drops whatever was damaged since the last write. It costs one system
// call when nothing was.
func (c *Cache) Repair() error {
	info, err := c.file.Stat()
	if err != nil {
		return fmt.Errorf("check the Git cache: %w", err)
	}
	if !c.damaged.Load() && info.Size() == c.end && info.ModTime().Equal(c.stamp) {
		return nil
	}
	return c.load()
}

// Clear empties the cache.
func (c *Cache) Clear() error {
	c.pins = map[string]pin{}
	return c.cut(int64(len(magic)))
}

// Update runs add, which stores objects, and then pins hash under name. If
// add fails, or the tree of hash is not complete (ErrMissing), the
// cache is as it was.
func (c *Cache) Update(name string, hash Hash, add func() error) error {
	mark := c.end
	err := add()
	if err == nil {
		err = c.pin(name, hash)
	}
	if err != nil {
		_ = c.cut(mark) // if even this fails, Repair will see a file of the wrong size
		return err
	}
	c.compactIfWasteful()
	return c.seal()
}

// Pinned reports whether hash is what is pinned under name.
func (c *Cache) Pinned(name string, hash Hash) bool {
	return c.pins[name].hash == hash
}

// Commits returns the commits whose whole trees are here.
func (c *Cache) Commits() []Hash {
	var commits []Hash
	for _, pinned := range c.pins {
		if commit, _, err := Peel(c, pinned.hash); err == nil {
			commits = append(commits, commit.Hash)
		}
	}
	plumbing.HashesSort(commits)
	return commits
}

// cut forgets the records from offset on.
func (c *Cache) cut(offset int64) error {
	c.mu.Lock()
	maps.DeleteFunc(c.index, func(_ Hash, e entry) bool { return e.offset >= offset })
	c.mu.Unlock()
	c.end = offset
	if err := c.file.Truncate(offset); err != nil {
		return writeError(err)
	}
	return c.seal()
}

func writeError(err error) error { return fmt.Errorf("%w: %w", ErrWrite, err) }
