package record

import (
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
)

// pools/POOL holds a pool's newest render. An earlier one stays in running/CONFIG, with the same
// layout, until a status says that no node is on it or on its way there.

// runningAttributes folds those copies in reviews, since each was shown when it was new.
const runningAttributes = "* -diff linguist-generated gitlab-generated\n"

func runningFolder(config string) string { return runningDir + escapeName(config) }

// configIn gives the name of the rendered config in a pool's folder, or "".
func configIn(tree fs.FS, dir string) string {
	var summary struct{ Config string }
	_ = readYAML(tree, dir+nodeFile, &summary) // a folder that cannot be read has no render to keep
	return summary.Config
}

// keepRunning keeps each render of the previous tree that is no longer a pool's newest.
func (w *writer) keepRunning(previous fs.FS) error {
	for _, parent := range []string{runningDir, poolsDir} {
		entries, _ := fs.ReadDir(previous, path.Clean(parent))
		for _, entry := range entries {
			config := configIn(previous, parent+entry.Name())
			if config == "" || w.newest[config] {
				continue
			}
			if err := copyFiles(w.files, previous, parent+entry.Name(), runningFolder(config)); err != nil {
				return err
			}
			w.files[runningDir+attributesFile] = []byte(runningAttributes)
		}
	}
	return nil
}

// pruneRunning drops the earlier renders that the status does not name.
func pruneRunning(files map[string][]byte, status *Status) {
	named := map[string]bool{}
	for _, pool := range status.Pools {
		for _, config := range append(slices.Clone(pool.Runs), pool.Target) {
			named[escapeName(config)] = true
		}
	}
	anyLeft := false
	maps.DeleteFunc(files, func(name string, _ []byte) bool {
		rest, isRunning := strings.CutPrefix(name, runningDir)
		folder, _, _ := strings.Cut(rest, "/")
		if isRunning && named[folder] {
			anyLeft = true
		}
		return isRunning && !named[folder]
	})
	if anyLeft {
		files[runningDir+attributesFile] = []byte(runningAttributes)
	}
}

// copyFiles adds the files below one folder of a tree under another name.
func copyFiles(files map[string][]byte, tree fs.FS, from, to string) error {
	folder, err := fs.Sub(tree, from)
	if err != nil {
		return err
	}
	return fs.WalkDir(folder, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		files[path.Join(to, name)], err = fs.ReadFile(folder, name)
		return err
	})
}

// ReadRunning gives an earlier render that nodes may still be on, less what is withheld, or nil if
// the tree does not hold it. Each pool's newest render is among the facts.
func ReadRunning(tree fs.FS, name string) (*mcfgv1.MachineConfig, error) {
	config := &mcfgv1.MachineConfig{}
	switch err := readYAML(tree, runningFolder(name)+configFile, config); {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, err
	}
	return config, nil
}

// ReadAllRunning gives, by name, the earlier renders that a status names. The status may be nil.
func ReadAllRunning(tree fs.FS, status *Status) (map[string]*mcfgv1.MachineConfig, error) {
	if status == nil {
		return nil, nil
	}
	configs := map[string]*mcfgv1.MachineConfig{}
	for _, pool := range status.Pools {
		for _, name := range pool.Configs() {
			config, err := ReadRunning(tree, name)
			if err != nil {
				return nil, err
			}
			configs[name] = config
		}
	}
	return configs, nil
}
