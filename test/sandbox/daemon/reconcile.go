package daemon

import (
	"errors"
	"fmt"
	"slices"

	igntypes "github.com/coreos/ignition/v2/config/v3_5/types"
	operatorv1 "github.com/openshift/api/operator/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/utils/ptr"
)

const forceFile = "/run/machine-config-daemon-force"

var errIrreconcilable = errors.New("can't reconcile config")

func reconcilable(old, next *config, waived []operatorv1.IrreconcilableValidationOverridesStorage) error {
	a, b := old.ignition, next.ignition
	same := equality.Semantic.DeepEqual
	for _, section := range []struct {
		name    string
		allowed bool
	}{
		{"FIPS", old.spec.FIPS == next.spec.FIPS},
		{"Ignition's kernel arguments", same(a.KernelArguments, b.KernelArguments)},
		{"groups", same(a.Passwd.Groups, b.Passwd.Groups)},
		{"users, but for the keys and password of core,", same(a.Passwd.Users, b.Passwd.Users) || onlyLoginsOfCore(b.Passwd.Users)},
		{"disks", same(a.Storage.Disks, b.Storage.Disks) || slices.Contains(waived, operatorv1.IrreconcilableValidationOverridesStorageDisks)},
		{"filesystems", same(a.Storage.Filesystems, b.Storage.Filesystems) || slices.Contains(waived, operatorv1.IrreconcilableValidationOverridesStorageFileSystems)},
		{"RAID", same(a.Storage.Raid, b.Storage.Raid) || slices.Contains(waived, operatorv1.IrreconcilableValidationOverridesStorageRaid)},
		{"directories", same(a.Storage.Directories, b.Storage.Directories)},
		{"links", same(a.Storage.Links, b.Storage.Links) || len(b.Storage.Links) == 0},
		{"appended files", !slices.ContainsFunc(b.Storage.Files, func(f igntypes.File) bool { return len(f.Append) > 0 })},
		{forceFile, !slices.Contains(next.order, forceFile)},
	} {
		if !section.allowed {
			return fmt.Errorf("%w %s with %s: %s cannot change on a running node", errIrreconcilable, old.name, next.name, section.name)
		}
	}
	return nil
}

// onlyLoginsOfCore also holds for no users. Valid Ignition has core at most once.
func onlyLoginsOfCore(users []igntypes.PasswdUser) bool {
	for _, user := range users {
		hasLogin := len(user.SSHAuthorizedKeys) > 0 || ptr.Deref(user.PasswordHash, "") != ""
		user.SSHAuthorizedKeys, user.PasswordHash = nil, nil
		if !hasLogin || !equality.Semantic.DeepEqual(user, igntypes.PasswdUser{Name: "core"}) {
			return false
		}
	}
	return true
}
