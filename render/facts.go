package render

import (
	"cmp"
	"slices"
	"sync"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/mco"
	"github.com/poolsync/poolsync/render/generate"
)

// placeholderPullSecret stands in where the real pull secret is not known.
const placeholderPullSecret = `{"auths":{}}`

// DefaultFacts gives the facts of a new cluster of the default release on platform None,
// with the pools master and worker.
func DefaultFacts() *decl.Facts {
	return &decl.Facts{Source: decl.FromDefaults, Objects: slices.Clone(ofDefaultRelease()), PullSecret: []byte(placeholderPullSecret)}
}

var ofDefaultRelease = sync.OnceValue(func() []*decl.Object { return defaultObjects(mco.DefaultRelease()) })

// AssumedFacts is DefaultFacts for a release. If that is nil, an export among the declarations may tell it.
func AssumedFacts(release *mco.Release, d *decl.Declarations) *decl.Facts {
	facts := DefaultFacts()
	facts.Assumed = cmp.Or(release, releaseOfExport(d.Objects), mco.DefaultRelease())
	if facts.Assumed != mco.DefaultRelease() {
		facts.Objects = defaultObjects(facts.Assumed)
	}
	return facts
}

// releaseOfExport gives the newest release that rendered one of the objects, or nil.
func releaseOfExport(objects []*decl.Object) *mco.Release {
	var newest *mco.Release
	for _, object := range objects {
		version := object.Annotations[mco.ReleaseVersionAnnotation]
		if version == "" || !generate.IsRendered(object) {
			continue
		}
		if release := mco.ReleaseOf(version); newest == nil || newest.Before(release) {
			newest = release
		}
	}
	return newest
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
