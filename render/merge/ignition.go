package merge

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

	"github.com/coreos/ignition/v2/config/v3_5"
	igntypes "github.com/coreos/ignition/v2/config/v3_5/types"

	"github.com/poolsync/poolsync/internal/ignition"
)

// fold merges Ignition configs as the operator does with the library. The
// library copies the whole result for each config, so fold keeps an index of
// files and units and touches only those that a config names.
type fold struct {
	config       igntypes.Config
	files, units map[string]int
	// started is set by the first MachineConfig, and merged by the first later
	// one that has a config.
	started, merged bool
	// inheritsCompression leaves compression to the plain rules of Ignition.
	inheritsCompression bool
}

func (f *fold) clone() fold {
	c := *f
	c.config.Storage.Files, c.files = slices.Clone(f.config.Storage.Files), maps.Clone(f.files)
	c.config.Systemd.Units, c.units = slices.Clone(f.config.Systemd.Units), maps.Clone(f.units)
	return c
}

// add takes the next MachineConfig's config, which is nil if it has none.
func (f *fold) add(child *igntypes.Config) {
	switch {
	case !f.started:
		f.started = true
		f.reset(*cmp.Or(child, &igntypes.Config{Ignition: igntypes.Ignition{Version: ignition.Version}}))
	case child == nil:
	case f.needsLibrary(child):
		f.merged = true
		f.reset(f.mergeByLibrary(*child))
	default:
		if !f.merged {
			f.merged = true
			f.unsetEmptyCompression(f.config.Storage.Files)
		}
		f.addFiles(child.Storage.Files)
		f.addUnits(child.Systemd.Units)
		f.addRest(*child)
	}
}

// finish gives the result, after which the fold takes no more.
func (f *fold) finish() *igntypes.Config {
	config := f.config
	overwrite := new(true)
	for i := range config.Storage.Files {
		config.Storage.Files[i].Overwrite = cmp.Or(config.Storage.Files[i].Overwrite, overwrite)
	}
	return &config
}

func (f *fold) reset(config igntypes.Config) {
	f.config = config
	f.config.Storage.Files, f.files = slices.Clone(config.Storage.Files), index(config.Storage.Files)
	f.config.Systemd.Units, f.units = slices.Clone(config.Systemd.Units), index(config.Systemd.Units)
}

func index[T interface{ Key() string }](entries []T) map[string]int {
	positions := make(map[string]int, len(entries))
	for i, entry := range entries {
		positions[entry.Key()] = i
	}
	return positions
}

// needsLibrary is true of the rare configs in which an entry may displace one
// of another list, or a header may remove its namesake.
func (f *fold) needsLibrary(child *igntypes.Config) bool {
	storage := &f.config.Storage
	return len(child.Storage.Links)+len(child.Storage.Directories) > 0 ||
		slices.ContainsFunc(child.Storage.Files, func(file igntypes.File) bool {
			return len(file.Contents.HTTPHeaders) > 0 ||
				slices.ContainsFunc(storage.Links, func(link igntypes.Link) bool { return link.Path == file.Path }) ||
				slices.ContainsFunc(storage.Directories, func(dir igntypes.Directory) bool { return dir.Path == file.Path })
		})
}

// mergeByLibrary is one step of the operator's merge. In newer releases a file
// never inherits its compression, which would garble new contents.
func (f *fold) mergeByLibrary(child igntypes.Config) igntypes.Config {
	if f.inheritsCompression {
		return v3_5.Merge(f.config, child)
	}
	child.Storage.Files = slices.Clone(child.Storage.Files)
	for i := range child.Storage.Files {
		contents := &child.Storage.Files[i].Contents
		contents.Compression = cmp.Or(contents.Compression, new(""))
	}
	result := v3_5.Merge(f.config, child)
	result.Storage.Files = slices.Clone(result.Storage.Files)
	f.unsetEmptyCompression(result.Storage.Files)
	return result
}

func (f *fold) unsetEmptyCompression(files []igntypes.File) {
	if f.inheritsCompression {
		return
	}
	for i := range files {
		if compression := files[i].Contents.Compression; compression != nil && *compression == "" {
			files[i].Contents.Compression = nil
		}
	}
}

func (f *fold) addFiles(children []igntypes.File) {
	files := f.config.Storage.Files
	for _, child := range children {
		at, seen := f.files[child.Path]
		if seen {
			files[at] = f.mergeFile(files[at], child)
		} else {
			at, f.files[child.Path] = len(files), len(files)
			files = append(files, child)
		}
		f.unsetEmptyCompression(files[at : at+1])
	}
	f.config.Storage.Files = files
}

func (f *fold) mergeFile(parent, child igntypes.File) igntypes.File {
	if f.inheritsCompression {
		child.Contents.Compression = cmp.Or(child.Contents.Compression, parent.Contents.Compression)
	}
	child.User.ID, child.User.Name = cmp.Or(child.User.ID, parent.User.ID), cmp.Or(child.User.Name, parent.User.Name)
	child.Group.ID, child.Group.Name = cmp.Or(child.Group.ID, parent.Group.ID), cmp.Or(child.Group.Name, parent.Group.Name)
	child.Overwrite = cmp.Or(child.Overwrite, parent.Overwrite)
	child.Mode = cmp.Or(child.Mode, parent.Mode)
	child.Append = slices.Concat(parent.Append, child.Append)
	child.Contents.Source = cmp.Or(child.Contents.Source, parent.Contents.Source)
	child.Contents.HTTPHeaders = parent.Contents.HTTPHeaders
	child.Contents.Verification.Hash = cmp.Or(child.Contents.Verification.Hash, parent.Contents.Verification.Hash)
	return child
}

func (f *fold) addUnits(children []igntypes.Unit) {
	units := f.config.Systemd.Units
	for _, child := range children {
		if at, seen := f.units[child.Name]; seen {
			units[at] = mergeUnit(units[at], child)
			continue
		}
		f.units[child.Name] = len(units)
		units = append(units, child)
	}
	f.config.Systemd.Units = units
}

func mergeUnit(parent, child igntypes.Unit) igntypes.Unit {
	dropins := slices.Clone(parent.Dropins)
	for _, dropin := range child.Dropins {
		if at := slices.IndexFunc(dropins, func(d igntypes.Dropin) bool { return d.Name == dropin.Name }); at >= 0 {
			dropins[at].Contents = cmp.Or(dropin.Contents, dropins[at].Contents)
		} else {
			dropins = append(dropins, dropin)
		}
	}
	return igntypes.Unit{
		Name: child.Name, Dropins: dropins, Contents: cmp.Or(child.Contents, parent.Contents),
		Enabled: cmp.Or(child.Enabled, parent.Enabled), Mask: cmp.Or(child.Mask, parent.Mask),
	}
}

// addRest has the library merge all but files and units, if there is any.
func (f *fold) addRest(child igntypes.Config) {
	version := child.Ignition.Version
	child.Ignition.Version, child.Storage.Files, child.Systemd.Units = "", nil, nil
	if !reflect.ValueOf(&child).Elem().IsZero() {
		parent := f.config
		parent.Storage.Files, parent.Systemd.Units = nil, nil
		result := v3_5.Merge(parent, child)
		result.Storage.Files, result.Systemd.Units = f.config.Storage.Files, f.config.Systemd.Units
		f.config = result
	}
	f.config.Ignition.Version = version
}
