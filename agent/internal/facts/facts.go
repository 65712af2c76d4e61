// Package facts reads from a live cluster what a render needs to know.
package facts

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolsync/poolsync/agent/internal/changes"
	"github.com/poolsync/poolsync/agent/kube"
	"github.com/poolsync/poolsync/agent/state"
	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/render"
	"github.com/poolsync/poolsync/render/generate"
	"github.com/poolsync/poolsync/render/withhold"
	"github.com/poolsync/poolsync/rollout"
)

// generatedName matches what the kubelet, runtime and image generators make.
// Its last group is the suffix.
var generatedName = regexp.MustCompile(`^9[789]-.+-generated-(?:kubelet|containerruntime|registries)(?:-(\d+))?$`)

// FromGenerator says whether a MachineConfig of this name comes from a generator that we model.
func FromGenerator(name string) bool { return generatedName.MatchString(name) }

// Lags says whether the stock controller acts on this kind only when its spec changes.
func Lags(kind string) bool {
	return kind == decl.KindKubeletConfig || kind == decl.KindContainerRuntimeConfig || kind == decl.KindNode
}

// Query says whose facts are wanted.
type Query struct {
	Inventory *kube.Inventory
	State     *state.State
	Mode      state.Mode
	// Source is the value of our source label. Empty counts all that any poolsync manages as ours.
	Source   string
	Declared []*decl.Object
	// Preview keeps what Declared would take over, because both sides of a plan use the same facts.
	Preview bool
}

// Read gives the facts. They are the same before and after Declared is applied,
// which is what makes a second sync quiet.
func Read(ctx context.Context, watch *kube.Watch, query Query) (*decl.Facts, error) {
	facts := &decl.Facts{
		Source: decl.FromCluster, PullSecret: query.Inventory.PullSecret,
		Suffixes: Suffixes(query.Inventory), Nodes: CountNodes(watch.Nodes(), watch.PoolObjects()),
	}
	declared := decl.IndexOf(query.Declared)
	for _, live := range query.Inventory.All() {
		object, err := query.fact(live, declared[live.Ref])
		if err != nil {
			return nil, fmt.Errorf("reading %s: %w", live.Ref, err)
		} else if object != nil {
			facts.Objects = append(facts.Objects, object)
		}
	}
	var err error
	if query.Mode == state.Alongside {
		facts.Stock, err = query.stock()
	} else {
		err = query.assumeMissing(facts, declared)
	}
	if err != nil {
		return nil, err
	}
	facts.Current, err = query.currentConfigs(ctx, watch)
	return facts, err
}

func (q Query) fact(live *kube.Live, declared *decl.Object) (*decl.Object, error) {
	kind, _ := decl.KindNamed(live.Kind)
	ours := live.Source() != "" && (q.Source == "" || live.Source() == q.Source)
	goes := ours && declared == nil && !changes.Kept(live)
	if q.Preview {
		declared = nil
	}
	switch {
	case live.Leaving() || live.Rendered() || kind.Singleton && live.Name != "cluster":
		return nil, nil
	case kind.ReadOnly:
	case live.Generated():
		if FromGenerator(live.Name) || q.Mode == state.Direct && ours && !StockBase(live) {
			return nil, nil
		}
	case changes.Partial(live.Kind):
		if goes && live.Kind == decl.KindPool && !changes.BuiltIn(live.Ref) {
			return nil, nil
		}
		return changes.Beneath(live, declared)
	case declared != nil || ours && !changes.Kept(live):
		return nil, nil
	}
	return decl.NewObject(live.JSON)
}

// StockBase says whether this is a base MachineConfig of the stock controller.
// It stays one after we have rendered it afresh from that release's templates.
func StockBase(live *kube.Live) bool {
	if !live.Generated() {
		return false
	}
	// What cannot be read may be one, and must not be replaced.
	object, err := decl.NewObject(live.JSON)
	return err != nil || generate.IsStockBase(object)
}

// Suffixes gives the name suffix that each KubeletConfig and ContainerRuntimeConfig has.
func Suffixes(inventory *kube.Inventory) map[decl.Ref]string {
	found := map[decl.Ref]string{}
	for _, live := range inventory.All() {
		if suffix, has := live.Meta.Annotations[changes.SuffixAnnotation]; has && !live.Leaving() {
			found[live.Ref] = suffix
		}
	}
	// An object that has lost its annotation, or was deleted by hand, keeps the name that it generated.
	for _, live := range inventory.OfKind(decl.KindMachineConfig) {
		match, owner := generatedName.FindStringSubmatch(live.Name), metav1.GetControllerOf(&live.Meta)
		if match == nil || owner == nil {
			continue
		}
		ref := decl.Ref{Kind: owner.Kind, Name: owner.Name}
		if _, known := found[ref]; !known {
			found[ref] = match[1]
		}
	}
	return found
}

// CountNodes gives the number of nodes in each pool.
func CountNodes(nodes []*rollout.Node, pools []*mcfgv1.MachineConfigPool) map[string]int {
	byPool, _ := rollout.Assign(nodes, pools)
	counts := map[string]int{}
	for pool, members := range byPool {
		counts[pool] = len(members)
	}
	return counts
}

func (q Query) currentConfigs(ctx context.Context, watch *kube.Watch) (map[string]*mcfgv1.MachineConfig, error) {
	current := map[string]*mcfgv1.MachineConfig{}
	for _, pool := range watch.Pools() {
		// The target comes last: it may be drift, or a change that no node has taken.
		names := []string{pool.Status.Configuration.Name, q.State.Rollout.Pools[pool.Name].Good, pool.Spec.Configuration.Name}
		if i := slices.IndexFunc(names, func(name string) bool { return name != "" }); i >= 0 {
			live, err := watch.WholeConfig(ctx, q.Inventory, names[i])
			if live != nil {
				current[pool.Name], err = kube.Decode[mcfgv1.MachineConfig](live)
			}
			if err != nil {
				return nil, err
			}
		}
	}
	return current, nil
}

func (q Query) stock() (*decl.Stock, error) {
	stock := &decl.Stock{}
	if q.State.Applying != nil {
		stock.Changing = q.State.Applying.Changing
	}
	for _, live := range q.Inventory.All() {
		generated := live.Generated() && FromGenerator(live.Name)
		acted := Lags(live.Kind)
		if live.Leaving() || !generated && !acted {
			continue
		}
		object, err := decl.NewObject(live.JSON)
		if err != nil {
			return nil, fmt.Errorf("reading %s: %w", live.Ref, err)
		}
		if acted {
			stock.Seen = append(stock.Seen, object)
			continue
		}
		stock.Generated = append(stock.Generated, object)
		if q.State.Trusted != nil && q.State.Trusted[live.Name] != SpecDigest(live) {
			stock.Fresh = append(stock.Fresh, live.Name)
		}
	}
	return stock, nil
}

// SpecDigest tells one content of a generated MachineConfig from another.
func SpecDigest(live *kube.Live) string {
	var object struct {
		Spec json.RawMessage `json:"spec"`
	}
	// It was parsed when it was read.
	_ = json.Unmarshal(live.JSON, &object)
	sum := sha256.Sum256(object.Spec)
	return fmt.Sprintf("%x", sum[:8])
}

// errNoPullSecret stops a render that would put a placeholder on real nodes.
var errNoPullSecret = errors.New("the Secret openshift-config/pull-secret is missing or has no .dockerconfigjson: nodes cannot pull images without it")

// assumeMissing makes up what an empty cluster lacks.
func (q Query) assumeMissing(facts *decl.Facts, declared map[decl.Ref]*decl.Object) error {
	defaults, known := render.DefaultFacts(), decl.IndexOf(facts.Objects)
	for _, pool := range MissingPools(q.Inventory, q.Declared) {
		known[pool.Ref] = pool
	}
	described := len(q.Inventory.OfKind(decl.KindControllerConfig)) > 0 || describesCluster(q.Declared)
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

func describesCluster(declared []*decl.Object) bool {
	return slices.ContainsFunc(declared, func(object *decl.Object) bool { return object.Kind == decl.KindControllerConfig })
}

// MissingPools gives the built-in pools that direct mode has to create. There
// are none if anyone else made one, or if Git describes the whole cluster.
func MissingPools(inventory *kube.Inventory, declared []*decl.Object) []*decl.Object {
	for _, live := range inventory.OfKind(decl.KindPool) {
		madeByUs := slices.ContainsFunc(live.Meta.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
			return entry.Manager == kube.DefaultsManager
		})
		if changes.BuiltIn(live.Ref) && !madeByUs && live.Source() == "" {
			return nil
		}
	}
	return slices.DeleteFunc(slices.Clone(render.DefaultFacts().Objects), func(object *decl.Object) bool {
		return object.Kind != decl.KindPool || inventory.Get(object.Ref) != nil || describesCluster(declared)
	})
}

// Secrets knows the cluster's own secrets, for the time before any render.
func Secrets(inventory *kube.Inventory) *withhold.Redactor {
	known := &decl.Facts{PullSecret: inventory.PullSecret}
	for _, live := range inventory.OfKind(decl.KindControllerConfig) {
		if object, err := decl.NewObject(live.JSON); err == nil {
			known.Objects = append(known.Objects, object)
		}
	}
	return withhold.NewRedactor(&render.Result{Facts: known, Objects: known.Objects})
}
