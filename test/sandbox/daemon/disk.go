package daemon

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/poolsync/poolsync/test/sandbox/internal/kube"
)

const badDisk = "unexpected on-disk state"

var errNoFolders = errors.New("this sandbox keeps no folders for its nodes")

// disk is a node's folder. If it is empty the node has none.
type disk string

// file keeps even "/../a" inside the folder.
func (d disk) file(nodePath string) string {
	return filepath.Join(string(d), filepath.FromSlash(path.Clean("/"+nodePath)))
}

// write changes the folder from old, which is nil for a new machine, to next. It
// fails at the path failAt, if that is given. An error leaves what has been written.
func (d disk) write(old, next *config, failAt string) error {
	if old == nil && d != "" {
		if err := os.RemoveAll(string(d)); err != nil {
			return err
		}
	}
	for _, nodePath := range next.order {
		if nodePath == failAt {
			return fmt.Errorf("failed to write %q: %w", nodePath, syscall.ENOSPC)
		}
		if d != "" && !d.holds(nodePath, next.contents[nodePath]) {
			if err := d.put(nodePath, next.contents[nodePath]); err != nil {
				return err
			}
		}
	}
	if old != nil && d != "" {
		for nodePath := range old.contents {
			if _, kept := next.contents[nodePath]; !kept {
				_ = os.Remove(d.file(nodePath)) // Someone else may have removed it.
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
	for _, nodePath := range c.order {
		if !d.holds(nodePath, c.contents[nodePath]) {
			return mismatch(c, nodePath)
		}
	}
	return nil
}

func mismatch(c *config, nodePath string) error {
	return fmt.Errorf("%s validating against %s: content mismatch for file %q", badDisk, c.name, nodePath)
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

// Force does what creating /run/machine-config-daemon-force does: the node's
// next update skips the check of its disk, drains and reboots. It starts no
// update on a node that is Done.
func (d *Daemon) Force(node string) error {
	m, err := d.machine(node)
	if err == nil {
		m.forced.Store(true)
		m.changed.Notify()
	}
	return err
}

// ForceIfDrifted calls Force for a node that refuses updates over the state of its disk.
func (d *Daemon) ForceIfDrifted(node string) (forced bool, err error) {
	m, err := d.machine(node)
	if err != nil || !strings.HasPrefix(m.annotation(kube.Reason), badDisk) {
		return false, err
	}
	return true, d.Force(node)
}
