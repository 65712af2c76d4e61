package store

import (
	"bufio"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-billy/v5"
	"github.com/go-git/go-billy/v5/osfs"
)

// maxObjectDirs bounds the chain of alternates, which may loop.
const maxObjectDirs = 16

// gitFolder shows go-git, for reading, the one plain and resting repository that it expects. Left to itself it
// loses refs or fails when another's lock file comes and goes, fails on a pack that is still being written, does not
// see the packs that `git maintenance` or JGit name, and reads the indexes of alternates again for each object.
type gitFolder struct {
	billy.Filesystem

	own        string   // holds HEAD; a linked work tree has its own
	common     string   // holds the branches
	objectDirs []string // the repository's own, then its alternates
	// packs has the path of each pack, without extension, by the name that go-git expects.
	packs map[string]string
}

func newGitFolder(own, common string) gitFolder {
	return gitFolder{Filesystem: osfs.New(common), own: own, common: common, objectDirs: findObjectDirs(common)}
}

func findObjectDirs(common string) []string {
	dirs := []string{filepath.Join(common, "objects")}
	for i := 0; i < len(dirs) && len(dirs) < maxObjectDirs; i++ {
		for line := range strings.Lines(readLine(filepath.Join(dirs[i], "info", "alternates"))) {
			line = strings.TrimSpace(line)
			if line != "" && line[0] != '#' {
				dirs = append(dirs, relativeTo(dirs[i], line))
			}
		}
	}
	return dirs
}

// isStale reports whether the alternates or the packs have changed since they were listed.
func (g gitFolder) isStale() bool {
	return !slices.Equal(g.objectDirs, findObjectDirs(g.common)) || !maps.Equal(g.packs, g.findPacks())
}

// findPacks lists the packs that are whole.
func (g gitFolder) findPacks() map[string]string {
	packs := map[string]string{}
	for _, dir := range g.objectDirs {
		entries, _ := os.ReadDir(filepath.Join(dir, "pack"))
		for _, entry := range entries {
			name, isIndex := strings.CutSuffix(entry.Name(), ".idx")
			stem := filepath.Join(dir, "pack", name)
			if !isIndex || strings.HasPrefix(name, ".") || !exists(stem+".pack") {
				continue
			}
			if checksum, err := packChecksum(stem + ".idx"); err == nil {
				packs["pack-"+checksum.String()] = stem
			}
		}
	}
	return packs
}

// packChecksum reads it from the end of the pack's index, where it stands before the index's own.
func packChecksum(index string) (checksum Hash, err error) {
	file, err := os.Open(index)
	if err != nil {
		return checksum, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return checksum, err
	}
	_, err = file.ReadAt(checksum[:], info.Size()-2*int64(len(checksum)))
	return checksum, err
}

// places gives the paths at which a name of go-git's may be found.
func (g gitFolder) places(name string) []string {
	if filepath.IsAbs(name) { // go-git opens a pack again by the name of its file
		return []string{name}
	}
	name = filepath.ToSlash(name)
	inObjects, isObject := strings.CutPrefix(name, "objects")
	switch {
	case name == "HEAD":
		return []string{filepath.Join(g.own, name)}
	case name == "objects/info/alternates":
		return nil
	case path.Dir(name) == "objects/pack":
		extension := path.Ext(name)
		return []string{g.packs[strings.TrimSuffix(path.Base(name), extension)] + extension}
	case !isObject:
		return []string{filepath.Join(g.common, name)}
	}
	var places []string
	for _, dir := range g.objectDirs {
		places = append(places, filepath.Join(dir, inObjects))
	}
	return places
}

func atFirstPlace[T any](places []string, try func(string) (T, error)) (found T, err error) {
	err = fs.ErrNotExist
	for _, place := range places {
		if found, err = try(place); !os.IsNotExist(err) {
			break
		}
	}
	return found, err
}

func (g gitFolder) Open(name string) (billy.File, error) {
	file, err := atFirstPlace(g.places(name), osfs.Default.Open)
	if err == nil && path.Ext(name) == ".idx" {
		return bufferedFile{file, bufio.NewReaderSize(file, 32<<10)}, nil
	}
	return file, err
}

// bufferedFile is for an index, which go-git reads from start to end in a thousand small pieces.
type bufferedFile struct {
	billy.File
	buffer *bufio.Reader
}

func (b bufferedFile) Read(into []byte) (int, error) { return b.buffer.Read(into) }

func (g gitFolder) Stat(name string) (fs.FileInfo, error) {
	return atFirstPlace(g.places(name), os.Stat)
}

func (g gitFolder) ReadDir(name string) ([]fs.FileInfo, error) {
	var list []fs.FileInfo
	if filepath.ToSlash(name) == "objects/pack" {
		for expected := range g.packs {
			list = append(list, listedPack{name: expected + ".pack"})
		}
		return list, nil
	}
	for _, place := range g.places(name) {
		entries, err := os.ReadDir(place)
		if err != nil && !os.IsNotExist(err) {
			return nil, err
		}
		for _, entry := range entries {
			info, err := entry.Info()
			if err != nil || strings.HasSuffix(entry.Name(), ".lock") {
				continue
			}
			// Git passes over a ref whose file is empty.
			if info.IsDir() || info.Size() > 0 {
				list = append(list, info)
			}
		}
	}
	return list, nil
}

// listedPack has only a name, which is all that go-git asks of it.
type listedPack struct {
	fs.FileInfo
	name string
}

func (p listedPack) Name() string { return p.name }
