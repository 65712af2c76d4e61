// Package butane builds a MachineConfig from Butane's openshift variant, with Butane's own library.
//
// Where Butane would drop a part of its input and build the rest, this refuses:
// the part may be on the nodes already, and losing it would reboot them.
package butane

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/document"
	"github.com/poolsync/poolsync/render/load/source"
)

// File is a file that holds Butane.
type File struct {
	// Repository holds the local files. It is nil for a stream.
	Repository *source.Tree
	Name       string
	Text       []byte
}

// Result is one translated document.
type Result struct {
	// Name is the MachineConfig's. It and Origin are known even if the translation failed.
	Name   string
	Origin decl.Origin
	// Object is nil if Findings holds an error.
	Object   *decl.Object
	Findings decl.Findings
	// Embedded are the files of the repository whose content went in.
	Embedded []string
}

// translation is the state of one Translate.
type translation struct {
	Result
	file File
	doc  document.Document
}

// header is what poolsync itself reads of a document.
type header struct {
	Variant  string `yaml:"variant"`
	Version  string `yaml:"version"`
	Metadata struct {
		Name string `yaml:"name"`
		// Annotations are not Butane's. They let a file carry poolsync.io/ keys.
		Annotations map[string]string `yaml:"annotations"`
	} `yaml:"metadata"`
}

// Translate builds a document of the file, of which it is the first or a later one.
func (f File) Translate(doc document.Document, first bool) Result {
	t := &translation{file: f, doc: doc}
	t.Name = document.Get[string](doc.Value, "metadata", "name")
	t.Origin = decl.Origin{File: f.Name, Line: doc.Line()}
	var head header
	if err := doc.Decode(&head); err != nil {
		t.Findings = append(t.Findings, err.Finding(f.Name))
		return t.Result
	}
	t.Name = head.Metadata.Name

	version, known := versions[head.Version]
	switch {
	case head.Variant != "openshift":
		t.fail(decl.CodeButaneUnsupported, fmt.Sprintf("Butane variant %q does not describe a MachineConfig", head.Variant),
			"write variant: openshift, or keep the file in another directory", "variant")
	case !known:
		t.fail(decl.CodeButaneUnsupported, fmt.Sprintf("version %q of Butane's openshift variant is not supported", head.Version),
			"write a version from "+oldestVersion+" to "+newestVersion+" that ends in .0", "version")
	case !first:
		t.fail(decl.CodeButaneInvalid, "Butane builds only the first document of a file, and would drop this one", "move it to a file of its own")
	case endsAfterHeader(doc.Value):
		t.fail(decl.CodeCutOff, "the source ends after its metadata, so it would set nothing", "restore the rest; if it is meant to set nothing, write storage: {}")
	default:
		t.checkKeys(head.Version)
		locals := t.readLocals()
		if t.Findings.Err() == nil {
			t.build(version, locals, head.Metadata.Annotations)
		}
	}
	return t.Result
}

func endsAfterHeader(value any) bool {
	for key, section := range document.Get[map[string]any](value) {
		if !slices.Contains([]string{"variant", "version", "metadata"}, key) && !document.IsBare(section) {
			return false
		}
	}
	return true
}

func (t *translation) report(severity decl.Severity, code, message, fix string, field ...string) {
	finding := decl.Finding{Severity: severity, Code: code, Message: message, Fix: fix, File: t.file.Name, Line: t.doc.Line(field...)}
	if t.Name != "" {
		finding.Object = decl.ConfigRef(t.Name).String()
	}
	t.Findings = append(t.Findings, finding)
}

func (t *translation) fail(code, message, fix string, field ...string) {
	t.report(decl.Error, code, message, fix, field...)
}

// checkKeys finds the keys that Butane would drop. Its own warning misses those that come in through "<<".
func (t *translation) checkKeys(version string) {
	shape := versions[version].shape()
	inNewest := versions[newestVersion].shape()
	for _, unknown := range shape.Unknown(t.doc.Value) {
		name := document.FieldName(unknown.Field)
		holdsAnchors := len(unknown.Field) == 1 && (strings.HasPrefix(name, "x-") || strings.HasPrefix(name, ".") || strings.HasPrefix(name, "_"))
		switch {
		case name == "metadata.annotations":
		case holdsAnchors:
			t.report(decl.Warning, decl.CodeButaneWarning, name+" is not a key of Butane, so only its anchors count", "set each anchor where it is first used", unknown.Field...)
		case hasField(inNewest, unknown.Field):
			t.fail(decl.CodeButaneInvalid, name+" is newer than version "+version+", so Butane would drop it", "raise version to that of the cluster", unknown.Field...)
		default:
			t.fail(decl.CodeButaneInvalid, name+" is not a key that Butane knows there, so it would be dropped", shape.Fix(unknown), unknown.Field...)
		}
	}
}

func hasField(shape *document.Shape, field []string) bool {
	for _, step := range field {
		if shape == nil {
			return false
		}
		inner, known := shape.Fields[step]
		if shape.Fields == nil {
			inner, known = shape.Elements, true
		}
		if !known {
			return false
		}
		shape = inner
	}
	return true
}

// generalName writes a field without its indexes: storage.files.mode.
func generalName(field []string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(field), func(step string) bool {
		_, err := strconv.Atoi(step)
		return err == nil
	}), ".")
}
