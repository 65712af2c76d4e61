package upgrade_test

import (
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"

	"github.com/poolsync/poolsync/agent/plan"
	"github.com/poolsync/poolsync/agent/plan/review"
	"github.com/poolsync/poolsync/agent/plan/upgrade"
	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/mco"
	"github.com/poolsync/poolsync/render"
	"github.com/poolsync/poolsync/render/diff"
	"github.com/poolsync/poolsync/render/generate"
	"github.com/poolsync/poolsync/render/merge"
	"github.com/poolsync/poolsync/render/record"
	. "github.com/poolsync/poolsync/render/rendertest"
)

var (
	cache  = render.NewCache()
	monday = time.Date(2027, 3, 1, 9, 0, 0, 0, time.UTC)
)

// recorded gives the facts of a stock cluster of a release, as its rendered branch has them.
func recorded(t *testing.T, release string) *decl.Facts {
	facts := render.AssumedFacts(mco.ReleaseOf(release), &decl.Declarations{})
	facts.Assumed = nil
	for _, input := range Render(t, facts).Generated {
		if input.Class == merge.BaseInput {
			facts.Objects = append(facts.Objects, generate.AsObject(input.Config))
		}
	}
	facts.Source, facts.Stock, facts.Nodes = decl.FromBranch, &decl.Stock{}, map[string]int{"master": 3, "worker": 4}
	facts.Objects = append(facts.Objects, Live(t, Object(decl.KindNode, "cluster", "", ""))...)
	return facts
}

func proposal(t *testing.T, facts *decl.Facts, documents ...string) review.Proposal {
	declared := Declare(t, documents...)
	return review.Proposal{Before: declared, After: declared, Known: plan.Knowledge{Recorded: facts}, Options: render.Options{Cache: cache}, Now: monday}
}

func forecast(t *testing.T, to string, p review.Proposal) *upgrade.Forecast {
	t.Helper()
	f, err := upgrade.To(mco.ReleaseOf(to), p)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func forWorkers(kind, spec string) string {
	return Object(kind, "x", "", `machineConfigPoolSelector: {matchLabels: {pools.operator.machineconfiguration.openshift.io/worker: ""}}, `+spec)
}

func runtime(settings string) string {
	return forWorkers(decl.KindContainerRuntimeConfig, "containerRuntimeConfig: {"+settings+"}")
}

func storage(name, version, entries string) string {
	return MachineConfig(name, "worker", "config: {ignition: {version: "+version+"}, storage: {"+entries+"}}")
}

var mirrors = Object(decl.KindImageDigestMirrorSet, "x", "", "imageDigestMirrors: [{source: a.example.com/a, mirrors: [b.example.com/a]}]")

func TestWhatEachStepDoesToADeclaration(t *testing.T) {
	const key = "LS0tLS1CRUdJTiBQVUJMSUMgS0VZLS0tLS0KTUlJQk1JSUJNSUlCTUlJQk1JSUJNSUlCCi0tLS0tRU5EIFBVQkxJQyBLRVktLS0tLQo="
	const alive = "warning upgrade-activates"
	zipped := storage("50-a", "3.4.0", "files: [{path: /etc/a, contents: {compression: gzip, source: 'data:;base64,H4sIAAAAAAAAA0sEAEO+t+gBAAAA'}}]")
	for _, c := range []struct {
		from, to string
		// The finding stands at the last document.
		documents  []string
		want, says string
	}{
		{"4.18", "4.19", []string{Object(decl.KindNode, "cluster", "", "cgroupMode: v1")}, "error cgroup-mode", "new in 4.19"},
		{"4.18", "4.19", []string{Kubelet("x", "singleProcessOOMKill: true")}, alive, "singleProcessOOMKill"},
		{"4.18", "4.19", []string{Kubelet("x", "crashLoopBackOff: {maxContainerRestartPeriod: 10s}")}, alive, "crashLoopBackOff"},

		{"4.19", "4.20", []string{runtime(`defaultRuntime: ""`)}, "error schema", "defaultRuntime"},
		{"4.19", "4.20", []string{zipped, File("60-a", "/etc/a", "a")}, alive, "inherits none"},
		{"4.19", "4.20", []string{Kubelet("x", "imagePullCredentialsVerificationPolicy: AlwaysVerify")}, alive, "imagePullCredentialsVerificationPolicy"},
		{"4.19", "4.20", []string{Kubelet("x", "preloadedImagesVerificationAllowlist: [a.example.com/a]")}, alive, "preloadedImages"},
		{"4.19", "4.20", []string{Kubelet("x", "mergeDefaultEvictionSettings: true")}, alive, "mergeDefaultEvictionSettings"},
		{"4.19", "4.20", []string{Kubelet("x", "userNamespaces: {idsPerPod: 65536}")}, alive, "userNamespaces"},

		{"4.20", "4.21", []string{Kubelet("x", "failSwapOn: false")}, "error kubelet-reserved-field", "failSwapOn"},
		{"4.20", "4.21", []string{Kubelet("x", "memorySwap: {swapBehavior: LimitedSwap}")}, "error kubelet-reserved-field", "swapBehavior"},
		{"4.20", "4.21", []string{Object(decl.KindClusterImagePolicy, "openshift", "",
			"scopes: [a.example.com/b], policy: {rootOfTrust: {policyType: PublicKey, publicKey: {keyData: "+key+"}}}")}, "error upgrade-blocked", "named openshift"},
		{"4.20", "4.21", []string{mirrors}, "warning upgrade-acknowledgement", "signatures"},
		{"4.20", "4.21", []string{MachineConfig("00-os", "worker", "osImageURL: example.com/os@sha256:"+strings.Repeat("a", 64))}, alive, "starts to count"},

		{"4.21", "4.22", []string{MachineConfig("x", "worker", "config: {ignition: {version: 3.5.0}}, extensions: [wasm]")}, "error unknown-extension", "wasm"},
		{"4.21", "4.22", []string{Kubelet("x", "systemCgroups: /a.slice, systemReservedCgroup: /b.slice")}, "error kubelet-conflict", "differ"},
		{"4.21", "4.22", []string{Kubelet("x", "systemCgroups: /a.slice")}, "error kubelet-conflict", "laid over the pool's defaults"},
		{"4.21", "4.22", []string{File("a", "/etc/a", strings.Repeat("a", 700<<10)), File("b", "/etc/b", strings.Repeat("b", 900<<10))}, "error render-too-large", "on 4.22"},
		{"4.21", "4.22", []string{forWorkers(decl.KindKubeletConfig,
			"tlsSecurityProfile: {type: Custom, custom: {minTLSVersion: VersionTLS12, ciphers: [AES128-SHA, ECDHE-RSA-DES-CBC3-SHA]}}")}, alive, "DES-CBC3"},

		{"4.22", "4.23", []string{storage("x", "3.2.0", "files: [{path: /usr/local/bin/a, mode: 2541, contents: {source: 'data:,a'}}]")}, "error file-mode", "04755"},
		{"4.22", "4.23", []string{strings.Replace(Kubelet("x", `staticPodPath: ""`), "/worker", "/master", 1)}, "error kubelet-reserved-field", "staticPodPath"},
		{"4.22", "4.23", []string{storage("x", "3.2.0", "directories: [{path: /var/a, mode: 1023}]")}, "error irreconcilable", "/var/a"},
		{"4.22", "4.23", []string{runtime("additionalImageStores: [{path: /var/a}]")}, alive, "applied again"},
		{"4.22", "4.23", []string{Kubelet("x", "tlsCurvePreferences: [29]")}, alive, "tlsCurvePreferences"},
		{"4.22", "4.23", []string{Kubelet("x", "memoryReservationPolicy: None")}, alive, "memoryReservationPolicy"},
		{"4.22", "4.23", []string{runtime("defaultRuntime: runc")}, "warning stream-runtime", "rhel-10"},

		{"4.22", "4.23", []string{Object(decl.KindFeatureGate, "cluster", "", "featureSet: TechPreviewNoUpgrade")}, "error upgrade-blocked", "preview"},
		{"4.22", "4.23", []string{Object(decl.KindPool, "master", "", "paused: true")}, "error upgrade-blocked", "paused"},
		{"4.19", "4.23", []string{Kubelet("x", "failSwapOn: false")}, "error kubelet-reserved-field", "new in 4.21"},
	} {
		t.Run(c.to+" "+c.says, func(t *testing.T) {
			findings := forecast(t, c.to, proposal(t, recorded(t, c.from), c.documents...)).Findings
			if len(findings) != 1 {
				t.Fatalf("want one finding, got:\n%v", findings)
			}
			got := findings[0]
			if string(got.Severity)+" "+got.Code != c.want || !strings.Contains(got.Message, c.says) || got.File != "in.yaml" || got.Line != 2*len(c.documents) {
				t.Errorf("want %s, got %s %s: %s", c.want, got.Severity, got.Code, got)
			}
		})
	}
}

func TestWhatEachStepChangesOnItsOwn(t *testing.T) {
	withoutSizing := func(facts *decl.Facts) {
		facts.Objects = slices.DeleteFunc(facts.Objects, func(o *decl.Object) bool { return o.Name == "50-worker-auto-sizing-disabled" })
	}
	for _, c := range []struct {
		from, to, says string
		isSaid         bool
		documents      []string
		edit           func(*decl.Facts)
	}{
		{from: "4.18", to: "4.19", says: "Ignition 3.5.0", isSaid: true},
		{from: "4.18", to: "4.19", says: "registries.conf of the pools master, worker", isSaid: true, documents: []string{mirrors}},
		{from: "4.18", to: "4.19", says: "registries.conf"},
		{from: "4.19", to: "4.20", says: "worker-generated-crio-default-ulimits, 50-master-auto-sizing-disabled, 50-worker-auto-sizing-disabled", isSaid: true},
		{from: "4.20", to: "4.21", says: "adds the MachineConfigs"},
		{from: "4.20", to: "4.21", says: "psi=0", isSaid: true},
		{from: "4.21", to: "4.22", says: "psi=0"},
		{from: "4.20", to: "4.21", says: "sizing turns automatic on pool worker", isSaid: true, edit: withoutSizing},
		{from: "4.20", to: "4.21", says: "sizing turns automatic on pool"},
		{from: "4.19", to: "4.21", says: "sizing turns automatic on pool"},
		{from: "4.21", to: "4.22", says: "system slice (systemReservedCgroup) on pool worker", isSaid: true},
		{from: "4.21", to: "4.22", says: "system slice", documents: []string{Kubelet("x", "reservedSystemCPUs: 0-1")}},
		{from: "4.21", to: "4.22", says: "system slice", documents: []string{Kubelet("x", "enforceNodeAllocatable: [pods]")}},
		{from: "4.22", to: "5.0", says: "stays RHEL 9", isSaid: true},
		{from: "4.22", to: "4.21", says: "no upgrade to 4.21", isSaid: true},
		{from: "4.17", to: "4.18", says: "does not render OpenShift 4.17 exactly", isSaid: true},
	} {
		facts := recorded(t, c.from)
		if c.edit != nil {
			c.edit(facts)
		}
		f := forecast(t, c.to, proposal(t, facts, c.documents...))
		if notes := strings.Join(f.Notes, "\n"); strings.Contains(notes, c.says) != c.isSaid || len(f.Findings) > 0 {
			t.Errorf("from %s to %s, want %q said: %t\n%s\n%v", c.from, c.to, c.says, c.isSaid, notes, f.Findings)
		}
	}
}

func TestEachPoolRebootsUnderItsPolicyButTheControlPlane(t *testing.T) {
	const window = `annotations: {poolsync.io/window: "0 22 * * SAT for 6h"}`
	pools := []string{Object(decl.KindPool, "master", window, ""), Object(decl.KindPool, "worker", window, "")}
	p := proposal(t, recorded(t, "4.20"), append(pools, File("x", "/etc/a", "a"))...)
	p.Before = Declare(t, pools...)
	f := forecast(t, "4.22", p)
	if len(f.Pools) != 2 || len(f.Steps) != 2 || f.Findings != nil {
		t.Fatalf("%d pools in %d steps: %v", len(f.Pools), len(f.Steps), f.Findings)
	}
	master, worker := f.Pools[0], f.Pools[1]
	if master.Action != diff.Reboot || !master.Schedule.Start.Equal(monday) || !strings.Contains(master.Changes[0].Details[0], "2 times") {
		t.Errorf("the control plane starts at %s: %+v", master.Schedule.Start, master.Changes)
	}
	if worker.Schedule.Start.Weekday() != time.Saturday || len(worker.Changes) != 2 || worker.Changes[1].Path != "/etc/a" {
		t.Errorf("the workers start at %s: %+v", worker.Schedule.Start, worker.Changes)
	}
}

func TestTheTargetsTemplatesShowTheFiles(t *testing.T) {
	tree := fstest.MapFS{}
	for _, role := range []string{"master", "worker"} {
		for i, path := range []string{generate.KubeletConf, generate.StorageConf, generate.RegistriesConf, generate.PolicyJSON, "/etc/new"} {
			tree[role+"/00-"+role+"/_base/files/"+string(rune('a'+i))] = &fstest.MapFile{Data: []byte("path: " + path + "\ncontents: {inline: '{}'}\n")}
		}
	}
	p := proposal(t, recorded(t, "4.21"))
	p.Options.Templates = tree
	changes := forecast(t, "4.22", p).Pools[1].Changes
	if !slices.ContainsFunc(changes, func(c diff.Change) bool { return c.Path == "/etc/new" && c.Change == diff.Added }) {
		t.Errorf("got %+v", changes)
	}
}

func TestWhatWaitsInAPausedPoolRidesAlong(t *testing.T) {
	const runs = "rendered-worker-0123456789abcdef0123456789abcdef"
	facts := recorded(t, "4.20")
	facts.Current = map[string]*mcfgv1.MachineConfig{"worker": Render(t, facts).Pool("worker").Rendered}
	p := proposal(t, facts)
	p.Known.Status = &record.Status{Pools: []record.PoolStatus{{
		Name: "worker", Runs: []string{runs}, Target: "rendered-worker-next", State: record.Waiting, Nodes: 4, Paused: record.Act{By: "admin"},
	}}}
	f := forecast(t, "4.22", p)
	worker := f.Pools[1]
	if worker.Schedule.Blocked == "" || !strings.Contains(worker.Changes[0].Details[0], "once for all steps") {
		t.Errorf("the paused pool has %+v and %+v", worker.Schedule, worker.Changes)
	}
	if notes := strings.Join(f.Notes, "\n"); len(f.Pending) != 1 || !strings.Contains(notes, "ahead of pool worker rides along") {
		t.Errorf("pending: %+v\n%s", f.Pending, notes)
	}
}
