package load

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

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

// A change of these bytes, through the gzip of a new Go too, changes the names of new renders.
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

func TestButaneBuildsWhatTheProgramBuilds(t *testing.T) {
	cases, _ := filepath.Glob("testdata/butane/*/expect.json")
	if len(cases) < 13 {
		t.Fatalf("found %d cases, want at least 13", len(cases))
	}
	for _, expectation := range cases {
		dir := filepath.Dir(expectation)
		t.Run(filepath.Base(dir), func(t *testing.T) {
			var want struct {
				Verdict, Source, FilesDir string
				Mentions                  []string
			}
			if err := json.Unmarshal(read(t, expectation), &want); err != nil {
				t.Fatal(err)
			}
			input := t.TempDir()
			if err := os.CopyFS(input, os.DirFS(filepath.Join(dir, "input"))); err != nil {
				t.Fatal(err)
			}
			if filesDir, _ := filepath.Rel(filepath.Dir(want.Source), want.FilesDir); filesDir != "." {
				source := filepath.Join(input, want.Source)
				if err := os.WriteFile(source, append([]byte("# poolsync.io/files-dir: "+filesDir+"\n"), read(t, source)...), 0o644); err != nil {
					t.Fatal(err)
				}
			}
			d := load(os.DirFS(input), ".")
			for _, mention := range want.Mentions {
				if !strings.Contains(d.Findings.Error(), mention) {
					t.Errorf("no mention of %q in %s", mention, d.Findings)
				}
			}
			refused := d.Findings.Err() != nil
			if want.Verdict != "same-or-refuse" && refused != (want.Verdict == "refuse") {
				t.Fatalf("want the verdict %s, got %s", want.Verdict, d.Findings)
			}
			if !refused {
				expected := load(os.DirFS(dir), "expected.yaml").Objects
				if diff := cmp.Diff(string(expected[0].JSON), string(d.Objects[0].JSON)); diff != "" || len(d.Objects) != 1 || !d.Objects[0].FromButane {
					t.Errorf("got %d objects: %s", len(d.Objects), diff)
				}
			}
		})
	}
}

func read(t *testing.T, name string) []byte {
	data, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

const butaneHead = "variant: openshift\nversion: 4.22.0\nmetadata: {name: a, labels: {machineconfiguration.openshift.io/role: worker}}\n"

func TestButaneLocalFiles(t *testing.T) {
	local := func(name string) string {
		return "storage: {files: [{path: /etc/a, contents: {local: " + name + "}}]}\n"
	}
	const files = "-- files/motd --\nshared\n-- d/motd --\nbeside\n-- d/link --\n-> ../files/motd\n-- d/folder --\n-> ../files\n-- d/out --\n-> /etc/passwd\n" +
		"-- d/files/motd --\nother\n-- d/keys --\none\rtwo\n-- .git/config --\ntoken\n"
	for name, test := range map[string]struct{ source, want string }{
		"beside the source":      {local("motd"), "data:,beside"},
		"an absolute name":       {local("/motd"), "data:,beside"},
		"through a link":         {local("link"), "data:,shared"},
		"in the files directory": {"# poolsync.io/files-dir: ../files\n" + local("motd"), "data:,shared"},
		"above the source":       {local("../files/motd"), "# poolsync.io/files-dir: .."},
		"a link out":             {local("out"), "out of the repository"},
		"a directory outside":    {"# poolsync.io/files-dir: ../..\n" + local("motd"), "d/a.bu:4: MachineConfig/a: poolsync.io/files-dir cannot be followed: the path leads out"},
		"the directory of Git":   {"# poolsync.io/files-dir: ../.git\n" + local("config"), "out of the repository"},
		"two directories":        {"# poolsync.io/files-dir: .\n# poolsync.io/files-dir: ..\n" + local("motd"), "given twice"},
		"dots after a link":      {local("folder/../files/motd"), "has .. after a link"},
		"a tree that is a link":  {"storage: {trees: [{local: folder}]}\n", "does not follow"},
		"keys with a lone CR":    {"passwd: {users: [{name: core, ssh_authorized_keys_local: [keys]}]}\n", "lone CR"},
	} {
		scratch := t.TempDir()
		t.Setenv("TMPDIR", scratch)
		d := load(repository("-- d/a.bu --\n"+butaneHead+test.source+files), "d/a.bu")
		got := d.Findings.Error()
		for _, o := range d.Objects {
			got += string(o.JSON)
		}
		if left, _ := os.ReadDir(scratch); !strings.Contains(got, test.want) || len(left) > 0 {
			t.Errorf("%s: got %s, want %q; left behind %v", name, got, test.want, left)
		}
	}
}

// Butane writes YAML, and its encoder is known to be weak at text that starts with white space.
func TestButaneKeepsTheTextOfAUnit(t *testing.T) {
	for _, text := range []string{"\n[Unit]\n", "\n\n[Unit]\n\n\n", " [Unit]\nA=b", "\t[Unit]\nA=b \n", "\n  [Unit]\n  A=b\n", "[Unit]\r\nA=é\u0085\r\n"} {
		quoted, _ := json.Marshal(text)
		d := load(fstest.MapFS{"a.bu": file(butaneHead + "systemd: {units: [{name: a.service, contents_local: unit}]}"), "unit": file(text)}, ".")
		switch {
		case len(d.Objects) == 1 && strings.Contains(string(d.Objects[0].JSON), string(quoted)):
		case len(d.Objects) == 0 && strings.Contains(d.Findings.Error(), "white space"):
		default:
			t.Errorf("%q was neither kept nor refused: %s", text, objectsJSON(t, d))
		}
	}
}

func TestButaneKeepsAnnotationsAndItsMarkThroughAPatch(t *testing.T) {
	d := load(repository("-- kustomization.yaml --\nresources: [a.bu]\nnamePrefix: x-\n-- a.bu --\n"+
		strings.Replace(butaneHead, "name: a,", "name: a, annotations: {poolsync.io/prune: false},", 1)+"storage: {}"), ".")
	if summary(d) != "x-a" || !d.Objects[0].FromButane || d.Objects[0].Annotations["poolsync.io/prune"] != "false" {
		t.Errorf("got %s: %+v", d.Findings, d.Objects)
	}
}
