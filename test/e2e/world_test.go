package e2e

import (
	"bytes"
	"context"
	"encoding/base64"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/vincent-petithory/dataurl"

	"github.com/poolsync/poolsync/agent"
	"github.com/poolsync/poolsync/agent/install"
	"github.com/poolsync/poolsync/agent/state"
	"github.com/poolsync/poolsync/test/faultproxy"
	"github.com/poolsync/poolsync/test/sandbox"
	"github.com/poolsync/poolsync/test/sandbox/daemon"
	"github.com/poolsync/poolsync/test/tools"
)

const (
	direct    = "direct"
	alongside = "alongside"
	guard     = "guard"
	observe   = "observe"
	// settle is many times the delay of the stock stand-in, as the default is of the real controller's.
	settle = "700ms"
	// errorGrace is many times the stand-in daemon's pause before it tries again.
	errorGrace    = "1s"
	webhookSecret = "a-webhook-secret"
)

// world is a sandbox whose helpers fail the test.
type world struct {
	*sandbox.Sandbox
	t    *testing.T
	ctx  context.Context
	mode string
	// proxy stands between the agent and both servers, and logs in as the agent's service account.
	proxy   *faultproxy.Proxy
	workDir string
	// agent is the one that was started last.
	agent *process
}

func inBothModes(t *testing.T, test func(t *testing.T, mode string)) {
	for _, mode := range []string{direct, alongside} {
		t.Run(mode, func(t *testing.T) { test(t, mode) })
	}
}

func workers(count int) sandbox.Options {
	return sandbox.Options{Nodes: map[string]int{"worker": count}}
}

// newWorld gives an installed cluster that poolsync has not synced yet.
func newWorld(t *testing.T, mode string, options sandbox.Options) *world {
	t.Helper()
	options.Installed, options.Stock = true, mode != direct
	w := emptyWorld(t, options)
	w.mode = mode
	objects, err := install.Objects(install.Options{Namespace: agent.DefaultNamespace, Mode: state.Mode(mode), Image: "poolsync", NoMonitoring: true})
	w.must(err)
	manifests, err := install.YAML(objects)
	w.must(err)
	for _, namespace := range []string{"openshift-config", "openshift-machine-config-operator"} {
		w.apply("admin", "{apiVersion: v1, kind: Namespace, metadata: {name: "+namespace+"}}")
	}
	w.apply("admin", string(manifests))
	w.newProxy()
	// The API server learns of new roles a moment after it has stored them.
	w.eventually("the roles take effect", w.rolesInEffect)
	w.must(w.AwaitAdmission(w.ctx))
	return w
}

// emptyWorld gives the sandbox as it is, for an administrator.
func emptyWorld(t *testing.T, options sandbox.Options) *world {
	t.Helper()
	s := sandbox.New(t, options)
	// The build must not count against the limit.
	program.Path(t)
	limit := 2 * time.Minute
	if tools.RaceDetector {
		limit *= 3
	}
	ctx, cancel := context.WithTimeout(t.Context(), limit)
	t.Cleanup(cancel)
	w := &world{Sandbox: s, t: t, ctx: ctx, mode: direct, proxy: faultproxy.New(t, s.Config, s.Git.URL)}
	t.Cleanup(w.checkPromises)
	return w
}

// newProxy gives the next agent a connection of its own.
func (w *world) newProxy() *faultproxy.Proxy {
	config, err := w.ConfigFor(w.ctx, agent.DefaultNamespace, install.Name)
	w.must(err)
	w.proxy = faultproxy.New(w.t, config, w.Git.URL)
	return w.proxy
}

// managed gives a cluster whose nodes run a first commit, with all records reset.
func managed(t *testing.T, mode string, options sandbox.Options, files map[string]string) *world {
	t.Helper()
	w := newWorld(t, mode, options)
	first := map[string]string{"README.md": "Nodes.\n"}
	maps.Copy(first, files)
	w.Git.Push(first)
	w.sync("--adopt", "--wait").exits(0)
	w.must(w.Daemon.WaitDone(w.ctx))
	w.quiesce()
	w.Daemon.ResetRecords()
	w.proxy.ClearLog()
	w.requireRecordedFirst()
	return w
}

// requireRecordedFirst fails the test when a node is sent to a config that the rendered branch has never held.
func (w *world) requireRecordedFirst() {
	w.Daemon.OnSent(func(move daemon.Move) {
		if !slices.ContainsFunc(w.Git.History("rendered"), func(blob []byte) bool { return bytes.Contains(blob, []byte(move.Config)) }) {
			w.t.Errorf("node %s was sent to %s, which is not on the rendered branch", move.Node, move.Config)
		}
	})
	w.t.Cleanup(func() { w.Daemon.OnSent(nil) })
}

// checkPromises holds every test to the rules that never depend on its story.
func (w *world) checkPromises() {
	if w.Daemon != nil {
		if undrained := w.Daemon.Undrained(); len(undrained) > 0 {
			w.t.Errorf("rebooted without a drain: %v", undrained)
		}
	}
	for _, blob := range w.Git.History("rendered") {
		w.wantNoSecret("the rendered branch", blob)
	}
	for _, request := range w.proxy.Requests(faultproxy.To("events", "configmaps")) {
		w.wantNoSecret(request.String(), request.Body)
	}
}

// wantNoSecret looks for the pull secret in plain, percent-encoded, and in base64 at each alignment.
func (w *world) wantNoSecret(where string, text []byte) {
	for _, secret := range []string{sandbox.PullSecretAuth, sandbox.PullSecretPassword} {
		forms := []string{secret, dataurl.EscapeString(secret)}
		for skip := range 3 {
			whole := secret[skip:]
			forms = append(forms, base64.StdEncoding.EncodeToString([]byte(whole[:len(whole)/3*3])))
		}
		if slices.ContainsFunc(forms, func(form string) bool { return bytes.Contains(text, []byte(form)) }) {
			w.t.Errorf("the pull secret is in %s", where)
		}
	}
}

func (w *world) agentFlags() []string {
	flags := []string{"--kubeconfig", w.proxy.Kubeconfig, "--repo", w.proxy.GitURL, "--settle", settle, "--error-grace", errorGrace}
	if w.mode == guard || w.mode == observe {
		flags = append(flags, "--mode", w.mode, "--quiet-period", settle)
	}
	return flags
}

func (w *world) sync(args ...string) *process {
	w.t.Helper()
	return w.start(slices.Concat([]string{"sync"}, w.agentFlags(), args)...)
}

// run starts an agent that only a webhook or a change in the cluster wakes.
func (w *world) run(args ...string) *process {
	w.t.Helper()
	flags := []string{"run", "--schedule", "@every 1h", "--listen", "127.0.0.1:0", "--log-format", "json", "POOLSYNC_WEBHOOK_SECRET=" + webhookSecret}
	w.agent = w.start(slices.Concat(flags, w.agentFlags(), args)...)
	return w.agent
}

// admin runs a command as a person with an administrator's kubeconfig.
func (w *world) admin(args ...string) *process {
	w.t.Helper()
	return w.start(append(args, "--kubeconfig", w.Kubeconfig)...)
}

// notify sends the agent a webhook as GitLab would.
func (w *world) notify(p *process) {
	w.t.Helper()
	header := http.Header{"X-Gitlab-Event": {"Push Hook"}, "X-Gitlab-Token": {webhookSecret}}
	if code, _ := w.request(http.MethodPost, p.url("/webhook"), header, `{"ref":"refs/heads/main"}`); code != http.StatusAccepted {
		w.t.Fatalf("the webhook was answered with %d", code)
	}
}

func (w *world) request(method, url string, header http.Header, body string) (int, string) {
	w.t.Helper()
	request, err := http.NewRequestWithContext(w.ctx, method, url, strings.NewReader(body))
	w.must(err)
	maps.Copy(request.Header, header)
	response, err := http.DefaultClient.Do(request)
	w.must(err)
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	w.must(err)
	return response.StatusCode, string(text)
}

func (w *world) awaitMetric(p *process, line string) {
	w.t.Helper()
	w.eventually("the metrics hold "+line, func() bool {
		_, text := w.request(http.MethodGet, p.url("/metrics"), nil, "")
		w.wantNoSecret("the metrics", []byte(text))
		return strings.Contains(text, line)
	})
}

// quiesce lets the stand-ins act on all that has happened, so that a test may say what did not.
func (w *world) quiesce() {
	w.t.Helper()
	if w.Stock != nil {
		w.must(w.Stock.WaitIdle(w.ctx))
	}
	w.must(w.Daemon.CatchUp(w.ctx))
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) eventually(what string, holds func() bool) {
	w.t.Helper()
	for !holds() {
		if w.ctx.Err() != nil {
			w.t.Fatalf("timed out waiting until %s", what)
		}
		time.Sleep(20 * time.Millisecond)
	}
}
