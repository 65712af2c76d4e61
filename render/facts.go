package render

import (
	"slices"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/render/generate"
)

// placeholderPullSecret stands in where the real pull secret is not known.
const placeholderPullSecret = `{"auths":{}}`

// DefaultFacts gives the facts of a new cluster on platform None, with the
// pools master and worker.
func DefaultFacts() *decl.Facts {
	return &decl.Facts{Source: decl.FromDefaults, Objects: slices.Clone(defaultObjects()), PullSecret: []byte(placeholderPullSecret)}
}

// FactsInInput gives the facts of declarations that hold a ControllerConfig, and
// so describe a whole cluster. The pull secret is a placeholder.
func FactsInInput(d *decl.Declarations) (*decl.Facts, bool) {
	facts := &decl.Facts{Source: decl.FromInput, PullSecret: []byte(placeholderPullSecret)}
	found := false
	for _, object := range d.Objects {
		kind, _ := decl.KindNamed(object.Kind)
		found = found || object.Kind == decl.KindControllerConfig
		if object.Kind == decl.KindControllerConfig || kind.ReadOnly || generate.IsBase(object) {
			facts.Objects = append(facts.Objects, object)
		}
	}
	if !found {
		return nil, false
	}
	return facts, true
}
