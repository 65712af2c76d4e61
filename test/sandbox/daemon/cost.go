package daemon

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"reflect"
	"slices"

	igntypes "github.com/coreos/ignition/v2/config/v3_5/types"
	operatorv1 "github.com/openshift/api/operator/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/runtime"
)

// cost is what a change takes from a node. Reloads and restarts count as free.
type cost int

const (
	costFree cost = iota
	costDrain
	costReboot
)

const registriesFile = "/etc/containers/registries.conf"

var errIrreconcilable = errors.New("can't reconcile config")

// freePaths are the files and folders whose default policy takes no drain.
var freePaths = []string{
	"/etc/containers/policy.json",
	"/etc/containers/registries.d",
	"/etc/crio/policies",
	"/etc/iri-registry",
	"/etc/kubernetes/credential-providers",
	"/etc/machine-config-daemon/no-reboot/containers-gpg.pub",
	"/etc/nmstate/openshift",
	"/etc/pki/ca-trust/source/anchors/iri-root-ca.crt",
	"/etc/pki/ca-trust/source/anchors/openshift-config-user-ca-bundle.crt",
	"/etc/systemd/system/kubelet.service.d/40-kubelet-crio-image-credential-provider.conf",
	"/usr/local/bin/load-registry-image.sh",
	"/var/lib/kubelet/config.json",
}

func reconcilable(old, next *config) error {
	a, b := old.ignition, next.ignition
	same := equality.Semantic.DeepEqual
	for _, section := range []struct {
		name string
		same bool
	}{
		{"FIPS", old.spec.FIPS == next.spec.FIPS},
		{"Ignition's kernel arguments", same(a.KernelArguments, b.KernelArguments)},
		{"groups", same(a.Passwd.Groups, b.Passwd.Groups)},
		{"users other than core", same(a.Passwd.Users, b.Passwd.Users) || !slices.ContainsFunc(b.Passwd.Users, func(u igntypes.PasswdUser) bool { return u.Name != "core" })},
		{"disks", same(a.Storage.Disks, b.Storage.Disks)},
		{"filesystems", same(a.Storage.Filesystems, b.Storage.Filesystems)},
		{"RAID", same(a.Storage.Raid, b.Storage.Raid)},
		{"directories", same(a.Storage.Directories, b.Storage.Directories)},
		{"links", same(a.Storage.Links, b.Storage.Links) || len(b.Storage.Links) == 0},
		{"appended files", !slices.ContainsFunc(b.Storage.Files, func(f igntypes.File) bool { return len(f.Append) > 0 })},
	} {
		if !section.same {
			return fmt.Errorf("%w %s with %s: %s cannot change on a running node", errIrreconcilable, old.name, next.name, section.name)
		}
	}
	return nil
}

func (d *Daemon) cost(old, next *config) (cost, error) {
	var cluster operatorv1.MachineConfiguration
	if object := d.policies.Get("cluster"); object != nil {
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &cluster); err != nil {
			return 0, fmt.Errorf("reading the node disruption policy: %w", err)
		}
	}
	return costUnder(cluster.Spec.NodeDisruptionPolicy, old, next), nil
}

func costUnder(policy operatorv1.NodeDisruptionPolicyConfig, old, next *config) cost {
	a, b := old.spec, next.spec
	if a.OSImageURL != b.OSImageURL || a.KernelType != b.KernelType || a.FIPS != b.FIPS ||
		!slices.Equal(a.KernelArguments, b.KernelArguments) || !slices.Equal(a.Extensions, b.Extensions) {
		return costReboot
	}

	files, units := map[string]cost{registriesFile: costFree}, map[string]cost{"iri-registry.service": costFree}
	for _, free := range freePaths {
		files[free] = costFree
	}
	if !safeRegistriesChange(old.contents[registriesFile], next.contents[registriesFile]) {
		files[registriesFile] = costDrain
	}
	for _, file := range policy.Files {
		files[path.Clean(file.Path)] = costOfActions(file.Actions)
	}
	for _, unit := range policy.Units {
		units[string(unit.Name)] = costOfActions(unit.Actions)
	}

	total := costFree
	for _, changed := range differing(old.ignition.Storage.Files, next.ignition.Storage.Files) {
		total = max(total, costOfPath(files, changed))
	}
	for _, changed := range differing(old.ignition.Systemd.Units, next.ignition.Systemd.Units) {
		unitCost, covered := units[changed]
		if !covered {
			return costReboot
		}
		total = max(total, unitCost)
	}
	if !equality.Semantic.DeepEqual(old.ignition.Passwd, next.ignition.Passwd) {
		total = max(total, costOfActions(policy.SSHKey.Actions))
	}
	return total
}

func costOfPath(policies map[string]cost, file string) cost {
	for ; file != "/" && file != "."; file = path.Dir(file) {
		if found, ok := policies[file]; ok {
			return found
		}
	}
	return costReboot
}

func costOfActions(actions []operatorv1.NodeDisruptionPolicySpecAction) (total cost) {
	for _, action := range actions {
		switch action.Type {
		case operatorv1.RebootSpecAction:
			return costReboot
		case operatorv1.DrainSpecAction:
			total = costDrain
		default:
		}
	}
	return total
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
