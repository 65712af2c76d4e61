package load

import (
	"slices"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/document"
	"github.com/poolsync/poolsync/render/load/butane"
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
			c.report(result.Findings...)
		default:
			c.report(result.Findings...)
		}
	}
	c.butane = nil
}

// staleness warns unless one of the outputs is what the source builds.
func staleness(result butane.Result, outputs []*decl.Object) decl.Findings {
	if result.Object == nil {
		note := result.Findings[slices.IndexFunc(result.Findings, func(f decl.Finding) bool { return f.Severity == decl.Error })]
		note.Severity, note.Code = decl.Note, decl.CodeButaneNotCompared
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
