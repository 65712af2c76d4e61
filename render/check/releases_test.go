package check_test

import (
	"encoding/base64"
	"slices"
	"strings"
	"testing"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/mco"
	"github.com/poolsync/poolsync/render"
	"github.com/poolsync/poolsync/render/check"
	"github.com/poolsync/poolsync/render/rendertest"
)

// errorsOn gives the codes of the errors that documents get on a running cluster of a release.
func errorsOn(t *testing.T, release *mco.Release, options render.Options, documents ...string) []string {
	t.Helper()
	declared := rendertest.Declare(t, documents...)
	facts := render.AssumedFacts(release, declared)
	facts.Source = decl.FromCluster
	result, err := render.Render(declared, facts, options)
	var found []string
	for _, finding := range check.Run(declared, facts, result, err) {
		if finding.Severity == decl.Error {
			found = append(found, finding.Code)
		}
	}
	return found
}

func TestWhatEachReleaseRefuses(t *testing.T) {
	const workers = `machineConfigPoolSelector: {matchLabels: {pools.operator.machineconfiguration.openshift.io/worker: ""}}, `
	runtime := func(settings string) string {
		return rendertest.Object(decl.KindContainerRuntimeConfig, "x", "", workers+"containerRuntimeConfig: {"+settings+"}")
	}
	singleton := func(kind, spec string) string { return rendertest.Object(kind, "cluster", "", spec) }
	policy := func(trust string) string {
		return rendertest.Object(decl.KindClusterImagePolicy, "x", "", "scopes: [a.example.com/b], policy: {rootOfTrust: {"+trust+"}}")
	}
	pem := func(kind string) string {
		return base64.StdEncoding.EncodeToString([]byte("-----BEGIN " + kind + "-----\nMIIBMIIBMIIBMIIBMIIBMIIB\n-----END " + kind + "-----\n"))
	}
	byKey := policy("policyType: PublicKey, publicKey: {keyData: " + pem("PUBLIC KEY") + "}")
	options := render.Options{Cache: render.NewCache()}
	for name, c := range map[string]struct{ document, refusedBy string }{
		"a stream":         {rendertest.Object(decl.KindPool, "worker", "", "osImageStream: {name: rhel-10}"), "4.18 4.19 4.20 4.21 4.22"},
		"a store":          {runtime("additionalImageStores: [{path: /a}]"), "4.18 4.19 4.20 4.21 4.22"},
		"a waiver":         {singleton(decl.KindMachineConfiguration, "irreconcilableValidationOverrides: {storage: [Disks]}"), "4.18 4.19 4.20 4.21 4.22"},
		"a provider":       {singleton(decl.KindCredentialProviderConfig, "matchImages: [a.example.com]"), "4.18 4.19 4.20 4.21 4.22"},
		"Ignition 3.5":     {rendertest.File("x", "/etc/a", "a"), "4.18"},
		"cgroup v1":        {singleton(decl.KindNode, "cgroupMode: v1"), "4.19 4.20 4.21 4.22 4.23"},
		"no runtime":       {runtime(`defaultRuntime: ""`), "4.20 4.21 4.22 4.23"},
		"swap":             {rendertest.Kubelet("x", "failSwapOn: false"), "4.21 4.22 4.23"},
		"wasm":             {rendertest.MachineConfig("x", "worker", "extensions: [wasm]"), "4.22 4.23"},
		"a long registry":  {singleton(decl.KindImage, "registrySources: {insecureRegistries: [a.example.com"+strings.Repeat("/abc", 70)+"]}"), "4.23"},
		"a policy":         {byKey, "4.18 4.19"},
		"an alpha policy":  {strings.Replace(byKey, "/v1,", "/v1alpha1,", 1), "4.18 4.19 4.20 4.21 4.22 4.23"},
		"a policy for PKI": {policy("policyType: PKI, pki: {caRootsData: " + pem("CERTIFICATE") + ", pkiCertificateSubject: {hostname: a.example.com}}"), "4.18 4.19 4.20"},
	} {
		var refusing []string
		for _, release := range mco.ExactReleases() {
			if len(errorsOn(t, release, options, c.document)) > 0 {
				refusing = append(refusing, release.Name)
			}
		}
		if got := strings.Join(refusing, " "); got != c.refusedBy {
			t.Errorf("%s is refused by %q, want %q", name, got, c.refusedBy)
		}
	}
}

func TestTheOperatorsAdmissionPolicies(t *testing.T) {
	pool := func(selector string) string {
		return rendertest.Object(decl.KindPool, "infra", "", "nodeSelector: {matchLabels: {infra: ''}}, machineConfigSelector: {"+selector+"}")
	}
	role := func(rest string) string {
		return pool("matchExpressions: [{key: " + mco.RoleLabel + ", operator: " + rest + "}]")
	}
	for document, isDenied := range map[string]bool{
		role("In, values: [worker, infra]"):                  false,
		role("NotIn, values: [master]"):                      false,
		pool("matchLabels: {" + mco.RoleLabel + ": worker}"): false,
		role("In, values: [master, infra]"):                  true,
		role("NotIn, values: [worker]"):                      true,
		role("Exists"):                                       true,
		rendertest.Object(decl.KindMachineConfiguration, "cluster", "", "managedBootImages: {machineManagers: []}"): true,
	} {
		if got := errorsOn(t, nil, render.Options{}, document); slices.Contains(got, decl.CodeAdmission) != isDenied {
			t.Errorf("%s gets %q", document, got)
		}
	}
}
