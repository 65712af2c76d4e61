package plan

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolsync/poolsync/agent/state/cluster"
	"github.com/poolsync/poolsync/internal/fields"
)

func (c *Change) preparePatch(live fields.Tree) {
	target := fields.Copy(live)
	others := fields.Owned(live, c.Live.Meta.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool { return !ourApply(entry) })
	for _, path := range c.Fields {
		value := fields.Get(c.Body, path...)
		switch {
		case path.Under(paused...):
			// Only the apply may touch it: that spares anyone else's pause.
		case value == nil:
			fields.Remove(target, path...)
			c.PatchFirst = c.PatchFirst || others.Has(path)
		default:
			fields.Set(target, value, path...)
			c.PatchFirst = c.PatchFirst || path.Under(ownerReferences...)
		}
	}
	if whole(c.Ref) && c.ChangesSpec() {
		target["spec"] = c.Body["spec"]
	}
	if c.Rival != "" {
		c.evictRivals(target)
	}
	c.Patch = fields.MergePatch(live, target)
}

// DropsManagers says that the patch lacks its list of managers until SetManagers is called.
func (c *Change) DropsManagers() bool { return c.dropsManager != nil }

// SetManagers completes the patch from the newest version of the object.
func (c *Change) SetManagers(live *cluster.Live) {
	entries := slices.DeleteFunc(slices.Clone(live.Meta.ManagedFields), c.dropsManager)
	if len(entries) == 0 {
		// An empty list means "no change" to the API server; one empty entry clears.
		entries = []metav1.ManagedFieldsEntry{{}}
	}
	fields.Set(c.Patch, entries, "metadata", "managedFields")
}
