package render

import "github.com/poolsync/poolsync/render/internal/check"

// Check gives every finding about the declarations, sorted and without
// repeats: those of the load, those of the render, and its own. Its own are
// what an API server would refuse, what would break a node, and what is legal
// but probably not meant. Warnings and notes that an object's
// poolsync.io/ignore annotation names are left out.
//
// r and renderErr are what [Render] returned for d and f. Both may be nil.
func Check(d *Declarations, f *Facts, r *Result, renderErr error) Findings {
	return check.Run(d, f, r, renderErr)
}
