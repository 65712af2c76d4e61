package reviewcmd

import (
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/poolsync/poolsync/internal/decl"
)

// addAbsentClusters finds what a pattern such as clusters/* cannot match: the folders beside the given
// ones that only the old side has. They were deleted, or the branch is from before they were added.
func (p *planner) addAbsentClusters(places []location, olds map[location]oldSide) ([]location, error) {
	type parent struct{ root, dir string }
	var parents []parent
	children := map[parent][]location{}
	for _, at := range places {
		key := parent{at.Root, path.Dir(at.Dir)}
		// One folder at the top of a checkout is as likely to stand beside its bases as beside other clusters.
		if at.Given == standardInput || at.Dir == "." || (key.dir == "." && !p.several) || olds[at].beside == nil {
			continue
		}
		if children[key] == nil {
			parents = append(parents, key)
		}
		children[key] = append(children[key], at)
	}
	for _, key := range parents {
		given := children[key]
		names := map[string]bool{}
		for _, at := range given {
			names[path.Base(at.Dir)] = true
		}
		present := folders(p.files(given[0]), key.dir)
		if slices.ContainsFunc(present, func(name string) bool { return !names[name] }) {
			continue // some were chosen, so no pattern was meant
		}
		for _, name := range olds[given[0]].beside() {
			if names[name] {
				continue
			}
			at := given[0]
			at.Given, at.Dir = filepath.Join(at.Given, "..", name), path.Join(key.dir, name)
			at.Exists, at.Unasked = false, true
			old, err := p.against(p.old, at)
			if err != nil {
				return nil, err
			}
			if declared := old.load(); declared != nil && len(declared.Objects) > 0 && !isBaseOf(at, given, olds) {
				places, olds[at] = append(places, at), old
			}
		}
	}
	return places, nil
}

func isBaseOf(folder location, clusters []location, olds map[location]oldSide) bool {
	return slices.ContainsFunc(clusters, func(cluster location) bool {
		declared := olds[cluster].load()
		return declared != nil && slices.ContainsFunc(declared.Objects, func(o *decl.Object) bool { return strings.HasPrefix(o.Origin.File, folder.Dir+"/") })
	})
}

// folders names those in a directory that a shell's pattern would match.
func folders(root fs.FS, dir string) []string {
	entries, _ := fs.ReadDir(root, dir) // one that is not there has none
	var names []string
	for _, entry := range entries {
		if entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") {
			names = append(names, entry.Name())
		}
	}
	return names
}
