package store

import (
	"bufio"
	"cmp"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/go-git/go-git/v5/plumbing/filemode"
)

const (
	// wasteRatio is how many live bytes excuse one dead byte. So the file's size
	// follows what is pinned, and rewrites cost in proportion to what is fetched.
	wasteRatio = 16
	// nextSuffix names the file being compacted into.
	nextSuffix = ".next"
)

func (c *Cache) pin(name string, hash Hash) error {
	needed := map[Hash]entry{}
	if err := c.collect(hash, needed); err != nil {
		return err
	}
	p := pin{hash: hash}
	for _, e := range needed {
		p.size += e.length()
	}
	return c.appendPin(name, p)
}

// collect adds the records of a commit's or tag's whole tree to needed.
func (c *Cache) collect(hash Hash, needed map[Hash]entry) error {
	commit, tags, err := Peel(c, hash)
	if err != nil {
		return err
	}
	// Only this goroutine writes the index, so it may read it without the lock.
	for _, tag := range tags {
		needed[tag.Hash] = c.index[tag.Hash]
	}
	needed[commit.Hash] = c.index[commit.Hash]
	for trees := []Hash{commit.TreeHash}; len(trees) > 0; {
		tree := trees[len(trees)-1]
		trees = trees[:len(trees)-1]
		if _, seen := needed[tree]; seen {
			continue
		}
		entries, err := Tree(c, tree)
		if err != nil {
			return err
		}
		needed[tree] = c.index[tree]
		for _, child := range entries {
			switch child.Mode {
			case filemode.Dir:
				trees = append(trees, child.Hash)
			case filemode.Submodule:
			default:
				blob, ok := c.index[child.Hash]
				if !ok {
					return Missing(child.Hash)
				}
				needed[child.Hash] = blob
			}
		}
	}
	return nil
}

// compactIfWasteful keeps the file close to what the pins need. A failure
// leaves the old file in use, and the next update tries again.
func (c *Cache) compactIfWasteful() {
	live := int64(len(magic))
	for name, p := range c.pins {
		live += p.size + headerSize + int64(len(p.data(name)))
	}
	if c.end-live <= live/wasteRatio {
		return
	}
	next, err := c.successor()
	if err != nil {
		return
	}
	err = c.copyPinned(next)
	if err == nil && next.path != "" {
		err = os.Rename(next.path+nextSuffix, next.path)
	}
	if err != nil {
		next.file.Close()
		if next.path != "" {
			_ = os.Remove(next.path + nextSuffix)
		}
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.file.Close()
	c.path, c.file, c.index, c.end = next.path, next.file, next.index, next.end
}

// successor makes an empty cache to take this one's place.
func (c *Cache) successor() (next *Cache, err error) {
	next = &Cache{path: c.path, index: map[Hash]entry{}, pins: map[string]pin{}}
	if c.path == "" {
		next.file, err = anonymousFile()
		return next, err
	}
	if !isAt(c.file, c.path) {
		// Our file was deleted, and its name may be another process's by now.
		if err := os.MkdirAll(filepath.Dir(c.path), 0o700); err != nil {
			return nil, err
		}
		placeholder, err := openLocked(c.path)
		if err != nil {
			next.path = ""
			next.file, err = anonymousFile()
			return next, err
		}
		defer placeholder.Close()
	}
	next.file, err = openLocked(c.path + nextSuffix)
	return next, err
}

func (c *Cache) copyPinned(next *Cache) error {
	needed := map[Hash]entry{}
	for _, p := range c.pins {
		if err := c.collect(p.hash, needed); err != nil {
			return err
		}
	}
	inFileOrder := slices.SortedFunc(maps.Keys(needed), func(a, b Hash) int {
		return cmp.Compare(needed[a].offset, needed[b].offset)
	})
	if err := next.file.Truncate(0); err != nil {
		return err
	}
	out := bufio.NewWriterSize(io.NewOffsetWriter(next.file, 0), 256<<10)
	_, _ = out.WriteString(magic) // Flush reports the error
	next.end = int64(len(magic))
	for _, hash := range inFileOrder {
		e := needed[hash]
		if _, err := io.CopyN(out, io.NewSectionReader(c.file, e.offset, e.length()), e.length()); err != nil {
			return err
		}
		e.offset = next.end
		next.index[hash] = e
		next.end += e.length()
	}
	if err := out.Flush(); err != nil {
		return err
	}
	for name, p := range c.pins {
		if err := next.appendPin(name, p); err != nil {
			return err
		}
	}
	return nil
}
