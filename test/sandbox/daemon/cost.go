package daemon

import (
	"cmp"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"

	operatorv1 "github.com/openshift/api/operator/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/poolsync/poolsync/test/sandbox/internal/kube"
	"github.com/poolsync/poolsync/test/sandbox/operator"
)

// Action is the dearest thing that an update does to a node.
type Action int

// The actions, cheapest first. A reboot comes with a drain.
const (
	None Action = iota
	Reload
	Restart
	Drain
	Reboot
)

func (a Action) String() string {
	return [...]string{"none", "reload", "restart", "drain", "reboot"}[a]
}

type policyAction = operatorv1.NodeDisruptionPolicyStatusAction

var (
	noPolicy = []policyAction{{Type: operatorv1.RebootStatusAction}}
	actionOf = map[operatorv1.NodeDisruptionPolicyStatusActionType]Action{
		operatorv1.NoneStatusAction:         None,
		operatorv1.ReloadStatusAction:       Reload,
		operatorv1.DaemonReloadStatusAction: Reload,
		operatorv1.SpecialStatusAction:      Reload,
		operatorv1.RestartStatusAction:      Restart,
		operatorv1.DrainStatusAction:        Drain,
		operatorv1.RebootStatusAction:       Reboot,
	}
)

// move is a change of what a node runs.
type move struct {
	old, next           *config
	oldImage, nextImage string // empty but on a layered node
	forced              bool
}

// rules are what a daemon decides by, beside the move itself.
type rules struct {
	release kube.Release
	policy  operatorv1.NodeDisruptionPolicyClusterStatus
	waived  []operatorv1.IrreconcilableValidationOverridesStorage
	// drainOverridden says that the ConfigMap image-registry-override-drain exists.
	drainOverridden bool
}

// cost gives an error where the daemon fails while it decides.
func (r rules) cost(m move) (Action, error) {
	if err := reconcilable(m.old, m.next, r.waived); err != nil {
		return None, err
	}
	if m.forced || r.changesTheOS(m) {
		return Reboot, nil
	}
	total, special := None, false
	for _, action := range r.gather(m.old, m.next) {
		total = max(total, actionOf[action.Type])
		special = special || action.Type == operatorv1.SpecialStatusAction
	}
	overridden := r.drainOverridden && r.release <= 19
	if total >= Drain || !special || overridden {
		return total, nil
	}
	safe, err := safeRegistriesChange(m.old, m.next)
	if err != nil {
		return None, err
	}
	if !safe {
		return Drain, nil
	}
	return total, nil
}

func (r rules) changesTheOS(m move) bool {
	layeredAlwaysReboots := r.release <= 19 && m.nextImage != ""
	if layeredAlwaysReboots || m.oldImage != m.nextImage {
		return true
	}
	a, b := m.old.spec, m.next.spec
	return a.OSImageURL != b.OSImageURL || cmp.Or(a.KernelType, "default") != cmp.Or(b.KernelType, "default") ||
		!slices.Equal(a.KernelArguments, b.KernelArguments) || !slices.Equal(a.Extensions, b.Extensions)
}

func (r rules) gather(old, next *config) (actions []policyAction) {
	if r.release <= 16 {
		// It has fixed rules, and reads no policy.
		r.policy = operator.Policies(r.release, operatorv1.NodeDisruptionPolicyConfig{})
	}
	for _, file := range differing(old.ignition.Storage.Files, next.ignition.Storage.Files) {
		actions = append(actions, r.forFile(file)...)
	}
	for _, unit := range differing(old.ignition.Systemd.Units, next.ignition.Systemd.Units) {
		actions = append(actions, r.forUnit(unit)...)
	}
	if !equality.Semantic.DeepEqual(old.ignition.Passwd, next.ignition.Passwd) {
		actions = append(actions, r.policy.SSHKey.Actions...)
	}
	return actions
}

// forFile takes the entry whose path is longest as written, and of two such the earlier.
func (r rules) forFile(file string) []policyAction {
	actions, longest := noPolicy, -1
	for _, entry := range r.policy.Files {
		if len(entry.Path) > longest && r.covers(entry.Path, file) {
			actions, longest = entry.Actions, len(entry.Path)
		}
	}
	return actions
}

// covers is false for "/" and for "", since no file's path begins with "//" or "./".
func (r rules) covers(entry, file string) bool {
	if r.release <= 16 {
		return entry == file || entry == path.Dir(file)
	}
	return entry == file || strings.HasPrefix(file, path.Clean(entry)+"/")
}

func (r rules) forUnit(name string) []policyAction {
	for _, entry := range r.policy.Units {
		if string(entry.Name) == name {
			return entry.Actions
		}
	}
	return noPolicy
}

// differing gives the keys of entries that were added, removed or changed in any field.
func differing[T interface{ Key() string }](old, next []T) (keys []string) {
	left := map[string]T{}
	for _, entry := range old {
		left[entry.Key()] = entry
	}
	for _, entry := range next {
		if before, ok := left[entry.Key()]; !ok || !reflect.DeepEqual(before, entry) {
			keys = append(keys, entry.Key())
		}
		delete(left, entry.Key())
	}
	return slices.AppendSeq(keys, maps.Keys(left))
}
