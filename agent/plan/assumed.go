package plan

import (
	"errors"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolsync/poolsync/agent/state/cluster"
	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/render"
)

// errNoPullSecret stops a render that would put a placeholder on real nodes.
var errNoPullSecret = errors.New("the Secret openshift-config/pull-secret is missing or has no .dockerconfigjson: nodes cannot pull images without it")

// assumeMissing makes up what an empty cluster lacks.
func (m *maker) assumeMissing(facts *decl.Facts, declared decl.Index) error {
	defaults, known := render.DefaultFacts(), decl.IndexOf(facts.Objects)
	for _, pool := range MissingPools(m.view.Inventory, m.plan.Declarations.Objects) {
		known[pool.Ref] = pool
	}
	described := len(m.view.OfKind(decl.KindControllerConfig)) > 0 || describesCluster(m.plan.Declarations.Objects)
	if described && len(facts.PullSecret) == 0 {
		return errNoPullSecret
	}
	for _, object := range defaults.Objects {
		if !described && object.Kind != decl.KindPool && known[object.Ref] == nil && declared[object.Ref] == nil {
			known[object.Ref] = object
		}
	}
	if len(facts.PullSecret) == 0 {
		facts.PullSecret = defaults.PullSecret
	}
	facts.Objects = known.Sorted()
	return nil
}

// MissingPools gives the built-in pools that direct mode has to create. There
// are none if anyone else made one, or if Git describes the whole cluster.
func MissingPools(inventory *cluster.Inventory, declared []*decl.Object) []*decl.Object {
	for _, live := range inventory.OfKind(decl.KindPool) {
		madeByUs := slices.ContainsFunc(live.Meta.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
			return entry.Manager == cluster.DefaultsManager
		})
		if builtIn(live.Ref) && !madeByUs && live.Source() == "" {
			return nil
		}
	}
	return slices.DeleteFunc(slices.Clone(render.DefaultFacts().Objects), func(object *decl.Object) bool {
		return object.Kind != decl.KindPool || inventory.Get(object.Ref) != nil || describesCluster(declared)
	})
}
