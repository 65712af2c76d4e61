package reviewcmd

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/render/record"
)

var (
	treeEntries     = []string{"poolsync.yaml", ".gitattributes", "pools", "generated", "cluster"}
	manifestEntries = []string{"generated", "rendered", "pools"}
)

// stagePrefix names the folder in which an output is put together.
const stagePrefix = ".poolsync-stage-"

// writeFunc stores one file, by slash path. It is safe for concurrent use.
type writeFunc func(path string, data []byte) error

// replaceOutput puts the files that fill writes into out, in place of an earlier
// output. If fill fails, out stays as it was.
func replaceOutput(out string, mode fs.FileMode, fill func(writeFunc) error) (err error) {
	earlier, err := earlierOutput(out)
	if err != nil {
		return err
	}
	if _, missing := os.Stat(out); missing != nil {
		if err := os.MkdirAll(out, 0o755); err != nil {
			return err
		}
		defer func() {
			if err != nil {
				os.Remove(out)
			}
		}()
	}
	stage, err := os.MkdirTemp(out, stagePrefix)
	if err != nil {
		return err
	}
	defer os.RemoveAll(stage)
	err = fill(func(path string, data []byte) error {
		name := filepath.Join(stage, "new", filepath.FromSlash(path))
		if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
			return err
		}
		return os.WriteFile(name, data, mode)
	})
	if err != nil {
		return err
	}
	return swap(out, stage, earlier)
}

func swap(out, stage string, earlier []string) error {
	entries, err := os.ReadDir(filepath.Join(stage, "new"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, entry := range entries {
		if _, err := os.Lstat(filepath.Join(out, entry.Name())); err == nil && !slices.Contains(earlier, entry.Name()) {
			return notOurs(out, entry.Name())
		}
	}
	for _, name := range earlier {
		if err := os.Rename(filepath.Join(out, name), filepath.Join(stage, "old-"+name)); err != nil {
			return err
		}
	}
	for _, entry := range entries {
		if err := os.Rename(filepath.Join(stage, "new", entry.Name()), filepath.Join(out, entry.Name())); err != nil {
			return err
		}
	}
	return nil
}

// earlierOutput gives the entries of out that an earlier render wrote. It fails for a
// folder that holds other files and no such output.
func earlierOutput(out string) ([]string, error) {
	entries, err := os.ReadDir(out)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("--out must be a folder: %w", err)
	}
	isTree, err := record.Is(os.DirFS(out))
	if err != nil {
		return nil, err
	}
	var ours, others []string
	for _, entry := range entries {
		switch name := entry.Name(); {
		case strings.HasPrefix(name, stagePrefix), // left by a run that was killed
			isTree && slices.Contains(treeEntries, name),
			!isTree && slices.Contains(manifestEntries, name) && holdsOnlyManifests(filepath.Join(out, name)):
			ours = append(ours, name)
		case !strings.HasPrefix(name, "."):
			others = append(others, name)
		}
	}
	if len(ours) == 0 && len(others) > 0 {
		return nil, notOurs(out, others[0])
	}
	return ours, nil
}

func notOurs(out, name string) error {
	return fmt.Errorf("%s holds %s, which poolsync render did not write; give --out an empty folder or an earlier output", out, name)
}

func holdsOnlyManifests(dir string) bool {
	entries, err := os.ReadDir(dir)
	return err == nil && len(entries) > 0 && !slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
		return !entry.Type().IsRegular() || !isManifest(filepath.Join(dir, entry.Name()))
	})
}

func isManifest(name string) bool {
	file, err := os.Open(name)
	if err != nil {
		return false
	}
	defer file.Close()
	start := make([]byte, len(decl.ManifestHeader))
	_, err = io.ReadFull(file, start)
	return err == nil && string(start) == decl.ManifestHeader
}
