package render_test

import (
	"strings"
	"testing"
	"testing/fstest"

	"github.com/poolsync/poolsync/render"
)

const (
	policyJSON   = "/etc/containers/policy.json"
	sigstoreYAML = "/etc/containers/registries.d/sigstore-registries.yaml"
)

func compact(text string) string { return strings.Join(strings.Fields(text), "") }

func TestKubeletSettings(t *testing.T) {
	const sizing = "/etc/node-sizing-enabled.env"
	for _, c := range []struct{ spec, path, has, lacks string }{
		{"kubeletConfig: {maxPods: 0, podPidsLimit: 0}", kubeletConf, "podPidsLimit: 4096\n", "maxPods: 0"},
		{"kubeletConfig: {cpuCFSQuota: false, MAXPODS: 7}", kubeletConf, "cpuCFSQuota: false\n", "maxPods: 250"},
		{"kubeletConfig: {reservedSystemCPUs: '0', enforceNodeAllocatable: [system-reserved, kube-reserved]}",
			kubeletConf, "enforceNodeAllocatable:\n- pods\n- kube-reserved\n", "systemReservedCgroup"},
		{"kubeletConfig: {systemReserved: {pid: '9'}}", kubeletConf, "systemReserved:\n  pid: \"9\"\n", "memory:"},
		{"kubeletConfig: {systemReserved: {pid: '9'}}", sizing, "ENABLED=true", "ENABLED=false"},
		{"kubeletConfig: {systemReserved: {cpu: ''}}", sizing, "CPU=500m", "ENABLED=true"},
		{"tlsSecurityProfile: {type: Custom, custom: {minTLSVersion: VersionTLS11, ciphers: [DHE-RSA-AES128-SHA]}}", kubeletConf, "VersionTLS11", "tlsCipherSuites"},
		{"tlsSecurityProfile: {type: Custom}", kubeletConf, "VersionTLS12", "CBC"},
		{"tlsSecurityProfile: {type: Old}", kubeletConf, "TLS_RSA_WITH_3DES_EDE_CBC_SHA\n", "CBC_SHA384"},
	} {
		result := mustRender(t, declare(t, object("KubeletConfig", "k", "{"+selecting("worker")+", "+c.spec+"}")), cluster(t))
		if got := file(t, result, "worker", c.path); !strings.Contains(got, c.has) || strings.Contains(got, c.lacks) {
			t.Errorf("%s: want %q and no %q in:\n%s", c.spec, c.has, c.lacks, got)
		}
	}
}

func TestBlockingJustAMirroredPayloadRejectsAllElse(t *testing.T) {
	const payload = "quay.io/openshift-release-dev/ocp-release"
	blocked := image("blockedRegistries: [" + payload + "]")
	result := mustRender(t, declare(t, blocked, mirrorSet("source: "+payload+", mirrors: [mirror.example.com/release]")), cluster(t))
	if got := compact(file(t, result, "master", policyJSON)); !strings.Contains(got, `"default":[{"type":"reject"}]`) ||
		!strings.Contains(got, `"docker":{"`+payload+`":[{"type":"insecureAcceptAnything"}]}`) {
		t.Errorf("got %s", got)
	}

	byTag := object("ImageTagMirrorSet", "x", "{imageTagMirrors: [{source: "+payload+", mirrors: [mirror.example.com/release]}]}")
	expect(t, mustRender(t, declare(t, blocked, byTag), cluster(t)).Findings, "payload-not-blocked Image/cluster")
}

func TestSignaturesAreFetchedFromMirrors(t *testing.T) {
	result := mustRender(t, declare(t,
		object("ClusterImagePolicy", "p", "{scopes: ['*.example.com', 'c.example.org/team/app:v1', d.example.org], "+keyPolicy+"}"),
		object("ImageDigestMirrorSet", "d", "{imageDigestMirrors: [{source: a.example.com/x, mirrors: [m.example.net/ax]}, {source: d.example.org, mirrors: [m.example.net/d]}]}"),
		object("ImageTagMirrorSet", "t", "{imageTagMirrors: [{source: c.example.org/team, mirrors: [m.example.net/team]}, {source: c.example.org/teams, mirrors: [m.example.net/no]}]}"),
	), cluster(t))
	want := "docker: '*.example.com': a.example.com/x: c.example.org/team/app: c.example.org/team/app:v1: d.example.org: m.example.net/ax: m.example.net/d: m.example.net/team/app:"
	if got := strings.ReplaceAll(file(t, result, "worker", sigstoreYAML), "use-sigstore-attachments: true", ""); compact(got) != compact(want) {
		t.Errorf("got:\n%s", got)
	}
}

func TestPoliciesOnOneScopeGoInNameOrder(t *testing.T) {
	policy := func(name, key string) string {
		return object("ClusterImagePolicy", name, "{scopes: [a.example.com/b/c/d], "+strings.Replace(keyPolicy, "a2V5", key, 1)+"}")
	}
	got := compact(file(t, mustRender(t, declare(t, policy("b", "Yg=="), policy("a", "YQ==")), cluster(t)), "worker", policyJSON))
	if first, second := strings.Index(got, "YQ=="), strings.Index(got, "Yg=="); first < 0 || second < first || !strings.Contains(got, `"atomic":{}`) {
		t.Errorf("got %s", got)
	}
}

func TestGeneratorsSeeTemplatesWithoutTheSecret(t *testing.T) {
	tree := fstest.MapFS{}
	for path, text := range map[string]string{
		kubeletConf:                       `clusterDomain: "s{{ len .PullSecret }}.{{ .TLSMinVersion }}"`,
		"/etc/containers/storage.conf":    `storage.driver = "s{{ len .PullSecret }}.{{ .TLSMinVersion }}"`,
		"/etc/containers/registries.conf": "",
		policyJSON:                        `{"default": [{"keyPath": "/k", "keyType": "GPGKeys", "type": "signedBy"}]}`,
	} {
		for _, role := range []string{"master/00-master", "worker/00-worker"} {
			tree[role+"/_base/files"+path] = &fstest.MapFile{Data: []byte("path: " + path + "\ncontents:\n  inline: |\n    " + text + "\n")}
		}
	}
	d := declare(t, runtimeConfig("r", "worker", "overlaySize: 1Gi"), object("ImagePolicy", "p, namespace: team", "{scopes: [a.example.com], "+keyPolicy+"}"))
	result := mustRender(t, d, cluster(t), render.Options{Templates: tree})
	expectInFile(t, result, "worker", kubeletConf, "clusterDomain: s0.VersionTLS12\n")
	expectInFile(t, result, "worker", "/etc/containers/storage.conf", `driver = "s0."`)
	const signedBy = `{"type":"signedBy","keyType":"GPGKeys","keyPath":"/k","signedIdentity":{"type":"matchRepoDigestOrExact"}}`
	if got := compact(file(t, result, "worker", "/etc/crio/policies/team.json")); !strings.Contains(got, signedBy) {
		t.Errorf("got %s", got)
	}
}
