package check

import (
	"maps"
	"path"
	"slices"

	igntypes "github.com/coreos/ignition/v2/config/v3_5/types"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/ignition"
	"github.com/poolsync/poolsync/internal/mco"
	"github.com/poolsync/poolsync/internal/memo"
	"github.com/poolsync/poolsync/render/check/nodefile"
	"github.com/poolsync/poolsync/render/merge"
)

// node is what the nodes of one pool get. Entries for one file or unit merge field by
// field, so only this can be judged, and not a MachineConfig alone.
type node struct {
	*cluster
	// rendered is false if the render failed. The base, and what others manage, are then missing.
	rendered bool
	inputs   []*merge.Input
	files    map[string]*nodeFile
	// paths are those of the files, sorted.
	paths []string
}

// nodeFile is one file of a node.
type nodeFile struct {
	path     string
	contents igntypes.Resource
	mode     int
	// writer gave it its contents. modeSetter gave it its mode, or else is the first that names it.
	writer, modeSetter *merge.Input
}

func (c *cluster) checkNodes() {
	covered := map[string]bool{}
	for _, pool := range c.pools {
		for _, input := range pool.Inputs {
			covered[input.Config.Name] = true
		}
		c.checkNode(pool.Inputs, pool.Rendered != nil)
	}
	// One that no pool selects is likely meant for a pool that is not known here.
	for _, o := range c.declaredOfKind(decl.KindMachineConfig) {
		if !covered[o.Name] {
			c.checkNode([]*merge.Input{inputOf(o)}, false)
		}
	}
}

func (c *cluster) checkNode(inputs []*merge.Input, rendered bool) {
	if !slices.ContainsFunc(inputs, func(input *merge.Input) bool { return c.declaration(input) != nil }) {
		return
	}
	n := &node{cluster: c, rendered: rendered, inputs: inputs, files: map[string]*nodeFile{}}
	for _, input := range inputs {
		for _, entry := range c.configOf(input).Storage.Files {
			n.add(entry, input)
		}
	}
	n.paths = slices.Sorted(maps.Keys(n.files))
	for _, check := range nodeChecks {
		check(n)
	}
}

// configOf gives an input's Ignition config. Of one that does not parse it gives what decodes, so that one error does not hide the others.
func (c *cluster) configOf(input *merge.Input) *igntypes.Config {
	o := c.declaration(input)
	switch {
	case o != nil && len(o.JSON) > maxObjectSize:
	case input.Ignition != nil:
		return input.Ignition
	case o != nil:
		return &decoded[struct {
			Spec struct{ Config igntypes.Config }
		}](o).Spec.Config
	}
	return &igntypes.Config{}
}

func (n *node) add(entry igntypes.File, input *merge.Input) {
	file := n.files[entry.Path]
	if file == nil {
		file = &nodeFile{path: entry.Path, mode: 0o644, writer: input, modeSetter: input}
		n.files[entry.Path] = file
	}
	if entry.Contents.Source != nil {
		file.contents, file.writer = entry.Contents, input
	}
	if entry.Mode != nil {
		file.mode, file.modeSetter = *entry.Mode, input
	}
}

// filesIn gives the files that stand directly in a folder, in the order of their names.
func (n *node) filesIn(dir string) []*nodeFile {
	var files []*nodeFile
	start, _ := slices.BinarySearch(n.paths, dir+"/")
	end, _ := slices.BinarySearch(n.paths, dir+"0") // 0 follows the slash
	for _, name := range n.paths[start:end] {
		if path.Dir(name) == dir {
			files = append(files, n.files[name])
		}
	}
	return files
}

// reportContents blames the declaration that wrote a file, if one did.
func (n *node) reportContents(file *nodeFile, code, message, fix string) {
	if o := n.declaration(file.writer); o != nil {
		n.report(code, o, n.entryField(o, file.path).with("contents", "source"), message, fix)
	}
}

func roleOf(input *merge.Input) string { return input.Config.Labels[mco.RoleLabel] }

// fromContents gives what a function makes of a file's bytes, once for equal files. It gives the zero T for
// a file that does not decode, or is still packed: the checks of its object say so.
func fromContents[T any](file *nodeFile, purpose string, read func(data []byte) T) T {
	var source, compression string
	if file.contents.Source != nil {
		source = *file.contents.Source
	}
	if isCompressed(file.contents) {
		compression = *file.contents.Compression
	}
	value, _ := memo.Get(&remembered, memo.KeyOf(purpose, []byte(source), []byte(compression)), 1<<10+min(4*len(source), nodefile.MaxSize), func() (T, error) {
		var none T
		data, err := ignition.Contents(file.contents)
		if err != nil || isGzip(data) || isStillBase64(source, data) {
			return none, err
		}
		return read(data), nil
	})
	return value
}
