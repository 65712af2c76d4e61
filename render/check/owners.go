package check

import (
	"fmt"
	"slices"
	"strings"

	"github.com/poolsync/poolsync/internal/decl"
)

func init() { onObject(decl.KindMachineConfig, checkOwners) }

// systemAccounts are the users and groups of RHCOS and its extensions.
var systemAccounts = strings.Fields(`root core bin daemon adm lp sync shutdown halt mail operator games ftp nobody nfsnobody dbus polkitd
	chrony sshd ssh_keys sssd rpc rpcuser tss clevis openvswitch hugetlbfs containers unbound dnsmasq tcpdump etcd ceph qemu kvm usbguard
	wheel sudo sys tty disk mem kmem man cdrom floppy tape dialout video audio input render lock users utmp utempter`)

func checkOwners(s *subject) {
	for i, file := range s.config.Storage.Files {
		for key, name := range map[string]*string{"user": file.User.Name, "group": file.Group.Name} {
			if name != nil && *name != "" && !slices.Contains(systemAccounts, *name) && !strings.HasPrefix(*name, "systemd-") {
				s.report(decl.CodeOwnerUnknown, configField.with("storage", "files", i, key, "name"),
					fmt.Sprintf("the %s of %s is %.40q, which RHCOS is not known to have; a node that cannot look it up degrades", key, file.Path, *name),
					"use root or core, or give a numeric id")
			}
		}
	}
}
