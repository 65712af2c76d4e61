package render_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/mco"
	"github.com/poolsync/poolsync/render"
	"github.com/poolsync/poolsync/render/check"
)

var otherTree = render.Options{Templates: os.DirFS("../test/conformance/testdata/templates")}

func objectOf(objects []*decl.Object, kind, name string) string {
	for _, o := range objects {
		if o.Kind == kind && o.Name == name {
			return string(o.JSON)
		}
	}
	return ""
}

func TestAPartialPoolLiesOverTheLiveOne(t *testing.T) {
	facts := edited(t, cluster(t), "MachineConfigPool", `"node-role.kubernetes.io/worker":""}}`, `"node-role.kubernetes.io/worker":""}},"maxUnavailable":1,"paused":true`)
	result := mustRender(t, declare(t,
		object("MachineConfigPool", "worker, labels: {size: large}", "{maxUnavailable: 3, nodeSelector: {matchLabels: {rack: a}}}"),
		object("KubeletConfig", "k", "{machineConfigPoolSelector: {matchLabels: {size: large}}, kubeletConfig: {maxPods: 9}}"),
	), facts)

	spec := result.Pool("worker").Object.Spec
	if spec.MaxUnavailable.IntValue() != 3 || !spec.Paused || fmt.Sprint(spec.NodeSelector.MatchLabels) != "map[rack:a]" {
		t.Errorf("got %+v", spec)
	}
	expectInFile(t, result, "worker", kubeletConf, "maxPods: 9\n")
	if left := objectOf(result.Facts.Objects, "MachineConfigPool", "worker"); strings.Contains(left, "maxUnavailable") || !strings.Contains(left, "machineConfigSelector") {
		t.Errorf("what is left of the fact: %s", left)
	}
}

func TestSingletonsMergeAndOtherKindsReplace(t *testing.T) {
	policy := func(path string) string {
		return object("MachineConfiguration", "cluster", "{nodeDisruptionPolicy: {files: [{path: "+path+", actions: [{type: None}]}]}}")
	}
	result := mustRender(t,
		declare(t, image("blockedRegistries: [ours.example.com]"), policy("/ours"), machineConfig("both", "worker", "{kernelArguments: [ours]}")),
		cluster(t, image("insecureRegistries: [theirs.example.com]"), policy("/theirs"),
			machineConfig("both", "worker", "{fips: true}"), machineConfig("tuned", "worker", "{kernelArguments: [theirs]}")))

	expectInFile(t, result, "worker", "/etc/containers/registries.conf", "ours.example.com", "theirs.example.com")
	if merged := objectOf(result.Objects, "MachineConfiguration", "cluster"); !strings.Contains(merged, "/ours") || !strings.Contains(merged, "/theirs") {
		t.Errorf("got %s", merged)
	}
	pool := result.Pool("worker")
	if spec := pool.Rendered.Spec; spec.FIPS || !slices.Equal(spec.KernelArguments[2:], []string{"ours", "theirs"}) {
		t.Errorf("got %v, FIPS %t", spec.KernelArguments, spec.FIPS)
	}
	var provenance []string
	for _, input := range pool.Inputs {
		provenance = append(provenance, fmt.Sprint(input.Class, " ", input.Causes[0].Ref, " ", input.Causes[0].Origin.Line))
	}
	for _, want := range []string{"declared MachineConfig/both 11", "foreign MachineConfig/tuned 0", "generated Image/cluster 1", "base ControllerConfig/machine-config-controller 0"} {
		if !slices.Contains(provenance, want) {
			t.Errorf("%q is not among %q", want, provenance)
		}
	}
}

func TestWhichBaseIsUsed(t *testing.T) {
	other := mustRender(t, declare(t), cluster(t), otherTree)
	for name, c := range map[string]struct {
		source               decl.FactSource
		version, wantVersion string
		wantOther            bool
	}{
		"a stock base":               {decl.FromCluster, "abc123", "abc123", true},
		"ours is rendered afresh":    {decl.FromCluster, mco.OwnVersion, mco.OwnVersion, false},
		"the branch records any one": {decl.FromBranch, mco.OwnVersion, mco.OwnVersion, true},
	} {
		facts := cluster(t)
		facts.Source, facts.Objects = c.source, append(facts.Objects, baseOf(other, c.version)...)
		result := mustRender(t, declare(t, customPool("infra")), facts)
		rendered := result.Pool("worker").Rendered
		if (rendered.Name == other.Pool("worker").Rendered.Name) != c.wantOther || rendered.Annotations[mco.ControllerVersionAnnotation] != c.wantVersion {
			t.Errorf("%s: got %s by %v", name, rendered.Name, rendered.Annotations)
		}
		if file(t, result, "infra", kubeletConf) != file(t, result, "worker", kubeletConf) {
			t.Errorf("%s: the custom pool does not start from the worker's base", name)
		}
	}
}

func TestTemplatesOverAStockBaseKeepItsVersion(t *testing.T) {
	facts := cluster(t)
	facts.Objects = append(facts.Objects, baseOf(mustRender(t, declare(t), facts), "abc123")...)
	result := mustRender(t, declare(t), facts, otherTree)
	expectInFile(t, result, "worker", kubeletConf, "maxPods: 200\n")
	for _, input := range result.Generated {
		if version := input.Config.Annotations[mco.ControllerVersionAnnotation]; version != "abc123" {
			t.Errorf("%s is by %s", input.Config.Name, version)
		}
	}
	stamped := strings.Replace(machineConfig("x", "worker", "{}"), "labels:", "annotations: {"+mco.ControllerVersionAnnotation+": def456}, labels:", 1)
	expect(t, refusals(t, declare(t, stamped), facts), "other-controller-version MachineConfig/x")
}

func TestADeclaredTLSProfileReachesAStockBase(t *testing.T) {
	facts := cluster(t)
	facts.Objects = append(facts.Objects, baseOf(mustRender(t, declare(t), facts), "abc123")...)
	result := mustRender(t, declare(t, object("APIServer", "cluster", "{tlsSecurityProfile: {type: Modern}}")), facts)
	expectInFile(t, result, "master", kubeletConf, "tlsMinVersion: VersionTLS13\n")
}

func TestAStrayExportIsNoBase(t *testing.T) {
	stray := string(baseOf(mustRender(t, declare(t), cluster(t), otherTree), "abc123")[0].JSON) + "\n"
	result := mustRender(t, declare(t, stray), render.DefaultFacts())
	expect(t, result.Findings, "exported-config MachineConfig/00-master")
	if file(t, result, "master", "/etc/lab/layer") != "" || objectOf(result.Objects, "MachineConfig", "00-master") != "" {
		t.Error("the export was taken")
	}
}

func TestSuffixesStick(t *testing.T) {
	first := mustRender(t, declare(t, kubeletConfig("m", "worker", "maxPods: 1"), kubeletConfig("z", "worker", "maxPods: 2")), cluster(t))
	// A newcomer goes last although its name sorts first, and leaves the freed name alone.
	second := mustRender(t, declare(t, kubeletConfig("a", "worker", "maxPods: 3"), kubeletConfig("z", "worker", "maxPods: 2")), first.Facts)
	if got := fmt.Sprint(generated(second, "99-worker-generated-kubelet"), second.Facts.Suffixes); got !=
		"[99-worker-generated-kubelet-1 99-worker-generated-kubelet-2] map[KubeletConfig/a:2 KubeletConfig/z:1]" {
		t.Errorf("got %s", got)
	}
	expectInFile(t, second, "worker", kubeletConf, "maxPods: 3\n")
}

func TestSuffixFaults(t *testing.T) {
	annotated := func(name, suffix string) string {
		return kubeletConfig(name+", annotations: {"+mco.SuffixAnnotation+": '"+suffix+"'}", "worker", "")
	}
	for _, documents := range [][]string{
		{annotated("a", "1"), annotated("b", "1")},
		{annotated("a", "9"), kubeletConfig("b", "worker", "")},
		{annotated("b", "one")},
	} {
		expect(t, refusals(t, declare(t, documents...), cluster(t)), "name-suffix KubeletConfig/b")
	}
}

func TestTheDefaultFactsPassTheSchemas(t *testing.T) {
	d := &decl.Declarations{Objects: render.DefaultFacts().Objects}
	facts, _ := render.FactsInInput(d)
	if err := check.Run(d, facts, mustRender(t, d, facts), nil).Err(); err != nil {
		t.Error(err)
	}
}
