package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/config"

	"github.com/poolsync/poolsync/gitsource/remote"
)

// ErrNoRepository means that a folder is not in a Git repository.
var ErrNoRepository = remote.Permanentf("not a Git repository")

// Local is a repository on this machine: a Reader with refs.
type Local struct {
	storage
	// Root is the work tree, or the repository's folder if it is bare.
	Root string
	// HasRemote says that it was cloned, or is set up to fetch.
	HasRemote bool

	gitDir    string // holds HEAD; a linked work tree has its own
	commonDir string // holds objects and branches
	bare      bool
}

// OpenLocal opens the repository whose work tree or Git folder is dir.
func OpenLocal(dir string) (*Local, error) {
	root, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(root); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w: the folder does not exist", ErrNoRepository)
	}
	r := &Local{Root: root, gitDir: root}
	if inside := filepath.Join(root, ".git"); exists(inside) {
		r.gitDir = follow(inside, "gitdir:", inside)
	}
	r.commonDir = follow(filepath.Join(r.gitDir, "commondir"), "", r.gitDir)
	if !exists(filepath.Join(r.gitDir, "HEAD")) || !exists(filepath.Join(r.commonDir, "objects")) {
		return nil, ErrNoRepository
	}
	if err := r.readConfig(); err != nil {
		return nil, err
	}
	r.folder = newGitFolder(r.gitDir, r.commonDir)
	return r, nil
}

// DiscoverLocal opens the repository around dir.
func DiscoverLocal(dir string) (*Local, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	for {
		r, err := OpenLocal(dir)
		if !errors.Is(err, ErrNoRepository) {
			return r, err
		}
		// As in Git, a link leads up to the folder around its target.
		if info, err := os.Lstat(dir); err == nil && info.Mode()&fs.ModeSymlink != 0 {
			if target, err := filepath.EvalSymlinks(dir); err == nil {
				dir = target
			}
		}
		parent := filepath.Dir(dir)
		if parent == dir {
			return nil, ErrNoRepository
		}
		dir = parent
	}
}

// Size implements Reader.
func (r *Local) Size(hash Hash) (int64, error) {
	size, err := r.storage.Size(hash)
	return size, r.explain(err)
}

// Read implements Reader.
func (r *Local) Read(hash Hash) (Object, error) {
	found, err := r.storage.Read(hash)
	return found, r.explain(err)
}

// explain adds the cause if an object is missing that Git would download when it needs it.
func (r *Local) explain(err error) error {
	if !errors.Is(err, ErrMissing) {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, stem := range r.folder.packs {
		if exists(stem + ".promisor") {
			return fmt.Errorf("%w; this is a partial clone, so clone it again without a filter", err)
		}
	}
	return err
}

// Put writes a loose object.
func (r *Local) Put(object Object) error {
	// go-git would make a folder that only its owner may write to, and a group may share the repository.
	if err := os.MkdirAll(filepath.Join(objectsIn(r.commonDir), object.Hash.String()[:2]), 0o777); err != nil {
		return err
	}
	_, err := r.put(object)
	return err
}

// Shallow reports whether the repository lacks part of its history.
func (r *Local) Shallow() bool { return exists(filepath.Join(r.commonDir, "shallow")) }

func (r *Local) readConfig() error {
	settings := config.New()
	// What Git reads and go-git cannot is unlikely to be one of the settings below.
	if file, err := os.Open(filepath.Join(r.commonDir, "config")); err == nil {
		_ = config.NewDecoder(file).Decode(settings)
		file.Close()
	}
	extensions := settings.Section("extensions")
	if format := extensions.Option("objectformat"); format != "" && format != "sha1" {
		return remote.Permanentf("the repository uses %s object names, which are not supported", format)
	}
	if extensions.Option("refstorage") == "reftable" {
		return remote.Permanentf("the repository keeps its refs in a reftable, which is not supported: run `git refs migrate --ref-format=files`")
	}
	r.HasRemote = len(settings.Section("remote").Subsections) > 0
	bare := settings.Section("core").Option("bare")
	r.bare = bare == "true" || (bare == "" && filepath.Base(r.commonDir) != ".git")
	return nil
}

// follow returns the path that a file holds after prefix, or else fallback.
func follow(file, prefix, fallback string) string {
	content, err := os.ReadFile(file)
	path, ok := strings.CutPrefix(string(content), prefix)
	if err != nil || !ok {
		return fallback
	}
	return relativeTo(filepath.Dir(file), strings.TrimSpace(path))
}

func relativeTo(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	// The path may start with "..", which leads up from where dir really is.
	if resolved, err := filepath.EvalSymlinks(dir); err == nil {
		dir = resolved
	}
	return filepath.Join(dir, path)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
