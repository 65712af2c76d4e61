package reviewcmd

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"
)

// location is a directory, or one file, inside a root. It need not exist.
type location struct {
	// Given is the path as it was typed.
	Given string
	// Root is absolute: the Git checkout around the directory, or else the
	// smallest folder that holds it and all its kustomize bases.
	Root string
	// Dir is a slash path from Root.
	Dir   string
	InGit bool
	// Exists is false for a directory that only the other side of a plan has.
	Exists bool
	// Unasked is set for one that was found beside those that were given.
	Unasked bool
}

// Name gives the path as messages show it.
func (p location) Name() string {
	switch p.Given {
	case "-":
		return "standard input"
	case ".":
		return "the current directory"
	}
	return p.Given
}

// Path gives the absolute path.
func (p location) Path() string { return filepath.Join(p.Root, filepath.FromSlash(p.Dir)) }

// locationFinder remembers what it learnt of bases that many directories share.
type locationFinder struct {
	bases map[string][]string
}

// Find locates a path.
func (f *locationFinder) Find(given string) (location, error) {
	path, exists, err := resolvePath(given)
	if err != nil {
		return location{}, err
	}
	p := location{Given: given, Exists: exists}
	p.Root, p.InGit = checkoutAround(path)
	if !p.InGit {
		p.Root = path
		if info, err := os.Stat(path); err != nil || !info.IsDir() {
			p.Root = filepath.Dir(path)
		}
		f.widen(&p.Root, path, map[string]bool{})
	}
	dir, err := filepath.Rel(p.Root, path)
	p.Dir = filepath.ToSlash(dir)
	return p, err
}

// resolvePath gives an absolute path without links, as far as it exists.
func resolvePath(given string) (path string, exists bool, err error) {
	if path, err = filepath.Abs(given); err != nil {
		return "", false, err
	}
	resolved, err := filepath.EvalSymlinks(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return resolved, true, err
	}
	parent, _, err := resolvePath(filepath.Dir(path))
	return filepath.Join(parent, filepath.Base(path)), false, err
}

func checkoutAround(path string) (string, bool) {
	for ; ; path = filepath.Dir(path) {
		if _, err := os.Lstat(filepath.Join(path, ".git")); err == nil {
			return path, true
		}
		if path == filepath.Dir(path) {
			return "", false
		}
	}
}

// pathWithin gives the slash path of path from root, if it is root or lies inside it.
func pathWithin(root, path string) (string, bool) {
	relative, err := filepath.Rel(root, path)
	return filepath.ToSlash(relative), err == nil && filepath.IsLocal(relative)
}

// widen moves root up until it holds every base of the kustomization in dir.
func (f *locationFinder) widen(root *string, dir string, seen map[string]bool) {
	if seen[dir] {
		return
	}
	seen[dir] = true
	if _, known := f.bases[dir]; !known {
		if f.bases == nil {
			f.bases = map[string][]string{}
		}
		f.bases[dir] = basesOf(dir)
	}
	for _, base := range f.bases[dir] {
		for _, inside := pathWithin(*root, base); !inside; _, inside = pathWithin(*root, base) {
			*root = filepath.Dir(*root)
		}
		f.widen(root, base, seen)
	}
}

// largestKustomization is the size above which the loader refuses a file anyway.
const largestKustomization = 16 << 20

// basesOf gives the folders that a kustomization builds on. Its faults are the loader's to report.
func basesOf(dir string) []string {
	var lists struct{ Resources, Bases, Components, Generators, Transformers, Validators []string }
	for _, name := range []string{"kustomization.yaml", "kustomization.yml", "Kustomization"} {
		file := filepath.Join(dir, name)
		if info, err := os.Stat(file); err == nil && info.Mode().IsRegular() && info.Size() <= largestKustomization {
			data, _ := os.ReadFile(file)
			_ = yaml.Unmarshal(data, &lists)
			break
		}
	}
	var bases []string
	for _, list := range [][]string{lists.Resources, lists.Bases, lists.Components, lists.Generators, lists.Transformers, lists.Validators} {
		for _, entry := range list {
			base := filepath.Join(dir, filepath.FromSlash(entry))
			info, err := os.Stat(base)
			isFolder := err == nil && info.IsDir()
			if isFolder || strings.HasPrefix(filepath.Clean(entry), "..") {
				bases = append(bases, base)
			}
		}
	}
	return bases
}
