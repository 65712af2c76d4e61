package kustomize

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/document"
)

var (
	// wrapping is what the library puts before a cause for each layer on the way to it.
	wrapping = regexp.MustCompile(`^.*(recursed accumulation of path '[^']*'|recursed merging from path '[^']*'|accumulating (resources|components)): "?`)
	// dump is the start of an object that the library quotes whole, secrets and all.
	dump       = regexp.MustCompile(`(?s)(\n|\{\\?"|\{\{|map\[).*`)
	unmatched  = regexp.MustCompile(`no resource matches strategic merge patch "(\w+)\.[^/"]*/([^"]*)\.[^."]*"`)
	registered = regexp.MustCompile(`already registered id: (\w+)\.[^/]*/([^\s"']*)\.[^.\s"']*`)
)

// quotings are the messages in which the library repeats a value, which may be a Secret's, and what to say instead.
var quotings = []struct {
	pattern *regexp.Regexp
	instead string
}{
	{regexp.MustCompile(`(?s)literal sources \[.*`), "one of the literals of a generator is not key=value"},
	{regexp.MustCompile(`(?s)line \[[\d ]*\] has invalid utf8 bytes.*`), "a line is not UTF-8"},
	{regexp.MustCompile(`(?s)(is out of bounds) for value .*`), "$1"},
}

// explain turns an error of the library into a finding at its likeliest cause.
func (s *scan) explain(root *layer, err error) decl.Finding {
	message := wrapping.ReplaceAllString(s.stage.unstage(err.Error()), "")
	at, code, fix := root.Origin(), decl.CodeKustomize, ""
	if match := unmatched.FindStringSubmatch(message); match != nil {
		message, fix = "no resource matches the patch for "+match[1]+"/"+match[2], "give the patch the apiVersion, kind, name and namespace of its object"
		if i := slices.IndexFunc(s.patches, func(p *patch) bool { return document.Get[string](p.value, "metadata", "name") == match[2] }); i >= 0 {
			at = s.patches[i].at("metadata", "name").Origin()
		}
	} else if match := registered.FindStringSubmatch(err.Error()); match != nil {
		var places []string
		s.anyResource(func(resource *Resource) bool {
			if resource.Kind == match[1] && resource.Name == match[2] {
				at = resource.Locate()
				places = append(places, at.String())
			}
			return false
		})
		code, fix = decl.CodeDuplicateObject, "rename one of them, or list its file or base once"
		message = strings.TrimSuffix(match[1]+"/"+match[2]+" is in the build twice: "+strings.Join(places, " and "), ": ")
	} else {
		if operation, ok := s.failedOperation(message); ok {
			at, fix = operation.Origin(), "the path's parent must exist in every object that the patch targets"
		}
		for _, quoting := range quotings {
			message = quoting.pattern.ReplaceAllString(message, quoting.instead)
		}
		message = "kustomize failed: " + strings.TrimRight(dump.ReplaceAllString(message, ""), `": `)
	}
	return decl.Finding{Severity: decl.Error, Code: code, Message: message, Fix: fix, File: at.File, Line: at.Line}
}

// failedOperation finds the JSON operation whose path a message names.
func (s *scan) failedOperation(message string) (at reference, found bool) {
	longest := 0
	for _, p := range s.patches {
		for i, operation := range document.Get[[]any](p.value) {
			if path := document.Get[string](operation, "path"); len(path) > longest && strings.Contains(message, path) {
				at, longest = p.at(strconv.Itoa(i), "path"), len(path)
			}
		}
	}
	return at, longest > 0
}
