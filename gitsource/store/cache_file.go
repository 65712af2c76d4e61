package store

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// maxUsers is how many processes may cache one remote in one folder at once.
const maxUsers = 256

// claim locks the first free file for the remote. The kernel drops the lock
// when the process ends, so a crash leaves nothing to clean up.
func claim(dir, name string) (file *os.File, path string, err error) {
	if dir == "" {
		file, err = anonymousFile()
		return file, "", err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, "", err
	}
	digest := sha256.Sum256([]byte(name))
	for slot := range maxUsers {
		path = filepath.Join(dir, fmt.Sprintf("%x-%d.objects", digest[:8], slot))
		file, err = openLocked(path)
		if !errors.Is(err, syscall.EWOULDBLOCK) {
			if err == nil {
				_ = os.Remove(path + nextSuffix) // left by a crash while compacting
			}
			return file, path, err
		}
	}
	return nil, "", fmt.Errorf("more than %d processes use %s", maxUsers, dir)
}

func anonymousFile() (*os.File, error) {
	file, err := os.CreateTemp("", "poolsync-git-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

// openLocked fails with EWOULDBLOCK if the file is another's.
func openLocked(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if err == nil && !isAt(file, path) {
		err = syscall.EWOULDBLOCK // its owner replaced it between our open and our lock
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

func isAt(file *os.File, path string) bool {
	opened, err := file.Stat()
	if err != nil {
		return false
	}
	named, err := os.Stat(path)
	return err == nil && os.SameFile(opened, named)
}

// seal notes how the file stands, for Repair. The time is set back so that a
// write by others shows even within one tick of the file system's clock.
func (c *Cache) seal() error {
	earlier := syscall.NsecToTimeval(time.Now().Add(-2 * time.Second).UnixNano())
	_ = syscall.Futimes(int(c.file.Fd()), []syscall.Timeval{earlier, earlier}) // checksums catch what this misses
	info, err := c.file.Stat()
	if err != nil {
		return writeError(err)
	}
	c.stamp = info.ModTime()
	return nil
}
