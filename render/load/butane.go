package load

import (
	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/document"
	"github.com/poolsync/poolsync/render/load/butane"
	"github.com/poolsync/poolsync/render/load/source"
)

// isButaneDocument knows Butane by its content, in a file of any name.
func isButaneDocument(value any) bool {
	return document.Get[string](value, "variant") == "openshift" && document.Get[any](value, "kind") == nil &&
		(document.Get[any](value, "metadata") != nil || document.Get[any](value, "storage") != nil)
}

// settleButane lets each Butane source give way to its built MachineConfig, or
// else stand for it.
func (c *collection) settleButane() {
	if len(c.butane) == 0 {
		return
	}
	built := map[string][]*decl.Object{}
	for _, o := range c.objects {
		if o.Kind == decl.KindMachineConfig {
			built[o.Name] = append(built[o.Name], o)
		}
	}
	for _, result := range c.butane {
		switch outputs := built[result.Name]; {
		case len(outputs) > 0:
			c.report(staleness(result, outputs)...)
		case result.Object != nil:
			c.objects = append(c.objects, result.Object)
		default:
			c.report(result.Errors...)
		}
	}
	c.butane = nil
}

// staleness warns unless one of the outputs is what the source builds.
func staleness(result butane.Result, outputs []*decl.Object) decl.Findings {
	if result.Object == nil {
		note := result.Errors[0]
		note.Severity, note.Code, note.Fix = decl.Note, decl.CodeButaneNotCompared, ""
		note.Message = outputs[0].Origin.File + " counts, and may be stale, since this source cannot be built here: " + note.Message
		return decl.Findings{note}
	}
	difference := ""
	for _, output := range outputs {
		difference = butane.Difference(result.Object, output)
		if difference == "" {
			return nil
		}
	}
	from, output := result.Object.Origin.File, outputs[len(outputs)-1]
	return decl.Findings{output.Finding(decl.Warning, decl.CodeButaneStale,
		"it differs from its Butane source "+from+" in "+difference+"; the built file counts, so an edit of the source reaches no node",
		"build it again with butane, or remove the built file and let poolsync read "+from)}
}

// unlistedButane compares the Butane files around kustomizations with the
// resources of the same name, as those stood before any patch.
func unlistedButane(tree *source.Tree, dirs []string, listed map[string]bool, resources map[string][]*decl.Object) decl.Findings {
	var findings decl.Findings
	for _, dir := range dirs {
		files, _ := tree.WalkLayer(dir, isKustomization) // these files are only compared, so what cannot be listed is no fault
		for _, file := range files {
			if file.Err != nil || !isButane(file.Name) || listed[file.Path] {
				continue
			}
			listed[file.Path] = true
			data, err := tree.Read(file.Entry)
			if err != nil {
				continue
			}
			for _, result := range readFile(tree, file.Path, data).butane {
				if outputs := resources[result.Name]; len(outputs) > 0 {
					findings = append(findings, staleness(result, outputs)...)
				}
			}
		}
	}
	return findings
}
