package load

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/document"
	"github.com/poolsync/poolsync/render/load/source"
)

// This file finds declarations that a load would pass over, for their file's name or place.

// headSize is how much of a file of another name is looked at, to tell whether to read the rest.
const headSize = 8 << 10

var (
	// topLevelOurs matches the start of an object or list that stands in no other text.
	topLevelOurs = regexp.MustCompile(`(?m)^(- )?(apiVersion: *["']?(` + strings.Join(ourGroups, "|") + `)/|variant: *["']?openshift)|\A\s*[{\[]`)
	// parkedName matches the names by which people and editors set a file aside on purpose.
	parkedName = regexp.MustCompile(`(?i)([~#]|[._-](bak|backup|bk|orig|org|old|off|disabled?|ignored?|skip|unused|deprecated|example|sample|dist|save|tmp|rej|golden|md|adoc|rst)\d*)$`)
)

func isTemplate(name string) bool {
	return hasExtension(name, ".j2", ".jinja", ".jinja2", ".tmpl", ".gotmpl", ".tpl", ".template")
}

// isHidden reports whether a file lies in a hidden folder below root. The
// folders of a mounted ConfigMap, which start with two dots, do not count.
func isHidden(root, name string) bool {
	folders := strings.Split(path.Dir(strings.TrimPrefix(name, root+"/")), "/")
	return slices.ContainsFunc(folders, func(folder string) bool {
		return folder != "." && strings.HasPrefix(folder, ".") && !strings.HasPrefix(folder, "..")
	})
}

// noteTemplate keeps a template's digest, so that a plan can tell that it changed.
func (c *collection) noteTemplate(tree *source.Tree, file source.File) {
	data, err := tree.Read(file.Entry)
	if err == nil && !mightHoldOurs(document.Text(data)) {
		return
	}
	at := decl.Origin{File: file.Name, Line: 1}
	c.report(at.Finding(decl.Note, decl.CodeTemplateSkipped, "this template is not read; only its committed output counts", "commit its output"))
	c.others = append(c.others, &decl.Other{
		Ref: decl.Ref{Kind: "file", Name: file.Name}, Route: "it is a template that another tool may expand",
		JSON: fmt.Appendf(nil, `"%x"`, sha256.Sum256(data)), Origin: at,
	})
}

// inspectOtherName looks into a file whose name is not that of a source.
func (c *collection) inspectOtherName(tree *source.Tree, file source.File) {
	head := document.Text(tree.Head(file.Entry, headSize))
	if target, isLink := linkAsText(tree, file.Name, head); isLink && strings.HasPrefix(target, "../") {
		c.report(flattenedLink(file.Name))
		return
	}
	if !topLevelOurs.Match(head) || !mightHoldOurs(head) {
		return
	}
	data, err := tree.Read(file.Entry)
	if err != nil {
		c.report(unreadable(file.Name, err))
		return
	}
	for _, held := range (fileReader{tree: tree}).read(file.Path, data).declared() {
		c.unread = append(c.unread, declaredAt{held.Ref, decl.Origin{File: file.Name, Line: held.Line}})
	}
}

// settleUnread refuses a declaration in a file of another name, unless it is set aside on purpose or is a copy.
func (c *collection) settleUnread() {
	if len(c.unread) == 0 {
		return
	}
	declared := decl.IndexOf(c.objects)
	for _, held := range c.unread {
		finding := held.Finding(decl.Error, decl.CodeFileNotRead,
			"the file is not read, since its name does not end in .yaml, .yml, .json or .bu, so this object reaches no node",
			"rename it; to set it aside on purpose, end its name in .disabled")
		finding.Object = held.Ref.String()
		switch {
		case declared[held.Ref] != nil || c.embedded[held.File]:
			continue
		case parkedName.MatchString(held.File):
			finding.Severity, finding.Fix = decl.Note, "rename it if it should count"
		}
		c.report(finding)
	}
}

// linkAsText knows a symbolic link that Git wrote as a plain file, as it does on
// Windows: its whole text is a path, which leads to a folder or has a source's name.
func linkAsText(tree *source.Tree, name string, text []byte) (target string, found bool) {
	if tree == nil || len(text) > 1024 {
		return "", false
	}
	target = strings.ReplaceAll(string(bytes.TrimSuffix(text, []byte("\n"))), `\`, "/")
	if target == "" || strings.ContainsAny(target, "\n:#{") {
		return "", false
	}
	if isSource(target) {
		return target, true
	}
	entry, err := tree.Resolve(path.Dir(name), target)
	return target, err == nil && (entry.Mode.IsDir() || isSource(name))
}

func flattenedLink(name string) decl.Finding {
	return decl.Origin{File: name, Line: 1}.Finding(decl.Error, decl.CodeUnreadable,
		"the file holds only a path: it is a symbolic link that was checked out as text, as Git does on Windows",
		"clone with core.symlinks=true and commit it as a link, or put a copy of its target here")
}

// warnOfHidden points at declarations that a listing of the directory does not show. They count all the same.
func (c *collection) warnOfHidden() {
	for i, finding := range c.findings {
		if finding.Code == decl.CodeFileEmpty { // tools keep their settings there
			c.findings[i].Severity = decl.Note
		}
	}
	for _, held := range c.declared() {
		finding := held.Finding(decl.Warning, decl.CodeHiddenFolder,
			"the object lies in a hidden folder, where it is easily overlooked, and is applied like any other",
			"move it out of that folder, or out of this directory")
		finding.Object = held.Ref.String()
		c.report(finding)
	}
}
