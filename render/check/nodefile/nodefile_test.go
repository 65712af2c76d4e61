package nodefile

import (
	"encoding/pem"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/test/tools"
)

// sample is the text of a file, and a part of its first fault, which is empty if it has none.
type sample struct{ text, want string }

const (
	chronyPath     = "/etc/chrony.conf"
	sshdPath       = "/etc/ssh/sshd_config.d/a.conf"
	registriesPath = "/etc/containers/registries.conf.d/a.conf"
	kubeletPath    = KubeletDropIns + "/a.conf"
	kubeletHead    = "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n"
)

func requirement(fields string) string { return `{"default": [{` + fields + `}]}` }

// samples are by path. Those of a format whose program is at hand are also shown to that program.
var samples = map[string][]sample{
	"/etc/crio/crio.conf.d/a": {
		{"[crio.runtime]\npids_limit = 8192\nLog_Level = 'debug'\ndefault_ulimits = ['nofile=1:-1']\n[crio.runtime.runtimes.a]\nruntime_type = 'vm'\n", ""},
		{ByteOrderMark + "[crio.image]\npinned_images = []\npull_progress_timeout = '10s'\n", ""},
		{"[crio.runtime]\nselinux = 'hunter2'\n", "selinux of the wrong type, so CRI-O does not start"},
		{"[crio.runtime]\ndefault_sysctls = 'a=b'\n", "a list of quoted text"},
		{"[crio.runtime.workloads.a.resources]\ncpuset = 1\n", "workloads.a.resources.cpuset of the wrong type"},
		{"[[crio.runtime]]\n", "[table]"},
		{"[crio.runtime]\nlog_level = 'verbose'\n", "use one of"},
		{"[crio.runtime]\nlog_size_max = 100\n", "8192"},
		{"[crio.runtime]\ndefault_ulimits = ['nofile 1024']\n", "name=soft:hard"},
		{"[crio.image]\npids_limit = 1\n", "put it under [crio.runtime]"},
		{"[runtime]\npids_limit = 1\n", "put it under [crio]"},
		{"[crio.runtime]\npid_limit = 1\n", "did you mean pids_limit?"},
		{"[crio.runtime]\na = hunter2\n", "TOML at its line 2"},
	},
	"/etc/containers/storage.conf": {
		{"[storage]\ndriver = 'overlay'\n[storage.options]\nsize = ''\npull_options = {enable_partial_images = 'false'}\n", ""},
		{"[storage.options]\nadditionalimagestores = '/a'\n", "wrong type"},
	},
	registriesPath: {
		{"unqualified-search-registries = ['a.example:5000']\nshort-name-mode = 'disabled'\n[aliases]\nb = 'a.example/b'\n", ""},
		{"[[registry]]\nprefix = '*.example'\nblocked = true\n[[registry.mirror]]\nlocation = 'a.example/b'\npull-from-mirror = 'tag-only'\n", ""},
		{"[registries.block]\nregistries = []\n", "first format"},
		{"[[registry]]\nlocation = 'https://a.example'\n", "https://"},
		{"[[registry]]\nprefix = 'a.example'\n", "without a location"},
		{"[[registry]]\nprefix = '*.example/a'\n", "wildcard"},
		{"[[registry]]\nlocation = 'a'\npull-from-mirror = 'all'\n", "registry.mirror"},
		{"[[registry]]\nlocation = 'a'\n[[registry.mirror]]\ninsecure = true\n", "mirror without"},
		{"[[registry]]\nlocation = 'a'\n[[registry.mirror]]\nlocation = 'b'\npull-from-mirror = 'digest'\n", "unknown value"},
		{"[[registry]]\nlocation = 'a'\nmirror-by-digest-only = true\n[[registry.mirror]]\nlocation = 'b'\npull-from-mirror = 'all'\n", "both"},
		{"[[registry]]\nlocation = 'a'\n[[registry]]\nlocation = 'a/'\nblocked = true\n", "twice"},
		{"[[registry]]\nlocation = 'a'\ninsecure = 'true'\n", "wrong type"},
		{"unqualified-search-registries = ['a.example/b']\n", "not a host"},
		{"short-name-mode = 'enforce'\n", "short-name-mode"},
		{"[aliases]\nb = 'a.example/b:1'\n", "alias"},
		{"[aliases]\nb = 'c'\n", "alias"},
		{"[[registry]]\nlocation = 'a'\nunqualified-search-registries = []\n", "move it"},
		{"[[registry]]\nlocation = 'a'\n[[registry.mirrors]]\nlocation = 'b'\n", "did you mean mirror?"},
	},
	"/etc/containers/registries.conf": {
		{"[registries.search]\nregistries = ['a.example']\n", ""},
		{"short-name-mode = 'disabled'\n[registries.search]\nregistries = ['a.example']\n", "beside the second"},
	},
	"/etc/containers/registries.d/a.yaml": {
		{"docker:\n  a.example:\n    use-sigstore-attachments: true\n", ""},
		{"docker:\n a: [\n", "not valid YAML"},
		{"a.example:\n  sigstore: b\n", "under docker"},
		{"docker: {a.example: {sigstor: b}}\n", "did you mean sigstore?"},
	},
	"/etc/containers/policy.json": {
		{requirement(`"type": "signedBy", "keyType": "GPGKeys", "keyPaths": ["/a"], "signedIdentity": {"type": "remapIdentity", "prefix": "a", "signedPrefix": "b"}`), ""},
		{requirement(`"type": "sigstoreSigned", "fulcio": {"caData": "YQ==", "oidcIssuer": "a", "subjectEmail": "b"}, "rekorPublicKeyData": "YQ=="`), ""},
		{ByteOrderMark + requirement(`"type": "reject"`), "byte order mark"},
		{`{"Default": [{"type": "reject"}]}`, "did you mean default?"},
		{`{"default": [{"type": "reject"}], "transports": {"docker": {"a": []}}}`, "without any requirement"},
		{`{"default": {"type": "reject"}}`, "list of requirements"},
		{requirement(`"type": "reject", "type": "reject"`), "twice"},
		{requirement(`"type": "reject", "keyPath": "/a"`), "unknown key keyPath"},
		{requirement(`"type": "signedBy", "keyPath": "/a"`), "0 of keyType"},
		{requirement(`"type": "signedBy", "keyType": "GPG", "keyPath": "/a"`), "GPGKeys"},
		{requirement(`"type": "sigstoreSigned", "keyPath": "/a", "keyData": "YQ=="`), "2 of keyPath"},
		{requirement(`"type": "sigstoreSigned", "keyData": "hunter2!"`), "base64"},
		{requirement(`"type": "sigstoreSigned", "keyPath": "/a", "signedIdentity": {"type": "exactRepository"}`), "dockerRepository"},
	},
	kubeletPath: {
		{kubeletHead + "maxPods: 400\n", ""},
		{ByteOrderMark + kubeletHead + "evictionHard: {memory.available: 1Gi}\r\n", ""},
		{"maxPods: 400\n", "lacks kind"},
		{"kind: KubeletConfiguration\n", "lacks kind"},
		{kubeletHead + "maxPods: '400'\n", "maxPods of the wrong type"},
		{kubeletHead + "systemReserved: {cpu: 1}\n", "systemReserved of the wrong type"},
		{kubeletHead + "shutdownGracePeriod: soon\n", "wrong type"},
		{kubeletHead + " a: [\n", "not valid YAML"},
		{kubeletHead + "maxpods: 400\n", "did you mean maxPods?"},
	},
	"/etc/NetworkManager/conf.d/a.conf": {
		{"# a\n[main]\ndns = none\r\n\n[device-a]\nmanaged=0\n[keyfile]\nunmanaged-devices+=a;b\n", ""},
		{"[main]\n; a\n", "its line 2"},
		{"[main] # a\n", "its line 1"},
		{"[main]\nhunter2\n", "NetworkManager exits"},
		{"[Main]\ndns=none\n", "did you mean main?"},
		{"[main]\nunmanaged-devices=a\n", "[keyfile]"},
	},
	"/etc/NetworkManager/system-connections/a.nmconnection": {
		{"[connection]\ntype=bond\n[ipv4]\nmethod=manual\naddress1=192.0.2.1/24,192.0.2.254\n[ipv6]\nmethod=ignore\n", ""},
		{"[ethernet]\n[ipv4]\nmethod=manual\naddresses=192.0.2.1;24;\n", ""},
		{"[connection]\nid=a\n", "no type"},
		{"[ethernet]\n[ipv4]\nmethod=static\n", "use manual"},
		{"[ethernet]\n[ipv6]\nmethod=manual\n", "no address"},
		{"[ethernet]\n[ipv4]\nmethod=manual\naddress1=<ip>/24\n", "not an address"},
		{"DEVICE=eth0\n", "before any group"},
	},
	"/etc/nmstate/openshift/a.yml": {
		{"interfaces:\n- name: a\nroutes: {config: []}\n", ""},
		{"interfaces:\n\t- name: a\n", "not valid YAML"},
		{"kind: NodeNetworkConfigurationPolicy\nspec: {}\n", "desiredState"},
		{"interface: []\n", "did you mean interfaces?"},
		{"interfaces: {name: a}\n", "not a list"},
		{"interfaces: [type: bond]\n", "without a name"},
	},
	"/etc/nmstate/openshift/a.example.com.yml": {{"interfaces: []\n", "short host name"}},
	chronyPath: {
		{"! a\n% b\nPOOL a.example IBURST maxsources 3 nts\r\nmakestep 1 3\nallow\nlocal stratum 10\ncommandkey 1\nrtcsync\n", ""},
		{"sever a.example\n", "did you mean server?"},
		{"hunter2\n", "its line 1"},
		{"server a.example iburts\n", "did you mean iburst?"},
		{"server a.example b.example\n", "a line of its own"},
		{"server a.example iburst # near\n", "a line of its own"},
		{"server a.example minpoll\n", "lacks its value"},
		{"driftfile\n", "without its argument"},
		{"makestep 1.0\n", "number of arguments"},
		{ByteOrderMark + "server a.example\n", "byte order mark"},
		{"server ${NTP} iburst\n", "placeholder"},
	},
	sshdPath: {
		{"clientaliveinterval=300\r\nProtocol 2\nPermitRootLogin \"no\" # a\nMatch User a\n  X11Forwarding no\nMatch all\nPrintMotd no\n", ""},
		{"PermitRootLogon no\n", "did you mean PermitRootLogin?"},
		{"hunter2 yes\n", "its line 1"},
		{"Banner\n", "without a value"},
		{"PasswordAuthentication false\n", "use one of yes, no"},
		{"PermitRootLogin never\n", "prohibit-password"},
		{"MaxAuthTries three\n", "whole number"},
		{"Ciphers aes256-ctr, aes128-ctr\n", "no spaces"},
		{"Match User a\nCiphers aes256-ctr\n", "Match block"},
		{ByteOrderMark + "UsePAM yes\n", "byte order mark"},
	},
	"/etc/ssh/sshd_config": {
		{"Include /etc/ssh/sshd_config.d/*.conf\n", ""},
		{"AuthorizedKeysFile .ssh/authorized_keys .ssh/authorized_keys.d/ignition\n", ""},
		{"#Include /etc/ssh/sshd_config.d/*.conf\n", "no Include"},
	},
	"/etc/sudoers.d/a":  {{"Defaults !lecture\nCmnd_Alias A = /a, \\\n  /b\n%a ALL=(ALL) A\n", ""}, {"core ALL\n", "neither a rule"}},
	"/etc/sudoers.d/a~": {{"Defaults !lecture\n", "ends in ~"}},
	"/etc/audit/rules.d/a.rules": {
		{"-D\n-b 8192\n-w /etc/a -p wa -k a\n-a exit,always -F arch=b64 -S open -F auid>=1000 -F exit=-EACCES -C uid!=euid\n-e 2\n", ""},
		{"auditctl -w /etc/a\n", "not a rule"},
		{"-w /etc/a \u2013p wa\n", "typographic"},
		{"-a always exit -S open\n", "always,exit"},
		{"-a always,exit -F auid >= 1000\n", "no spaces"},
		{"-a always,exit -F uuid=0\n", "does not know"},
		{"-w /etc/a -p rd\n", "permission"},
		{"-w /etc/a -k\n", "without its value"},
	},
	"/etc/sysctl.d/a.conf": {
		{"; a\nnet/ipv4/a = 1 2\r\n-net.b\nkernel.core_pattern=|/bin/a %p\n", ""},
		{"sysctl -w vm.a=1\n", "without sysctl -w"},
		{"net.a = \"1 2\"\n", "quotes"},
		{"vm.a: 1\n", "no equals sign"},
	},
	"/etc/modprobe.d/a.conf":     {{"options a b=1 \\\n  c=2\nblacklist\td\n", ""}, {"option a b=1\n", "did you mean options?"}, {"blacklist a,b\n", "several"}},
	"/etc/modules-load.d/a.conf": {{"# a\nsctp\n", ""}, {"nbd max_part=8\n", "modprobe.d"}},
	"/etc/systemd/journald.conf.d/a.conf": {
		{ByteOrderMark + "[Journal]\nStorage=persistent\n", ""},
		{"[journal]\nStorage=persistent\n", "[Journal]"},
		{"[Journal]\nSystemMaxUsage=1G\n", "did you mean SystemMaxUse?"},
	},
	"/etc/systemd/system.conf.d/a.conf": {{"[Manager]\nDefaultLimitNOFILE=1\n", ""}, {"[Service]\nLimitNOFILE=1\n", "[Manager]"}},
}

func checkSample(t *testing.T, name string, s sample) {
	t.Helper()
	faults := Read(name, []byte(s.text))
	got := ""
	if len(faults) > 0 {
		got = faults[0].Message + " (" + faults[0].Fix + ")"
	}
	if (got == "") != (s.want == "") || !strings.Contains(got, s.want) || strings.Contains(got, "hunter2") {
		t.Errorf("%q:\n got %q\nwant %q", s.text, got, s.want)
	}
}

func TestSamples(t *testing.T) {
	for name, ofPath := range samples {
		for _, s := range ofPath {
			checkSample(t, name, s)
		}
	}
}

func TestCertificates(t *testing.T) {
	certificate, key := tools.Certificate(t)
	whole := string(certificate)
	block, _ := pem.Decode(certificate)
	lines := strings.SplitAfter(whole, "\n")
	indented := "  " + strings.ReplaceAll(whole, "\n", "\r\n  ")
	for _, s := range []sample{
		{"# a\n" + whole + "\n" + whole, ""}, {string(block.Bytes), ""}, {indented, ""}, {"", ""},
		{whole + strings.Join(lines[:3], "") + whole, "number 2"},
		{strings.Join(slices.Delete(slices.Clone(lines), 2, 3), ""), "number 1"},
		{strings.TrimSpace(whole) + whole, "cut short or damaged"},
		{strings.ReplaceAll(whole, "\n", " "), "number 1"},
		{string(key), "no PEM certificate"},
	} {
		checkSample(t, "/etc/pki/ca-trust/source/anchors/a", s)
	}
	for _, s := range []sample{{whole, ""}, {indented, "damaged"}, {string(block.Bytes), "no PEM certificate"}} {
		checkSample(t, "/etc/containers/certs.d/a.example:5000/ca.crt", s)
	}
}

// FuzzRead shows each input to every reader.
func FuzzRead(f *testing.F) {
	for _, name := range slices.Sorted(maps.Keys(samples)) {
		for _, s := range samples[name] {
			f.Add([]byte(s.text))
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, format := range formats {
			name := strings.ReplaceAll(format.patterns[len(format.patterns)-1], "*", "journald")
			if strings.Contains(name, "certs.d") {
				name += ".crt"
			}
			faults := Read(name, data)
			if len(faults) > maxFaults || !slices.Equal(faults, Read(name, data)) {
				t.Errorf("%s: too many faults, or others on a second reading: %v", name, faults)
			}
			for _, fault := range faults {
				if _, known := decl.DefinitionOf(fault.Code); !known || fault.Fix == "" || !strings.HasPrefix(fault.Message, name) {
					t.Errorf("incomplete fault: %+v", fault)
				}
			}
		}
		Sysctls(data)
		RuntimesOf(data)
		KubeletSettings(data)
	})
}
