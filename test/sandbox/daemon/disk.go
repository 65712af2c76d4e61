package daemon

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
)

var errNoFolders = errors.New("this sandbox keeps no folders for its nodes")

// disk is a node's folder. If it is empty the node has none.
type disk string

// file keeps even "/../a" inside the folder.
func (d disk) file(nodePath string) string {
	return filepath.Join(string(d), filepath.FromSlash(path.Clean("/"+nodePath)))
}

// write changes the folder from old, which is nil for a new machine, to next.
// After an error it holds old again.
func (d disk) write(old, next *config) error {
	if d == "" {
		return nil
	}
	if old == nil {
		return errors.Join(os.RemoveAll(string(d)), d.replace(nil, next.contents))
	}
	err := d.replace(old.contents, next.contents)
	if err != nil {
		_ = d.replace(next.contents, old.contents)
	}
	return err
}

func (d disk) replace(old, next map[string][]byte) error {
	for nodePath := range old {
		if _, kept := next[nodePath]; !kept {
			_ = os.Remove(d.file(nodePath)) // It may never have been written.
		}
	}
	for _, nodePath := range slices.Sorted(maps.Keys(next)) {
		if !d.holds(nodePath, next[nodePath]) {
			if err := d.put(nodePath, next[nodePath]); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d disk) holds(nodePath string, want []byte) bool {
	got, err := os.ReadFile(d.file(nodePath))
	return err == nil && bytes.Equal(got, want)
}

func (d disk) put(nodePath string, contents []byte) error {
	err := os.MkdirAll(filepath.Dir(d.file(nodePath)), 0o755)
	if err == nil {
		err = os.WriteFile(d.file(nodePath), contents, 0o644)
	}
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("failed to write %q: %w", nodePath, cause.Err)
	}
	return err
}

func (d disk) check(c *config) error {
	if d == "" {
		return nil
	}
	for _, nodePath := range slices.Sorted(maps.Keys(c.contents)) {
		if !d.holds(nodePath, c.contents[nodePath]) {
			return fmt.Errorf("unexpected on-disk state validating against %s: content mismatch for file %q", c.name, nodePath)
		}
	}
	return nil
}

// Dir gives the folder that stands for a node's root, or "" if none are kept.
// Units are in etc/systemd/system, and kernel arguments in proc/cmdline.
func (d *Daemon) Dir(node string) string {
	if d.options.Dir == "" {
		return ""
	}
	return filepath.Join(d.options.Dir, node)
}

// ReadFile reads a file of a node, such as "/etc/chrony.conf".
func (d *Daemon) ReadFile(node, path string) (string, error) {
	if d.Dir(node) == "" {
		return "", errNoFolders
	}
	contents, err := os.ReadFile(disk(d.Dir(node)).file(path))
	return string(contents), err
}

// Drift writes a file behind the daemon's back. If the config holds that file
// the node degrades, and refuses updates until Drift puts the file back or
// Force is called.
func (d *Daemon) Drift(node, path, contents string) error {
	m, err := d.machine(node)
	if err != nil {
		return err
	}
	if m.disk == "" {
		return errNoFolders
	}
	defer m.changed.Notify()
	defer m.drifted.Store(true)
	return m.disk.put(path, []byte(contents))
}

// Force does what creating /run/machine-config-daemon-force does: the node
// skips the check of its disk, writes its desired config and reboots.
func (d *Daemon) Force(node string) error {
	m, err := d.machine(node)
	if err == nil {
		m.forced.Store(true)
		m.changed.Notify()
	}
	return err
}
