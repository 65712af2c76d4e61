package render_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/mco"
	"github.com/poolsync/poolsync/render"
)

const keyPolicy = "policy: {rootOfTrust: {policyType: PublicKey, publicKey: {keyData: a2V5}}}"

func image(sources string) string {
	return object("Image", "cluster", "{registrySources: {"+sources+"}}")
}

func mirrorSet(rule string) string {
	return object("ImageDigestMirrorSet", "x", "{imageDigestMirrors: [{"+rule+"}]}")
}

func largeFile(size int) string {
	return withStorage("files: [{path: /etc/big, contents: {source: 'data:," + strings.Repeat("a", size) + "'}}]")
}

// In each case the first document is at fault.
func TestEachFaultGivesOneErrorAtItsField(t *testing.T) {
	const payloadMirror = "source: quay.io/openshift-release-dev/ocp-release, mirrors: [mirror.example.com/release]"
	for _, c := range []struct {
		code, says string
		documents  []string
	}{
		{"undecodable-field", "spec.kernelArguments.1 must be a string", []string{machineConfig("x", "worker", "{kernelArguments: [a, 1]}")}},
		{"undecodable-field", "spec.kubeletConfig.maxPods must be a whole number", []string{kubeletConfig("x", "worker", "maxPods: many")}},
		{"undecodable-field", "spec.kubeletConfig.syncFrequency is not", []string{kubeletConfig("x", "worker", "syncFrequency: soon")}},
		{"undecodable-field", "spec.containerRuntimeConfig.overlaySize is not", []string{runtimeConfig("x", "worker", "overlaySize: 10 GB")}},
		{"undecodable-field", "spec.paused", []string{object("MachineConfigPool", "worker", "{paused: 'yes'}"), kubeletConfig("k", "worker", "")}},
		{"ignition-version", "missing", []string{machineConfig("x", "worker", "{config: {}}")}},
		{"invalid-ignition", `"etc/a"`, []string{machineConfig("x", "worker", withStorage("files: [{path: etc/a}]"))}},
		{"unhashable-text", "control character", []string{machineConfig("x", "worker", `{kernelArguments: ["a\x7f"]}`)}},
		{"render-too-large", "1572864", []string{machineConfig("x", "worker", largeFile(1536<<10))}},
		{"render-too-large", "pool worker", []string{
			machineConfig("x", "worker", largeFile(900<<10)), machineConfig("z", "worker", strings.Replace(largeFile(800<<10), "big", "more", 1))}},
		{"os-image-stream", "osImageStream", []string{
			machineConfig("x", "worker", "{osImageURL: example.com/os}"), object("MachineConfigPool", "worker", "{osImageStream: {name: rhel-10}}")}},
		{"empty-selector", "machineConfigSelector", []string{object("MachineConfigPool", "x", "{machineConfigSelector: {}}")}},
		{"empty-selector", "machineConfigPoolSelector", []string{object("KubeletConfig", "x", "{logLevel: 1}")}},
		{"invalid-selector", "Near", []string{object("KubeletConfig", "x", "{machineConfigPoolSelector: {matchExpressions: [{key: a, operator: Near}]}}")}},
		{"kubelet-log-level", "11", []string{object("KubeletConfig", "x", "{logLevel: 11, "+selecting("worker")+"}")}},
		{"kubelet-reserved-field", "failSwapOn", []string{kubeletConfig("x", "worker", "failSwapOn: false")}},
		{"kubelet-reserved-field", "swapBehavior", []string{kubeletConfig("x", "worker", "memorySwap: {swapBehavior: LimitedSwap}")}},
		{"kubelet-conflict", "systemCgroups", []string{kubeletConfig("x", "worker", "systemCgroups: /a, systemReservedCgroup: /b")}},
		{"kubelet-conflict", "defaults", []string{kubeletConfig("x", "worker", "systemCgroups: /other.slice")}},
		{"latency-profile", "Fast", []string{object("Node", "cluster", "{workerLatencyProfile: Fast}")}},
		{"runtime-setting", "missing", []string{object("ContainerRuntimeConfig", "x", "{"+selecting("worker")+"}")}},
		{"runtime-setting", "pidsLimit", []string{runtimeConfig("x", "worker", "pidsLimit: -1")}},
		{"runtime-setting", "overlaySize", []string{runtimeConfig("x", "worker", "overlaySize: -1Gi")}},
		{"runtime-setting", "logLevel", []string{runtimeConfig("x", "worker", "logLevel: loud")}},
		{"runtime-setting", "defaultRuntime", []string{runtimeConfig("x", "worker", "defaultRuntime: kata")}},
		{"runtime-setting", "additionalImageStores.0.path", []string{runtimeConfig("x", "worker", "additionalImageStores: [{path: /a//b}]")}},
		{"invalid-registry", "insecureRegistries.0", []string{image("insecureRegistries: ['*.example.com/a']")}},
		{"invalid-mirror", "mirrors.0", []string{mirrorSet("source: a.example.com, mirrors: ['b.example.com/a:tag']")}},
		{"invalid-mirror", "https://...@b.example.com", []string{mirrorSet("source: a.example.com, mirrors: ['https://user:hunter2@b.example.com']")}},
		{"invalid-mirror", "source", []string{mirrorSet("source: a.example.com/Upper, mirrors: [b.example.com]")}},
		{"mirror-conflict", "own mirrors", []string{mirrorSet("source: a.example.com, mirrors: [a.example.com], mirrorSourcePolicy: NeverContactSource")}},
		{"mirror-conflict", "wildcard", []string{mirrorSet("source: '*.example.com', mirrors: [b.example.org]"), image("insecureRegistries: [a.example.com]")}},
		{"allowed-and-blocked", "several", []string{image("blockedRegistries: [quay.io, quay.io/openshift-release-dev]"), mirrorSet(payloadMirror)}},
		{"policy-scope", "allows", []string{object("ClusterImagePolicy", "x", "{scopes: [a.example.com/b], "+keyPolicy+"}"), image("allowedRegistries: [quay.io]")}},
		{"policy-scope", "blockedRegistries", []string{
			object("ImagePolicy", "x, namespace: team", "{scopes: [a.example.com/b], "+keyPolicy+"}"), image("blockedRegistries: ['*.example.com']")}},
		{"invalid-image-policy", "rootOfTrust", []string{
			object("ClusterImagePolicy", "x", "{scopes: [a.example.com], policy: {rootOfTrust: {policyType: PKI, pki: {caRootsData: a2V5}}}}")}},
	} {
		t.Run(c.code+" "+c.says, func(t *testing.T) {
			findings := refusals(t, declare(t, c.documents...), cluster(t))
			if got := findings[0]; len(findings) != 1 || got.Code != c.code || got.File != "in.yaml" || got.Line != 4 ||
				got.Object == "" || got.Fix == "" || !strings.Contains(got.Message, c.says) || strings.Contains(got.String(), "hunter2") {
				t.Errorf("got %s: %.1000v", got.Code, findings)
			}
		})
	}
}

func TestAllErrorsComeAtOnceWhateverElseFails(t *testing.T) {
	d := declare(t,
		kubeletConfig("k", "nowhere", "clusterDomain: a"), runtimeConfig("r", "worker", "pidsLimit: 1"),
		mirrorSet("source: Bad Source"), machineConfig("m", "worker", "{kernelType: fast}"), customPool("infra"),
		machineConfig("unselected", "nobody", "{kernelType: fast}"),
	)
	want := []string{
		"kubelet-reserved-field KubeletConfig/k", "selects-no-pool KubeletConfig/k", "runtime-setting ContainerRuntimeConfig/r",
		"invalid-mirror ImageDigestMirrorSet/x", "kernel-type MachineConfig/m",
	}
	expect(t, refusals(t, d, cluster(t)), want...)

	const controller = " ControllerConfig/machine-config-controller"
	badSecret, bare := cluster(t), cluster(t)
	badSecret.PullSecret = []byte(`{"auths": hunter2}`)
	bare.Objects = slices.DeleteFunc(bare.Objects, func(o *decl.Object) bool { return o.Kind == decl.KindControllerConfig })
	for cause, facts := range map[string]*decl.Facts{
		"pull-secret":                              badSecret,
		"missing-cluster-object" + controller:      bare,
		"no-platform" + controller:                 edited(t, cluster(t), "ControllerConfig", `"type":"None"`, `"type":""`),
		"release-image" + controller:               edited(t, cluster(t), "ControllerConfig", "ocp-release@", "Release@"),
		"no-gates-for-release FeatureGate/cluster": edited(t, cluster(t), "FeatureGate", "4.22.0", "4.22.1"),
	} {
		findings := refusals(t, d, facts)
		expect(t, findings, append([]string{cause}, want...)...)
		if strings.Contains(findings.Error(), "hunter2") {
			t.Errorf("the secret is quoted: %v", findings)
		}
	}
}

func TestAFailedBaseHidesNoFaultOfAMergeAndEmptiesNoPool(t *testing.T) {
	facts := cluster(t)
	facts.PullSecret = nil
	d := declare(t, machineConfig("m", "worker", "{kernelType: realtime, extensions: [kernel-devel]}"))
	expect(t, refusals(t, d, facts), "pull-secret", "kernel-devel MachineConfig/m")
}

func TestFaultsOfATemplateTree(t *testing.T) {
	for text, want := range map[string]string{
		"\n{{ .Absent }}":                 "in the template tree: worker/00-worker/_base/files/a.yaml:2: ",
		"path: /a\ncontents: {inline: a}": kubeletConf + " in the base of role worker is missing",
	} {
		tree := fstest.MapFS{"worker/00-worker/_base/files/a.yaml": {Data: []byte(text)}}
		_, err := render.Render(declare(t, customPool("a"), customPool("b")), cluster(t), render.Options{Templates: tree})
		if strings.Count(fmt.Sprint(err), want) != 1 {
			t.Errorf("want %q once, got %v", want, err)
		}
	}
}

func TestIrreconcilableChangesNameWhoBringsThem(t *testing.T) {
	link := func(name, path string) string {
		return machineConfig(name, "worker", withStorage("links: [{path: "+path+", target: /t}]"))
	}
	installed := []string{link("old-link", "/etc/old"), machineConfig("dirs", "worker", withStorage("directories: [{path: /etc/d}]"))}
	facts := cluster(t)
	facts.Current = map[string]*mcfgv1.MachineConfig{"worker": mustRender(t, declare(t, installed...), facts).Pool("worker").Rendered}

	mustRender(t, declare(t, installed...), facts)
	expect(t, refusals(t, declare(t, installed[0], link("new-link", "/etc/new"), machineConfig("fips", "worker", "{fips: true}")), facts),
		"irreconcilable MachineConfigPool/worker", "irreconcilable MachineConfig/new-link", "irreconcilable MachineConfig/fips")
	// A MachineConfig that does not parse has not been removed.
	expect(t, refusals(t, declare(t, installed[0], strings.Replace(installed[1], "3.5.0", "9.0.0", 1)), facts), "ignition-version MachineConfig/dirs")
}

func TestWarnings(t *testing.T) {
	policy := func(kind, name string) string {
		return object(kind, name, "{scopes: [a.example.com/b], "+keyPolicy+"}")
	}
	ofRelease := func(version string) *decl.Facts {
		return edited(t, edited(t, cluster(t), "FeatureGate", "4.22.0", version), "ControllerConfig", "4.22.0", version)
	}
	gateOn := func(facts *decl.Facts) *decl.Facts {
		return edited(t, facts, "FeatureGate", "SigstoreImageVerification", mco.InternalRegistry)
	}
	withInternalRegistry := gateOn(cluster(t, machineConfig("02-master-internalreleaseimage, annotations: {"+mco.ControllerVersionAnnotation+": abc}", "master", "{}")))
	const otherRelease = "other-release ControllerConfig/" + mco.ControllerConfigName
	for _, c := range []struct {
		want, says  string
		provisional bool
		facts       *decl.Facts
		documents   []string
	}{
		{"selects-no-pool KubeletConfig/x", "skipped", true, render.DefaultFacts(), []string{kubeletConfig("x", "infra", "maxPods: 1")}},
		{"kubelet-field-too-new KubeletConfig/x", "memoryReservationPolicy", false, cluster(t), []string{kubeletConfig("x", "worker", "memoryReservationPolicy: None")}},
		{"gate-is-off ContainerRuntimeConfig/x", "AdditionalStorageConfig", false, cluster(t), []string{runtimeConfig("x", "worker", "additionalLayerStores: [{path: /a}]")}},
		{"gate-is-off ClusterImagePolicy/x", "Sigstore", false, edited(t, cluster(t), "FeatureGate", "Sigstore", "Other"), []string{policy("ClusterImagePolicy", "x")}},
		{"payload-not-blocked Image/cluster", "ocp-release", false, cluster(t), []string{image("blockedRegistries: [quay.io]")}},
		{"policy-scope-ignored ImagePolicy/team/x", "ignores", false, cluster(t), []string{policy("ClusterImagePolicy", "x"), policy("ImagePolicy", "x, namespace: team")}},
		{"render-near-limit MachineConfig/x", "pool worker", false, cluster(t), []string{machineConfig("x", "worker", largeFile(1300<<10))}},
		{"generated-name MachineConfig/00-worker", "another name", false, cluster(t), []string{machineConfig("00-worker", "worker", "{}")}},
		{"unmodelled-gate MachineConfig/02-master-internalreleaseimage", "InternalReleaseImage", true, withInternalRegistry, nil},
		{otherRelease, "4.17", true, ofRelease("4.17.7"), nil},
		{otherRelease, "5.1", true, ofRelease("5.1.0-ec.1"), nil},
	} {
		result := mustRender(t, declare(t, c.documents...), c.facts)
		expect(t, result.Findings, c.want)
		if got := result.Findings[0]; got.Severity != decl.Warning || !strings.Contains(got.String(), c.says) || result.Provisional != c.provisional {
			t.Errorf("%s, provisional %t: %s", got.Severity, result.Provisional, got)
		}
		if strings.Contains(file(t, result, "worker", kubeletConf), "memoryReservationPolicy") {
			t.Error("a field of a newer kubelet was rendered")
		}
	}
	expect(t, mustRender(t, declare(t), ofRelease("4.22.13")).Findings)
	expect(t, mustRender(t, declare(t), gateOn(cluster(t))).Findings)
}
