package load

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/rogpeppe/go-internal/txtar"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"

	"github.com/poolsync/poolsync/internal/decl"
)

// repository reads a txtar archive. A file of one line "-> target" is a link.
func repository(archive string) fstest.MapFS {
	fsys := fstest.MapFS{}
	for _, file := range txtar.Parse([]byte(archive)).Files {
		fsys[file.Name] = &fstest.MapFile{Data: file.Data}
		if target, ok := strings.CutPrefix(string(file.Data), "-> "); ok {
			fsys[file.Name] = &fstest.MapFile{Data: []byte(strings.TrimSpace(target)), Mode: fs.ModeSymlink}
		}
	}
	return fsys
}

func machineConfig(name string) string {
	return "apiVersion: machineconfiguration.openshift.io/v1\nkind: MachineConfig\nmetadata:\n  name: " + name + "\nspec: {}\n"
}

func load(fsys fs.FS, dir string) *decl.Declarations { return new(Loader).Load(fsys, dir) }

// summary lists the names of the objects, then the codes of the findings.
func summary(d *decl.Declarations) string {
	var words []string
	for _, o := range d.Objects {
		words = append(words, o.Name)
	}
	for _, finding := range d.Findings {
		words = append(words, "!"+finding.Code)
	}
	return strings.Join(words, " ")
}

func objectsJSON(t *testing.T, d *decl.Declarations) string {
	t.Helper()
	if len(d.Findings) > 0 {
		t.Errorf("findings: %s", d.Findings)
	}
	var lines []string
	for _, o := range d.Objects {
		lines = append(lines, string(o.JSON))
	}
	return strings.Join(lines, "\n")
}

func TestEveryWayOfSavingGivesTheSameObjects(t *testing.T) {
	encoded := func(e encoding.Encoding) func(string) string {
		return func(text string) string {
			text, _ = e.NewEncoder().String(text)
			return text
		}
	}
	lineEnds := func(end string) func(string) string {
		return func(text string) string { return strings.ReplaceAll(text, "\n", end) }
	}
	ways := map[string]func(string) string{
		"CRLF":            lineEnds("\r\n"),
		"CR":              lineEnds("\r"),
		"UTF-8 with BOM":  encoded(unicode.UTF8BOM),
		"UTF-16LE":        encoded(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)),
		"UTF-16BE":        encoded(unicode.UTF16(unicode.BigEndian, unicode.UseBOM)),
		"Latin-1 comment": func(text string) string { return encoded(charmap.Windows1252)("# café\n") + text },
		"markers":         func(text string) string { return "%YAML 1.1\n--- # start\n" + text + "...\n---\n" },
		"no final newline": func(text string) string {
			return strings.TrimSuffix(text, "\n")
		},
	}
	clean := repository(`-- plain/a.yaml --
apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfig
metadata:
  annotations:
    text: |
      größe
      two
  name: a
-- plain/b.json --
{"apiVersion": "config.openshift.io/v1",
	"kind": "Image", "metadata": {"name": "cluster", "annotations": {"a": "\/ \ud83d\ude00"}}}
-- plain/c.bu --
variant: openshift
version: 4.22.0
storage:
  files:
  - contents:
      inline: |
        one
    path: /etc/c
metadata: {name: c, labels: {machineconfiguration.openshift.io/role: worker}}
-- overlay/kustomization.yaml --
resources: [a.yaml]
patches: [{path: patch.yaml}]
-- overlay/a.yaml --
` + machineConfig("a") + `-- overlay/patch.yaml --
` + strings.Replace(machineConfig("a"), "{}", "{fips: true}", 1))
	for name, save := range ways {
		saved := fstest.MapFS{}
		for path, file := range clean {
			saved[path] = &fstest.MapFile{Data: []byte(save(string(file.Data)))}
		}
		for _, dir := range []string{"plain", "overlay"} {
			if got, want := objectsJSON(t, load(saved, dir)), objectsJSON(t, load(clean, dir)); got != want || want == "" {
				t.Errorf("%s, %s:\n got %s\nwant %s", name, dir, got, want)
			}
		}
	}
}

func TestOtherEncodingsAreRefusedByName(t *testing.T) {
	for name, other := range map[string]encoding.Encoding{
		"UTF-16 without a byte order mark": unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM),
		"UTF-32":                           utf32.UTF32(utf32.LittleEndian, utf32.UseBOM),
	} {
		for _, saved := range []string{"a.yaml", "kustomization.yaml"} {
			fsys := kustomization("", machineConfig("a"))
			fsys[saved].Data, _ = other.NewEncoder().Bytes(fsys[saved].Data)
			if d := load(fsys, "."); summary(d) != "!unreadable" || d.Findings[0].File != saved || !strings.Contains(d.Findings[0].Message, name) {
				t.Errorf("%s in %s: got %s", saved, name, d.Findings)
			}
		}
	}
}

func TestWhatIsRead(t *testing.T) {
	a, b := machineConfig("a"), machineConfig("b")
	const jsonA = `{"apiVersion": "machineconfiguration.openshift.io/v1", "kind": "MachineConfig", "metadata": {"name": "a"}}`
	jsonB := strings.Replace(jsonA, `"a"`, `"b"`, 1)
	for name, test := range map[string]struct{ archive, dir, want string }{
		"extensions in any case":       {"-- a.YML --\n" + a + "-- b.txt --\nnotes\n", ".", "a"},
		"one file":                     {"-- d/a --\n" + a + "-- d/b.yaml --\n" + b, "d/a", "a"},
		"a kustomization by its file":  {"-- kustomization.yml --\nresources: [a.yaml]\n-- a.yaml --\n" + a + "-- b.yaml --\n" + b, "kustomization.yml", "a !manifest-unlisted"},
		"JSON values in a row":         {"-- a.json --\n" + jsonA + "\n" + jsonB, ".", "a b"},
		"a JSON array":                 {"-- a.json --\n[" + jsonA + "," + jsonB + "]", ".", "a b"},
		"a typed list":                 {"-- a.yaml --\n{apiVersion: machineconfiguration.openshift.io/v1, kind: MachineConfigList, items: [metadata: {name: a}]}", ".", "a"},
		"joined files with their BOMs": {"-- a.yaml --\n\ufeff" + a + "---\n\ufeff" + b, ".", "a b"},
		"a BOM before a marker":        {"-- a.yaml --\n" + a + "\ufeff---\n" + b, ".", "!syntax"},
		"a good document after a bad":  {"-- a.yaml --\n" + a + " x: [\n---\n" + b, ".", "b !syntax"},
		"a first line indented":        {"-- a.yaml --\n " + a, ".", "!syntax"},
		"a code fence":                 {"-- a.yaml --\n```yaml\n" + a + "```\n", ".", "!syntax"},
		"a value in Latin-1":           {"-- a.yaml --\n" + a + "x: caf\xe9\n", ".", "!unreadable"},
		"a binary file":                {"-- a.yaml --\n\x01\x02\x03\x00\x00", ".", "!unreadable"},
		"an empty file":                {"-- a.yaml --\n-- b.yaml --\n" + b, ".", "b !file-empty"},
		"a missing directory":          {"-- a.yaml --\n" + a, "missing", "!unreadable"},
		"no object":                    {"-- README.md --\n", ".", "!nothing-declared"},
		"an empty kustomization":       {"-- kustomization.yaml --\nresources: []\n", ".", "!nothing-declared"},
		"a chart":                      {"-- Chart.yaml --\nname: a\nversion: 1.0.0\n-- templates/a.yaml --\n" + a, ".", "a"},
		"a template beside":            {"-- a.yaml --\n" + a + "-- b.yaml.j2 --\n" + b, ".", "a !template-skipped"},
		".git and macOS metadata":      {"-- a.yaml --\n" + a + "-- .git/b.yaml --\n" + b + "-- ._a.yaml --\n\x00\x05", ".", "a"},
		"a rendered tree below":        {"-- a.yaml --\n" + a + "-- out/poolsync.yaml --\nformat: 1\n-- out/b.yaml --\n" + b, ".", "a"},
		"a rendered tree as input":     {"-- poolsync.yaml --\nformat: 1\n", ".", "!rendered-input"},
		"another poolsync.yaml":        {"-- d/poolsync.yaml --\n" + a, ".", "a"},
		"manifests below":              {"-- a.yaml --\n" + a + "-- out/rendered/b.yaml --\n" + decl.ManifestHeader + b + "-- out/pools/b.yaml --\n" + decl.ManifestHeader + b, ".", "a"},
		"a copy of a manifest":         {"-- d/generated/b.yaml --\n" + decl.ManifestHeader + b, ".", "b"},
		"links inside":                 {"-- d/a.yaml --\n-> ../shared/a.yaml\n-- d/more --\n-> ../more\n-- shared/a.yaml --\n" + a + "-- more/b.yaml --\n" + b, "d", "a b"},
		"two ways to one file":         {"-- a.yaml --\n" + a + "-- link.yaml --\n-> a.yaml\n-- d/up --\n-> ..\n", ".", "a"},
		"a link out":                   {"-- a.yaml --\n-> ../a.yaml\n-- b.yaml --\n-> /etc/b.yaml\n-- c --\n-> ../c\n", ".", "!unreadable !unreadable !unreadable"},
		"a link into .git":             {"-- a.yaml --\n-> .git/config\n-- .git/config --\n" + a, ".", "!unreadable"},
		"a loop of links":              {"-- a.yaml --\n-> b.yaml\n-- b.yaml --\n-> a.yaml\n", ".", "!unreadable !unreadable"},
		"links that hold nothing":      {"-- a.yaml --\n" + a + "-- README.md --\n-> ../README.md\n-- .venv/bin/python --\n-> /usr/bin/python\n", ".", "a"},
		"a link in a kustomization":    {"-- d/kustomization.yaml --\nresources: [a@b +é.yaml]\n-- d/a@b +é.yaml --\n-> ../a.yaml\n-- a.yaml --\n" + a, "d", "a"},
		"a base listed twice":          {"-- kustomization.yaml --\nresources: [d, d]\n-- d/kustomization.yaml --\nresources: [a.yaml]\n-- d/a.yaml --\n" + a, ".", "a !duplicate-object"},
		"Butane in a kustomization": {
			"-- kustomization.yaml --\nresources: [a.bu]\nnamePrefix: x-\n-- a.bu --\n{variant: openshift, version: 4.22.0, metadata: {name: a, labels: {machineconfiguration.openshift.io/role: a}}, storage: {}}", ".", "x-a",
		},
	} {
		if d := load(repository(test.archive), test.dir); summary(d) != test.want {
			t.Errorf("%s: got %q, want %q\n%s", name, summary(d), test.want, d.Findings)
		}
	}
}

func TestNoObjectVanishesInSilence(t *testing.T) {
	a, b := "-- a.yaml --\n"+machineConfig("a"), machineConfig("b")
	const butane = "variant: openshift\nversion: 4.22.0\nmetadata: {name: b, labels: {machineconfiguration.openshift.io/role: a}}\nstorage: {}\n"
	const listsA = "-- kustomization.yaml --\nresources: [a.yaml]\n"
	for name, test := range map[string]struct{ archive, want string }{
		"an empty Butane file":          {"-- b.bu --\n\n", "a warning:file-empty"},
		"an empty resource":             {"-- kustomization.yaml --\nresources: [a.yaml, b.yaml]\n-- b.yaml --\n", "a warning:file-empty"},
		"an empty file of a tool":       {"-- .vscode/settings.json --\n", "a note:file-empty"},
		"only a comment":                {"-- b.yaml --\n# nothing yet\n", "a"},
		"cut in the first line":         {"-- b.yaml --\napiVersion: machinec", "a note:file-skipped"},
		"a link to a file, as text":     {"-- b.yaml --\n../shared/b.yaml", "a error:unreadable"},
		"a link to a folder, as text":   {"-- d/more --\n../e\n-- e/README --\n", "a error:unreadable"},
		"a listed link, as text":        {"-- kustomization.yaml --\nresources: [b.yaml]\n-- b.yaml --\n..\\a.yaml", "error:unreadable"},
		"a word that names a folder":    {"-- CURRENT --\ne\n-- e/README --\n", "a"},
		"a Butane file cut off":         {"-- b.bu --\n" + strings.Replace(butane, " {}", "", 1), "a error:cut-off"},
		"an empty patch":                {listsA + "patches: [path: p.yaml]\n-- p.yaml --\n", "error:kustomize"},
		"a .butane name":                {"-- b.butane --\n" + butane, "a b"},
		"a name that Notepad gave":      {"-- b.yaml.txt --\n" + b, "a error:file-not-read"},
		"a slip in the name":            {"-- b.ymal --\n" + b + "-- c --\n" + butane, "a error:file-not-read error:file-not-read"},
		"a name that sets it aside":     {"-- b.yaml.disabled --\n" + b + "-- b.yaml~ --\n" + b, "a note:file-not-read note:file-not-read"},
		"a copy under another name":     {"-- a.txt --\n" + machineConfig("a"), "a"},
		"an example in a script":        {"-- run.sh --\ncat <<EOF | oc apply -f -\n" + b + "EOF\n", "a"},
		"an example in a manual":        {"-- README.md --\n```\n" + b + "```\n", "a"},
		"a lock of an editor":           {"-- .#a.yaml --\n-> user@host.1234:5678\n", "a"},
		"a hidden folder":               {"-- .old/b.yaml --\n" + b, "a b warning:hidden-folder"},
		"a mounted ConfigMap":           {"-- ..data/b.yaml --\n" + b, "a b"},
		"a Template":                    {"-- b.yaml --\n{apiVersion: template.openshift.io/v1, kind: Template, objects: [{apiVersion: machineconfiguration.openshift.io/v1, kind: MachineConfig, metadata: {name: '${NAME}'}}]}", "a error:unexpanded-template"},
		"a Template of other kinds":     {"-- b.yaml --\n{apiVersion: template.openshift.io/v1, kind: Template, objects: [{apiVersion: v1, kind: Service, metadata: {name: b}}]}", "a"},
		"an unlisted manifest":          {listsA + "-- more/b.yaml --\n" + b, "a note:manifest-unlisted"},
		"an unlisted Butane file":       {listsA + "-- b.bu --\n" + butane, "a note:manifest-unlisted"},
		"a patch is listed":             {listsA + "patches: [path: p.yaml]\n-- p.yaml --\n" + machineConfig("a"), "a"},
		"another kustomization's files": {listsA + "-- d/kustomization.yaml --\n-- d/b.yaml --\n" + b, "a"},
	} {
		d := load(repository(a+test.archive), ".")
		var got []string
		for _, o := range d.Objects {
			got = append(got, o.Name)
		}
		for _, finding := range d.Findings {
			got = append(got, string(finding.Severity)+":"+finding.Code)
		}
		if strings.Join(got, " ") != test.want {
			t.Errorf("%s: got %q, want %q\n%s", name, got, test.want, d.Findings)
		}
	}
}

func TestEveryKindIsGuardedAlike(t *testing.T) {
	for _, kind := range decl.Kinds {
		version, named := "apiVersion: "+kind.APIVersion()+"\n", "kind: "+kind.Name+"\n"
		const rest = "metadata: {name: cluster, namespace: openshift-cluster-node-tuning-operator}\nspec: {}\n"
		for slip, archive := range map[string]string{
			"another file name": "-- a.yaml.txt --\n" + version + named + rest,
			"no kind":           "-- a.yaml --\n" + version + rest,
			"only a version":    "-- a.yaml --\n" + version,
			"broken text":       "-- a.yaml --\n" + version + named + rest + " x: [\n",
			"past a limit":      "-- a.json --\n" + strings.Repeat("[", 200) + `"` + kind.APIVersion() + `"` + strings.Repeat("]", 200),
		} {
			if d := load(repository(archive), "."); d.Findings.Err() == nil {
				t.Errorf("a %s with %s gives no error: %s", kind.Name, slip, d.Findings)
			}
		}
	}
	for head, isSlip := range map[string]bool{
		"apiVersion: performance.openshift.io/v2\nkind: Performance": true,
		"apiVersion: tuned.openshift.io/v1\nkind: TunedProfile":      true,
		"apiVersion: tuned.openshift.io/v1\nkind: Profile":           false,
	} {
		if d := load(repository("-- a.yaml --\n"+head+"\nmetadata: {name: a}\n"), "."); (d.Findings.Err() != nil) != isSlip {
			t.Errorf("%s gives %s", head, d.Findings)
		}
	}
}

func TestAnObjectIsNotLostWithTheTextOfItsFile(t *testing.T) {
	const image = "apiVersion: config.openshift.io/v1\nkind: Image\nmetadata: {name: cluster}\n"
	before := load(repository("-- a.yaml --\n"+machineConfig("a")+"-- b.yaml --\n"+image+"spec: {registrySources: {}}\n"), ".").Objects
	for archive, want := range map[string]int{
		"-- a.yaml --\n":                                    1,
		"-- a.yaml --\napiVers":                             1,
		"-- b.yaml --\n" + image:                            1,
		"-- b.yaml --\n" + image + "spec: {}\n":             0,
		"-- a.yaml --\n# retired\n":                         0,
		"-- c.yaml --\n":                                    0,
		"-- a.yaml --\n-- c.yaml --\n" + machineConfig("a"): 0,
	} {
		if got := load(repository(archive), ".").Vanished(before); len(got) != want {
			t.Errorf("%q: got %v", archive, got)
		}
	}
}

func TestALargeJSONFileFailsOnlyIfItMayHoldOurs(t *testing.T) {
	for name, text := range map[string]string{
		"too long":   `{"a": "` + strings.Repeat("a", 17<<20) + `", "b": "TAIL"}`,
		"too dense":  "[" + strings.Repeat("1,", 1_100_000) + `"TAIL"]`,
		"too nested": strings.Repeat("[", 200) + `"TAIL"` + strings.Repeat("]", 200),
	} {
		for tail, want := range map[string]string{"openshift": "a !file-skipped", "machineconfiguration.openshift.io/v1": "a !input-limit"} {
			fsys := fstest.MapFS{"a.yaml": file(machineConfig("a")), "data.json": file(strings.Replace(text, "TAIL", tail, 1))}
			if got := summary(load(fsys, ".")); got != want {
				t.Errorf("%s, ending in %s: got %q, want %q", name, tail, got, want)
			}
		}
	}
}

func TestObjectsThatChangeNodesByOtherRoutesAreKept(t *testing.T) {
	d := load(repository(`-- kustomization.yaml --
resources: [a.yaml]
patches: [{target: {kind: Proxy}, patch: '[{"op": "add", "path": "/spec", "value": {"noProxy": "patched"}}]'}]
-- a.yaml --
{apiVersion: config.openshift.io/v1, kind: Proxy, metadata: {name: cluster}}
---
{apiVersion: v1, kind: List, items: [{apiVersion: v1, kind: Node, metadata: {name: a}}, {apiVersion: v1, kind: Service, metadata: {name: a}}]}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {a: "apiVersion: config.openshift.io/v1\nkind: Image\n"}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: b}, data: {a: "apiVersion: config.openshift.io/v1\nkind: Ingress\n"}}
---
{apiVersion: a.example/v1, kind: Policy, metadata: {name: a}, spec: [{apiVersion: tuned.openshift.io/v1, kind: Tuned, metadata: {name: a}}]}
`), ".")
	var got []string
	for _, other := range d.Others {
		got = append(got, other.String())
	}
	if want := []string{"ConfigMap/a", "Node/a", "Policy/a", "Proxy/cluster"}; !slices.Equal(got, want) || !strings.Contains(string(d.Others[3].JSON), "patched") {
		t.Errorf("got %v, want %v with the patch applied\n%s", got, want, d.Findings)
	}
}

func TestALinkOnDiskCannotLeaveTheRepository(t *testing.T) {
	outside, root := t.TempDir(), t.TempDir()
	if err := os.WriteFile(filepath.Join(outside, "a.yaml"), []byte(machineConfig("a")), 0o644); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink(filepath.Join("..", filepath.Base(outside)), filepath.Join(root, "link")); err != nil {
		t.Fatal(err)
	}
	for _, dir := range []string{".", "link", "link/a.yaml"} {
		if got := summary(load(os.DirFS(root), dir)); got != "!unreadable" {
			t.Errorf("%s: got %q", dir, got)
		}
	}
}

func TestStream(t *testing.T) {
	d := Stream("<stdin>", strings.NewReader("# Source: chart\n"+machineConfig("a")+"---\n{apiVersion: v1, kind: Secret}\n"))
	if summary(d) != "a" || d.Objects[0].Locate("metadata", "name").String() != "<stdin>:5" || d.Skipped["Secret"] != 1 {
		t.Errorf("got %+v", d)
	}
}

func TestAButaneResourceFollowsItsLocalFiles(t *testing.T) {
	fsys := repository("-- kustomization.yaml --\nresources: [a.bu]\n-- a.bu --\n" + butaneHead + "storage: {files: [{path: /etc/a, contents: {local: text}}]}\n")
	var loader Loader
	for _, text := range []string{"first", "second"} {
		fsys["text"] = file(text)
		if got := objectsJSON(t, loader.Load(fsys, ".")); !strings.Contains(got, "data:,"+text) {
			t.Errorf("with the text %s, got %s", text, got)
		}
	}
}

func TestOverlaysShareTheObjectsThatTheyLeaveAlone(t *testing.T) {
	fsys := repository("-- base/kustomization.yaml --\nresources: [a.yaml]\n-- base/a.yaml --\n" + machineConfig("a") +
		"-- one/kustomization.yaml --\nresources: [../base]\n-- two/kustomization.yaml --\nresources: [../base]\n")
	var loader Loader
	if one, two := loader.Load(fsys, "one"), loader.Load(fsys, "two"); len(one.Objects) != 1 || !slices.Equal(one.Objects, two.Objects) {
		t.Errorf("got %v and %v", one.Objects, two.Objects)
	}
	fsys["base/a.yaml"].Data = []byte(machineConfig("changed"))
	if got := summary(loader.Load(fsys, "one")); got != "changed" {
		t.Errorf("another revision of the file gave %q", got)
	}
}
