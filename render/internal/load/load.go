// Package load reads a directory, a file or a stream into declarations.
//
// An object that goes missing is pruned from the cluster, which reboots nodes.
// So whatever might hold one of our objects and cannot be read is an error.
package load

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"path"
	"slices"

	"github.com/poolsync/poolsync/render/internal/butane"
	"github.com/poolsync/poolsync/render/internal/document"
	"github.com/poolsync/poolsync/render/internal/memo"
	"github.com/poolsync/poolsync/render/internal/model"
	"github.com/poolsync/poolsync/render/internal/source"
)

const (
	maxObjects = 200_000
	// maxBroken is the number of broken documents after which a file is given up.
	maxBroken = 100
)

// Loader shares work between loads. The zero value is ready to use.
type Loader struct {
	// table holds the resource files and builds of kustomizations, by content.
	table memo.Table
}

// Load reads a directory or a file of fsys.
func (l *Loader) Load(fsys fs.FS, name string) *model.Declarations {
	name = path.Clean(name)
	tree := source.New(fsys)
	found := &collection{}
	root, err := tree.Resolve(".", name)
	switch {
	case err != nil:
		found.report(unreadable(name, err))
	case root.Mode.IsDir():
		l.loadDirectory(tree, root.Path, found)
	case isKustomization(name):
		l.loadDirectory(tree, path.Dir(root.Path), found)
	default:
		loadFiles(tree, name, []source.File{{Entry: root, Name: name}}, found)
	}
	return found.declarations(name)
}

// Stream reads the documents of r as if they were a file of that name.
func Stream(name string, r io.Reader) *model.Declarations {
	found := &collection{}
	data, err := io.ReadAll(io.LimitReader(r, source.MaxFileSize+1))
	if len(data) > source.MaxFileSize {
		err = source.ErrFileTooLarge
	}
	if err != nil {
		found.report(unreadable(name, err))
	} else {
		found.add(readFile(nil, name, data))
	}
	return found.declarations(name)
}

func unreadable(name string, err error) model.Finding {
	finding := model.Finding{Severity: model.Error, Code: "unreadable", File: name, Message: "cannot be read: " + err.Error()}
	switch {
	case source.IsLimit(err) || errors.Is(err, source.ErrTooManyEntries):
		finding.Code, finding.Fix = document.CodeLimit, "split it, or keep what is not a declaration in another directory"
	case errors.Is(err, source.ErrOutside):
		finding.Fix = "copy the target into the repository, and link to it with a relative path"
	case errors.Is(err, fs.ErrNotExist):
		finding.Fix = "check the path, and that it is committed"
	}
	return finding
}

// collection is what has been read so far.
type collection struct {
	objects []*model.Object
	// butane are the objects of Butane files, which give way to built ones.
	butane   []butane.Result
	skipped  map[string]int
	findings model.Findings
}

func (c *collection) report(findings ...model.Finding) { c.findings = append(c.findings, findings...) }

func (c *collection) skip(kind string, count int) {
	if c.skipped == nil {
		c.skipped = map[string]int{}
	}
	c.skipped[kind] += count
}

func (c *collection) add(other *collection) {
	c.objects = append(c.objects, other.objects...)
	c.butane = append(c.butane, other.butane...)
	c.report(other.findings...)
	for kind, count := range other.skipped {
		c.skip(kind, count)
	}
}

func (c *collection) count() int {
	count := len(c.objects) + len(c.butane)
	for _, skipped := range c.skipped {
		count += skipped
	}
	return count
}

func tooManyObjects(name string) model.Finding {
	return model.Finding{
		Severity: model.Error, Code: document.CodeLimit, File: name,
		Message: "there are more objects than the limit of 200,000", Fix: "give each cluster a directory of its own",
	}
}

func (c *collection) declarations(name string) *model.Declarations {
	if c.count() > maxObjects {
		return &model.Declarations{Findings: model.Findings{tooManyObjects(name)}}
	}
	c.settleButane()
	c.dropOversized()
	slices.SortStableFunc(c.objects, func(a, b *model.Object) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	var objects []*model.Object
	for _, o := range c.objects {
		if last := len(objects) - 1; last >= 0 && objects[last].Ref == o.Ref {
			c.report(duplicate(objects[last], o))
		} else {
			objects = append(objects, o)
		}
	}
	if len(objects) == 0 && c.findings.Err() == nil {
		c.report(model.Finding{
			Severity: model.Warning, Code: "nothing-declared", File: name,
			Message: "it declares no pool, MachineConfig or other object that poolsync manages", Fix: "check the path",
		})
	}
	return &model.Declarations{Objects: objects, Skipped: c.skipped, Findings: c.findings.Sorted()}
}

func duplicate(first, second *model.Object) model.Finding {
	if first.Origin == second.Origin {
		return second.Finding(model.Error, "duplicate-object", "the kustomization includes this object twice", "list its file or base once")
	}
	return second.Finding(model.Error, "duplicate-object",
		"it is also declared at "+first.Origin.String()+", and a cluster holds only one object of a name",
		"rename or remove one of them")
}
