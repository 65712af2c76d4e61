package reviewcmd

import (
	"bytes"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"

	"github.com/poolsync/poolsync/test/sandbox/gitserver"
	"github.com/poolsync/poolsync/test/tools"
)

// servers hold what the remote example refers to.
type servers struct {
	git              *gitserver.Server
	commit           string
	registry, charts *httptest.Server
	// asked counts the requests for charts over plain HTTP.
	asked atomic.Int64
}

func (s *servers) oci() string { return "oci://" + s.registry.Listener.Addr().String() + "/charts" }

// enterLayouts moves into a copy of the examples, in which the remote one names servers of the test's own.
func enterLayouts(t *testing.T) *servers {
	dir, packaged := t.TempDir(), t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("../../../../examples/layouts")); err != nil {
		t.Fatal(err)
	}
	program := tools.Find(t, "helm")
	t.Chdir(dir)
	t.Setenv("POOLSYNC_CACHE_DIR", t.TempDir())
	for _, variable := range targetVariables {
		t.Setenv(variable, "")
	}
	s := &servers{git: gitserver.New(t), registry: httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))}
	s.charts = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.asked.Add(1)
		http.FileServer(http.Dir(packaged)).ServeHTTP(w, r)
	}))
	t.Cleanup(s.registry.Close)
	t.Cleanup(s.charts.Close)
	for _, args := range [][]string{
		{"package", "helm/nodes", "-d", packaged}, {"repo", "index", packaged}, {"push", "--plain-http", packaged + "/nodes-1.0.0.tgz", s.oci()},
	} {
		command := exec.CommandContext(t.Context(), program, args...)
		command.Env = []string{"HOME=" + t.TempDir()}
		if output, err := command.CombinedOutput(); err != nil {
			t.Fatalf("helm %s: %v\n%s", args[0], err, output)
		}
	}
	chrony, _ := os.ReadFile("folders/time/chrony.yaml")
	writeFile(t, packaged+"/chrony.yaml", string(chrony))
	s.commit = s.git.Push(map[string]string{
		"time/chrony.yaml":          string(chrony),
		"app/kustomization.yaml":    "resources: [a.yaml]\nnamePrefix: a\n",
		"app/a.yaml":                "{apiVersion: v1, kind: Namespace, metadata: {name: a}}\n",
		"dense/kustomization.yaml":  "kind: Component\npatches: [{target: {kind: KubeletConfig}, patch: '[{op: add, path: /spec/logLevel, value: 2}]'}]\n",
		"delete/kustomization.yaml": "kind: Component\npatches: [{target: {kind: KubeletConfig}, patch: '{kind: A, metadata: {name: a}, $patch: delete}'}]\n",
		"escape/kustomization.yaml": "resources: [../../../../plain]\n",
		"onward/kustomization.yaml": "helmCharts: [{name: nodes, version: 1.0.0, repo: '" + s.charts.URL + "'}]\n",
	})
	replaceIn(t, remoteExample, "https://git.example.com/platform/bases.git", s.git.URL)
	replaceIn(t, remoteExample, "0123456789abcdef0123456789abcdef01234567", s.commit)
	replaceIn(t, remoteExample, "oci://registry.example.com/charts", s.oci())
	return s
}

const remoteExample = "remote/cluster/kustomization.yaml"

func wantExit(t *testing.T, code int, command string, mentions ...string) {
	t.Helper()
	var output bytes.Buffer
	got := poolsync(strings.NewReader(""), &output, &output, strings.Fields(command)...)
	for _, mention := range mentions {
		if !strings.Contains(output.String(), mention) {
			t.Errorf("poolsync %s does not say %q:\n%s", command, mention, &output)
		}
	}
	if got != code {
		t.Errorf("poolsync %s exits %d, want %d:\n%s", command, got, code, &output)
	}
}

func renderedNames(t *testing.T, dir string) []string {
	out := filepath.Join(t.TempDir(), "out")
	run(t, "render", dir, "--format", "manifests", "--out", out)
	var names []string
	files, _ := filepath.Glob(out + "/rendered/*")
	for _, file := range files {
		data, _ := os.ReadFile(file)
		names = append(names, string(regexp.MustCompile(`rendered-\w+-[0-9a-f]{32}`).Find(data)))
	}
	return names
}

func TestEachLayoutRendersAsItsPlainForm(t *testing.T) {
	enterLayouts(t)
	want := renderedNames(t, "plain")
	layouts, _ := filepath.Glob("*/cluster")
	if len(layouts) != 6 || len(want) != 2 || slices.Contains(want, "") {
		t.Fatalf("the layouts are %q, and the plain form renders to %q", layouts, want)
	}
	for _, inGit := range []bool{false, true} {
		if inGit {
			commitAll(t)
		}
		for _, dir := range layouts {
			if got := renderedNames(t, dir); !slices.Equal(got, want) {
				t.Errorf("%s renders to %q, want %q", dir, got, want)
			}
		}
	}
	wantExit(t, 0, "check --strict "+strings.Join(layouts, " "), "12 objects")
}

func TestWhatCanMoveMayYieldNoneOfOurObjects(t *testing.T) {
	s := enterLayouts(t)
	const dependent = "{apiVersion: v2, name: a, version: 1.0.0, dependencies: [{name: nodes, version: ^1, repository: 'URL'}]}"
	address := strings.NewReplacer("GIT", s.git.URL, "COMMIT", s.commit, "URL", s.charts.URL, "OCI", s.oci())
	for text, refusal := range map[string]string{
		"resources: ['GIT//time?ref=main']":                               "write ?ref=COMMIT",
		"resources: ['GIT//time']":                                        "write ?ref=COMMIT",
		"resources: ['GIT//onward?ref=main']":                             "write ?ref=COMMIT",
		"resources: [../plain, 'GIT//app?ref=main']":                      "",
		"resources: [../plain]\ncomponents: ['GIT//dense']":               "changes KubeletConfig/worker",
		"resources: ['GIT//time?ref=COMMIT']\ncomponents: ['GIT//dense']": "",
		"resources: [../plain]\ncomponents: ['GIT//delete']":              "deletes KubeletConfig/worker",
		"resources: ['GIT//escape?ref=COMMIT']":                           "out of the repository",
		"resources: ['GIT//missing?ref=COMMIT']":                          "does not exist",
		"resources: ['URL/chrony.yaml']":                                  "end the address in #sha256=",
		"helmCharts: [{name: nodes, repo: 'URL'}]":                        "write version: 1.0.0",
		"helmCharts: [{name: nodes, repo: 'OCI', version: 1.x}]":          "write version: 1.0.0",
		"helmCharts: [{name: nodes, repo: 'URL', version: 1.0.0}]":        "",
		"resources: [../dependent]":                                       "write version: 1.0.0",
		"resources: [../locked]":                                          "",
	} {
		writeFile(t, "dependent/Chart.yaml", address.Replace(dependent))
		writeFile(t, "locked/Chart.yaml", address.Replace(dependent))
		writeFile(t, "locked/Chart.lock", address.Replace("dependencies: [{name: nodes, version: 1.0.0, repository: 'URL'}]"))
		writeFile(t, "site/kustomization.yaml", address.Replace(text))
		wantExit(t, min(len(refusal), 1), "check site -o json", address.Replace(refusal))
	}
}

func TestPinsAreServedFromTheCacheWhileTheirServersAreDown(t *testing.T) {
	s := enterLayouts(t)
	wantExit(t, 0, "check remote/cluster", "2 objects")
	s.git.Close()
	s.registry.Close()
	wantExit(t, 0, "check remote/cluster", "2 objects")
	wantExit(t, 1, "check remote/cluster --cache-dir "+t.TempDir(), remoteExample+":4", remoteExample+":6", "unreachable")
}

func TestAPullRequestAsksOnlyKnownHosts(t *testing.T) {
	s := enterLayouts(t)
	commitAll(t)
	git(t, "update-ref", "refs/remotes/origin/main", "main")
	// Another cluster on the target branch uses the Git server.
	writeFile(t, "site/kustomization.yaml", "resources: ['"+s.git.URL+"//time?ref="+s.commit+"']")
	wantExit(t, 0, "plan site --against main", "chrony.conf")

	host, onward := s.charts.Listener.Addr().String(), "resources: ['"+s.git.URL+"//onward?ref="+s.commit+"']"
	writeFile(t, "site/kustomization.yaml", onward)
	wantExit(t, 1, "plan site --against main", "--allow-host "+host)
	t.Setenv("GITHUB_BASE_REF", "main")
	wantExit(t, 1, "check site", "--allow-host "+host)
	if asked := s.asked.Load(); asked > 0 {
		t.Errorf("the new host got %d requests", asked)
	}
	wantExit(t, 0, "plan site --against main --allow-host "+host, "chrony.conf")

	// Once that is merged, the host is one that the target leads to.
	git(t, "add", ".")
	git(t, "commit", "-q", "-m", "Add a site")
	writeFile(t, "other/kustomization.yaml", "helmCharts: [{name: nodes, version: 1.0.0, repo: '"+s.charts.URL+"'}]")
	wantExit(t, 0, "plan other --against main", "chrony.conf")
}

func TestOnlyKnownHostsAreAskedWhereNoCISystemIsRecognised(t *testing.T) {
	s := enterLayouts(t)
	host, chart := s.charts.Listener.Addr().String(), "helmCharts: [{name: nodes, version: 1.0.0, repo: '"+s.charts.URL+"'}]"
	wantRefused := func() {
		t.Helper()
		for _, command := range []string{"check site", "render site --out " + t.TempDir(), "explain worker /etc/chrony.conf site", "plan site --upgrade-to 4.23"} {
			wantExit(t, 1, command, "--allow-host "+host)
		}
	}
	writeFile(t, "site/kustomization.yaml", chart)
	git(t, "init", "-q", "-b", "main")
	git(t, "remote", "add", "origin", s.git.URL)
	wantRefused()

	// Neither a commit of its own nor a folder with the target's name makes a host known.
	writeFile(t, "site/kustomization.yaml", "resources: ['"+s.git.URL+"//time?ref="+s.commit+"']")
	commitAll(t)
	git(t, "update-ref", "refs/remotes/origin/main", "main")
	wantExit(t, 0, "check site")
	writeFile(t, "site/kustomization.yaml", chart)
	writeFile(t, "origin/main/site/kustomization.yaml", chart)
	git(t, "add", ".")
	git(t, "commit", "-q", "-m", "Use a chart")
	wantRefused()
	wantExit(t, 1, "plan site --against origin/main", "--allow-host "+host)
	if asked := s.asked.Load(); asked > 0 {
		t.Errorf("the new host got %d requests", asked)
	}
	wantExit(t, 0, "check site --allow-host "+host)

	git(t, "update-ref", "refs/remotes/origin/trunk", "main")
	git(t, "symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/trunk")
	wantExit(t, 0, "check site")
}

func TestAPlanSeesWhatBringsAPolicyToMoreClusters(t *testing.T) {
	const acm, command = "{apiVersion: policy.open-cluster-management.io/v1, ", "plan site --against main --max-action none"
	policy := func(name, object string) string {
		return acm + "kind: Policy, metadata: {name: " + name + ", namespace: sites}, spec: {policy-templates: [{objectDefinition: " + acm +
			"kind: ConfigurationPolicy, spec: {object-templates: [{complianceType: musthave, objectDefinition: " + object + "}]}}}]}}"
	}
	binding := func(namespace, subject, placement string) string {
		return acm + "kind: PlacementBinding, metadata: {name: to-" + placement + ", namespace: " + namespace + "}, subjects: [" + subject +
			"], placementRef: {kind: Placement, name: " + placement + "}}"
	}
	placement := func(name string) string {
		return "{apiVersion: cluster.open-cluster-management.io/v1beta1, kind: Placement, metadata: {name: " + name + "}}"
	}
	const budget = "{apiVersion: machineconfiguration.openshift.io/v1, kind: MachineConfigPool, metadata: {name: worker}, spec: {maxUnavailable: 2}}"
	const proxy = "{apiVersion: config.openshift.io/v1, kind: Proxy, metadata: {name: cluster}, spec: {}}"
	enterLayouts(t)
	writeFile(t, "site/policies.yaml", strings.Join([]string{
		policy("pools", budget), policy("proxy", proxy), binding("sites", "{kind: Policy, name: pools}", "east"),
		acm + "kind: PolicySet, metadata: {name: all, namespace: sites}, spec: {policies: [pools]}}",
	}, "\n---\n"))
	commitAll(t)
	for _, test := range []struct {
		added   string
		code    int
		mention string
	}{
		{binding("sites", "{kind: Policy, name: pools}", "west"), 1, "placed otherwise"},
		{binding("sites", "{kind: PolicySet, name: all}", "west"), 1, "placed otherwise"},
		{binding("sites", "{kind: Policy, name: proxy}", "west"), 1, "Proxy/cluster"},
		{placement("east"), 1, "placed otherwise"},
		{placement("west"), 0, ""},
		{binding("sites", "{kind: Policy, name: quotas}", "west"), 0, ""},
		{binding("shops", "{kind: Policy, name: pools}", "west"), 0, ""},
	} {
		writeFile(t, "site/added.yaml", test.added)
		wantExit(t, test.code, command, test.mention)
	}
}

func TestAPlanPricesWhatAPolicyHolds(t *testing.T) {
	enterLayouts(t)
	commitAll(t)
	const policy, command = "acm-policy/cluster/policy.yaml", "plan acm-policy/cluster --against main --max-action none"
	edited := func(old, replacement string, code int, mentions ...string) {
		t.Helper()
		replaceIn(t, policy, old, replacement)
		wantExit(t, code, command, mentions...)
		git(t, "checkout", "-q", policy)
	}
	edited("ntp.east", "ntp.west", 1, "+server ntp.west", "needs a reboot")
	edited("namespace: sites", "namespace: edge", 0)
	edited("enforce", "inform", 1, "enforced or placed otherwise")
	edited("maxPods: 400", `maxPods: '{{hub fromConfigMap "" "site" "pods" | toInt hub}}'`, 1, "its cost is not known", "template")

	replaceIn(t, policy, "disabled: false", "disabled: true")
	writeFile(t, "acm-policy/cluster/pool.yaml", "{apiVersion: machineconfiguration.openshift.io/v1, kind: MachineConfigPool, metadata: {name: worker}, spec: {maxUnavailable: 2}}")
	git(t, "add", ".")
	git(t, "commit", "-q", "-m", "Disable")
	edited("ntp.east", "ntp.west", 0)
}
