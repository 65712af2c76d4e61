package tuning_test

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/mco"
	"github.com/poolsync/poolsync/render"
	"github.com/poolsync/poolsync/render/merge"
	"github.com/poolsync/poolsync/render/rendertest"
	"github.com/poolsync/poolsync/render/tuning"
)

const (
	cpus      = `cpu: {reserved: "0-3", isolated: "4-15"}`
	onFast    = `nodeSelector: {node-role.kubernetes.io/fast: ""}`
	byLabels  = "machineConfigLabels: {" + mco.RoleLabel + ": fast}"
	inherits  = "[main]\ninclude=openshift-node-performance-p\n"
	intelNode = "vendor=intel cpus=0-15 generation=icelake"
)

func fastPool(hardware string) string {
	metadata := "labels: {tier: fast}, "
	if hardware != "" {
		metadata += "annotations: {poolsync.io/hardware: " + hardware + "}, "
	}
	return strings.Replace(rendertest.Pool("fast", "fast"), "metadata: {", "metadata: {"+metadata, 1)
}

func profile(spec string) string { return annotated("", spec) }

func annotated(annotations, spec string) string {
	if !strings.Contains(spec, "nodeSelector") {
		spec += ", " + onFast
	}
	if !strings.Contains(spec, "cpu:") {
		spec += ", " + cpus
	}
	return rendertest.Object(decl.KindPerformanceProfile, "p", "annotations: {"+annotations+"}", strings.TrimPrefix(spec, ", "))
}

// tuned recommends its one TuneD profile, which has its name.
func tuned(name, data, how string) string {
	return rendertest.Object(decl.KindTuned, name, "namespace: "+mco.TuningNamespace,
		fmt.Sprintf("profile: [{name: %s, data: %q}], recommend: [{profile: %[1]s, priority: 10, %[3]s}]", name, data, how))
}

func findingsOf(t *testing.T, facts *decl.Facts, documents ...string) decl.Findings {
	t.Helper()
	result, err := render.Render(rendertest.Declare(t, documents...), cmp.Or(facts, render.DefaultFacts()), render.Options{})
	if failures, failed := errors.AsType[decl.Findings](err); failed {
		return failures
	}
	return result.Findings
}

// cluster gives the facts of a cluster on which others have applied the documents.
func cluster(t *testing.T, documents ...string) *decl.Facts {
	facts := rendertest.Render(t, nil, documents...).Facts
	facts.Source, facts.Objects = decl.FromCluster, append(facts.Objects, rendertest.Live(t, documents...)...)
	return facts
}

func TestRefusalsNameTheirField(t *testing.T) {
	pages := func(entries string) string { return "hugepages: {defaultHugepagesSize: 1G, pages: [" + entries + "]}" }
	for _, c := range []struct{ hardware, annotations, spec, want string }{
		{spec: `cpu: {isolated: "4-15"}`, want: "spec.cpu.reserved is missing"},
		{spec: `cpu: {reserved: "0-3", isolated: ""}`, want: "spec.cpu.isolated is missing"},
		{spec: `cpu: {reserved: "0, 1", isolated: "4-15"}`, want: "is not a list of CPUs"},
		{spec: `cpu: {reserved: "3-0", isolated: "4-15"}`, want: "is not a list of CPUs"},
		{spec: `cpu: {reserved: "0", isolated: "4-4000000000"}`, want: "names a CPU above"},
		{spec: `cpu: {reserved: 0, isolated: "4-15"}`, want: "spec.cpu.reserved"},
		{spec: `cpu: {reserved: "0-3", isolated: "4-15", offlined: "15-16"}`, want: "isolated and spec.cpu.offlined overlap in 15"},
		{spec: `cpu: {reserved: "0-3", isolated: "4-15", shared: "3"}`, want: "reserved and spec.cpu.shared overlap"},
		{spec: "nodeSelector: {node-role.kubernetes.io/fast: null}", want: "spec.nodeSelector is missing"},
		{spec: `nodeSelector: {node-role.kubernetes.io/fast: "", a/b: c}`, want: "spec.nodeSelector has 2 labels"},
		{spec: "machineConfigLabel: {a: b, c: d}", want: "spec.machineConfigLabel has 2 labels"},
		{spec: "machineConfigPoolSelector: {a: b, c: d}", want: "spec.machineConfigPoolSelector has 2 labels"},
		{spec: "nodeSelector: {fast: x}", want: "domain/role"},
		{spec: "machineConfigLabel: {a: b}", want: "BadMachineConfigLabels"},
		{spec: "hugepages: {pages: [{size: 1G, count: 1}]}", want: "no defaultHugepagesSize"},
		{spec: pages("{size: 1G, node: 0}, {size: 1G, node: 0}"), want: "duplicate"},
		{spec: pages("{size: 1G}, {size: 1G}"), want: "duplicate"},
		{spec: pages("{size: 1Gi}"), want: "pages[0].size"},
		{hardware: intelNode, spec: pages("{size: 32M}"), want: "on x86"},
		{hardware: intelNode, spec: "kernelPageSize: 64k", want: "x86 does not have"},
		{hardware: "vendor=arm cpus=0-15", spec: pages("{size: 512M}"), want: "kernelPageSize of 4k"},
		{hardware: "vendor=arm cpus=0-15", spec: "kernelPageSize: 64k, " + pages(""), want: "defaultHugepagesSize"},
		{spec: "kernelPageSize: 16k", want: "is not a page size"},
		{spec: "kernelPageSize: 64k, realTimeKernel: {enabled: true}", want: "cannot be combined"},
		{spec: "numa: {topologyPolicy: strict}", want: "topologyPolicy"},
		{spec: `net: {devices: [{interfaceName: ""}]}`, want: "interfaceName is empty"},
		{spec: `net: {devices: [{vendorID: "8086"}]}`, want: "vendorID"},
		{spec: `net: {devices: [{vendorID: "0x8086", deviceID: "0x12345"}]}`, want: "deviceID"},
		{spec: `net: {devices: [{deviceID: "0x1592"}]}`, want: "without a vendorID"},
		{spec: "realTimeKernel: {enabled: true}, workloadHints: {realTime: false}", want: "realTime is false"},
		{spec: "workloadHints: {highPowerConsumption: true, perPodPowerManagement: true}", want: "exclude each other"},
		{spec: "workloadHints: {mixedCpus: true}", want: "without spec.cpu.shared"},
		{spec: "hardwareTuning: {isolatedCpuFreq: 2500000}", want: "reservedCpuFreq"},
		{annotations: "kubeletconfig.experimental: 'maxPods: 5'", want: "ComponentCreationFailed"},
		{annotations: `kubeletconfig.experimental: '{"evictionHard": {"memory.available": "5%"}}'`, spec: "numa: {topologyPolicy: restricted}", want: `"5%"`},
		{annotations: `kubeletconfig.experimental: '{"clusterDomain": "x"}'`, want: "clusterDomain is the operator's"},
	} {
		findings := findingsOf(t, nil, fastPool(c.hardware), annotated(c.annotations, c.spec))
		if !slices.ContainsFunc(findings, func(f decl.Finding) bool {
			return f.Severity == decl.Error && f.File == "in.yaml" && f.Line == 4 && strings.Contains(f.Message, c.want)
		}) {
			t.Errorf("%s%s: want an error with %q, got:\n%v", c.annotations, c.spec, c.want, findings)
		}
	}
}

func TestFindingsAboutSeveralObjects(t *testing.T) {
	pool, plain := fastPool(""), profile("")
	onWorker := profile(`nodeSelector: {node-role.kubernetes.io/worker: ""}`)
	byMatch := "match: [{label: node-role.kubernetes.io/fast}]"
	unlike := cluster(t, pool, plain)
	unlike.Tuning.Machines = map[string][]decl.Machine{"fast": {
		{Name: "a", Architecture: "amd64", CPUs: 16, Labels: map[string]string{"node-role.kubernetes.io/fast": ""}},
		{Name: "b", Architecture: "amd64", CPUs: 32, Labels: map[string]string{"node-role.kubernetes.io/fast": ""}},
	}}
	empty := cluster(t, pool)
	empty.Nodes = map[string]int{"fast": 0}
	for name, c := range map[string]struct {
		facts     *decl.Facts
		documents []string
		want      string
	}{
		"a child that includes its parent":      {nil, []string{pool, plain, tuned("a", inherits, byLabels)}, ""},
		"a sysctl by match on an untuned pool":  {nil, []string{pool, tuned("a", "[sysctl]\na=1\n", byMatch)}, ""},
		"a child of another tool's profile":     {nil, []string{pool, tuned("a", inherits, byLabels)}, ""},
		"a profile on the only pool of workers": {nil, []string{onWorker}, ""},
		"a pool that is not declared":           {nil, []string{plain}, "warning selects-no-pool"},
		"a Tuned for such a pool":               {nil, []string{tuned("a", inherits, byLabels)}, "warning selects-no-pool"},
		"a pool that the cluster lacks":         {cluster(t), []string{plain}, "error selects-no-pool"},
		"a profile that stands without a pool":  {cluster(t, plain), []string{plain}, "warning selects-no-pool"},
		"another's profile without a pool":      {cluster(t, plain), nil, ""},
		"two pools for one profile":             {nil, []string{pool, rendertest.Pool("twin", "fast"), plain}, "error profile-degraded"},
		"two profiles for one pool":             {nil, []string{pool, plain, strings.Replace(plain, `"p"`, "q", 1)}, "error profile-refused"},
		"nodes that differ":                     {unlike, []string{pool, profile("kernelPageSize: 4k")}, "error profile-refused"},
		"one name, two texts": {nil, []string{pool, tuned("a", "[main]\n", byLabels),
			strings.Replace(tuned("a", "[sysctl]\n", byLabels), `name: "a"`, "name: b", 1)}, "error tuned-profile-conflict"},
		"no priority":            {nil, []string{pool, strings.Replace(tuned("a", "", byLabels), "priority: 10,", "", 1)}, "error schema"},
		"a respelling":           {cluster(t, pool, plain), []string{pool, profile(`cpu: {reserved: "0-1,2-3", isolated: "4-15"}`)}, "warning reserved-respelled"},
		"outranking":             {nil, []string{pool, plain, tuned("a", "[sysctl]\na=1\n", byLabels)}, "warning tuned-outranks-profile"},
		"outranking another's":   {cluster(t, pool, plain), []string{tuned("a", "[sysctl]\na=1\n", byLabels)}, "warning tuned-outranks-profile"},
		"a win by match":         {nil, []string{pool, plain, tuned("a", inherits, byMatch)}, "warning tuned-wins-by-match"},
		"arguments by match":     {nil, []string{pool, tuned("a", "[bootloader]\ncmdline=quiet\n", "match: [{label: disk}]")}, "warning tuned-wins-by-match"},
		"labels of two pools":    {nil, []string{pool, onWorker}, "warning tuned-labels-ambiguous"},
		"a slip in an include":   {nil, []string{pool, plain, tuned("a", "[main]\ninclude=openshift-node-performance-q\n", byLabels)}, "warning tuned-unloadable"},
		"text that is no INI":    {nil, []string{pool, tuned("a", "[sysctl]\nvm.swappiness 1\n", byLabels)}, "warning tuned-unloadable"},
		"a CPU that is not on":   {nil, []string{fastPool("vendor=amd cpus=0-7"), plain}, "warning tuning-stalls"},
		"a pool with no node":    {empty, []string{plain}, "warning tuning-stalls"},
		"unreadable hardware":    {nil, []string{fastPool("vendor=via cpus=0-7")}, "error annotation-invalid"},
		"a copy of what it made": {nil, []string{pool, plain, rendertest.MachineConfig(tuning.ArgumentsPrefix+"fast", "fast", "")}, "warning generated-name"},
	} {
		var got []string
		for _, finding := range findingsOf(t, c.facts, c.documents...) {
			if got = append(got, string(finding.Severity)+" "+finding.Code); finding.Line == 0 {
				t.Errorf("%s: no line in %v", name, finding)
			}
		}
		if strings.Join(slices.Compact(got), ", ") != c.want {
			t.Errorf("%s: got %v, want %q", name, findingsOf(t, c.facts, c.documents...), c.want)
		}
	}
}

func TestCommandLines(t *testing.T) {
	const parent = "[variables]\nx=1\n[bootloader]\ncmdline_a=a x=${x}\ncmdline_b=b a\n"
	for data, want := range map[string]string{
		"":                                               "a|x=1|b|a",
		"[bootloader]\ncmdline_a=+z":                     "z|b|a",
		"[bootloader]\ncmdline_c=-a":                     "x=1|b",
		"[bootloader]\ncmdline_c=-x=1":                   "a|x=1|b|a",
		"[bootloader]\ncmdline_c=-x=${x} b":              "a|a",
		"[bootloader]\ncmdline_a=":                       "b|a",
		"[bootloader]\ndrop=cmdline_a;cmdline_z":         "b|a",
		"[bootloader]\nreplace=true\ncmdline=only":       "only",
		"[bootloader]\nenabled=false":                    "",
		"[variables]\nx=2":                               "a|x=2|b|a",
		"[bootloader]\ncmdline_b=c#d # e\n; f\n  g\r\n":  "a|x=1|c#d|g",
		"[bootloader]\ncmdline_b = dyndbg=\"file a +p\"": `a|x=1|dyndbg="file a +p"`,
		"[bootloader]\ncmdline_b=\\-n":                   "a|x=1|-n",
		"[bootloader]\ncmdline_b=n=${f:exec:echo ${x}}":  "a|x=1|n=${f:exec:echo 1}",
	} {
		// Each profile is loaded once, however often it is named.
		child := tuned("child", "[main]\ninclude=parent; -absent,parent, child\n"+data, byLabels)
		pool := rendertest.Render(t, nil, fastPool(""), child, tuned("parent", parent, byLabels)).Pool("fast").Tuning
		if got := strings.Join(pool.Arguments, "|"); got != want || pool.KnowsArguments == strings.Contains(data, "${f:") {
			t.Errorf("%q gives %s (known: %t), want %s", data, got, pool.KnowsArguments, want)
		}
	}
}

func TestAChildTurnsTheBootloaderOnAgain(t *testing.T) {
	child := tuned("child", "[main]\ninclude=parent\n[bootloader]\ncmdline_b=b", byLabels)
	parent := tuned("parent", "[bootloader]\nenabled=false\ncmdline_a=a", byLabels)
	if got := rendertest.Render(t, nil, fastPool(""), child, parent).Pool("fast").Tuning.Arguments; !slices.Equal(got, []string{"a", "b"}) {
		t.Errorf("got %v", got)
	}
}

// mayReboot says whether a plan calls the cost of going from some documents to others unknown.
func mayReboot(t *testing.T, facts *decl.Facts, before, after []string) bool {
	t.Helper()
	old, next := rendertest.Render(t, facts, before...).Pool("fast").Tuning, rendertest.Render(t, facts, after...).Pool("fast").Tuning
	return next.MayReboot != "" && old.Hidden != next.Hidden
}

func TestAnEditThatMayReachUnseenArguments(t *testing.T) {
	const (
		own       = "openshift-node-performance-p"
		adds      = "\n[bootloader]\ncmdline_x=+quiet\n"
		onARM     = "\n[on_arm]\ntype=bootloader\nuname_regex=aarch64\ncmdline=quiet\n"
		sysctl    = "\n[sysctl]\na=1\n"
		picksPart = "part-${f:exec:arch}"
	)
	site := func(includes, rest string, others ...string) []string {
		return append(others, fastPool(intelNode), profile(""), tuned("site", "[main]\ninclude="+includes+rest, byLabels))
	}
	lent := func(name, data string) string {
		return strings.Replace(tuned(name, data, byLabels), "priority: 10", "priority: 50", 1)
	}
	for name, c := range map[string]struct {
		before, after []string
		want          bool
	}{
		"an option takes the name of an unseen one": {site("realtime", adds), site("realtime", strings.Replace(adds, "_x", "_realtime", 1)), true},
		"an option empties an unseen one":           {site("realtime", adds), site("realtime", adds+"cmdline_realtime=+"), true},
		"the order of includes":                     {site(own+",realtime", ""), site("realtime,"+own, ""), true},
		"the place of a function":                   {site(own+","+picksPart, ""), site(picksPart+","+own, ""), true},
		"an include behind a function":              {site(picksPart, "", lent("part-a", "")), site(picksPart, "", lent("part-a", "[main]\ninclude=realtime")), true},
		"the machines that a section is for":        {site(own, onARM), site(own, strings.Replace(onARM, "aarch64", "x86_64", 1)), true},
		"a profile under the generated one":         {site(own, ""), site(own, "", lent("cpu-partitioning", adds)), true},
		"a sysctl beside unseen arguments":          {site("realtime", adds), site("realtime", adds+sysctl), false},
		"a sysctl beside such a section":            {site(own, onARM), site(own, onARM+sysctl), false},
		"an option's name where all is seen":        {site(own, adds), site(own, strings.Replace(adds, "_x", "_y", 1)), false},
	} {
		if got := mayReboot(t, rendertest.Render(t, nil, c.before...).Facts, c.before, c.after); got != c.want {
			t.Errorf("%s: may reboot is %t", name, got)
		}
	}
}

func TestAnEditWhileTheRulesDoNotGiveTheLiveArguments(t *testing.T) {
	site := func(others ...string) []string { return append(others, fastPool(intelNode), profile("")) }
	child := tuned("a", inherits, byLabels)
	byHost := tuned("a", inherits, "match: [{label: kubernetes.io/hostname, value: a}]")
	for name, c := range map[string]struct{ before, after []string }{
		"removing an argument that they lack": {site(child), site(tuned("a", inherits+"[bootloader]\ncmdline_x=-unforeseen", byLabels))},
		"removing what may win by match":      {site(byHost), site()},
	} {
		facts := rendertest.Render(t, nil, c.before...).Facts
		if mayReboot(t, facts, c.before, c.after) {
			t.Errorf("%s may reboot, though the rules give the arguments", name)
		}
		other := rendertest.Render(t, nil, fastPool(intelNode), profile("additionalKernelArgs: [unforeseen]")).Facts
		facts.Tuning.Made, facts.Tuning.Guessed = other.Tuning.Made, nil
		if !mayReboot(t, facts, c.before, c.after) {
			t.Errorf("%s counts as no reboot", name)
		}
	}
}

func TestVariablesThatDoubleAreCutOff(t *testing.T) {
	data := "[variables]\nv0=x\n"
	for i := range 100 {
		data += fmt.Sprintf("v%d=${v%d}${v%[2]d}\n", i+1, i)
	}
	pool := rendertest.Render(t, nil, fastPool(""), tuned("a", data+"[bootloader]\ncmdline=${v100}", byLabels)).Pool("fast").Tuning
	if pool.KnowsArguments {
		t.Errorf("the arguments count as known: %.100v", pool.Arguments)
	}
}

func TestReleasesDiffer(t *testing.T) {
	for _, c := range []struct {
		release, annotations, text string
		has                        bool
	}{
		{"4.19", "", "99-default-rps-mask.conf", true},
		{"4.19", `performance.openshift.io/enable-rps: "false"`, "99-default-rps-mask.conf", false},
		{"4.18", "performance.openshift.io/enable-rps: disable", "99-default-rps-mask.conf", false},
		{"4.20", "", "99-default-rps-mask.conf", false},
		{"4.21", "", "stalld-backend", false},
		{"4.22", "", "stalld-backend", true},
		{"4.18", "", "iommu.passthrough=1", true},
		{"4.19", "", "iommu.passthrough=1", false},
		{"4.18", "", "crashLoopBackOff", false},
		{"4.21", `performance.openshift.io/dra-resource-management: "true"`, "reservedSystemCPUs", true},
		{"4.22", `performance.openshift.io/dra-resource-management: "true"`, "reservedSystemCPUs", false},
		{"4.22", `kubeletconfig.experimental: '{"memoryReservationPolicy": "None"}'`, "memoryReservationPolicy", false},
	} {
		facts := render.AssumedFacts(mco.ReleaseOf(c.release), &decl.Declarations{})
		made := rendertest.Render(t, facts, fastPool("vendor=arm cpus=0-15"), annotated(c.annotations, "")).Pool("fast").Tuning.Made
		if has := slices.ContainsFunc(made, func(o *decl.Object) bool { return strings.Contains(string(o.JSON), c.text) }); has != c.has {
			t.Errorf("%s on %s: %t, want %t", c.text, c.release, has, c.has)
		}
	}
}

func TestOurMarksCountInSelectors(t *testing.T) {
	marks := map[string]string{"app.kubernetes.io/managed-by": "poolsync", "poolsync.io/source": "s"}
	kubelets := func(r *render.Result) (pools []string) {
		for _, pool := range r.Pools {
			if slices.ContainsFunc(r.Generated, func(input *merge.Input) bool { return input.Config.Name == "99-"+pool.Object.Name+"-generated-kubelet" }) {
				pools = append(pools, pool.Object.Name)
			}
		}
		return pools
	}
	master := rendertest.Object(decl.KindPool, "master", "", "")

	facts := cluster(t, fastPool(""), profile(""))
	before := rendertest.Render(t, facts).Pool("fast").Rendered.Name
	facts.Marks = marks
	adopted := rendertest.Render(t, facts, fastPool(""), master)
	selects := strings.Contains(string(decl.Find(adopted.Objects, decl.Ref{Kind: decl.KindKubeletConfig, Name: "performance-p"}).JSON), "poolsync.io/source")
	if got := kubelets(adopted); !selects || !slices.Equal(got, []string{"fast"}) || adopted.Pool("fast").Rendered.Name != before {
		t.Errorf("adoption gives the KubeletConfig to %v (by our marks: %t), or moves the pool", got, selects)
	}

	// With no label of its own, the pool cannot be told from our others.
	bare := rendertest.Pool("fast", "fast")
	facts = cluster(t, bare)
	facts.Objects, facts.Marks = append(facts.Objects, rendertest.Live(t, profile(""))...), marks
	spread := rendertest.Render(t, facts, bare, master)
	if got := kubelets(spread); !slices.Equal(got, []string{"fast", "master"}) || len(spread.Findings) != 1 {
		t.Errorf("the KubeletConfig reaches %v, with the findings %v", got, spread.Findings)
	}
	if findingsOf(t, facts, bare, profile("")).Err() == nil {
		t.Error("a declared profile for such a pool is not refused")
	}
}

func TestWhatIsChangingIsPredictedAndNotTakenAsItStands(t *testing.T) {
	pool, edited := fastPool(intelNode), profile("additionalKernelArgs: [quiet], realTimeKernel: {enabled: true}")
	facts := cluster(t, pool, profile(""))
	facts.Tuning.Seen = rendertest.Live(t, pool, edited)
	if stale := rendertest.Render(t, facts, pool, edited).Pool("fast"); stale.Rendered.Spec.KernelType != "default" || len(stale.Tuning.Behind) != 2 {
		t.Errorf("got the kernel %s, with %v behind", stale.Rendered.Spec.KernelType, stale.Tuning.Behind)
	}
	facts.Tuning.Changing = []decl.Ref{{Kind: decl.KindPerformanceProfile, Name: "p"}}
	if spec := rendertest.Render(t, facts, pool, edited).Pool("fast").Rendered.Spec; spec.KernelType != "realtime" || !slices.Contains(spec.KernelArguments, "quiet") {
		t.Errorf("got the kernel %s with %v", spec.KernelType, spec.KernelArguments)
	}
}

func TestMayReach(t *testing.T) {
	result := rendertest.Render(t, nil, fastPool(""))
	var all []*mcfgv1.MachineConfigPool
	for _, pool := range result.Pools {
		all = append(all, pool.Object)
	}
	for document, want := range map[string]string{
		profile(""): "fast",
		profile(`nodeSelector: {node-role.kubernetes.io/worker: ""}`): "fast worker",
		tuned("a", "", byLabels): "fast",
		tuned("a", "", "match: [{label: node-role.kubernetes.io/master}]"):        "master",
		tuned("a", "", "match: [{label: kubernetes.io/hostname, value: a}]"):      "fast master worker",
		strings.Replace(tuned("a", "", byLabels), "{name: a,", "{name: lent,", 1): "fast master worker",
	} {
		var got []string
		for _, pool := range all {
			if tuning.MayReach(rendertest.Live(t, document)[0], pool, all) {
				got = append(got, pool.Name)
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s may reach %v, want %s", document, got, want)
		}
	}
}
