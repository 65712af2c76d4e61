package place

import (
	"io/fs"
	"slices"
)

// Hide gives a file system whose listings leave out one folder, so that an
// output inside the input is not read back as declarations.
func Hide(root fs.FS, dir string) fs.FS { return hiding{root, dir} }

type hiding struct {
	fs.FS
	hidden string
}

func (h hiding) ReadDir(name string) ([]fs.DirEntry, error) {
	entries, err := fs.ReadDir(h.FS, name)
	return slices.DeleteFunc(entries, func(entry fs.DirEntry) bool {
		return name+"/"+entry.Name() == h.hidden || name == "." && entry.Name() == h.hidden
	}), err
}

func (h hiding) Stat(name string) (fs.FileInfo, error)  { return fs.Stat(h.FS, name) }
func (h hiding) Lstat(name string) (fs.FileInfo, error) { return fs.Lstat(h.FS, name) }
func (h hiding) ReadLink(name string) (string, error)   { return fs.ReadLink(h.FS, name) }
