package render_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/ignition"
	"github.com/poolsync/poolsync/internal/mco"
	"github.com/poolsync/poolsync/render"
	"github.com/poolsync/poolsync/render/generate"
	"github.com/poolsync/poolsync/render/merge"
)

func assumed(version string) *decl.Facts {
	return render.AssumedFacts(mco.ReleaseOf(version), &decl.Declarations{})
}

// running gives the facts of a new cluster of a release.
func running(version string) *decl.Facts {
	facts := assumed(version)
	facts.Source, facts.Assumed = decl.FromCluster, nil
	return facts
}

func pool(name, spec string) string { return object("MachineConfigPool", name, "{"+spec+"}") }

func TestTheEmbeddedTreeFollowsTheRelease(t *testing.T) {
	for _, c := range []struct{ path, text, releases string }{
		{generate.NodeSizing, "NODE_SIZING_ENABLED=true", "4.21 4.22 4.23"},
		{kubeletConf, "swapBehavior: NoSwap", "4.21 4.22 4.23"},
		{kubeletConf, "systemReservedCgroup: /system.slice", "4.22 4.23"},
		{generate.RuntimeDropIns + "00-default", "\ndefault_ulimits", "4.20"},
		{generate.RuntimeDropIns + "01-ctrcfg-defaultUlimits", "nofile", "4.20"},
	} {
		var with []string
		for _, release := range mco.ExactReleases() {
			if strings.Contains(file(t, mustRender(t, declare(t), assumed(release.Name), shared), "worker", c.path), c.text) {
				with = append(with, release.Name)
			}
		}
		if got := strings.Join(with, " "); got != c.releases {
			t.Errorf("%s has %q in %q, want %q", c.path, c.text, got, c.releases)
		}
	}
}

var shared = render.Options{Cache: render.NewCache()}

func TestAnExportTellsItsRelease(t *testing.T) {
	rendered := func(hash, version string) string {
		return object("MachineConfig", "rendered-worker-"+strings.Repeat(hash, 32)+", annotations: {"+mco.ReleaseVersionAnnotation+": "+version+"}", "{}")
	}
	d := declare(t, rendered("a", "4.20.3"), rendered("b", "4.19.9"))
	if got := render.AssumedFacts(nil, d).Release(); got.Name != "4.20" {
		t.Errorf("the export gives %s", got)
	}
	if got := render.AssumedFacts(mco.ReleaseOf("4.21"), d).Release(); got.Name != "4.21" {
		t.Errorf("the user's word gives %s", got)
	}
}

func TestWarningsOfARelease(t *testing.T) {
	const path = "files: [{path: /etc/a, contents: {source: 'data:,a'%s}}]"
	zipped := machineConfig("50-a", "worker", withStorage(fmt.Sprintf(path, ", compression: gzip")))
	plain := machineConfig("60-a", "worker", withStorage(fmt.Sprintf(path, "")))
	early := machineConfig("00-os", "worker", "{osImageURL: example.com/os:1}")
	late := machineConfig("99-os", "worker", "{osImageURL: example.com/os:1}")
	runc := runtimeConfig("runc", "worker", "defaultRuntime: runc")
	for _, c := range []struct {
		release   string
		documents []string
		want      []string
	}{
		{"4.19", []string{zipped, plain}, []string{"inherited-compression MachineConfig/60-a"}},
		{"4.20", []string{zipped, plain}, nil},
		{"4.20", []string{early}, []string{"hidden-os-image MachineConfig/00-os"}},
		{"4.20", []string{late}, nil},
		{"4.21", []string{early}, nil},
		{"4.19", []string{kubeletConfig("x", "worker", "UserNamespaces: wrong")}, []string{"kubelet-field-too-new KubeletConfig/x"}},
		{"4.22", []string{pool("worker", "osImageStream: {name: rhel-10}")}, []string{"gate-is-off MachineConfigPool/worker"}},
		{"4.23", []string{runc, late}, []string{"stream-runtime ContainerRuntimeConfig/runc"}},
		{"4.23", []string{runc}, nil},
	} {
		expect(t, mustRender(t, declare(t, c.documents...), assumed(c.release), shared).Findings, c.want...)
	}
}

func TestAStreamReplacesTheOperatingSystem(t *testing.T) {
	images := func(facts *decl.Facts, documents ...string) (images []string) {
		for _, pool := range mustRender(t, declare(t, append(documents, customPool("infra"))...), facts, shared).Pools {
			images = append(images, pool.Rendered.Spec.OSImageURL)
		}
		return images
	}
	for name, facts := range map[string]*decl.Facts{"with the cluster's list": running("4.23"), "without": withoutStreams(assumed("4.23"))} {
		before := images(facts)
		moved := func(document string) (moved []bool) {
			for i, image := range images(facts, document) {
				moved = append(moved, image != before[i])
			}
			return moved
		}
		// The pools are infra, master and worker.
		if got := moved(pool("worker", "osImageStream: {name: rhel-10}")); !slices.Equal(got, []bool{true, false, true}) {
			t.Errorf("%s: the worker's stream moves %v", name, got)
		}
		if got := moved(object("OSImageStream", "cluster", "{defaultStream: rhel-10}")); slices.Contains(got, false) {
			t.Errorf("%s: the default stream moves %v", name, got)
		}
	}
	expect(t, refusals(t, declare(t), withoutStreams(running("4.23"))), "missing-cluster-object OSImageStream/cluster")
}

func withoutStreams(facts *decl.Facts) *decl.Facts {
	facts.Objects = slices.DeleteFunc(facts.Objects, func(o *decl.Object) bool { return o.Kind == decl.KindOSImageStream })
	return facts
}

// examined gives the facts of a stock cluster with these objects, once tamper has had each generated MachineConfig.
func examined(t *testing.T, facts *decl.Facts, tamper func(*merge.Input), documents ...string) *decl.Facts {
	t.Helper()
	fresh := mustRender(t, declare(t, documents...), facts, shared)
	facts.Objects, facts.Stock = fresh.Objects, &decl.Stock{Seen: fresh.Objects}
	for _, made := range fresh.Generated {
		input, config := *made, *made.Ignition
		config.Storage.Files = slices.Clone(config.Storage.Files)
		input.Config, input.Ignition = made.Config.DeepCopy(), &config
		if input.Class == merge.BaseInput {
			if !mco.IsPinnedDefault(input.Config.Name) {
				input.Config.Annotations[mco.ControllerVersionAnnotation] = "abc123"
			}
			facts.Objects = append(facts.Objects, generate.AsObject(input.Config))
			continue
		}
		tamper(&input)
		input.Config.Annotations[mco.ControllerVersionAnnotation] = "abc123"
		input.Config.Spec.Config.Raw = ignition.EncodeAs(fresh.Release.Merge.Ignition, input.Ignition)
		facts.Stock.Generated = append(facts.Stock.Generated, generate.AsObject(input.Config))
	}
	render.Examine(facts, slices.Concat(facts.Objects, facts.Stock.Generated), func(ref decl.Ref) bool { return ref.Name != "unsettled" }, shared.Cache)
	return facts
}

// replacing edits the text of a generated MachineConfig's files.
func replacing(t *testing.T, name, old, replacement string) func(*merge.Input) {
	return func(input *merge.Input) {
		if input.Config.Name != name {
			return
		}
		last := &input.Ignition.Storage.Files[len(input.Ignition.Storage.Files)-1]
		text, err := ignition.Contents(last.Contents)
		if err != nil || !strings.Contains(string(text), old) {
			t.Fatalf("%s lacks %q (%v)", name, old, err)
		}
		*last = ignition.NewFile(last.Path, []byte(strings.Replace(string(text), old, replacement, 1)))
	}
}

func TestTheClusterTestsTheModel(t *testing.T) {
	const ofPods = "99-worker-generated-kubelet"
	documents := []string{kubeletConfig("pods", "worker", "maxPods: 300"), kubeletConfig("unsettled", "master", "maxPods: 300"), image("insecureRegistries: [a.example.com]")}
	for name, c := range map[string]struct {
		release string
		tamper  func(*merge.Input)
		want    []string
	}{
		"equal":                    {"4.18", func(*merge.Input) {}, nil},
		"a field that we lack":     {"4.22", replacing(t, ofPods, "maxPods:", "later: {}\nmaxPods:"), []string{"model-mismatch"}},
		"another spelling":         {"4.22", replacing(t, "99-worker-generated-registries", "insecure = true", "insecure=true"), []string{"model-mismatch"}},
		"an old TLS profile":       {"4.22", replacing(t, ofPods, "VersionTLS12", "VersionTLS13"), []string{lagOfWorker}},
		"old gates, where it lags": {"4.19", replacing(t, ofPods, "Verification: false", "Verification: true"), []string{lagOfWorker}},
		"old gates, where not":     {"4.20", replacing(t, ofPods, "Verification: true", "Verification: false"), []string{"model-mismatch"}},
		"an edit yet to be served": {"4.22", replacing(t, "99-master-generated-kubelet", "300", "200"), []string{"stock-lag MachineConfigPool/master"}},
	} {
		t.Run(name, func(t *testing.T) {
			result := mustRender(t, declare(t), examined(t, running(c.release), c.tamper, documents...), shared)
			expect(t, result.Findings, c.want...)
			inDoubt := slices.Contains(c.want, "model-mismatch")
			if (result.Doubt != "") != inDoubt || result.Provisional != inDoubt || (len(result.PricedBy()) > 1) != inDoubt {
				t.Errorf("provisional: %t, priced by %v, in doubt: %q", result.Provisional, result.PricedBy(), result.Doubt)
			}
		})
	}
}

func TestAnArgumentOutlivesItsRelease(t *testing.T) {
	facts := examined(t, running("4.22"), func(input *merge.Input) {
		if spec := &input.Config.Spec; len(spec.KernelArguments) > 0 {
			spec.KernelArguments = append(spec.KernelArguments, "psi=0")
		}
	})
	direct := *facts
	direct.Stock = nil
	for name, facts := range map[string]*decl.Facts{"beside the stock controller": facts, "in its place": &direct} {
		result := mustRender(t, declare(t, node("cgroupMode: v2")), facts)
		expect(t, result.Findings)
		if got := result.Pool("worker").Rendered.Spec.KernelArguments; !slices.Contains(got, "psi=0") {
			t.Errorf("%s the arguments are %q", name, got)
		}
	}
}

func TestAnOlderControllersOrderOfNamespacesIsAccepted(t *testing.T) {
	policy := func(namespace string) string {
		return object("ImagePolicy", "x, namespace: "+namespace, "{scopes: [a.example.com/b], "+keyPolicy+"}")
	}
	facts := edited(t, running("4.19"), "FeatureGate", `"disabled":[{"name":"SigstoreImageVerification"}],"enabled":[]`, `"enabled":[{"name":"SigstoreImageVerification"}]`)
	facts = examined(t, facts, func(input *merge.Input) { slices.Reverse(input.Ignition.Storage.Files) }, policy("a"), policy("b"))
	result := mustRender(t, declare(t), facts)
	expect(t, result.Findings)
	position := func(namespace string) int {
		return strings.Index(string(result.Pool("worker").Rendered.Spec.Config.Raw), "/etc/crio/policies/"+namespace+".json")
	}
	if position("b") > position("a") || !result.Provisional {
		t.Errorf("a is at %d and b at %d; provisional: %t", position("a"), position("b"), result.Provisional)
	}
}

func TestATLSProfileRewritesTheDefaultsButNoKubeletConfig(t *testing.T) {
	pods := kubeletConfig("pods", "worker", "maxPods: 300")
	result := mustRender(t, declare(t, pods, object("APIServer", "cluster", "{tlsSecurityProfile: {type: Modern}}")), settled(t, pods))
	expectInFile(t, result, "master", kubeletConf, "VersionTLS13")
	expectInFile(t, result, "worker", kubeletConf, "VersionTLS12")
}

func TestAnExportTestsTheModelButNotWithWhatMayHaveBeenEdited(t *testing.T) {
	for name, inDoubt := range map[string]bool{"97-worker-generated-kubelet": true, "98-worker-generated-kubelet": true, "99-worker-generated-kubelet": false} {
		live := examined(t, running("4.21"), replacing(t, name, "maxPods:", "later: {}\nmaxPods:"), kubeletConfig("pods", "worker", "maxPods: 300"))
		export := &decl.Declarations{Objects: decl.IndexOf(slices.Concat(live.Objects, live.Stock.Generated)).Sorted()}
		facts, _ := render.FactsInInput(export)
		if doubt := mustRender(t, export, facts, shared).Doubt; strings.Contains(doubt, name) != inDoubt {
			t.Errorf("with a change in %s the doubt is %q", name, doubt)
		}
	}
}
