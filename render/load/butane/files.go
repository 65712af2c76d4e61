package butane

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"path"
	"strconv"
	"strings"

	igntypes "github.com/coreos/ignition/v2/config/v3_5/types"
	"github.com/vincent-petithory/dataurl"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/document"
	"github.com/poolsync/poolsync/render/load/source"
)

// maxEmbedded is far above what fits in a MachineConfig, even when compressed.
const maxEmbedded = 64 << 20

func (t *translation) files(c config) []igntypes.File {
	var files []igntypes.File
	for i, given := range c.Storage.Files {
		files = append(files, igntypes.File{
			Node: igntypes.Node{
				Path: given.Path, Overwrite: given.Overwrite,
				User: igntypes.NodeUser(given.User), Group: igntypes.NodeGroup(given.Group),
			},
			FileEmbedded1: igntypes.FileEmbedded1{
				Mode:     given.Mode,
				Contents: t.contents(given.Contents, "storage", "files", strconv.Itoa(i), "contents"),
			},
		})
	}
	for i, given := range c.Storage.Trees {
		files = t.addTree(files, given, strconv.Itoa(i))
	}
	return files
}

func (t *translation) contents(given contents, field ...string) igntypes.Resource {
	resource := igntypes.Resource{Source: given.Source, Compression: given.Compression, Verification: igntypes.Verification(given.Verification)}
	switch {
	case given.Inline != nil && given.Local != nil, given.Source != nil && (given.Inline != nil || given.Local != nil):
		t.fail(decl.CodeButaneInvalid, document.FieldName(field)+" has more than one of inline, local and source", "keep one", field...)
	case given.Inline != nil:
		t.embed(&resource, []byte(*given.Inline))
	case given.Local != nil:
		t.embed(&resource, t.local(*given.Local, append(field, "local")...))
	}
	return resource
}

// embed picks the shortest of the three encodings that Butane knows.
func (t *translation) embed(resource *igntypes.Resource, data []byte) {
	encoded := "," + dataurl.Escape(data)
	if plain := ";base64," + base64.StdEncoding.EncodeToString(data); len(plain) < len(encoded) {
		encoded = plain
	}
	if resource.Compression == nil || *resource.Compression == "" {
		resource.Compression = new("")
		if zipped := ";base64," + base64.StdEncoding.EncodeToString(compress(data)); t.release.compress && len(zipped)+len("gzip") < len(encoded) {
			encoded, resource.Compression = zipped, new("gzip")
		}
	}
	resource.Source = new("data:" + encoded)
}

func compress(data []byte) []byte {
	var buffer bytes.Buffer
	// The level is valid and a buffer takes every write, so nothing here can fail.
	writer, _ := gzip.NewWriterLevel(&buffer, gzip.BestCompression)
	_, _ = writer.Write(data)
	_ = writer.Close()
	return buffer.Bytes()
}

var errNoRepository = errors.New("a stream has no files beside it")

func (t *translation) resolve(name string) (source.Entry, error) {
	if t.repository == nil {
		return source.Entry{}, errNoRepository
	}
	// Butane takes even an absolute name as relative to its files directory.
	return t.repository.Resolve(path.Dir(t.file), strings.TrimLeft(name, "/"))
}

func (t *translation) local(name string, field ...string) []byte {
	entry, err := t.resolve(name)
	if err != nil {
		t.failLocal(name, err, field)
		return nil
	}
	return t.read(entry, field)
}

func (t *translation) read(entry source.Entry, field []string) []byte {
	if t.embeddedSize > maxEmbedded {
		return nil
	}
	data, err := t.repository.Read(entry)
	if err != nil {
		t.failLocal(entry.Path, err, field)
		return nil
	}
	t.embeddedSize += len(data)
	if t.embeddedSize > maxEmbedded {
		t.fail(decl.CodeInputLimit, "the local files are larger than the limit of 64 MiB together", "ship large files in an image", field...)
		return nil
	}
	t.Embedded = append(t.Embedded, entry.Path)
	return data
}

func (t *translation) failLocal(name string, err error, field []string) {
	code := decl.CodeButaneLocal
	if source.IsLimit(err) {
		code = decl.CodeInputLimit
	}
	t.fail(code, document.FieldName(field)+": "+name+" cannot be read: "+err.Error(), "give a path relative to the folder of this file", field...)
}

// addTree adds the files of a directory. An entry of storage.files that has no
// contents gives a file of the tree its mode and owner.
func (t *translation) addTree(files []igntypes.File, given tree, index string) []igntypes.File {
	field := []string{"storage", "trees", index, "local"}
	root, err := t.resolve(given.Local)
	if err == nil && (given.Local == "" || !root.Mode.IsDir()) {
		err = errors.New("it does not name a directory")
	}
	var found []source.File
	if err == nil {
		found, err = t.repository.WalkAll(root.Path)
	}
	if err != nil {
		t.failLocal(given.Local, err, field)
		return files
	}
	position := map[string]int{}
	for i, file := range files {
		position[file.Path] = i
	}
	for _, local := range found {
		if !local.Mode.IsRegular() {
			t.fail(decl.CodeButaneUnsupported, local.Name+" is a link or special file, which cannot be put on a running node", "replace it with a plain file", field...)
			continue
		}
		target := path.Join(cmp.Or(given.Path, "/"), strings.TrimPrefix(local.Name, root.Path+"/"))
		i, listed := position[target]
		if !listed {
			i, files = len(files), append(files, igntypes.File{Node: igntypes.Node{Path: target}})
			t.treeOf[strconv.Itoa(i)] = index
		} else if files[i].Contents.Source != nil {
			t.fail(decl.CodeButaneInvalid, target+" gets contents twice: from this tree, and from a file or tree before it", "keep one", field...)
			continue
		}
		t.embed(&files[i].Contents, t.read(local.Entry, field))
		if files[i].Mode == nil {
			files[i].Mode = new(0o644)
			if local.Mode&0o111 != 0 {
				files[i].Mode = new(0o755)
			}
		}
	}
	return files
}
