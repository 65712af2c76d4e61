package butane

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/coreos/butane/config/common"
	"github.com/coreos/vcontext/report"
	kjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/document"
	"github.com/poolsync/poolsync/internal/memo"
)

// output is what the library made of a document.
type output struct {
	// json is the MachineConfig, unless err is set.
	json    []byte
	remarks []report.Entry
	err     error
}

// outputs spares overlays that share a source, and an agent's syncs, from building it again. It is bounded.
var outputs memo.Table

func (t *translation) build(v version, l *locals, annotations map[string]string) {
	text := t.doc.Text()
	built, err := memo.Get(&outputs, l.key(text), 2*(len(text)+l.size), func() (output, error) { return v.run(text, l) })
	if err != nil {
		// A full disk is no property of the content, so it is not taken from the table.
		built, err = v.run(text, l)
	}
	if err != nil {
		t.fail(decl.CodeButaneLocal, "the local files cannot be copied to a temporary folder, where Butane reads them: "+err.Error(), "set TMPDIR to a folder with room")
		return
	}
	for _, remark := range built.remarks {
		t.pass(remark)
	}
	switch {
	case t.Findings.Err() != nil:
	case built.err != nil:
		t.Findings = append(t.Findings, t.doc.DecodeError(built.err).Finding(t.file.Name))
	default:
		t.makeObject(built.json, l, annotations)
	}
}

func (t *translation) makeObject(data []byte, l *locals, annotations map[string]string) {
	var fields map[string]any
	if err := kjson.UnmarshalCaseSensitivePreserveInts(data, &fields); err != nil {
		t.fail(decl.CodeButaneInvalid, err.Error(), "")
		return
	}
	t.checkUnitTexts(fields, l)
	given := map[string]any{}
	for key, value := range annotations {
		given[key] = value
	}
	document.Get[map[string]any](fields, "metadata")["annotations"] = given
	o, err := decl.ObjectFromFields(fields)
	if err != nil {
		t.fail(decl.CodeButaneInvalid, err.Error(), "")
	}
	if t.Findings.Err() == nil {
		o.FromButane, o.Origin, o.Locator = true, t.Origin, newLocator(t.file.Name, t.doc, fields).locate
		t.Object = o
	}
}

func (l *locals) key(text []byte) memo.Key {
	parts := [][]byte{text, []byte(l.dir), []byte(strings.Join(l.trees, "\x00"))}
	for _, name := range slices.Sorted(maps.Keys(l.files)) {
		parts = append(parts, []byte(name), l.files[name].data, strconv.AppendBool(nil, l.files[name].executable))
	}
	return memo.KeyOf("butane", parts...)
}

// run fails only for want of a temporary folder. The library takes no fs.FS.
func (v version) run(text []byte, l *locals) (output, error) {
	if len(l.files)+len(l.trees) == 0 {
		return v.call(text, ""), nil
	}
	scratch, err := os.MkdirTemp("", "poolsync-butane-")
	if err != nil {
		return output{}, err
	}
	defer os.RemoveAll(scratch)
	if err := l.copyTo(scratch); err != nil {
		return output{}, err
	}
	return v.call(text, filepath.Join(scratch, l.dir)), nil
}

func (l *locals) copyTo(scratch string) error {
	root, err := os.OpenRoot(scratch)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, tree := range l.trees {
		if err := root.MkdirAll(tree, 0o700); err != nil {
			return err
		}
	}
	for name, file := range l.files {
		if err := file.write(root, name); err != nil {
			return err
		}
	}
	return nil
}

func (f localFile) write(root *os.Root, name string) error {
	if err := root.MkdirAll(path.Dir(name), 0o700); err != nil {
		return err
	}
	mode := os.FileMode(0o600)
	if f.executable {
		mode = 0o700
	}
	// On a disk that ignores case, two names must not become one file.
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = file.Write(f.data)
	return errors.Join(err, file.Close())
}

func (v version) call(text []byte, filesDir string) (built output) {
	defer func() {
		if cause := recover(); cause != nil {
			built = output{err: fmt.Errorf("it makes Butane fail: %v", cause)}
		}
	}()
	manifest, remarks, err := v.translate(text, common.TranslateBytesOptions{TranslateOptions: common.TranslateOptions{FilesDir: filesDir}})
	for _, remark := range remarks.Entries {
		if filesDir != "" {
			remark.Message = strings.ReplaceAll(remark.Message, filesDir+"/", "")
		}
		built.remarks = append(built.remarks, remark)
	}
	if err == nil {
		built.json, err = yaml.YAMLToJSON(manifest)
	}
	built.err = err
	return built
}
