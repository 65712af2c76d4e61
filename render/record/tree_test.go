package record_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/mco"
	"github.com/poolsync/poolsync/render"
	"github.com/poolsync/poolsync/render/diff"
	"github.com/poolsync/poolsync/render/merge"
	"github.com/poolsync/poolsync/render/record"
	"github.com/poolsync/poolsync/render/rendertest"
	"github.com/poolsync/poolsync/render/withhold"
)

// Every secret in these tests holds this word.
const canary = "CANARY"

var (
	key  = record.Options{DigestKey: []byte("the cluster's key")}
	auth = base64.StdEncoding.EncodeToString([]byte("robot:" + canary + "-registry"))
)

func gzipURL(text string) string {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, _ = writer.Write([]byte(text))
	_ = writer.Close()
	return "data:;base64," + base64.StdEncoding.EncodeToString(packed.Bytes())
}

// cluster gives live facts with a secret in each place that can hold one.
func cluster(t testing.TB, more ...string) *decl.Facts {
	t.Helper()
	facts := render.DefaultFacts()
	facts.Source, facts.Nodes = decl.FromCluster, map[string]int{"master": 3, "worker": 12}
	facts.PullSecret = []byte(`{"auths":{"r.example.com":{"auth":"` + auth + `"}}}`)
	var config mcfgv1.ControllerConfig
	secrets := `{"metadata": {"annotations": {"note": "CANARY"}}, "spec": {"cloudProviderConfig": "[Global]\npassword = CANARY-cloud\n",
		"proxy": {"httpProxy": "http://svc:CANARY-proxy@proxy.example.com"}}}`
	if err := errors.Join(json.Unmarshal(facts.Objects[0].JSON, &config), json.Unmarshal([]byte(secrets), &config)); err != nil {
		t.Fatal(err)
	}
	config.Spec.InternalRegistryPullSecret = []byte(`{"auths":{"internal":{"password":"CANARY-internal"}}}`)
	data, _ := json.Marshal(config)
	facts.Objects = append(facts.Objects[1:], rendertest.Live(t, append(more, string(data), rendertest.MachineConfig("60-theirs", "worker",
		"kernelArguments: [token=CANARY], "+rendertest.Config(`
		storage: {
			files: [
				{path: /etc/theirs, mode: 384, contents: {compression: gzip, source: "`+gzipURL(canary)+`"}},
				{path: /etc/remote, contents: {source: "https://example.com/?CANARY", httpHeaders: [{name: Authorization, value: CANARY}]}}],
			luks: [{name: data, device: /dev/sdb, keyFile: {source: "data:,CANARY"}}]},
		systemd: {units: [{name: theirs.service, contents: "[Service]\nEnvironment=CANARY", dropins: [{name: a.conf, contents: "#CANARY"}]}]},
		passwd: {users: [{name: core, passwordHash: CANARY, sshAuthorizedKeys: [CANARY-1, CANARY-2]}]}`)))...)...)
	return facts
}

func write(t testing.TB, r *render.Result, o record.Options) map[string][]byte {
	t.Helper()
	files, err := record.Write(r, o)
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func asFS(files map[string][]byte) fstest.MapFS {
	tree := fstest.MapFS{}
	for name, data := range files {
		tree[name] = &fstest.MapFile{Data: data}
	}
	return tree
}

func differing(a, b map[string][]byte) []string {
	all := maps.Clone(a)
	maps.Copy(all, b)
	maps.DeleteFunc(all, func(name string, _ []byte) bool { return bytes.Equal(a[name], b[name]) })
	return slices.Sorted(maps.Keys(all))
}

var encoded = regexp.MustCompile(`[A-Za-z0-9+/]{8,}={0,2}`)

// leaks looks for the canary without the help of the code under test.
func leaks(text string, depth int) bool {
	if strings.Contains(text, canary) {
		return true
	}
	if depth == 0 {
		return false
	}
	for line := range strings.Lines(text) {
		if plain, err := url.PathUnescape(line); err == nil && plain != line && leaks(plain, depth-1) {
			return true
		}
	}
	return slices.ContainsFunc(encoded.FindAllString(text, -1), func(run string) bool {
		plain, _ := base64.StdEncoding.DecodeString(run)
		if reader, err := gzip.NewReader(bytes.NewReader(plain)); err == nil {
			plain, _ = io.ReadAll(reader)
		}
		return leaks(string(plain), depth-1)
	})
}

func TestNoSecretReachesTheTree(t *testing.T) {
	r := rendertest.Render(t, cluster(t),
		rendertest.File("50-ours", "/etc/ours", "in the source\n"),
		rendertest.File("50-copy", "/root/auth.json", auth),
		// This inherits the others' source, and loses its compression.
		rendertest.MachineConfig("70-mode", "worker", rendertest.Config("storage: {files: [{path: /etc/theirs, mode: 420}]}")))
	if !leaks(string(r.Pool("master").Rendered.Spec.Config.Raw), 3) {
		t.Fatal("the render holds no secret, or the test cannot see it")
	}
	for _, o := range []record.Options{{}, key} {
		files := write(t, r, o)
		for name, data := range files {
			if leaks(string(data), 3) {
				t.Errorf("%s holds a secret:\n%s", name, data)
			}
		}
		placeholder := regexp.MustCompile(`^withheld\n$`)
		if o.DigestKey != nil {
			placeholder = regexp.MustCompile(`^withheld:[0-9a-f]{32}\n$`)
		}
		for _, name := range []string{
			"files/var/lib/kubelet/config.json", "files/etc/mco/proxy.env", "files/etc/kubernetes/cloud.conf",
			"files/etc/theirs", "units/theirs.service", "units/theirs.service.d/a.conf",
		} {
			if got := files["pools/worker/"+name]; !placeholder.Match(got) {
				t.Errorf("%s = %q", name, got)
			}
		}
		if got := string(files["pools/worker/files/etc/ours"]); got != "in the source\n" {
			t.Errorf("a declared file = %q", got)
		}
	}
	if got := withhold.NewRedactor(r).Redact("bad " + auth); got != "bad [withheld]" {
		t.Errorf("Redact gives %q", got)
	}
}

func TestADigestShowsAChangeAndNeedsTheKey(t *testing.T) {
	const name = "pools/worker/files/var/lib/kubelet/config.json"
	rotated := cluster(t)
	rotated.PullSecret = []byte(`{"auths":{"r.example.com":{"auth":"cm9ib3Q6YW5vdGhlci0x"}}}`)
	first := write(t, rendertest.Render(t, cluster(t)), key)[name]
	if bytes.Equal(first, write(t, rendertest.Render(t, rotated), key)[name]) {
		t.Error("a new pull secret does not show")
	}
	if bytes.Equal(first, write(t, rendertest.Render(t, cluster(t)), record.Options{DigestKey: []byte("other")})[name]) {
		t.Error("the digest does not depend on the key")
	}
}

func TestTheLastScanRefusesWhatNothingElseWithholds(t *testing.T) {
	stray := rendertest.Object(decl.KindPool, "idle", "labels: {note: CANARY-proxy}", "machineConfigSelector: {matchLabels: {machineconfiguration.openshift.io/role: worker}}")
	_, err := record.Write(rendertest.Render(t, cluster(t, stray)), key)
	if err == nil || !strings.Contains(err.Error(), "MachineConfigPool/idle.yaml would hold the proxy's credentials") || strings.Contains(err.Error(), canary) {
		t.Errorf("got %v", err)
	}
	// What stands in the source is no secret, and must not stop every sync.
	write(t, rendertest.Render(t, cluster(t), rendertest.File("a", "/etc/CANARY-proxy", "")), key)
}

func TestTheTreeIsStable(t *testing.T) {
	declared := []string{rendertest.Kubelet("k", "maxPods: 99"), rendertest.Pool("infra", "infra"), rendertest.File("a", "/etc/a", "1")}
	first := rendertest.Render(t, cluster(t), declared...)
	files := write(t, first, key)

	// The second sync also sees the empty shell of the pool that the first one made.
	applied := *first.Facts
	applied.Objects = append(slices.Clone(applied.Objects), rendertest.Live(t, rendertest.Object(decl.KindPool, "infra", "", "paused: true"))...)
	applied.Nodes = map[string]int{"master": 3, "worker": 40, "infra": 2}
	o := key
	o.Previous = asFS(files)
	if names := differing(files, write(t, rendertest.Render(t, &applied, declared...), o)); names != nil {
		t.Errorf("a second sync with more nodes changes %q", names)
	}
	if got := write(t, rendertest.Render(t, &applied, declared[:2]...), o)["cluster/nodes.yaml"]; !strings.Contains(string(got), "worker: 40") {
		t.Errorf("a real change keeps the old counts:\n%s", got)
	}
	o.Previous = fstest.MapFS{"poolsync.yaml": {Data: []byte("{{ edited")}, "cluster/nodes.yaml": {Data: []byte("?")}}
	if names := differing(files, write(t, first, o)); names != nil {
		t.Errorf("a broken tree is not simply replaced: %q", names)
	}
}

// stockCluster is a cluster whose stock controller has not yet made 97- and 98- for a new pool.
func stockCluster(t *testing.T, options render.Options, declared ...string) *decl.Facts {
	t.Helper()
	facts := cluster(t, rendertest.Object(decl.KindNode, "cluster", "", ""), rendertest.Object(decl.KindMachineConfiguration, "cluster", "",
		"nodeDisruptionPolicy: {files: [{path: /etc/a, actions: [{type: None}]}]}"))
	r, err := render.Render(rendertest.Declare(t, declared...), facts, options)
	if err != nil {
		t.Fatal(err)
	}
	facts.Stock, facts.Suffixes = &decl.Stock{Seen: r.Objects}, r.Facts.Suffixes
	for _, input := range r.Generated {
		data, _ := json.Marshal(input.Config)
		object := rendertest.Live(t, strings.Replace(string(data), `version":"`+mco.OwnVersion, `version":"stock`, 1))[0]
		if input.Class == merge.BaseInput {
			facts.Objects = append(facts.Objects, object)
		} else {
			facts.Stock.Generated = append(facts.Stock.Generated, object)
		}
	}
	return facts
}

func TestRecordedFactsGiveTheSameFilesAndCosts(t *testing.T) {
	templates := render.Options{Templates: os.DirFS("../../test/conformance/testdata/templates")}
	kubelet := rendertest.Kubelet("m", "maxPods: 99")
	before := []string{kubelet, rendertest.Pool("infra", "infra"), rendertest.File("a", "/etc/a", "1")}
	// "a" sorts before "m", but comes later and so wins.
	after := []string{kubelet, rendertest.Pool("infra", "infra"), rendertest.File("a", "/etc/a", "2"), rendertest.Kubelet("a", "maxPods: 77"),
		rendertest.Object(decl.KindImage, "cluster", "", "registrySources: {blockedRegistries: [b.example.com]}"),
		rendertest.MachineConfig("z", "master", "kernelArguments: [quiet]")}
	for name, test := range map[string]struct {
		facts   *decl.Facts
		options render.Options
	}{
		"the embedded base": {cluster(t), render.Options{}},
		"a given tree":      {cluster(t), templates},
		"a stock base, lag": {stockCluster(t, templates, kubelet), render.Options{}},
	} {
		t.Run(name, func(t *testing.T) {
			both := func(facts *decl.Facts, o render.Options) (old, next *render.Result) {
				old, err := render.Render(rendertest.Declare(t, before...), facts, o)
				if err != nil {
					t.Fatal(err)
				}
				if next, err = render.Render(rendertest.Declare(t, after...), old.Facts, o); err != nil {
					t.Fatal(err)
				}
				return old, next
			}
			liveOld, liveNext := both(test.facts, test.options)
			folder, _ := fs.Sub(asFS(write(t, liveOld, key)), "cluster")
			recorded, err := record.ReadFacts(folder, nil)
			if err != nil {
				t.Fatal(err)
			}
			old, next := both(recorded, render.Options{})

			want, got := diff.Results(liveOld, liveNext), diff.Results(old, next)
			for i := range min(len(want), len(got)) {
				got[i].From, got[i].To = want[i].From, want[i].To
			}
			wantJSON, _ := json.MarshalIndent(want, "", " ")
			gotJSON, _ := json.MarshalIndent(got, "", " ")
			if d := cmp.Diff(string(wantJSON), string(gotJSON)); d != "" || !strings.Contains(string(gotJSON), "+maxPods: 77") {
				t.Errorf("the plans differ, or miss the change: %s", d)
			}
			for _, name := range differing(write(t, liveNext, key), write(t, next, record.Options{})) {
				if !strings.HasSuffix(name, "/node.yaml") && !strings.HasSuffix(name, "/machineconfig.yaml") {
					t.Errorf("%s differs", name)
				}
			}
		})
	}
}

func TestSubject(t *testing.T) {
	chrony := rendertest.File("a", "/etc/chrony.conf", "1")
	previous := asFS(write(t, rendertest.Render(t, cluster(t), chrony), key))
	rotated := cluster(t)
	rotated.PullSecret = []byte(`{"auths":{"r.example.com":{"auth":"cm9ib3Q6YW5vdGhlci0x"}}}`)
	for want, r := range map[string]*render.Result{
		"worker: will reboot 12 nodes for /etc/chrony.conf":                                      rendertest.Render(t, cluster(t), rendertest.File("a", "/etc/chrony.conf", "2")),
		"worker: will reboot 12 nodes for /etc/chrony.conf and 1 more":                           rendertest.Render(t, cluster(t), rendertest.File("a", "/etc/other", "1")),
		`worker: will reboot 12 nodes for /etc/x\x0aSource-Commit:\x20\x1b`:                      rendertest.Render(t, cluster(t), chrony, rendertest.File("b", "/etc/x\nSource-Commit: \x1b", "")),
		"worker: will reboot 12 nodes for a kernel argument":                                     rendertest.Render(t, cluster(t), chrony, rendertest.MachineConfig("b", "worker", "kernelArguments: [k=v]")),
		`worker: will reboot 12 nodes for /etc/fixes\x20\x231\x20\x40team\x20\x5bskip\x20ci\x5d`: rendertest.Render(t, cluster(t), chrony, rendertest.File("b", "/etc/fixes #1 @team [skip ci]", "")),
		"infra: add the pool": rendertest.Render(t, cluster(t), chrony, rendertest.Pool("infra", "infra")),

		"master, worker: will update 15 nodes for /var/lib/kubelet/config.json (changed by others: pull secret)": rendertest.Render(t, rotated, chrony),
		"worker: will reboot 12 nodes for /etc/tuned (changed by others: MachineConfig/tuned)":                   rendertest.Render(t, cluster(t, rendertest.File("tuned", "/etc/tuned", canary)), chrony),
	} {
		subject, body := record.Subject(previous, write(t, r, key), r)
		if subject != want || strings.Contains(body, canary) || strings.Contains(body, "\nSource-Commit") || strings.Contains(body, "skip ci") {
			t.Errorf("got %q, want %q, with the body:\n%s", subject, want, body)
		}
	}
	r := rendertest.Render(t, cluster(t))
	if subject, _ := record.Subject(nil, write(t, r, key), r); subject != "master, worker: record the first render" {
		t.Errorf("the first subject is %q", subject)
	}
}

func TestTheBodyNamesEveryPoolThatChanges(t *testing.T) {
	previous := asFS(write(t, rendertest.Render(t, cluster(t), rendertest.Pool("old", "old")), key))
	r := rendertest.Render(t, cluster(t), rendertest.File("a", "/etc/a", "1"), rendertest.Pool("infra", "infra"))
	_, body := record.Subject(previous, write(t, r, key), r)
	for _, want := range []string{"infra: add the pool", "old: remove the pool", "worker:\n  added /etc/a (reboot)"} {
		if !strings.Contains(body, want) {
			t.Errorf("no %q in:\n%s", want, body)
		}
	}
}

func TestAnApprovedRenderIsRecordedInPlaceOfOurs(t *testing.T) {
	stock := rendertest.Render(t, cluster(t), rendertest.Kubelet("k", "maxPods: 77"), rendertest.File("unseen", "/etc/unseen", canary)).Pool("worker").Rendered
	o := key
	o.Approved = map[string]*mcfgv1.MachineConfig{"worker": stock}
	files := write(t, rendertest.Render(t, cluster(t), rendertest.Kubelet("k", "maxPods: 99")), o)
	for name, want := range map[string]string{"node.yaml": stock.Name, "files/etc/kubernetes/kubelet.conf": "maxPods: 77", "files/etc/unseen": "withheld:"} {
		if got := string(files["pools/worker/"+name]); !strings.Contains(got, want) {
			t.Errorf("no %q in %s:\n%s", want, name, got)
		}
	}
}

func TestANewerFormatIsRefused(t *testing.T) {
	newer := fstest.MapFS{"poolsync.yaml": {Data: []byte("format: 2\nmore: true\n")}}
	_, writeErr := record.Write(rendertest.Render(t, nil), record.Options{Previous: newer})
	_, readErr := record.ReadFacts(newer, nil)
	_, folderErr := record.ReadFacts(fstest.MapFS{"facts.yaml": {Data: []byte("format: 2\n")}}, nil)
	for _, err := range []error{writeErr, readErr, folderErr} {
		if !errors.Is(err, record.ErrNewerFormat) || !strings.Contains(err.Error(), "upgrade poolsync") {
			t.Errorf("got %v", err)
		}
	}
}

func BenchmarkTree(b *testing.B) {
	declared := []string{rendertest.Kubelet("k", "maxPods: 99"), rendertest.Pool("infra", "infra")}
	for i := range 200 {
		declared = append(declared, rendertest.File(fmt.Sprint("50-", i), fmt.Sprint("/etc/app/", i), strings.Repeat(fmt.Sprintln("setting_number", i, "= /var/lib/containers"), 30)))
	}
	r := rendertest.Render(b, cluster(b), declared...)
	b.ReportAllocs()
	for b.Loop() {
		write(b, r, key)
	}
}

func TestWhatTheNodesWereInstalledWithIsNotRefusedOnRecordedFacts(t *testing.T) {
	installed := rendertest.MachineConfig("a", "worker", "fips: true, "+rendertest.Config("kernelArguments: {shouldExist: [console=ttyS0]}, storage: {links: [{path: /etc/l, target: /etc/a}]}, "+
		"passwd: {users: [{name: admin, passwordHash: CANARY-1}], groups: [{name: admins, passwordHash: CANARY-2}]}"))
	recorded, err := record.ReadFacts(asFS(write(t, rendertest.Render(t, cluster(t), installed), key)), nil)
	if err != nil {
		t.Fatal(err)
	}
	rendertest.Render(t, recorded, installed, rendertest.File("b", "/etc/b", "1"))
	if _, err := render.Render(rendertest.Declare(t), recorded, render.Options{}); err == nil || !strings.Contains(err.Error(), "FIPS") {
		t.Errorf("turning FIPS off gives %v", err)
	}
}

// The fixture was written by the first release. It is never made anew.
func TestFormat1StaysReadable(t *testing.T) {
	archive, err := txtar.ParseFile("testdata/format1.txtar")
	if err != nil {
		t.Fatal(err)
	}
	recorded := map[string][]byte{}
	for _, file := range archive.Files {
		recorded[file.Name] = file.Data
	}
	facts, err := record.ReadFacts(asFS(recorded), nil)
	if err != nil {
		t.Fatal(err)
	}
	if facts.Nodes["worker"] != 12 || facts.Stock == nil || len(facts.Suffixes) != 1 {
		t.Errorf("the facts are %+v", facts)
	}
	r := rendertest.Render(t, facts, rendertest.Kubelet("m", "maxPods: 99"), rendertest.File("a", "/etc/a", "2\n"))
	next := write(t, r, record.Options{Previous: asFS(recorded)})
	if subject, _ := record.Subject(asFS(recorded), next, r); !strings.HasPrefix(subject, "worker: will update 12 nodes for /etc/a") {
		t.Errorf("a change over it reads %q", subject)
	}
}

func TestANewDigestKeyIsNobodysChange(t *testing.T) {
	result := rendertest.Render(t, cluster(t))
	before, after := write(t, result, key), write(t, result, record.Options{DigestKey: []byte("other")})
	if subject, body := record.Subject(asFS(before), after, result); subject != "Update the record; no node changes" || body != "" {
		t.Errorf("got %q and %q", subject, body)
	}
}
