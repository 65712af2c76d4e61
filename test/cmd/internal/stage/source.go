package stage

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/render/load"
	"github.com/poolsync/poolsync/test/sandbox/gitserver"
)

// Source is a directory of declarations as a commit.
type Source struct {
	// Commit holds the files that the loader reads, and no others.
	Commit gitserver.Change
	// Path is where the directory is in the commit: the agent's --path.
	Path string

	objects []*decl.Object
}

// Read loads a directory. The commit's root is as far up as its bases lie.
func Read(dir string) (*Source, error) {
	absolute, err := filepath.Abs(dir)
	if err == nil {
		absolute, err = filepath.EvalSymlinks(absolute)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the declarations: %w", err)
	}
	if info, err := os.Stat(absolute); err != nil || !info.IsDir() {
		return nil, fmt.Errorf("%s is not a directory", dir)
	}
	start := path.Join(".", filepath.ToSlash(absolute))
	disk := &recorder{ReadLinkFS: os.DirFS("/").(fs.ReadLinkFS), files: map[string]string{}, links: map[string]string{}}
	declarations := load.Load(disk, start)
	for i := range declarations.Findings {
		declarations.Findings[i].File = path.Join("/", declarations.Findings[i].File)
	}
	if err := declarations.Findings.Err(); err != nil {
		return nil, err
	}
	if len(declarations.Objects) == 0 {
		return nil, fmt.Errorf("%s declares nothing that poolsync manages", dir)
	}

	root := commonFolder(start, disk.files, disk.links)
	return &Source{
		Commit:  gitserver.Change{Message: "Declare the configuration of the nodes", Files: below(root, disk.files), Symlinks: below(root, disk.links)},
		Path:    path.Join(".", strings.TrimPrefix(start+"/", root)),
		objects: declarations.Objects,
	}, nil
}

// commonFolder gives the longest prefix, empty or ending in a slash, of start and all the paths.
func commonFolder(start string, sets ...map[string]string) string {
	root := start + "/"
	for _, paths := range sets {
		for name := range paths {
			for !strings.HasPrefix(name, root) {
				root, _ = path.Split(strings.TrimSuffix(root, "/"))
			}
		}
	}
	return root
}

func below(root string, paths map[string]string) map[string]string {
	moved := map[string]string{}
	for name, contents := range paths {
		moved[strings.TrimPrefix(name, root)] = contents
	}
	return moved
}

// recorder keeps a copy of each file and link that is read through it.
type recorder struct {
	fs.ReadLinkFS

	mu           sync.Mutex
	files, links map[string]string
}

func (r *recorder) Open(name string) (fs.File, error) {
	const largest = 16 << 20 // The loader refuses more.
	if info, err := r.Lstat(name); err == nil && info.Mode().IsRegular() && info.Size() <= largest {
		contents, err := fs.ReadFile(r.ReadLinkFS, name)
		if err != nil {
			return nil, err
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		r.files[name] = string(contents)
	}
	return r.ReadLinkFS.Open(name)
}

func (r *recorder) ReadLink(name string) (string, error) {
	target, err := r.ReadLinkFS.ReadLink(name)
	if err == nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.links[name] = target
	}
	return target, err
}
