// Package export turns a cluster's objects into the files of a repository.
package export

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	kjson "sigs.k8s.io/json"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/document"
)

// Options say what only the caller can know or decide.
type Options struct {
	// KeepSecrets exports objects that look secret. They still get a warning.
	KeepSecrets bool
	// OperatorOwned names the operator behind objects whose metadata does not
	// show one, as their managed fields may.
	OperatorOwned map[decl.Ref]string
	// Suffixes are written on objects that lack the suffix annotation.
	Suffixes map[decl.Ref]string
}

// fields is an object as decoded JSON. No Go type would keep the fields of a
// newer cluster, or tell an absent field from an empty one.
type fields = map[string]any

// Files gives a file for each object that a person declared, and a kustomization.
func Files(objects []*decl.Object, o Options) (map[string][]byte, decl.Findings) {
	e := &exporter{options: o, selected: selectedLabels(objects), files: map[string][]byte{}}
	for _, object := range slices.SortedFunc(slices.Values(objects), func(a, b *decl.Object) int { return cmp.Compare(a.String(), b.String()) }) {
		if err := e.add(object); err != nil {
			e.report(object, decl.Error, decl.CodeImportLeftOut, "cannot be written as YAML: "+err.Error(), "")
		}
	}
	e.files[kustomizationFile] = kustomization(slices.Sorted(maps.Keys(e.files)))
	return e.files, e.findings.Sorted()
}

type exporter struct {
	options  Options
	selected map[string]bool
	files    map[string][]byte
	findings decl.Findings
}

func (e *exporter) add(object *decl.Object) error {
	kind, ok := decl.KindNamed(object.Kind)
	if !ok || isFact(kind, object) {
		return nil
	}
	var content fields
	if err := kjson.UnmarshalCaseSensitivePreserveInts(object.JSON, &content); err != nil {
		return err
	}
	// Every cluster has these, so they have an operator's marks whoever edits them.
	shared := kind.Singleton || isBuiltInPool(object)
	if owner := cmp.Or(e.options.OperatorOwned[object.Ref], operatorOf(object, content)); owner != "" && !shared {
		e.report(object, decl.Note, decl.CodeImportLeftOut, "left out: it belongs to "+owner, "")
		return nil
	}
	e.cleanMetadata(object, content)
	if shared && !keepOnlyEdits(object, content) {
		return nil
	}

	secrets := secretsIn(content)
	if len(secrets) > 0 {
		e.reportSecrets(object, secrets)
		if !e.options.KeepSecrets {
			return nil
		}
	}
	if object.Kind == decl.KindPool && document.Get[bool](content, "spec", "paused") {
		e.report(object, decl.Note, decl.CodeImportPaused, "the pool is paused, and stays so while Git says paused: true", "remove that line if the pause is only for now")
	}
	text, err := write(content, len(secrets) == 0)
	if err == nil {
		e.files[fileName(kind, object.Ref)] = text
	}
	return err
}

func (e *exporter) reportSecrets(object *decl.Object, secrets []string) {
	found := strings.Join(secrets[:min(len(secrets), 3)], ", ")
	if len(secrets) > 3 {
		found += fmt.Sprintf(" and %d more", len(secrets)-3)
	}
	if e.options.KeepSecrets {
		e.report(object, decl.Warning, decl.CodeImportSecret, "written although it seems to hold "+found, "do not commit it unless all who read the repository may know that")
		return
	}
	e.report(object, decl.Warning, decl.CodeImportSecret, "left out: it seems to hold "+found, "leave it on the cluster, where it still counts, or import again with --keep-secrets")
}

func (e *exporter) report(object *decl.Object, severity decl.Severity, code, message, fix string) {
	e.findings = append(e.findings, object.Finding(severity, code, message, fix))
}
