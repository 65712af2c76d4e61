package cli

import (
	"fmt"
	"io/fs"
	"os"
)

// OpenTemplates gives the tree that --templates names, or nil if it names none.
func OpenTemplates(dir string) (fs.FS, error) {
	if dir == "" {
		return nil, nil
	}
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return nil, fmt.Errorf("--templates: %s is not a directory", dir)
	}
	return os.DirFS(dir), nil
}
