package gitsource

import (
	"bytes"
	"io"
	"io/fs"
	"time"

	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"
)

// file is an open file or folder, loaded by its first read.
type file struct {
	fs   *treeFS
	path string
	info info

	content *bytes.Reader
	unread  []fs.DirEntry
	listed  bool
}

func (f *file) Stat() (fs.FileInfo, error) { return f.info, nil }

func (f *file) Close() error { return nil }

func (f *file) Read(into []byte) (int, error) {
	if f.content == nil {
		data, err := f.fs.content(f.info.entry)
		if err != nil {
			return 0, pathError("read", f.path, err)
		}
		f.content = bytes.NewReader(data)
	}
	return f.content.Read(into)
}

func (f *file) ReadDir(count int) ([]fs.DirEntry, error) {
	if !f.listed {
		var err error
		if f.unread, err = f.fs.ReadDir(f.path); err != nil {
			return nil, err
		}
		f.listed = true
	}
	if count > 0 && len(f.unread) == 0 {
		return nil, io.EOF
	}
	if count <= 0 || count > len(f.unread) {
		count = len(f.unread)
	}
	batch := f.unread[:count:count]
	f.unread = f.unread[count:]
	return batch, nil
}

type info struct {
	entry object.TreeEntry
	size  int64
}

func (i info) Name() string       { return i.entry.Name }
func (i info) Size() int64        { return i.size }
func (i info) Mode() fs.FileMode  { return modeOf(i.entry) }
func (i info) ModTime() time.Time { return time.Time{} }
func (i info) IsDir() bool        { return i.Mode().IsDir() }
func (i info) Sys() any           { return nil }

func asFileInfo(found info, err error) (fs.FileInfo, error) {
	if err != nil {
		return nil, err
	}
	return found, nil
}

type dirEntry struct {
	fs    *treeFS
	entry *object.TreeEntry
}

func (d dirEntry) Name() string               { return d.entry.Name }
func (d dirEntry) IsDir() bool                { return d.Type().IsDir() }
func (d dirEntry) Type() fs.FileMode          { return modeOf(*d.entry).Type() }
func (d dirEntry) Info() (fs.FileInfo, error) { return asFileInfo(d.fs.describe(*d.entry)) }

func modeOf(entry object.TreeEntry) fs.FileMode {
	switch entry.Mode {
	case filemode.Dir, filemode.Submodule:
		return fs.ModeDir | 0o755
	case filemode.Symlink:
		return fs.ModeSymlink | 0o777
	case filemode.Executable:
		return 0o755
	}
	return 0o644
}
