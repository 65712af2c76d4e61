package render

import (
	"slices"

	"github.com/poolsync/poolsync/render/internal/configs"
	"github.com/poolsync/poolsync/render/internal/defaults"
)

// placeholderPullSecret stands in where the real pull secret is not known.
const placeholderPullSecret = `{"auths":{}}`

// DefaultFacts gives the facts of a new cluster on platform None, with the
// pools master and worker.
func DefaultFacts() *Facts {
	return &Facts{Source: FromDefaults, Objects: slices.Clone(defaults.Objects()), PullSecret: []byte(placeholderPullSecret)}
}

// FactsInInput gives the facts of declarations that hold a ControllerConfig, and
// so describe a whole cluster. The pull secret is a placeholder.
func FactsInInput(d *Declarations) (*Facts, bool) {
	facts := &Facts{Source: FromInput, PullSecret: []byte(placeholderPullSecret)}
	found := false
	for _, object := range d.Objects {
		kind, _ := KindNamed(object.Kind)
		found = found || object.Kind == KindControllerConfig
		if object.Kind == KindControllerConfig || kind.ReadOnly || configs.IsBase(object) {
			facts.Objects = append(facts.Objects, object)
		}
	}
	if !found {
		return nil, false
	}
	return facts, true
}

// IsStockBase is true of a base that the stock controller made, or that poolsync
// made in its place from a given tree. The embedded tree must never replace one.
func IsStockBase(object *Object) bool { return configs.IsStockBase(object) }
