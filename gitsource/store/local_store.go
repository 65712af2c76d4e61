package store

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/objfile"
)

// maxObjectDirs bounds the chain of alternates, which may loop.
const maxObjectDirs = 16

// emptyTree is known to Git without being stored.
var emptyTree = NewObject(plumbing.TreeObject, nil)

// store reads loose and packed objects.
type store struct {
	dirs []string // the repository's own, then its alternates

	mu    sync.RWMutex // held for reading while a pack is in use
	packs map[string]*pack
}

func newStore(dir string) *store {
	s := &store{dirs: []string{dir}}
	for i := 0; i < len(s.dirs) && len(s.dirs) < maxObjectDirs; i++ {
		list, _ := os.ReadFile(filepath.Join(s.dirs[i], "info", "alternates"))
		for line := range strings.Lines(string(list)) {
			line = strings.TrimSpace(line)
			if line != "" && line[0] != '#' {
				s.dirs = append(s.dirs, relativeTo(s.dirs[i], line))
			}
		}
	}
	return s
}

// Size implements Reader.
func (s *store) Size(hash Hash) (size int64, err error) {
	err = s.locate(hash, func(p *pack, offset int64) (err error) {
		size, err = p.size(offset)
		return err
	}, func(_ plumbing.ObjectType, length int64, _ io.Reader) error {
		size = length
		return nil
	})
	return size, err
}

// Read implements Reader.
func (s *store) Read(hash Hash) (Object, error) {
	if hash == emptyTree.Hash {
		return emptyTree, nil
	}
	object := Object{Hash: hash}
	err := s.locate(hash, func(p *pack, offset int64) (err error) {
		object.Type, object.Data, err = p.read(offset)
		return err
	}, func(kind plumbing.ObjectType, size int64, content io.Reader) error {
		if size < 0 || size > MaxObjectSize {
			return ErrTooLarge
		}
		object.Type, object.Data = kind, make([]byte, size)
		_, err := io.ReadFull(content, object.Data)
		return err
	})
	return object, err
}

// Close closes the packs.
func (s *store) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range s.packs {
		p.file.Close()
	}
	s.packs = nil
	return nil
}

type (
	usePacked func(p *pack, offset int64) error
	useLoose  func(kind plumbing.ObjectType, size int64, content io.Reader) error
)

// locate looks in Git's order, which finds an object even while it is being
// repacked: known packs, loose files, and then packs that are new.
func (s *store) locate(hash Hash, packed usePacked, loose useLoose) error {
	found, err := s.inPacks(hash, packed)
	if !found {
		found, err = s.inLoose(hash, loose)
	}
	if !found {
		if err := s.rescan(); err != nil {
			return err
		}
		found, err = s.inPacks(hash, packed)
	}
	switch {
	case !found && s.partial():
		return fmt.Errorf("%w; this is a partial clone, so clone it again without a filter", Missing(hash))
	case !found:
		return Missing(hash)
	case err != nil && !errors.Is(err, ErrTooLarge):
		return fmt.Errorf("read object %s: %w", hash, err)
	}
	return err
}

// partial reports whether Git would download missing objects when it needs them.
func (s *store) partial() bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for stem := range s.packs {
		if exists(stem + ".promisor") {
			return true
		}
	}
	return false
}

func (s *store) inPacks(hash Hash, use usePacked) (bool, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, p := range s.packs {
		if offset, ok := p.find(hash); ok {
			return true, use(p, offset)
		}
	}
	return false, nil
}

func (s *store) inLoose(hash Hash, use useLoose) (bool, error) {
	for _, dir := range s.dirs {
		file, err := os.Open(loosePath(dir, hash))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return true, err
		}
		return true, readLoose(file, use)
	}
	return false, nil
}

func readLoose(file *os.File, use useLoose) error {
	defer file.Close()
	content, err := objfile.NewReader(bufio.NewReader(file))
	if err != nil {
		return err
	}
	defer content.Close()
	kind, size, err := content.Header()
	if err != nil {
		return err
	}
	return use(kind, size, content)
}

func loosePath(dir string, hash Hash) string {
	name := hash.String()
	return filepath.Join(dir, name[:2], name[2:])
}

// rescan opens the packs that are new and closes those that are gone.
func (s *store) rescan() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	current := map[string]*pack{}
	var failure error
	for _, dir := range s.dirs {
		entries, _ := os.ReadDir(filepath.Join(dir, "pack"))
		for _, entry := range entries {
			// Git writes the index last, so a pack that has one is whole.
			name, ok := strings.CutSuffix(entry.Name(), ".idx")
			path := filepath.Join(dir, "pack", name)
			if !ok || strings.HasPrefix(name, ".") || current[path] != nil {
				continue
			}
			if known := s.packs[path]; known != nil {
				current[path] = known
				delete(s.packs, path)
			} else if opened, err := openPack(path); err == nil {
				current[path] = opened
			} else if !errors.Is(err, fs.ErrNotExist) {
				failure = fmt.Errorf("open %s.pack: %w", path, err)
			}
		}
	}
	for _, gone := range s.packs {
		gone.file.Close()
	}
	s.packs = current
	return failure
}

// WithPrefix returns the objects whose names start with at least two given digits.
func (s *store) WithPrefix(prefix string) ([]Hash, error) {
	if err := s.rescan(); err != nil {
		return nil, err
	}
	var found []Hash
	for _, dir := range s.dirs {
		entries, _ := os.ReadDir(filepath.Join(dir, prefix[:2]))
		for _, entry := range entries {
			if name := prefix[:2] + entry.Name(); strings.HasPrefix(name, prefix) && plumbing.IsHash(name) {
				found = append(found, plumbing.NewHash(name))
			}
		}
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, p := range s.packs {
		found = append(found, p.withPrefix(prefix)...)
	}
	plumbing.HashesSort(found)
	return slices.Compact(found), nil
}

// Put writes a loose object, which appears whole or not at all.
func (s *store) Put(object Object) error {
	path := loosePath(s.dirs[0], object.Hash)
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	// Git's own garbage collection knows this prefix.
	file, err := os.CreateTemp(filepath.Dir(path), "tmp_obj_")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	content := objfile.NewWriter(file)
	if err = content.WriteHeader(object.Type, int64(len(object.Data))); err == nil {
		_, err = content.Write(object.Data)
	}
	if err := cmp.Or(err, content.Close(), file.Chmod(0o444), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
