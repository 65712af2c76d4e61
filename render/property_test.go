package render_test

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"github.com/poolsync/poolsync/internal/mco"
	"github.com/poolsync/poolsync/render"
	"github.com/poolsync/poolsync/render/load"
	"github.com/poolsync/poolsync/test/biginput"
)

const seeds = 12

func pick[T any](random *rand.Rand, options ...T) T { return options[random.IntN(len(options))] }

func members(random *rand.Rand, options ...string) string {
	return strings.Join(slices.DeleteFunc(options, func(string) bool { return random.IntN(2) == 0 }), ", ")
}

// randomRepository gives the documents of a whole cluster, in which much overlaps.
func randomRepository(t *testing.T, random *rand.Rand) []string {
	pools := []string{"master", "worker", "infra", "edge", "arbiter"}
	documents := []string{customPool("infra"), customPool("edge"), strings.Replace(customPool("arbiter"), "worker, ", "", 1)}
	for _, fact := range edited(t, cluster(t), "ControllerConfig", `Topology":"HighlyAvailable"`, `Topology":"HighlyAvailableArbiter"`).Objects {
		documents = append(documents, string(fact.JSON)+"\n")
	}
	for i := range 10 {
		config := fmt.Sprintf("config: {ignition: {version: %s}, storage: {files: [{filesystem: root, path: /etc/%s, contents: {source: 'data:,%d'}}]}, "+
			"systemd: {units: [{name: a.service, dropins: [{name: %s.conf, contents: '# %d'}]}]}, passwd: {users: [{name: core, sshAuthorizedKeys: [key %d]}]}}",
			pick(random, "2.2.0", "3.1.0", "3.5.0"), pick(random, "a", "b"), i, pick(random, "a", "b"), i, random.IntN(3))
		documents = append(documents, machineConfig(fmt.Sprintf("%d-c%d", random.IntN(120), i), pick(random, pools...),
			"{"+members(random, config, fmt.Sprintf("kernelArguments: [a=%d]", i), fmt.Sprintf("osImageURL: example.com/os:%d", i), "extensions: [usbguard]")+"}"))
	}
	for i := range 3 {
		name, scope := fmt.Sprint("n", i), pick(random, "a.example.com", "a.example.com/team", "b.example.com/team/app")
		documents = append(documents,
			kubeletConfig(name, pick(random, pools...), members(random, fmt.Sprint("maxPods: ", 100+i), "systemReserved: {cpu: '1', pid: '9'}", "reservedSystemCPUs: 0-1")),
			runtimeConfig(name, pick(random, pools...), members(random, fmt.Sprint("pidsLimit: ", 100+i), "overlaySize: 8Gi")),
			object("ImageDigestMirrorSet", name, fmt.Sprintf("{imageDigestMirrors: [{source: %s, mirrors: [m%d.example.org/x, m.example.org/x]}]}", scope, i)),
			object(pick(random, "ClusterImagePolicy", "ImagePolicy"), name+", namespace: "+pick(random, "x", "z"),
				"{scopes: ["+scope+"], "+strings.Replace(keyPolicy, "a2V5", fmt.Sprint("a2V", i), 1)+"}"))
	}
	return append(documents, image(members(random, "insecureRegistries: [m.example.org]", "blockedRegistries: [c.example.com, '*.example.net']")),
		node(members(random, "workerLatencyProfile: LowUpdateSlowReaction")),
		object("APIServer", "cluster", "{tlsSecurityProfile: {type: "+pick(random, "Old", "Modern")+"}}"))
}

// scatter deals the documents into files, in a new order.
func scatter(random *rand.Rand, documents []string) fstest.MapFS {
	fsys := fstest.MapFS{}
	for _, i := range random.Perm(len(documents)) {
		name := fmt.Sprintf("%d/%d.yaml", random.IntN(2), random.IntN(4))
		if fsys[name] == nil {
			fsys[name] = &fstest.MapFile{}
		}
		fsys[name].Data = append(fsys[name].Data, "---\n"+documents[i]...)
	}
	return fsys
}

func renderWhole(t testing.TB, fsys fstest.MapFS, options render.Options) *render.Result {
	t.Helper()
	d := load.Load(fsys, ".")
	facts, found := render.FactsInInput(d)
	if err := d.Findings.Err(); err != nil || !found {
		t.Fatalf("no cluster in the input: %v", err)
	}
	result, err := render.Render(d, facts, options)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// Go orders maps anew on each run. The cache has seen the other seeds.
func TestOrderParallelismAndTheCacheChangeNoByte(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	cache := render.NewCache()
	for seed := range uint64(seeds) {
		random := rand.New(rand.NewPCG(seed, 0))
		documents := randomRepository(t, random)
		runtime.GOMAXPROCS(1)
		want := dump(t, renderWhole(t, scatter(random, documents), render.Options{}))
		runtime.GOMAXPROCS(8)
		for _, options := range []render.Options{{}, {Cache: cache}, {Cache: cache}} {
			if diff := cmp.Diff(want, dump(t, renderWhole(t, scatter(random, documents), options))); diff != "" {
				t.Fatalf("seed %d, cached %t:\n%s", seed, options.Cache != nil, diff)
			}
		}
	}
}

func TestARendersOwnBaseGivesItAgain(t *testing.T) {
	for seed := range uint64(seeds) {
		random := rand.New(rand.NewPCG(seed, 1))
		documents := randomRepository(t, random)
		first := renderWhole(t, scatter(random, documents), otherTree)
		for _, base := range baseOf(first, mco.OwnVersion) {
			documents = append(documents, string(base.JSON)+"\n")
		}
		if diff := cmp.Diff(dump(t, first), dump(t, renderWhole(t, scatter(random, documents), render.Options{}))); diff != "" {
			t.Fatalf("seed %d:\n%s", seed, diff)
		}
	}
}

// BenchmarkRender measures a render without loading or writing, by pools and MachineConfigs in each.
func BenchmarkRender(b *testing.B) {
	for _, size := range []struct{ pools, configs int }{{3, 20}, {20, 50}, {100, 100}} {
		b.Run(fmt.Sprintf("%dx%d", size.pools, size.configs), func(b *testing.B) {
			d := load.Load(biginput.FS(size.pools, size.configs), ".")
			facts, _ := render.FactsInInput(d)
			b.ReportAllocs()
			for b.Loop() {
				if _, err := render.Render(d, facts, otherTree); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
