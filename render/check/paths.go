package check

import (
	"path"
	"slices"
	"strings"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/render"
	"github.com/poolsync/poolsync/render/check/nodefile"
)

func init() {
	onObject(decl.KindMachineConfig, checkPaths)
	onPool(checkFileInsideFile)
}

// On RHCOS all of these lie in /etc or /var, or are links into /var.
var writableRoots = []string{"/etc", "/var", "/usr/local", "/opt", "/home", "/root", "/srv", "/mnt"}

var temporaryRoots = []string{"/run", "/var/run", "/var/lock", "/tmp", "/media", "/dev"}

var directories = []string{
	"/etc/containers", "/etc/crio", "/etc/kubernetes", "/etc/NetworkManager", "/etc/pki", "/etc/pki/ca-trust/source/anchors", "/etc/ssh",
	"/etc/sysconfig", "/etc/systemd", "/etc/systemd/system", "/home/core", "/usr/local/bin", "/usr/local/sbin", "/var/lib", "/var/lib/kubelet", "/var/log",
}

var rewrittenBy = map[string]string{
	"/etc/resolv.conf": "NetworkManager", "/etc/machine-id": "systemd",
	"/etc/passwd": "the user tools", "/etc/shadow": "the user tools", "/etc/group": "the user tools", "/etc/gshadow": "the user tools",
	"/etc/node-sizing.env": "the node sizing service", "/etc/kubernetes/kubelet-ca.crt": "the node daemon",
	"/home/core/.ssh/authorized_keys": "the node daemon", "/home/core/.ssh/authorized_keys.d/ignition": "the node daemon",
	"/etc/hosts": "the DNS operator's node resolver",
}

var dropInSuffix = map[string]string{
	"/etc/sysctl.d": ".conf", "/etc/modprobe.d": ".conf", "/etc/modules-load.d": ".conf", "/etc/tmpfiles.d": ".conf",
	"/etc/udev/rules.d": ".rules", "/etc/audit/rules.d": ".rules", "/etc/ssh/sshd_config.d": ".conf", "/etc/security/limits.d": ".conf",
	"/etc/systemd/journald.conf.d": ".conf", "/etc/systemd/system.conf.d": ".conf", "/etc/NetworkManager/conf.d": ".conf",
	"/etc/containers/registries.conf.d": ".conf", "/etc/containers/registries.d": ".yaml",
	"/etc/nmstate/openshift": ".yml", nodefile.KubeletDropIns: ".conf", "/etc/systemd/logind.conf.d": ".conf", "/etc/systemd/coredump.conf.d": ".conf",
	"/etc/multipath/conf.d": ".conf",
}

func isBelowAny(name string, roots []string) bool {
	return slices.ContainsFunc(roots, func(root string) bool { return strings.HasPrefix(name, root+"/") })
}

func checkPaths(s *subject) {
	for i, file := range s.config.Storage.Files {
		name, at := path.Clean(file.Path), configField.with("storage", "files", i, "path")
		suffix := dropInSuffix[path.Dir(name)]
		// An environment file is often kept beside the drop-in that reads it.
		if dropInDirectory.MatchString(path.Dir(name)) && !strings.Contains(path.Base(name), "env") {
			suffix = ".conf"
		}
		if path.Dir(name) == "/etc/nmstate" && path.Ext(name) == ".yaml" {
			suffix = ".yml"
		}
		switch {
		case !path.IsAbs(name) || name == "/run/machine-config-daemon-force": // refused elsewhere
		case isBelowAny(name, temporaryRoots):
			s.report(decl.CodePathUnwritable, at, name+" is gone after a reboot, and the node degrades when it finds the file missing", "put it under /etc or /var, or create it with tmpfiles.d")
		case slices.Contains(writableRoots, name) || slices.Contains(directories, name) || dropInSuffix[name] != "":
			s.report(decl.CodePathUnwritable, at, name+" is a directory on the node, so writing the file fails and the node degrades", "add the file's name to the path")
		case !isBelowAny(name, writableRoots):
			s.report(decl.CodePathUnwritable, at, name+" is on a read-only file system, so writing it fails and the node degrades", mendReadOnly(name))
		case rewrittenBy[name] != "":
			s.report(decl.CodePathContested, at, name+" is also written by "+rewrittenBy[name]+", and a node degrades when a managed file changes", "configure that program instead")
		case !strings.HasSuffix(name, suffix) && !strings.HasPrefix(path.Base(name), "."):
			s.report(decl.CodePathNotRead, at, name+" has no effect, because only names that end in "+suffix+" are read there", "rename it")
		}
	}
}

func mendReadOnly(name string) string {
	inUsr := strings.TrimPrefix(name, "/usr")
	if rest, ok := strings.CutPrefix(inUsr, "/lib/"); ok {
		return "use /etc/" + rest + ", which takes precedence"
	}
	if isBelowAny(inUsr, []string{"/bin", "/sbin", "/libexec", "/share"}) {
		return "use /usr/local" + inUsr
	}
	return "put it under /etc, /var, /opt or /usr/local"
}

func checkFileInsideFile(c *cluster, pool *render.PoolRender) {
	if pool.Ignition == nil {
		return
	}
	isFile := make(map[string]bool, len(pool.Ignition.Storage.Files))
	for _, file := range pool.Ignition.Storage.Files {
		isFile[file.Path] = true
	}
	for _, file := range pool.Ignition.Storage.Files {
		for end := strings.LastIndexByte(file.Path, '/'); end > 0; end = strings.LastIndexByte(file.Path[:end], '/') {
			if dir := file.Path[:end]; isFile[dir] {
				c.blameFile(pool, decl.CodePathUnwritable, dir+" is a file, so it cannot also be the directory of "+file.Path, "rename one of them", dir, file.Path)
			}
		}
	}
}

// blameFile reports a problem at the last declaration of the first of the paths that has one.
func (c *cluster) blameFile(pool *render.PoolRender, code string, message, fix string, paths ...string) {
	for _, name := range paths {
		for _, input := range slices.Backward(pool.Inputs) {
			if o := c.declaration(input); o != nil && render.LocateFile(input, name) != nil {
				c.report(code, o, c.entryField(o, name), message, fix)
				return
			}
		}
	}
}
