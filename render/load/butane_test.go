package load

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const butaneSource = `variant: openshift
version: 4.16.0
metadata:
  name: a
  labels: {machineconfiguration.openshift.io/role: worker, tuned: true}
openshift: {kernel_arguments: [quiet], extensions: [usbguard], kernel_type: realtime, fips: no}
passwd:
  users: [{name: core, password_hash: $6$a, ssh_authorized_keys: [one], ssh_authorized_keys_local: [files/keys]}]
storage:
  files:
  - {path: /etc/plain, mode: 0644, overwrite: yes, user: {name: core}, contents: {inline: a-short-line b}}
  - {path: /etc/base64, contents: {inline: "= = = = = = = ="}}
  - {path: /etc/zipped, contents: {local: files/long}}
  - {path: /opt/tree/private, mode: 0600}
  trees: [{local: tree, path: /opt/tree}]
systemd:
  units:
  - {name: a.service, enabled: true, contents_local: files/unit, dropins: [{name: a.conf, contents: b}]}
`

// A change of these bytes, through the gzip of a new Go too, reboots users' nodes.
func TestButaneBytes(t *testing.T) {
	fsys := repository("-- d/a.bu --\n" + butaneSource + "-- d/files/keys --\ntwo\r\n\nthree\n-- d/files/unit --\n[Unit]\n-- d/files/long --\n" + strings.Repeat("server a\n", 40) +
		"-- d/tree/bin/run --\nrun\n-- d/tree/private --\nkey\n-- d/tree/pod.json --\n{\n")
	fsys["d/tree/bin/run"].Mode = 0o755
	want := `{"apiVersion":"machineconfiguration.openshift.io/v1","kind":"MachineConfig",
"metadata":{"labels":{"machineconfiguration.openshift.io/role":"worker","tuned":"true"},"name":"a"},
"spec":{"config":{"ignition":{"version":"3.4.0"},
"passwd":{"users":[{"name":"core","passwordHash":"$6$a","sshAuthorizedKeys":["one","two","three"]}]},
"storage":{"files":[
{"contents":{"compression":"","source":"data:,a-short-line%20b"},"mode":420,"overwrite":true,"path":"/etc/plain","user":{"name":"core"}},
{"contents":{"compression":"","source":"data:;base64,PSA9ID0gPSA9ID0gPSA9"},"path":"/etc/base64"},
{"contents":{"compression":"gzip","source":"data:;base64,H4sIAAAAAAAC/ypOLSpLLVJI5Bpl0JQBCAAA///0l73caAEAAA=="},"path":"/etc/zipped"},
{"contents":{"compression":"","source":"data:,key%0A"},"mode":384,"path":"/opt/tree/private"},
{"contents":{"compression":"","source":"data:,run%0A"},"mode":493,"path":"/opt/tree/bin/run"},
{"contents":{"compression":"","source":"data:,%7B%0A"},"mode":420,"path":"/opt/tree/pod.json"}]},
"systemd":{"units":[{"contents":"[Unit]\n","dropins":[{"contents":"b","name":"a.conf"}],"enabled":true,"name":"a.service"}]}},
"extensions":["usbguard"],"fips":false,"kernelArguments":["quiet"],"kernelType":"realtime"}}`
	d := load(fsys, "d")
	if got := objectsJSON(t, d); got != strings.ReplaceAll(want, "\n", "") {
		t.Fatalf("%s\n%s", got, cmp.Diff(strings.ReplaceAll(want, "\n", ""), got))
	}
	for field, line := range map[string]int{"spec kernelArguments 0": 6, "spec config storage files 1 contents source": 12, "spec config storage files 4 mode": 15} {
		if got := d.Objects[0].Locate(strings.Fields(field)...).String(); got != fmt.Sprint("d/a.bu:", line) {
			t.Errorf("%s is at %s, want line %d", field, got, line)
		}
	}
}
