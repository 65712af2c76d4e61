package diff_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/render"
	"github.com/poolsync/poolsync/render/diff"
	"github.com/poolsync/poolsync/render/rendertest"
)

type docs = []string

func worker(name, spec string) string { return rendertest.MachineConfig(name, "worker", spec) }

func mirrors(kind, field string) string {
	return rendertest.Object(kind, "site", "", field+": [{source: a.example.com/x, mirrors: [m.example.com/x]}]")
}

// lines gives one line for each change of the named pool.
func lines(pools []diff.PoolDifference, name string) []string {
	var all []string
	for _, pool := range pools {
		for _, c := range pool.Changes {
			if pool.Name == name {
				line := fmt.Sprintf("%s %s %s: %s; %s", c.Change, c.Kind, c.Path, c.Action, c.Source)
				if c.Pointless {
					line += "; pointless"
				}
				all = append(all, line)
			}
		}
	}
	return all
}

func TestWhatAChangeCostsAndWhoCausesIt(t *testing.T) {
	file := func(fields string) string {
		return worker("a", rendertest.Config("storage: {files: [{path: /etc/a, "+fields+"}]}"))
	}
	unit := func(name, fields string) string {
		return worker(name, rendertest.Config("systemd: {units: [{name: u.service, "+fields+"}]}"))
	}
	user := func(fields string) string { return worker("a", rendertest.Config("passwd: {users: [{"+fields+"}]}")) }
	links := worker("a", rendertest.Config("storage: {links: [{path: /etc/l, target: /etc/a}]}"))
	policy := rendertest.Object(decl.KindMachineConfiguration, "cluster", "",
		"nodeDisruptionPolicy: {files: [{path: /etc/a, actions: [{type: Restart, restart: {serviceName: a.service}}]}]}")
	apiServer := func(spec string) string { return rendertest.Object(decl.KindAPIServer, "cluster", "", spec) }
	const a, b = "MachineConfig/a (in.yaml:2)", "MachineConfig/b (in.yaml:4)"

	for name, test := range map[string]struct{ before, after, want docs }{
		"a new file": {nil, docs{rendertest.File("a", "/etc/a", "1")}, docs{"added file /etc/a: reboot; " + a}},
		"a removal":  {docs{rendertest.File("a", "/etc/a", "1")}, nil, docs{"removed file /etc/a: reboot; " + a}},
		"the policy of the new side": {
			docs{rendertest.File("a", "/etc/a", "1")}, docs{rendertest.File("a", "/etc/a", "2"), policy}, docs{"changed file /etc/a: restart; " + a},
		},
		"an override that goes is blamed, not what comes back": {
			docs{rendertest.File("a", "/etc/a", "1"), rendertest.File("b", "/etc/a", "2")}, docs{rendertest.File("a", "/etc/a", "1")}, docs{"changed file /etc/a: reboot; " + b},
		},
		"an edit of the loser": {
			docs{rendertest.File("a", "/etc/a", "1"), rendertest.File("b", "/etc/a", "2")}, docs{rendertest.File("a", "/etc/a", "3"), rendertest.File("b", "/etc/a", "2")}, nil,
		},
		"another encoding": {
			docs{file("contents: {source: 'data:,hi'}")}, docs{file("contents: {source: 'data:;base64,aGk='}")},
			docs{"changed file /etc/a: reboot; " + a + "; pointless"},
		},
		"another encoding and mode": {
			docs{file("contents: {source: 'data:,hi'}")}, docs{file("mode: 384, contents: {source: 'data:;base64,aGk='}")},
			docs{"changed file /etc/a: reboot; " + a},
		},
		"a new position is free": {
			docs{rendertest.File("a", "/etc/a", "1"), rendertest.File("b", "/etc/b", "2")}, docs{rendertest.File("c", "/etc/a", "1"), rendertest.File("b", "/etc/b", "2")}, nil,
		},
		"only the drop-in's owner is blamed": {
			docs{unit("a", "contents: '[Unit]'")}, docs{unit("a", "contents: '[Unit]'"), unit("b", "dropins: [{name: x.conf, contents: '[Unit]'}]")},
			docs{"changed unit u.service: reboot; " + b},
		},
		"kernel arguments": {
			docs{worker("a", "kernelArguments: [x=1, quiet]")}, docs{worker("a", "kernelArguments: [x=2, quiet]")},
			docs{"removed kernelArgument x=1: reboot; " + a, "added kernelArgument x=2: reboot; " + a},
		},
		"reordered arguments": {
			docs{worker("a", "kernelArguments: [p, q]")}, docs{worker("a", "kernelArguments: [q, p]")},
			docs{"changed kernelArgument : reboot; " + a + "; pointless"},
		},
		"an order that the kernel heeds": {
			docs{worker("a", "kernelArguments: [console=a, console=b]")}, docs{worker("a", "kernelArguments: [console=b, console=a]")},
			docs{"changed kernelArgument : reboot; " + a},
		},
		"kernel, image and extension": {
			nil, docs{worker("a", "kernelType: realtime, osImageURL: os.example.com/os:2, extensions: [usbguard]")},
			docs{"changed osImage osImageURL: reboot; " + a, "changed kernelType kernelType: reboot; " + a, "added extension usbguard: reboot; " + a},
		},
		"the extensions image alone is free": {
			nil, docs{worker("a", "baseOSExtensionsContainerImage: os.example.com/e:2")},
			docs{"changed extensionsImage baseOSExtensionsContainerImage: none; " + a},
		},
		"an SSH key": {nil, docs{user("name: core, sshAuthorizedKeys: [k]")}, docs{"added sshKey core: none; " + a}},
		"a password": {docs{user("name: core, passwordHash: p")}, docs{user("name: core, passwordHash: q")}, docs{"changed user core: none; " + a}},
		"a kubelet setting": {
			nil, docs{rendertest.Kubelet("k", "maxPods: 99")}, docs{"changed file /etc/kubernetes/kubelet.conf: reboot; KubeletConfig/k (in.yaml:2)"},
		},
		"a kubelet setting that comes back is its declaration's": {
			docs{rendertest.Kubelet("a", "maxPods: 99"), rendertest.Kubelet("b", "maxPods: 77"), apiServer("")},
			docs{rendertest.Kubelet("a", "maxPods: 99"), apiServer("audit: {profile: None}")},
			docs{"changed file /etc/kubernetes/kubelet.conf: reboot; KubeletConfig/a (in.yaml:2), KubeletConfig/b (in.yaml:4)"},
		},
		"a singleton that sets nothing of the difference is not blamed": {
			docs{rendertest.Kubelet("a", "maxPods: 99")}, docs{apiServer("audit: {profile: None}")},
			docs{"changed file /etc/kubernetes/kubelet.conf: reboot; KubeletConfig/a (in.yaml:2)"},
		},
		"a digest mirror": {
			nil, docs{mirrors(decl.KindImageDigestMirrorSet, "imageDigestMirrors")},
			docs{"changed file /etc/containers/registries.conf: reload; ImageDigestMirrorSet/site (in.yaml:2)"},
		},
		"a tag mirror": {
			nil, docs{mirrors(decl.KindImageTagMirrorSet, "imageTagMirrors")},
			docs{"changed file /etc/containers/registries.conf: drain; ImageTagMirrorSet/site (in.yaml:2)"},
		},
		"a mirror set that goes": {
			docs{mirrors(decl.KindImageDigestMirrorSet, "imageDigestMirrors")}, nil,
			docs{"changed file /etc/containers/registries.conf: drain; ImageDigestMirrorSet/site (in.yaml:2)"},
		},
		"FIPS":                 {nil, docs{worker("a", "fips: true")}, docs{"changed fips fips: refused; " + a}},
		"another user":         {nil, docs{user("name: admin, passwordHash: p")}, docs{"added user admin: refused; " + a}},
		"a link":               {nil, docs{links}, docs{"added section storage.links: refused; " + a}},
		"the last link may go": {docs{links}, nil, docs{"removed section storage.links: none; " + a}},
		"append": {
			nil, docs{file("contents: {source: 'data:,a'}, append: [{source: 'data:,b'}]")}, docs{"added file /etc/a: refused; " + a},
		},
		"a file where a unit is": {
			docs{unit("b", "contents: '[Unit]'")}, docs{rendertest.File("a", "/etc/systemd/system/u.service", "[Unit]"), unit("b", "contents: '[Unit]'")},
			docs{"added file /etc/systemd/system/u.service: refused; " + a},
		},
		"the force file":          {nil, docs{rendertest.File("a", "/run/machine-config-daemon-force", "")}, docs{"added file /run/machine-config-daemon-force: refused; " + a}},
		"a file without a source": {nil, docs{file("mode: 420")}, docs{"added file /etc/a: refused; " + a}},
	} {
		t.Run(name, func(t *testing.T) {
			before, after := rendertest.Render(t, nil, test.before...), rendertest.Render(t, nil, test.after...)
			pools := diff.Results(before, after)
			if d := cmp.Diff(test.want, lines(pools, "worker")); d != "" {
				t.Error(d)
			}
			// The agent has only the stored MachineConfigs, and must come to the same cost.
			bare := diff.Price(before.Pool("worker").Rendered, after.Pool("worker").Rendered, diff.DaemonOf(after))
			want := diff.None
			if len(pools) > 0 {
				want = pools[len(pools)-1].Action
			}
			if bare.Action != want || len(bare.Changes) != len(test.want) {
				t.Errorf("Price gives %+v, want %s", bare, want)
			}
		})
	}
}

func TestPoolsThatComeGoOrSelectOtherNodes(t *testing.T) {
	facts := render.DefaultFacts()
	facts.Nodes = map[string]int{"infra": 3}
	own := rendertest.MachineConfig("a", "infra", "kernelArguments: [quiet]")
	without, with := rendertest.Render(t, facts), rendertest.Render(t, facts, own, rendertest.Pool("infra", "infra"))
	const selector = "nodeSelector nodeSelector: reboot; MachineConfigPool/infra (in.yaml:4)"
	for name, test := range map[string]struct {
		before, after *render.Result
		nodes         *int
		want          docs
	}{
		"added":      {without, with, nil, docs{"added " + selector, "added kernelArgument quiet: reboot; MachineConfig/a (in.yaml:2)"}},
		"removed":    {with, without, new(3), docs{"removed kernelArgument quiet: reboot; MachineConfig/a (in.yaml:2)"}},
		"reselected": {with, rendertest.Render(t, facts, own, rendertest.Pool("infra", "edge")), nil, docs{"changed " + selector}},
	} {
		pools := diff.Results(test.before, test.after)
		if len(pools) != 1 || pools[0].Action != diff.Reboot || !cmp.Equal(pools[0].Nodes, test.nodes) {
			t.Errorf("%s: %+v", name, pools)
		}
		if d := cmp.Diff(test.want, lines(pools, "infra")); d != "" {
			t.Errorf("%s: %s", name, d)
		}
	}
}

func TestContentsAreDecodedOrWithheld(t *testing.T) {
	facts := render.DefaultFacts()
	facts.Objects = append(facts.Objects, rendertest.Live(t, rendertest.File("theirs", "/etc/theirs", "their text\n"))...)
	before := rendertest.Render(t, facts, rendertest.File("a", "/etc/a", "one\ntwo\n"), rendertest.File("b", "/etc/b", "\x00"))
	after := rendertest.Render(t, facts, rendertest.File("a", "/etc/a", "one\n2\n"), rendertest.File("b", "/etc/b", "\x00\x01"), rendertest.File("z", "/etc/theirs", "ours\n"))
	want := `changed /etc/a (reboot)
@@ -1,2 +1,2 @@
 one
-two
+2
changed /etc/b (reboot)
# binary: 1 → 2 bytes
changed /etc/theirs (reboot)
@@ -1 +1 @@
-withheld
+ours
`
	pool := diff.Results(before, after)[0]
	if d := cmp.Diff(want, pool.Text()); d != "" {
		t.Error(d)
	}
	if got := pool.Summary(); got != "/etc/a and 2 more" {
		t.Errorf("Summary() = %q", got)
	}
}

func TestDescribeShowsControllersFilesAndNoStranger(t *testing.T) {
	predicted := rendertest.Render(t, nil, rendertest.Kubelet("k", "maxPods: 99"))
	other := render.DefaultFacts()
	other.PullSecret = []byte(`{"auths":{"r.example.com":{"auth":"unknown-to-the-prediction"}}}`)
	actual := rendertest.Render(t, other, rendertest.Kubelet("k", "maxPods: 77"), rendertest.File("stranger", "/etc/stranger", "unknown text"),
		worker("arguments", "kernelArguments: [token=unknown]"))

	text := diff.Describe(predicted.Pool("worker").Rendered, actual.Pool("worker").Rendered, predicted)
	for _, want := range []string{"-maxPods: 99\n+maxPods: 77\n", "added /etc/stranger", "changed /var/lib/kubelet/config.json", "token=withheld"} {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%s", want, text)
		}
	}
	if strings.Contains(text, "unknown") {
		t.Errorf("it shows what the prediction cannot vouch for:\n%s", text)
	}
}
