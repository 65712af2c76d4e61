package templates_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/BurntSushi/toml"
	"github.com/coreos/ignition/v2/config/validate"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	"github.com/vincent-petithory/dataurl"
	kubeletv1beta1 "k8s.io/kubelet/config/v1beta1"
	"sigs.k8s.io/yaml"

	"github.com/poolsync/poolsync/internal/mco"
	"github.com/poolsync/poolsync/templates"
)

const secret = `{"auths":{"a":{"auth":"hunter2"}}}`

func cluster(t *testing.T, platformStatus, topology string) templates.Data {
	t.Helper()
	spec := &mcfgv1.ControllerConfigSpec{}
	if err := yaml.UnmarshalStrict(fmt.Appendf(nil, `
clusterDNSIP: 172.30.0.10
cloudProviderConfig: " indented\nline\n"
additionalTrustBundle: UEVNCg==
images: {infraImageKey: example.com/pause}
proxy: {httpProxy: "http://user:hunter2@[", noProxy: example.com}
network: {mtuMigration: {machine: {to: 9000}}}
infra: {status: {apiServerInternalURI: "https://[fd00::1]", controlPlaneTopology: %q, platformStatus: %s}}
`, topology, platformStatus), spec); err != nil {
		t.Fatal(err)
	}
	return templates.Data{ControllerConfigSpec: spec, Release: mco.DefaultRelease(), PullSecret: secret, TLSMinVersion: "VersionTLS12", TLSCipherSuites: []string{"A", "B"}}
}

func load(t *testing.T, files map[string]string) *templates.Tree {
	t.Helper()
	fsys := fstest.MapFS{}
	for name, text := range files {
		fsys[name] = &fstest.MapFile{Data: []byte(text)}
	}
	tree, err := templates.Load(fsys)
	if err != nil {
		t.Fatal(err)
	}
	return tree
}

func filesOf(t *testing.T, configs []templates.Config) map[string]string {
	t.Helper()
	files := map[string]string{}
	for _, config := range configs {
		for _, file := range config.Ignition.Storage.Files {
			decoded, err := dataurl.DecodeString(*file.Contents.Source)
			if err != nil {
				t.Fatal(err)
			}
			files[file.Path] = string(decoded.Data)
		}
	}
	return files
}

const probe = "worker/00-worker/_base/files/probe.yaml"

func TestFunctions(t *testing.T) {
	const (
		none    = "{type: None}"
		fails   = "fails"
		hosted  = "{type: Azure, azure: {cloudLoadBalancerConfig: {dnsType: ClusterHosted, clusterHosted: {apiLoadBalancerIPs: [10.0.0.1]}}}}"
		upi     = "{type: VSphere, vsphere: {}}"
		nutanix = "{type: Nutanix, nutanix: {apiServerInternalIPs: [a, b], ingressIPs: [c], dnsRecordsType: External, loadBalancer: {type: UserManaged}}}"
	)
	for _, c := range []struct{ platform, action, want string }{
		{none, `.Network.MTUMigration.Machine.To`, "9000"},
		{none, `.Images.absent`, "<no value>"},
		{none, `.Constants.APIServerURLFile`, "/etc/kubernetes/apiserver-url.env"},
		{none, `len .PullSecret`, fmt.Sprint(len(secret))},
		{none, `.AdditionalTrustBundle | toString | indent 1 | printf "%q"`, `" PEM\n "`},
		{none, `toString .CloudProviderCAData | len`, "0"},
		{none, `urlHost .Infra.Status.APIServerInternalURL`, "fd00::1"},
		{none, `urlPort .Infra.Status.APIServerInternalURL`, "443"},
		{none, `urlPort "ftp://a"`, fails},
		{none, `skip "Upper"`, fails},
		{none, `eq (platformType .) "None"`, "true"},
		{none, `isOpenShiftManagedDefaultLB .`, "true"},
		{none, `onPremPlatformIngressIPs .`, fails},
		{none, `cloudPlatformAPILoadBalancerIPs .`, fails},
		{"{type: AlibabaCloud}", `cloudProvider .`, "external"},
		{"{type: External}", `cloudProvider .`, ""},
		{"{type: External, external: {cloudControllerManager: {state: External}}}", `cloudProvider .`, "external"},
		{hosted, `index (cloudPlatformAPILoadBalancerIPs .) 0`, "10.0.0.1"},
		{hosted, `join (cloudPlatformAPILoadBalancerIPs .) ","`, fails},
		{"{type: VSphere}", `len (onPremPlatformAPIServerInternalIPs .)`, "0"},
		{"{type: VSphere}", `dnsRecordsType .`, "Internal"},
		{upi, `onPremPlatformIngressIP .`, "<no value>"},
		{upi, `not (onPremPlatformAPIServerInternalIP .)`, "true"},
		{upi, `isOpenShiftManagedDefaultLB .`, "false"},
		{upi, `dnsRecordsType .`, ""},
		{"{type: BareMetal}", `onPremPlatformAPIServerInternalIPs .`, fails},
		{"{type: BareMetal}", `isOpenShiftManagedDefaultLB .`, "false"},
		{"{type: OpenStack, openstack: {}}", `onPremPlatformIngressIP .`, fails},
		{"{type: OpenStack, openstack: {}}", `isOpenShiftManagedDefaultLB .`, "true"},
		{"{type: oVirt, ovirt: {dnsRecordsType: External}}", `print (onPremPlatformShortName .) (dnsRecordsType .)`, "ovirtInternal"},
		{nutanix, `join (onPremPlatformAPIServerInternalIPs $) ","`, "a,b"},
		{nutanix, `onPremPlatformIngressIP . | indent 0`, "c"},
		{nutanix, `isOpenShiftManagedDefaultLB .`, "false"},
		{nutanix, `eq (dnsRecordsType .) "External"`, "true"},
	} {
		tree := load(t, map[string]string{probe: "path: /probe\ncontents:\n  inline: '{{ " + c.action + " }}'\n"})
		got := fails
		if configs, err := tree.Render("worker", cluster(t, c.platform, "")); err == nil {
			got = filesOf(t, configs)["/probe"]
		}
		if got != c.want {
			t.Errorf("%s on %s gives %q, want %q", c.action, c.platform, got, c.want)
		}
	}
}

func TestErrorsNameTheTemplateAndQuoteNoSecret(t *testing.T) {
	for text, line := range map[string]int{
		"\n{{ if }}":                          2,
		"\n\n{{ .Absent }}":                   3,
		"{{ range .PullSecret }}{{ end }}":    1,
		"{{ urlHost .Proxy.HTTPProxy }}":      1,
		"{{ skip .PullSecret }}":              1,
		"{{ .PullSecret }}: value":            0,
		"mode: '{{ .PullSecret }}'":           0,
		"path: [{{ .PullSecret }}":            0,
		"path: !!int '{{ .PullSecret }}'":     0,
		"{{ if false }}path: /a{{ end }}\n\n": 0,
	} {
		_, err := load(t, map[string]string{probe: text}).Render("worker", cluster(t, "{type: None}", ""))
		var fault *templates.Error
		if !errors.As(err, &fault) || !strings.HasPrefix(probe, fault.Path) || fault.Line != line || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q gives %v", text, err)
		}
	}
}

func TestEveryFaultyTemplateIsReportedEvenIfReplaced(t *testing.T) {
	_, err := load(t, map[string]string{
		"common/_base/files/probe.yaml": "{{ .First }}", probe: "path: /a",
		"worker/01-worker/none/units/a.yaml": "{{ .Second }}", "worker/01-worker/aws/units/a.yaml": "{{ .Unreached }}",
	}).Render("infra", cluster(t, "{type: None}", ""))
	if text := fmt.Sprint(err); !strings.Contains(text, "First") || !strings.Contains(text, "Second") || strings.Contains(text, "Unreached") {
		t.Errorf("got %v", err)
	}
}

func TestLoadRefusesWhatIsNoTree(t *testing.T) {
	if _, err := templates.Load(fstest.MapFS{"docs/a.md": {}}); err == nil || !strings.Contains(err.Error(), "not a template tree") {
		t.Errorf("got %v", err)
	}
}

func TestSpecialModeBitsAreDropped(t *testing.T) {
	configs, err := load(t, map[string]string{probe: "Path: /a\nmode: 04755\n"}).Render("worker", cluster(t, "{type: None}", ""))
	if err != nil {
		t.Fatal(err)
	}
	if file := configs[0].Ignition.Storage.Files[0]; file.Path != "/a" || *file.Mode != 0o755 {
		t.Errorf("got %s with mode %o", file.Path, *file.Mode)
	}
}

func TestTheEmbeddedTreeRendersOnEveryPlatform(t *testing.T) {
	tree := templates.Embedded()
	for _, platform := range strings.Fields("AWS Azure BareMetal GCP OpenStack oVirt VSphere KubeVirt PowerVS None External Nutanix IBMCloud") {
		for _, topology := range []string{"HighlyAvailable", "HighlyAvailableArbiter", "SingleReplica", "DualReplica", "External"} {
			data := cluster(t, "{type: "+platform+"}", topology)
			roles := tree.Roles(data)
			if slices.Contains(roles, "arbiter") != (topology == "HighlyAvailableArbiter") || len(roles) < 2 {
				t.Fatalf("%s has the roles %v", topology, roles)
			}
			for _, role := range roles {
				configs, err := tree.Render(role, data)
				if err != nil {
					t.Fatalf("%s %s %s: %v", platform, topology, role, err)
				}
				checkBase(t, configs, role == "worker" && topology != "External")
			}
		}
	}
}

func checkBase(t *testing.T, configs []templates.Config, sizesItself bool) {
	t.Helper()
	for _, config := range configs {
		if report := validate.ValidateWithContext(*config.Ignition, nil); len(report.Entries) > 0 {
			t.Fatalf("%s: %s", config.Name, report)
		}
	}
	files := filesOf(t, configs)
	var kubelet kubeletv1beta1.KubeletConfiguration
	if err := yaml.UnmarshalStrict([]byte(files["/etc/kubernetes/kubelet.conf"]), &kubelet); err != nil ||
		kubelet.MaxPods != 250 || *kubelet.PodPidsLimit != 4096 || len(kubelet.TLSCipherSuites) != 2 || kubelet.ClusterDNS[0] != "172.30.0.10" {
		t.Fatalf("kubelet.conf (%v):\n%s", err, files["/etc/kubernetes/kubelet.conf"])
	}
	for _, path := range []string{"/etc/containers/storage.conf", "/etc/containers/registries.conf", "/etc/crio/crio.conf.d/00-default"} {
		var parsed map[string]any
		if err := toml.Unmarshal([]byte(files[path]), &parsed); err != nil || len(parsed) == 0 {
			t.Fatalf("%s (%v):\n%s", path, err, files[path])
		}
	}
	for path, want := range map[string]string{
		"/var/lib/kubelet/config.json": secret + "\n", "/etc/kubernetes/cloud.conf": " indented\nline\n", "/etc/mco/proxy.env": "\nNO_PROXY=example.com\n",
		"/etc/pki/ca-trust/source/anchors/openshift-config-user-ca-bundle.crt": "PEM\n", "/etc/kubernetes/apiserver-url.env": "HOST='fd00::1'\n",
		"/etc/node-sizing-enabled.env": fmt.Sprintf("NODE_SIZING_ENABLED=%t\n", sizesItself), "/etc/containers/policy.json": "docker-daemon",
	} {
		if !strings.Contains(files[path], want) {
			t.Fatalf("%s lacks %q:\n%s", path, want, files[path])
		}
	}
}
