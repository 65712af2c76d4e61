package kustomize

import (
	"bytes"
	"errors"
	"io/fs"
	"path"
	"regexp"
	"strings"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/document"
	"github.com/poolsync/poolsync/render/load/source"
)

// remotePath only chooses a message: no path reaches the library, whatever it looks like.
var remotePath = regexp.MustCompile(`(?i)^([a-z][a-z0-9+.-]*://|git::|gh:|[\w-]+@[\w.-]+[:/]|(github|gitlab)\.com[:/]|bitbucket\.org/)|\?(ref|version)=`)

// find resolves a path that a kustomization names.
func (s *scan) find(l *layer, name string, from reference) (source.Entry, bool) {
	sizeReported := s.tree.Exhausted() && s.findings.Err() != nil
	if s.exhausted || sizeReported {
		return source.Entry{}, false
	}
	entry, err := s.tree.Resolve(l.dir, name)
	switch {
	case name == "":
		s.fail(from, "the entry is empty", "give a path, or remove it")
	case err != nil && remotePath.MatchString(name):
		// The address is not quoted, since it may hold a token.
		s.report(from, decl.Error, decl.CodeRemoteBase, "this entry is a remote address, and poolsync never uses the network to build: what is reviewed must be what is applied",
			"vendor it: copy it into the repository (kustomize localize does so) and list the copy")
	case errors.Is(err, fs.ErrNotExist):
		s.report(from, decl.Error, decl.CodeUnreadable, name+" does not exist", s.mendPath(l, name))
	case err != nil:
		s.failToRead(from, name, err)
	case !entry.Mode.IsDir() && strings.HasPrefix(path.Clean(name), "../") && !strings.HasPrefix(entry.Path, l.dir+"/"):
		s.fail(from, name+" is outside the kustomization's directory, where kustomize reads no file", "move the file, or give its directory a kustomization and list that")
	default:
		s.named[entry.Path] = true
		return entry, true
	}
	return source.Entry{}, false
}

func (s *scan) mendPath(l *layer, name string) string {
	if strings.Contains(name, `\`) {
		return "separate folders with /"
	}
	var names []string
	if dir, err := s.tree.Resolve(l.dir, path.Dir(name)); err == nil {
		entries, _ := s.tree.List(dir.Path) // without them there is just no suggestion
		for _, entry := range entries {
			names = append(names, entry.Name())
		}
	}
	return decl.SuggestFix(path.Base(name), names, "check the path, and that it is committed")
}

func (s *scan) failToRead(from reference, name string, err error) {
	code := decl.CodeUnreadable
	if source.IsLimit(err) {
		code, s.exhausted = decl.CodeInputLimit, true
	}
	s.report(from, decl.Error, code, name+" cannot be read: "+err.Error(), "")
}

func (s *scan) read(entry source.Entry, from reference) ([]byte, bool) {
	data, err := s.tree.Read(entry)
	if err != nil {
		s.failToRead(from, entry.Path, err)
	}
	return data, err == nil
}

func (s *scan) parse(entry source.Entry, from reference, dialect document.Dialect) ([]document.Document, bool) {
	data, ok := s.read(entry, from)
	if !ok {
		return nil, false
	}
	text := document.Text(data)
	// What an emptied patch had set would leave the nodes.
	if len(bytes.TrimSpace(text)) == 0 {
		s.findings = append(s.findings, decl.Finding{
			Severity: decl.Error, Code: decl.CodeKustomize, File: entry.Path, Line: 1,
			Message: "the file is empty, and the build needs it", Fix: "restore it, or take it out of the build",
		})
		return nil, false
	}
	return s.parseText(text, entry.Path, 0, dialect)
}

func (s *scan) parseText(text []byte, file string, offset int, dialect document.Dialect) ([]document.Document, bool) {
	if s.exhausted {
		return nil, false
	}
	documents, err := document.All(text, dialect)
	if err != nil {
		err.Line += offset
		s.findings = append(s.findings, err.Finding(file))
		return nil, false
	}
	for _, doc := range documents {
		at := reference{file, doc.Place, offset}
		if !s.within(s.tree.Charge(doc.Expansion), at, source.ErrTreeTooLarge.Error(), "") || !s.withinWidth(doc.Value, at) {
			return nil, false
		}
		s.instructionBytes += len(encode(doc.Value))
	}
	return documents, true
}

// located is a document with the place that it came from.
type located struct {
	reference
	value any
}

// readFile parses a file that a kustomization names.
func (s *scan) readFile(l *layer, name string, from reference, dialect document.Dialect) ([]located, bool) {
	entry, ok := s.find(l, name, from)
	if !ok {
		return nil, false
	}
	documents, ok := s.parse(entry, from, dialect)
	return locateAll(documents, entry.Path, 0), ok
}

// readInline parses documents that stand in a string of a kustomization.
func (s *scan) readInline(text string, from reference, dialect document.Dialect) ([]located, bool) {
	offset := from.Origin().Line
	if !strings.Contains(strings.TrimSpace(text), "\n") {
		offset-- // most likely not a block that starts on the next line
	}
	documents, ok := s.parseText([]byte(text), from.file, offset, dialect)
	return locateAll(documents, from.file, offset), ok
}

func locateAll(documents []document.Document, file string, offset int) []located {
	all := make([]located, len(documents))
	for i, doc := range documents {
		all[i] = located{reference{file, doc.Place, offset}, doc.Value}
	}
	return all
}

// isInline tells a document from a path, in the fields that take either.
func isInline(text string) bool {
	return strings.Contains(text, "\n") || strings.HasPrefix(text, "{") || strings.Contains(text, ": ")
}

func values(documents []located) []any {
	all := make([]any, len(documents))
	for i, doc := range documents {
		all[i] = doc.value
	}
	return all
}
