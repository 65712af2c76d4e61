package load

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"

	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/kustomize/kyaml/openapi"
)

const base = `-- base/kustomization.yaml --
resources: [objects.yaml]
-- base/objects.yaml --
apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfig
metadata:
  name: a
  labels: {site: yes}
spec:
  kernelArguments: [quiet]
  config:
    storage:
      files:
      - &file {path: /etc/a, mode: 0644, contents: {source: "data:,<a>"}}
      - {<<: *file, path: /etc/b}
    systemd:
      units:
      - name: a.service
        contents: |
          größe
          ---
---
apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfigPool
metadata: {name: worker}
spec: {maxUnavailable: 10%}
---
apiVersion: config.openshift.io/v1
kind: ImagePolicy
metadata: {name: a}
---
apiVersion: config.openshift.io/v1
kind: Image
metadata: {name: cluster, annotations: {config.kubernetes.io/local-config: "true"}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: app}
spec: {template: {spec: {containers: [{name: a}, {name: b}]}}}
-- top/kustomization.yaml --
resources: [../base]
`

const (
	patchHead = "apiVersion: machineconfiguration.openshift.io/v1, kind: MachineConfig, metadata: {name: a}"
	// mergeByPath is a schema under which a patch adds to a MachineConfig's files.
	mergeByPath = `openapi: {path: schema.json}
patches: [{patch: "{` + patchHead + `, spec: {config: {storage: {files: [{path: /etc/c}]}}}}"}]
-- top/schema.json --
{"definitions": {"mc": {"type": "object",
  "x-kubernetes-group-version-kind": [{"group": "machineconfiguration.openshift.io", "version": "v1", "kind": "MachineConfig"}],
  "properties": {"spec": {"type": "object", "properties": {"config": {"type": "object", "properties": {"storage": {"type": "object", "properties": {
    "files": {"type": "array", "items": {"type": "object"}, "x-kubernetes-patch-merge-key": "path", "x-kubernetes-patch-strategy": "merge"}}}}}}}}}}}
`
)

var overlays = map[string]string{
	"nothing":   "",
	"namespace": "namespace: shop",
	"names":     "namePrefix: x-\nnameSuffix: -y\ncommonLabels: {a: b}\ncommonAnnotations: {c: d}\nlabels: [{pairs: {a: c, e: f}}]",
	"a value of another type": `patches:
- patch: "{apiVersion: machineconfiguration.openshift.io/v1, kind: MachineConfigPool, metadata: {name: worker}, spec: {maxUnavailable: 2, paused: true}}"`,
	"operations": `patches:
- target: {labelSelector: site}
  patch: "- {op: add, path: /metadata/annotations, value: {a: b}}\n- {op: replace, path: /metadata/name, value: b}"
- target: {name: b}
  patch: '[{"op": "add", "path": "/spec/kernelArguments/-", "value": "late"}, {"op": "remove", "path": "/spec/config/storage/files/0"}]'`,
	"a deletion": `patches: [{patch: "{` + patchHead + `, $patch: delete}"}]`,
	"the order of deprecated fields": `namePrefix: x-
patchesJson6902: [{target: {kind: MachineConfig, name: x-a}, patch: '- {op: add, path: /spec/kernelType, value: last}'}]
patches: [{patch: "{` + patchHead + `, spec: {kernelType: second, osImageURL: second}}"}]
patchesStrategicMerge: [first.yaml]
-- top/first.yaml --
{` + patchHead + `, spec: {kernelType: first, osImageURL: first, fips: true}}`,
	"a component": `components: [component]
-- top/component/kustomization.yaml --
kind: Component
patches: [{target: {kind: MachineConfig.*}, patch: "{kind: Any, metadata: {name: any, labels: {a: b}}}"}]`,
	"replacements from a generator": `configMapGenerator: [{name: site, files: [a.txt, key=a.txt], envs: [site.env]}]
replacements:
- path: replacement.yaml
- source: {kind: ConfigMap, fieldPath: data.key}
  targets: [{select: {kind: MachineConfig}, fieldPaths: [spec.kernelArguments.0]}]
-- top/a.txt --
text
-- top/site.env --
MODE=384
-- top/replacement.yaml --
source: {kind: ConfigMap, fieldPath: data.MODE}
targets: [{select: {kind: MachineConfig}, fieldPaths: ["spec.config.storage.files.*.mode"]}]`,
	"built-in transformers": `transformers: [plugins]
-- top/plugins/kustomization.yaml --
resources: [a.yaml]
-- top/plugins/a.yaml --
{apiVersion: builtin, kind: LabelTransformer, metadata: {name: a}, labels: {a: b}, fieldSpecs: [{path: metadata/labels, create: true}]}
---
{apiVersion: builtin, kind: PatchTransformer, metadata: {name: b}, path: patch.yaml}
-- top/patch.yaml --
{` + patchHead + `, spec: {fips: true}}`,
	"a patch that needs the Kubernetes schema": `patches:
- patch: "{apiVersion: apps/v1, kind: Deployment, metadata: {name: app}, spec: {template: {spec: {containers: [{name: a, image: a}]}}}}"
- {target: {kind: Deployment}, patch: '- {op: remove, path: /spec/template/spec/containers/1}'}`,
	"a custom schema": mergeByPath,
	"a patch by a name that a base gave": `components: [rename, copy]
-- top/rename/kustomization.yaml --
{kind: Component, namePrefix: x-}
-- top/copy/kustomization.yaml --
kind: Component
patches: [{patch: "{apiVersion: apps/v1, kind: Deployment, metadata: {name: x-app}, spec: {minReadySeconds: 7}}"}]
replacements: [{source: {name: x-app, fieldPath: spec.minReadySeconds}, targets: [{select: {kind: MachineConfigPool}, fieldPaths: [spec.maxUnavailable]}]}]`,
	"a generator that merges": `components: [make]
configMapGenerator: [{name: site, literals: [A=a]}]
replacements: [{source: {kind: ConfigMap, fieldPath: data.A}, targets: [{select: {kind: MachineConfig}, fieldPaths: [spec.kernelArguments.0]}]}]
-- top/make/kustomization.yaml --
{kind: Component, configMapGenerator: [{name: site, behavior: merge, literals: [A=b]}]}`,
}

// The library itself, on real files and with nothing staged, is the oracle.
func TestBuildsMatchKustomize(t *testing.T) {
	got := map[string]string{}
	for name, overlay := range overlays {
		got[name] = objectsJSON(t, load(repository(base+overlay), "top"))
	}
	for name, overlay := range overlays {
		dir := t.TempDir()
		if err := os.CopyFS(dir, repository(base+overlay)); err != nil {
			t.Fatal(err)
		}
		openapi.ResetOpenAPI()
		built, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(filesys.MakeFsOnDisk(), dir+"/top")
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		output, err := built.AsYaml()
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if want := objectsJSON(t, Stream("-", bytes.NewReader(output))); got[name] != want {
			t.Errorf("%s:\n got %s\nwant %s", name, got[name], want)
		}
	}
	openapi.ResetOpenAPI()
	openapi.SuppressBuiltInSchemaUse()
}

func TestASchemaStaysInItsBuild(t *testing.T) {
	_, withoutSchema, _ := strings.Cut(mergeByPath, "\n")
	var loader Loader
	var group sync.WaitGroup
	for i := range 12 {
		overlay, want := withoutSchema, "a worker a !patch-replaces-list"
		if i%4 == 0 {
			overlay, want = mergeByPath, "a worker a"
		}
		group.Go(func() {
			if d := loader.Load(repository(base+overlay), "top"); len(d.Objects) != 3 || len(d.Findings) != strings.Count(want, "!") {
				t.Errorf("got %q, want %q", summary(d), want)
			}
		})
	}
	group.Wait()
}

func TestAMalformedSchemaIsAnError(t *testing.T) {
	broken, _, _ := strings.Cut(mergeByPath, `{"definitions"`)
	if got := summary(load(repository(base+broken+`{"definitions": 3}`), "top")); got != "!kustomize" {
		t.Errorf("got %q", got)
	}
}

// For some of these the library would end the process.
func TestMalformedInputIsAnError(t *testing.T) {
	for _, overlay := range []string{
		`patches: [{patch: "{kind: List, metadata: {name: a}, items: [null, 1]}"}]`,
		`patches: [{patch: "{kind: AList, metadata: {name: a}, items: {a: null}}"}]`,
		`patches: [{target: {name: a}, patch: "[{op: replace, path: '', value: null}]"}]`,
		`patches: [{target: {name: a}, patch: "[{op: replace, path: /metadata, value: 1}]"}]`,
		`patches: [{target: {name: a}, patch: "[{op: remove, path: /metadata/name}]"}]`,
		`patches: [{target: {name: a}, patch: "[null]"}]`,
		`patches: [{target: {name: "("}, patch: "[]"}]`,
		`transformers: ["{apiVersion: builtin, kind: PatchTransformer, metadata: {name: a}, patch: '[[null]]'}"]`,
		`replacements: [{source: {name: worker}, targets: [null]}]`,
		`configMapGenerator: [{name: a, behavior: merge}]`,
		`helmCharts: [null]`,
		`generators: ["{apiVersion: policy.open-cluster-management.io/v1, kind: PolicyGenerator, policies: [null]}"]`,
		`generators: ["{apiVersion: policy.open-cluster-management.io/v1, kind: PolicyGenerator, policies: [{name: a, manifests: [{path: .}]}]}"]`,
		`generators: ["{apiVersion: policy.open-cluster-management.io/v1, kind: PolicyGenerator, policies: [{name: a, manifests: [{path: ../base, patches: [null, 1]}]}]}"]`,
	} {
		if d := load(repository(base+overlay), "top"); d.Findings.Err() == nil {
			t.Errorf("%s gave %q", overlay, summary(d))
		}
	}
}

func TestALibrarysErrorRepeatsNoValue(t *testing.T) {
	const secret = "secretGenerator: [{name: s, literals: [a=hunter2]}]\n"
	chart := func(values, template string) string {
		return "helmCharts: [{name: c, valuesInline: " + values + "}]\n-- charts/c/Chart.yaml --\nname: c\nversion: 1.0.0\n-- charts/c/templates/a.yaml --\n" + template
	}
	for rest, want := range map[string]string{
		"secretGenerator: [{name: s, literals: [a=hunter2, b]}]\n":                                                                                  "is not key=value",
		"secretGenerator: [{name: s, envs: [e]}]\n-- e --\na=\xffhunter2\n":                                                                         "[e]: a line is not UTF-8",
		secret + "replacements: [{source: {kind: Secret, fieldPath: data.a, options: {delimiter: x, index: 3}}, targets: [{select: {name: a}}]}]\n": "index 3 is out of bounds",
		chart("{a: hunter2}", "{{ range .Values.a }}{{ end }}"):                                                                                     "<.Values.a>: range can't iterate over this value",
	} {
		d := load(repository("-- a.yaml --\n"+machineConfig("a")+"-- kustomization.yaml --\nresources: [a.yaml]\n"+rest), ".")
		if err := d.Findings.Err(); err == nil || !strings.HasSuffix(d.Findings[0].Message, want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v, want it to end in %q", rest, d.Findings, want)
		}
	}
}

func TestNoBuildUsesTheNetwork(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("a build fetched %s", r.URL) }))
	defer server.Close()
	for _, kustomization := range []string{
		"resources: [URL]", "Bases: [URL]", "components: [URL]", "patches: [{path: URL}]", "configMapGenerator: [{name: a, files: [URL]}]",
		"configMapGenerator: [{name: a, env: URL}]", "openapi: {path: URL}", "validators: [URL]",
		`transformers: ["{apiVersion: builtin, kind: PatchStrategicMergeTransformer, metadata: {name: a}, paths: ['URL']}"]`,
		`transformers: ["{apiVersion: builtin, kind: ReplacementTransformer, metadata: {name: a}, replacements: [{PATH: 'URL'}]}"]`,
		`generators: ["{apiVersion: builtin, kind: SecretGenerator, metadata: {name: a}, Envs: ['URL']}"]`,
		"transformers: [d]\n-- d/kustomization.yaml --\nresources: [a.yaml]\npatches: [{target: {name: a}, patch: \"[{op: add, path: /path, value: 'URL'}]\"}]\n" +
			"-- d/a.yaml --\n{apiVersion: builtin, kind: PatchTransformer, metadata: {name: a}}",
	} {
		fsys := repository("-- kustomization.yaml --\n" + strings.ReplaceAll(kustomization, "URL", server.URL+"/a.yaml"))
		if d := load(fsys, "."); d.Findings.Err() == nil {
			t.Errorf("%s gave %q", kustomization, summary(d))
		}
	}
}
