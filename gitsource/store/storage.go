package store

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/storage/filesystem"
	"github.com/go-git/go-git/v5/storage/filesystem/dotgit"
)

// inflatedBudget bounds the objects that go-git keeps in memory, as bases of deltas above all.
const inflatedBudget = 16 * cache.MiByte

// emptyTree is known to Git without being stored.
var emptyTree = NewObject(plumbing.TreeObject, nil)

var errClosed = errors.New("the repository is closed")

// storage is go-git's storage of a Git folder, made safe for concurrent use and for a folder that others repack.
type storage struct {
	mu      sync.Mutex // go-git allows one user at a time
	folder  gitFolder
	objects *filesystem.ObjectStorage // nil until the next use
	closed  bool
}

// use calls read, and once more if it fails and objects have moved since go-git listed them.
func (s *storage) use(read func(*filesystem.ObjectStorage) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return errClosed
	}
	err := read(s.opened())
	failed := err != nil && !errors.Is(err, ErrTooLarge)
	if failed && s.folder.isStale() {
		s.drop()
		err = read(s.opened())
	}
	if isUnreadable(err) {
		s.drop() // go-git reports a damaged index once, and then takes its objects for missing
	}
	return err
}

func (s *storage) opened() *filesystem.ObjectStorage {
	if s.objects == nil {
		s.folder.objectDirs = findObjectDirs(s.folder.common)
		s.folder.packs = s.folder.findPacks()
		// Above the threshold go-git streams, and its streamed deltas lose their place after a copy that goes backwards.
		options := filesystem.Options{KeepDescriptors: true, LargeObjectThreshold: MaxObjectSize}
		s.objects = filesystem.NewObjectStorageWithOptions(dotgit.New(s.folder), cache.NewObjectLRU(inflatedBudget), options)
	}
	return s.objects
}

// drop closes the packs and frees the memory, until the next use. The caller holds the lock.
func (s *storage) drop() {
	if s.objects != nil {
		_ = s.objects.Close() // they were only read
		s.objects = nil
	}
}

// Close closes the packs.
func (s *storage) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.drop()
	s.closed = true
	return nil
}

// Size implements Reader.
func (s *storage) Size(hash Hash) (size int64, err error) {
	// go-git's EncodedObjectSize leaves the file of a loose object open.
	err = s.find(hash, func(found plumbing.EncodedObject) error {
		size = found.Size()
		return nil
	})
	return size, err
}

// Read implements Reader.
func (s *storage) Read(hash Hash) (Object, error) { return s.read(hash, MaxObjectSize) }

func (s *storage) read(hash Hash, limit int64) (Object, error) {
	if hash == emptyTree.Hash {
		return emptyTree, nil
	}
	object := Object{Hash: hash}
	err := s.find(hash, func(found plumbing.EncodedObject) error {
		if found.Size() < 0 || found.Size() > limit {
			return ErrTooLarge
		}
		content, err := found.Reader()
		if err != nil {
			return err
		}
		defer content.Close()
		object.Type, object.Data = found.Type(), make([]byte, found.Size())
		_, err = io.ReadFull(content, object.Data)
		return err
	})
	return object, err
}

func (s *storage) find(hash Hash, use func(plumbing.EncodedObject) error) error {
	err := s.use(func(objects *filesystem.ObjectStorage) error {
		found, err := objects.EncodedObject(plumbing.AnyObject, hash)
		switch {
		case errors.Is(err, plumbing.ErrObjectNotFound) && objects.HasEncodedObject(hash) != nil:
			return Missing(hash)
		case err != nil:
			return err
		case found.Hash() != hash:
			return errors.New("its content is that of another object")
		}
		return use(found)
	})
	if isUnreadable(err) {
		return fmt.Errorf("read object %s: %w", hash, err)
	}
	return err
}

// isUnreadable is true of the error for an object that is there and should have been read.
func isUnreadable(err error) bool {
	return err != nil && !errors.Is(err, ErrMissing) && !errors.Is(err, ErrTooLarge) && !errors.Is(err, errClosed)
}

// has reports whether an object is there, without reading it.
func (s *storage) has(hash Hash) bool {
	return s.use(func(objects *filesystem.ObjectStorage) error {
		err := objects.HasEncodedObject(hash)
		if errors.Is(err, plumbing.ErrObjectNotFound) {
			return ErrMissing
		}
		return err
	}) == nil
}

// WithPrefix returns the objects whose names start with the given digits, in lower case.
func (s *storage) WithPrefix(prefix string) (found []Hash, err error) {
	if plumbing.IsHash(prefix) {
		return []Hash{plumbing.NewHash(prefix)}, nil
	}
	wholeBytes, err := hex.DecodeString(prefix[:len(prefix)/2*2])
	if err != nil {
		return nil, err
	}
	err = s.use(func(objects *filesystem.ObjectStorage) (err error) {
		found, err = objects.HashesWithPrefix(wholeBytes)
		found = slices.DeleteFunc(found, func(hash Hash) bool { return !strings.HasPrefix(hash.String(), prefix) })
		if err == nil && len(found) == 0 {
			return ErrMissing
		}
		return err
	})
	return found, err
}

// writer adds files to the folder. Each appears whole or not at all, so readers need not wait.
func (s *storage) writer() *dotgit.DotGit { return dotgit.New(osfs.New(s.folder.common)) }

// put writes a loose object.
func (s *storage) put(object Object) (Hash, error) {
	return s.putStream(object.Type, int64(len(object.Data)), func(to io.Writer) error {
		_, err := to.Write(object.Data)
		return err
	})
}

// putStream writes a loose object without holding it in memory.
func (s *storage) putStream(kind plumbing.ObjectType, size int64, fill func(io.Writer) error) (Hash, error) {
	loose, err := s.writer().NewObject()
	if err != nil {
		return Hash{}, err
	}
	if err := loose.WriteHeader(kind, size); err != nil {
		return Hash{}, err
	}
	err = fill(loose)
	return loose.Hash(), cmp.Or(err, loose.Close())
}
