package plan

import (
	"slices"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolsync/poolsync/agent/state/cluster"
	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/fields"
	"github.com/poolsync/poolsync/internal/mco"
	"github.com/poolsync/poolsync/render"
)

// Generated gives the changes for direct mode that make the cluster's generated
// and rendered MachineConfigs those of a render. The inventory must hold the
// body of each rendered MachineConfig of the result that exists.
func (d Differ) Generated(inventory *cluster.Inventory, result *render.Result) ([]*Change, error) {
	var configs []*mcfgv1.MachineConfig
	for _, input := range result.Generated {
		configs = append(configs, input.Config)
	}
	for _, pool := range result.Pools {
		configs = append(configs, pool.Rendered)
	}
	var list []*Change
	wanted := map[string]bool{}
	for _, config := range configs {
		wanted[config.Name] = true
		body, err := configBody(config, inventory)
		if err != nil {
			return nil, err
		}
		ref := decl.ConfigRef(config.Name)
		change, err := d.Diff(ref, inventory.Get(ref), d.own(body))
		if err != nil {
			return nil, err
		} else if change != nil {
			list = append(list, change)
		}
	}
	for _, live := range inventory.OfKind(decl.KindMachineConfig) {
		madeByUs := live.Generated() && live.Source() == d.Source
		stays := wanted[live.Name] || mco.IsPinnedDefault(live.Name)
		if madeByUs && !stays && !live.Leaving() {
			list = append(list, &Change{Ref: live.Ref, Verb: Delete, Live: live})
		}
	}
	return list, nil
}

func configBody(config *mcfgv1.MachineConfig, inventory *cluster.Inventory) (fields.Tree, error) {
	// An owner without its UID is refused, and one that is only assumed has none.
	owners := slices.Clone(config.OwnerReferences)
	for i, owner := range owners {
		if live := inventory.Get(decl.Ref{Kind: owner.Kind, Name: owner.Name}); live != nil {
			owners[i].UID = live.Meta.UID
		}
	}
	owners = slices.DeleteFunc(owners, func(owner metav1.OwnerReference) bool { return owner.UID == "" })
	body, err := fields.Of(&mcfgv1.MachineConfig{
		TypeMeta:   metav1.TypeMeta{APIVersion: mcfgv1.GroupVersion.String(), Kind: decl.KindMachineConfig},
		ObjectMeta: metav1.ObjectMeta{Name: config.Name, Labels: config.Labels, Annotations: config.Annotations, OwnerReferences: owners},
		Spec:       config.Spec,
	})
	spec, _ := body["spec"].(fields.Tree)
	for key, value := range spec {
		if value == nil {
			delete(spec, key)
		}
	}
	return body, err
}

// GeneratedChanges is Differ.Generated for the whole result. If the plan is steady, only someone's
// edit can explain a difference: those changes are drift as well, or only drift if it is left.
func (p *Plan) GeneratedChanges(inventory *cluster.Inventory) (changes, drift []*Change, err error) {
	all, err := p.Differ.Generated(inventory, p.Result)
	if err != nil || !p.Steady || !p.Same {
		return all, nil, err
	}
	for _, change := range all {
		drifted := change.Verb != Delete && change.Renders()
		if drifted {
			drift = append(drift, change)
		}
		if !drifted || !p.Leaves(change) {
			changes = append(changes, change)
		}
	}
	return changes, drift, nil
}

// Leaves says that a drift stays in place. That of a rendered MachineConfig never does: a daemon
// that cannot read its config degrades the node.
func (p *Plan) Leaves(drift *Change) bool { return p.LeavesDrift && mco.PoolOfConfig(drift.Name) == "" }
