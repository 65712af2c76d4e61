package butane

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/document"
	"github.com/poolsync/poolsync/render/load/source"
)

// The limits on the local files of one document. Both are far above what fits in a MachineConfig.
const (
	maxEmbedded = 64 << 20
	maxLocals   = 20_000
)

// locals are the files and folders that a document names, as read from the repository.
// The library is shown a copy of them, and so can reach nothing else.
type locals struct {
	// dir is the files directory. It and the keys are paths in the repository.
	dir   string
	files map[string]localFile
	trees []string
	// size and count include repeats, to bound a config that names one large file many times.
	size, count int
}

type localFile struct {
	data       []byte
	executable bool
}

func (l *locals) pastLimit() bool { return l.size > maxEmbedded || l.count > maxLocals }

var errNoRepository = errors.New("a stream has no files beside it")

const filesDirKey = "poolsync.io/files-dir"

var filesDirComment = regexp.MustCompile(`(?m)^#[ \t]*` + regexp.QuoteMeta(filesDirKey) + `:(.*)$`)

func (t *translation) readLocals() *locals {
	l := &locals{dir: path.Dir(t.file.Name), files: map[string]localFile{}}
	if !t.findFilesDir(l) {
		return l
	}
	eachLocal(t.doc.Value, nil, func(name string, field []string) {
		if !l.pastLimit() {
			t.readLocal(l, name, field)
		}
	})
	return l
}

// findFilesDir follows the comment that stands for butane's -d.
func (t *translation) findFilesDir(l *locals) bool {
	comments := filesDirComment.FindAllSubmatchIndex(t.file.Text, 2)
	if len(comments) == 0 || t.file.Repository == nil {
		return true
	}
	last := comments[len(comments)-1]
	name := strings.Trim(string(t.file.Text[last[2]:last[3]]), " \t\"'")
	entry, err := t.file.Repository.Resolve(l.dir, name)
	switch {
	case len(comments) > 1:
		err = errors.New("the comment is given twice")
	case err == nil && (name == "" || !entry.Mode.IsDir()):
		err = errors.New("it does not name a directory")
	}
	if err != nil {
		t.fail(decl.CodeButaneLocal, filesDirKey+" cannot be followed: "+err.Error(), "give one folder of the repository, relative to this file")
		t.Findings[len(t.Findings)-1].Line = 1 + bytes.Count(t.file.Text[:last[0]], []byte("\n"))
		return false
	}
	l.dir = entry.Path
	return true
}

// eachLocal visits the fields that name a local file or tree, in a stable order.
func eachLocal(value any, field []string, visit func(name string, field []string)) {
	switch value := value.(type) {
	case nil:
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			section := len(field) > 0 || slices.Contains([]string{"ignition", "passwd", "storage", "systemd"}, key)
			if section {
				eachLocal(value[key], append(slices.Clip(field), key), visit)
			}
		}
	case []any:
		for i, item := range value {
			eachLocal(item, append(slices.Clip(field), strconv.Itoa(i)), visit)
		}
	default:
		if name := generalName(field); strings.HasSuffix(name, ".local") || strings.HasSuffix(name, "_local") {
			visit(fmt.Sprint(value), field)
		}
	}
}

func (t *translation) readLocal(l *locals, name string, field []string) {
	if t.file.Repository == nil {
		t.failLocal(name, errNoRepository, field)
		return
	}
	// Butane takes even an absolute name as relative to its files directory, and cleans it before it follows links.
	relative := strings.TrimLeft(name, "/")
	cleaned := path.Join(l.dir, relative)
	entry, err := t.file.Repository.Resolve(l.dir, relative)
	switch {
	case err != nil:
		t.failLocal(name, err, field)
	case l.dir != "." && !strings.HasPrefix(cleaned+"/", l.dir+"/"):
		t.fail(decl.CodeButaneLocal, document.FieldName(field)+": "+name+" is outside the files directory, where Butane reads nothing",
			"name a folder that holds all local files in a comment, such as # "+filesDirKey+": .., and give each path from there", field...)
	case !t.leadsTo(cleaned, entry):
		t.fail(decl.CodeButaneLocal, document.FieldName(field)+": "+name+" has .. after a link, which Butane reads as another path", "write the path without ..", field...)
	case generalName(field) == "storage.trees.local":
		t.readTree(l, cleaned, entry, field)
	default:
		t.readFile(l, cleaned, entry, field)
	}
}

func (t *translation) leadsTo(name string, entry source.Entry) bool {
	found, err := t.file.Repository.Resolve(".", name)
	return err == nil && found.Path == entry.Path
}

func (t *translation) readFile(l *locals, name string, entry source.Entry, field []string) {
	data, err := t.file.Repository.Read(entry)
	if err != nil {
		t.failLocal(entry.Path, err, field)
		return
	}
	l.size += len(data)
	l.count++
	holdsKeys := slices.Contains(field, "ssh_authorized_keys_local")
	switch {
	case l.pastLimit():
		t.fail(decl.CodeInputLimit, "the local files are past the limit of 64 MiB or 20,000 files together", "ship large files in an image", field...)
	case holdsKeys && bytes.Count(data, []byte("\r")) != bytes.Count(data, []byte("\r\n")):
		t.fail(decl.CodeButaneLocal, entry.Path+" has a line that ends in a lone CR, which Butane would put into a key", "save it with LF line ends", field...)
	default:
		l.files[name] = localFile{data: data, executable: entry.Mode&0o111 != 0}
		t.Embedded = append(t.Embedded, entry.Path)
	}
}

func (t *translation) readTree(l *locals, name string, root source.Entry, field []string) {
	if !root.Mode.IsDir() {
		t.failLocal(name, errors.New("it does not name a directory"), field)
		return
	}
	parent, _ := t.file.Repository.Resolve(".", path.Dir(name)) // the way to root has just been followed
	if root.Path != path.Join(parent.Path, path.Base(name)) {
		t.fail(decl.CodeButaneUnsupported, name+" is a link, which Butane does not follow to a tree", "name the folder that it leads to", field...)
		return
	}
	found, err := t.file.Repository.WalkAll(root.Path)
	if err != nil {
		t.failLocal(name, err, field)
		return
	}
	l.trees = append(l.trees, name)
	for _, local := range found {
		switch {
		case l.pastLimit():
			return
		case local.Mode.IsRegular():
			t.readFile(l, path.Join(name, strings.TrimPrefix(local.Name, root.Path+"/")), local.Entry, field)
		default:
			t.fail(decl.CodeButaneUnsupported, local.Name+" is a link or special file, which cannot be put on a running node", "replace it with a plain file", field...)
		}
	}
}

func (t *translation) failLocal(name string, err error, field []string) {
	code := decl.CodeButaneLocal
	if source.IsLimit(err) {
		code = decl.CodeInputLimit
	}
	t.fail(code, document.FieldName(field)+": "+name+" cannot be read: "+err.Error(),
		"give a path relative to the folder of this file, or name another folder in a comment: # "+filesDirKey+": ../files", field...)
}
