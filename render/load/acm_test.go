package load

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/poolsync/poolsync/internal/decl"
)

func config(name, spec string) string {
	return fmt.Sprintf("{apiVersion: machineconfiguration.openshift.io/v1, kind: MachineConfig, metadata: {name: %s}, spec: %s}", name, spec)
}

// policyOf gives a Policy with more of a spec, around a ConfigurationPolicy with a spec.
func policyOf(name, spec, inner string) string {
	return fmt.Sprintf(`---
apiVersion: policy.open-cluster-management.io/v1
kind: Policy
metadata: {name: %s, namespace: sites}
spec:
  %s
  policy-templates:
  - objectDefinition:
      apiVersion: policy.open-cluster-management.io/v1
      kind: ConfigurationPolicy
      metadata: {name: a}
      spec:
        %s
`, name, spec, inner)
}

func musthave(object string) string {
	return "object-templates: [{complianceType: musthave, objectDefinition: " + object + "}]"
}

// policySummary lists objects with their wrapper, then what has an unknown cost, then the findings that are no notes.
func policySummary(d *decl.Declarations) string {
	var words []string
	for _, o := range d.Objects {
		words = append(words, o.Name+"@"+o.Wrapper)
	}
	for _, other := range d.Others {
		if !other.Priced {
			words = append(words, "?"+other.Kind+"/"+other.Name)
		}
	}
	for _, finding := range d.Findings {
		if finding.Severity != decl.Note && finding.Code != decl.CodeNothingDeclared {
			words = append(words, string(finding.Severity)+":"+finding.Code)
		}
	}
	return strings.Join(words, " ")
}

func TestWhatAPolicyHolds(t *testing.T) {
	a, otherA := config("a", "{fips: true}"), config("a", "{fips: false}")
	templated := config("a", `{kernelType: '{{hub fromConfigMap "" "site" "kernel" hub}}'}`)
	const site = "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: site}}\n"
	for name, test := range map[string]struct{ text, want string }{
		"enforced":             {policyOf("p", "remediationAction: enforce", musthave(a)) + site, "a@Policy/sites/p"},
		"informing":            {policyOf("p", "remediationAction: inform", musthave(a)), "a@Policy/sites/p"},
		"disabled":             {policyOf("p", "disabled: true", musthave(templated)), ""},
		"raw":                  {policyOf("p", "", "object-templates-raw: '[{objectDefinition: "+a+"}]'"), "a@Policy/sites/p"},
		"raw with a template":  {policyOf("p", "", "object-templates-raw: '{{ if 1 }}[{objectDefinition: "+a+"}]{{ end }}'"), "?Policy/p"},
		"a hub template":       {policyOf("p", "", musthave(templated)) + site, "?ConfigMap/site ?MachineConfig/a"},
		"templates turned off": {strings.Replace(policyOf("p", "", musthave(templated)), "{name: a}", "{annotations: {"+disableTemplates+": 'true'}}", 1), "a@Policy/sites/p"},
		"mustnothave":          {strings.Replace(policyOf("p", "", musthave(a)), "musthave", "MustNotHave", 1), "?MachineConfig/a"},
		"only a status":        {policyOf("p", "", musthave("{apiVersion: machineconfiguration.openshift.io/v1, kind: MachineConfigPool, metadata: {name: worker}, status: {a: b}}")), ""},
		"another route":        {policyOf("p", "", musthave("{apiVersion: config.openshift.io/v1, kind: Proxy, metadata: {name: cluster}, spec: {}}")), "?Proxy/cluster"},
		"no route":             {policyOf("p", "", musthave("{apiVersion: v1, kind: Namespace, metadata: {name: '{{ a }}'}, spec: {}}")), ""},
		"no name":              {policyOf("p", "", musthave(config("''", "{}"))), "?MachineConfig/ warning:policy-not-read"},
		"twice the same":       {policyOf("p", "", musthave(a)) + policyOf("q", "", musthave(a)), "a@Policy/sites/p"},
		"twice differently":    {policyOf("p", "", musthave(a)) + policyOf("q", "", musthave(otherA)), "?MachineConfig/a ?MachineConfig/a warning:policy-not-read warning:policy-not-read"},
		"also plain":           {a + "\n" + policyOf("p", "", musthave(a)), "a@"},
		"plain, differently":   {otherA + "\n" + policyOf("p", "", musthave(a)), "a@ ?MachineConfig/a warning:policy-not-read"},
	} {
		for _, beside := range []string{"", "-- kustomization.yaml --\nresources: [d]\ncommonLabels: {a: b}\n"} {
			want := test.want
			if beside != "" && name == "also plain" {
				want = "a@ ?MachineConfig/a warning:policy-not-read" // the label reaches only the plain one
			}
			if d := load(repository(beside+"-- d/a.yaml --\n"+test.text), "."); policySummary(d) != want {
				t.Errorf("%s: got %q, want %q\n%s", name, policySummary(d), want, d.Findings)
			}
		}
	}
}

func TestEnforcingAPolicyIsAChange(t *testing.T) {
	var terms [][]byte
	for _, action := range []string{"inform", "enforce"} {
		d := Stream("-", strings.NewReader(policyOf("p", "remediationAction: "+action, musthave(config("a", "{}")))))
		terms = append(terms, d.Others[0].JSON)
	}
	if bytes.Equal(terms[0], terms[1]) {
		t.Errorf("both give %s", terms[0])
	}
}

func TestOtherTermsAreAChangeHoweverAPolicyIsWritten(t *testing.T) {
	const head = "apiVersion: policy.open-cluster-management.io/v1\nkind: PolicyGenerator\nmetadata: {name: a}\n"
	generated := func(policy string) string {
		return "-- kustomization.yaml --\ngenerators: [g.yaml]\n-- g.yaml --\n" + head + "policies: [{name: p, " + policy + "}]\n" +
			"-- a.yaml --\n" + config("a", "{}") + "\n-- b.yaml --\n" + config("b", "{}") + "\n"
	}
	const placement = "{apiVersion: cluster.open-cluster-management.io/v1beta1, kind: Placement, metadata: {name: a}, spec: {clusterSets: [TERM]}}\n"
	const proxy = "{apiVersion: config.openshift.io/v1, kind: Proxy, metadata: {name: cluster}, spec: {}}"
	const site = "{apiVersion: example.com/v1, kind: Site, metadata: {name: a}, spec: {term: TERM}}\n"
	kustomized := func(instructions, object string) string {
		templated := policyOf("p", "", "object-templates-raw: '{{ if 1 }}[{objectDefinition: "+config("a", "{}")+"}]{{ end }}'")
		return "-- kustomization.yaml --\nresources: [site.yaml, object.yaml, policy.yaml]\n" + instructions + "\n-- site.yaml --\n" + site +
			"-- object.yaml --\n" + strings.ReplaceAll(object, "TERM", "unset") + "-- policy.yaml --\n" + templated
	}
	replacing := func(kind, field string) string {
		return "replacements: [{source: {kind: Site, fieldPath: spec.term}, targets: [{select: {kind: " + kind + "}, fieldPaths: [" + field + "]}]}]"
	}
	const values = "{apiVersion: v1, kind: ConfigMap, metadata: {name: values}, data: {term: TERM}}\n"
	for name, archive := range map[string]string{
		"a replacement into a placement":           kustomized(replacing("Placement", "spec.clusterSets.0"), placement),
		"a label on a placement":                   kustomized("labels: [{pairs: {set: TERM}, fields: [{kind: Placement, path: spec/selector, create: true}]}]", placement),
		"a replacement into what a template reads": kustomized(replacing("ConfigMap", "data.term"), values),
		"the action around a raw template": "-- a.yaml --\n" +
			policyOf("p", "remediationAction: TERM", "object-templates-raw: '{{ if 1 }}[{objectDefinition: "+config("a", "{}")+"}]{{ end }}'"),
		"the namespace of a placement":           kustomized("namespace: TERM", placement),
		"the namespace of a generated placement": strings.Replace(generated("manifests: [{path: a.yaml}]"), "generators:", "namespace: TERM\ngenerators:", 1),
		"the namespace of another route": kustomized("namespace: TERM",
			"{apiVersion: sriovnetwork.openshift.io/v1, kind: SriovNetworkNodePolicy, metadata: {name: a}}\n"),
		"the placement of another route":  "-- a.yaml --\n" + placement + policyOf("p", "", musthave(proxy)),
		"the action of the only manifest": generated("consolidateManifests: false, manifests: [{path: a.yaml, remediationAction: TERM}]"),
		"the action of one of two":        generated("consolidateManifests: false, manifests: [{path: a.yaml, remediationAction: TERM}, {path: b.yaml}]"),
		"a placement in a file":           generated("placement: {placementPath: where.yaml}, manifests: [{path: a.yaml}]") + "-- where.yaml --\n" + placement,
	} {
		seen := map[string]string{}
		for _, term := range []string{"inform", "enforce"} {
			d := load(repository(strings.ReplaceAll(archive, "TERM", term)), ".")
			if err := d.Findings.Err(); err != nil {
				t.Fatal(name, err)
			}
			for _, other := range d.Others {
				seen[term] += string(other.JSON)
			}
		}
		if seen["inform"] == seen["enforce"] {
			t.Errorf("%s makes no difference", name)
		}
	}
}

const generator = `-- policies.yaml --
apiVersion: policy.open-cluster-management.io/v1
kind: PolicyGenerator
metadata: {name: a}
policyDefaults: {namespace: sites, disabled: true}
policies:
- name: unused
  manifests: [{path: crs/off.yaml}]
- name: p
  disabled: false
  manifests:
  - path: crs/raw.yaml
  - path: crs/renamed.yaml
    patches:
    - metadata: {name: a}
      spec:
        fips: true
  - path: crs/flat
    patches:
    - {apiVersion: machineconfiguration.openshift.io/v1, kind: MachineConfig, metadata: {name: c}, spec: {fips: true}}
  - path: crs/built
`

var generatorInputs = "-- crs/off.yaml --\n" + config("'off'", "{}") +
	"\n-- crs/raw.yaml --\nobject-templates-raw: |\n  - complianceType: musthave\n    objectDefinition: " + config("e", "{}") +
	"\n-- crs/renamed.yaml --\n#\n" + config("$name", "{kernelType: realtime}") +
	"\n-- crs/flat/b.yaml --\n" + config("b", "{}") + "\n-- crs/flat/c.yml --\n" + config("c", "{}") +
	"\n-- crs/built/kustomization.yaml --\nresources: [d.yaml]\nnameSuffix: '-1'\n-- crs/built/d.yaml --\n" + config("d", "{}") + "\n"

func TestAPolicyGenerator(t *testing.T) {
	const listed = "-- kustomization.yaml --\ngenerators: [policies.yaml]\n"
	const all = "a@Policy/sites/p b@Policy/sites/p c@Policy/sites/p d-1@Policy/sites/p e@Policy/sites/p"
	for beside, want := range map[string]string{listed: all, "": all + " warning:kustomization-not-built"} {
		d := load(repository(beside+generator+generatorInputs), ".")
		if policySummary(d) != want {
			t.Fatalf("got %q\n%s", policySummary(d), d.Findings)
		}
		a := d.Objects[0]
		if !bytes.Contains(a.JSON, []byte(`{"fips":true,"kernelType":"realtime"}`)) || !bytes.Contains(d.Objects[2].JSON, []byte("fips")) {
			t.Errorf("the patches gave %s and %s", a.JSON, d.Objects[2].JSON)
		}
		if got := fmt.Sprint(a.Locate("spec", "fips"), a.Locate("spec", "kernelType"), d.Objects[4].Origin); got != "policies.yaml:16 crs/renamed.yaml:2 crs/raw.yaml:3" {
			t.Errorf("the fields are at %s", got)
		}
	}
	disabling := listed + `patches: [{target: {kind: Policy}, patch: '[{"op": "replace", "path": "/spec/disabled", "value": true}]'}]` + "\n"
	if got := policySummary(load(repository(disabling+generator+generatorInputs), ".")); got != "" {
		t.Errorf("policies that a patch disables gave %q", got)
	}

	// In a plain directory a fault keeps nothing else from the cluster, and makes no manifest poolsync's.
	broken := strings.Replace(generator, "crs/raw.yaml", "crs/missing.yaml", 1) + generatorInputs
	wantFinding(t, withoutNotes(load(repository(listed+broken), ".")), "policies.yaml:11 error:unreadable crs/missing.yaml")
	if got := policySummary(load(repository(broken), ".")); strings.Contains(got, "error") || !strings.HasPrefix(got, "?PolicyGenerator/a") {
		t.Errorf("a broken generator in a plain directory gave %q", got)
	}
}

func TestTheManifestsOfAnUnreadableGeneratorAreNotApplied(t *testing.T) {
	for old, slip := range map[string]string{
		"policies:":       "policies: [",
		"disabled: false": "disabled: [false]",
		"- name: p":       "- nam: p",
		"  manifests:\n":  "  manifest:\n",
	} {
		// Text that names one of our kinds is an error for that reason.
		text := strings.Replace(generator, "apiVersion: machineconfiguration.openshift.io/v1, kind: MachineConfig, ", "", 1)
		d := load(repository(strings.Replace(text, old, slip, 1)+generatorInputs), ".")
		isAtGenerator := func(f decl.Finding) bool { return f.Severity == decl.Error && f.File == "policies.yaml" && f.Line > 0 }
		if !slices.ContainsFunc(d.Findings, isAtGenerator) {
			t.Errorf("%q gives %s", slip, policySummary(d))
		}
	}
}

func withoutNotes(d *decl.Declarations) *decl.Declarations {
	var findings decl.Findings
	for _, finding := range d.Findings {
		if finding.Severity != decl.Note {
			findings = append(findings, finding)
		}
	}
	return &decl.Declarations{Findings: findings}
}
