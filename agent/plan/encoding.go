package plan

import (
	"slices"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/render"
)

// keepLiveEncoding leaves the files of Butane sources encoded as they are, wherever their bytes are
// the same. It needs the facts, since what the nodes run is all that a plan without a cluster knows.
func (m *maker) keepLiveEncoding() {
	var live []*decl.Object
	for _, object := range m.plan.Objects {
		if !object.FromButane || m.view == nil {
			continue
		}
		if found := m.view.Get(object.Ref); found != nil {
			live = append(live, &decl.Object{Ref: found.Ref, JSON: found.JSON})
		}
	}
	kept := render.KeepEncodings(m.plan.Objects, live, m.plan.Facts.Current)
	// What was applied last has the last word, so that another's edit of an encoding is drift like any other.
	m.plan.Objects = render.KeepEncodings(kept, m.previous(), nil)
	m.plan.Declarations.Objects = decl.IndexOf(slices.Concat(m.plan.Objects, m.unapplied)).Sorted()
}
