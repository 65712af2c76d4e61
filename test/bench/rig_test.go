package bench

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/poolsync/poolsync/test/faultproxy"
	"github.com/poolsync/poolsync/test/sandbox"
	"github.com/poolsync/poolsync/test/sandbox/gitserver"
)

const secret = "bench"

// rig is an agent on a sandbox, behind a proxy that counts its requests.
// It runs in direct mode unless the sandbox has the stock stand-in.
type rig struct {
	*sandbox.Sandbox
	b        *testing.B
	ctx      context.Context
	git      *gitserver.Server
	proxy    *faultproxy.Proxy
	cacheDir string
	address  string
	version  int
}

func newRig(b *testing.B, options sandbox.Options) *rig {
	if *program == "" {
		b.Skip("run \"make bench\"")
	}
	options.Installed, options.NoFolders, options.Private = true, true, true
	s := sandbox.New(b, options)
	ctx, cancel := context.WithTimeout(b.Context(), 30*time.Minute)
	b.Cleanup(cancel)
	return &rig{Sandbox: s, b: b, ctx: ctx, git: s.Git, proxy: faultproxy.New(b, s.Config, s.Git.URL), cacheDir: b.TempDir()}
}

// start runs an agent, and returns once it has synced and all nodes are done.
func (r *rig) start(flags ...string) (stop func()) {
	logPath := filepath.Join(r.b.TempDir(), "log")
	log, err := os.Create(logPath)
	r.must(err)
	ctx, cancel := context.WithCancel(r.ctx)
	command := exec.CommandContext(ctx, *program, append([]string{
		"run", "--kubeconfig", r.proxy.Kubeconfig, "--repo", r.git.URL, "--cache-dir", r.cacheDir, "--listen", "127.0.0.1:0", "--log-format", "json", "--adopt",
	}, flags...)...)
	command.Env, command.Stderr = []string{"POOLSYNC_WEBHOOK_SECRET=" + secret}, log
	r.must(command.Start())
	stop = func() {
		cancel()
		_ = command.Wait()
		_ = log.Close()
	}
	r.b.Cleanup(stop)
	r.await("the agent listens", func() bool {
		text, _ := os.ReadFile(logPath)
		match := regexp.MustCompile(`"address":"([^"]+)"`).FindSubmatch(text)
		if match != nil {
			r.address = "http://" + string(match[1])
		}
		return match != nil
	})
	r.await("the first sync", func() bool { return r.metric("poolsync_sync_last_success_timestamp_seconds") > 0 })
	r.must(r.Daemon.WaitDone(r.ctx))
	r.awaitQuiet()
	return stop
}

func (r *rig) must(err error) {
	r.b.Helper()
	if err != nil {
		r.b.Fatal(err)
	}
}

func (r *rig) await(what string, holds func() bool) {
	r.b.Helper()
	for wait := time.Millisecond; !holds(); wait = min(wait+time.Millisecond, 50*time.Millisecond) {
		if r.ctx.Err() != nil {
			r.b.Fatalf("timed out waiting for %s", what)
		}
		time.Sleep(wait)
	}
}

// awaitQuiet waits until the agent has sent nothing for a while.
func (r *rig) awaitQuiet() {
	for before := -1; before != len(r.proxy.Requests()); time.Sleep(1500 * time.Millisecond) {
		before = len(r.proxy.Requests())
	}
}

func (r *rig) send(method, route, body string) string {
	request, err := http.NewRequestWithContext(r.ctx, method, r.address+route, strings.NewReader(body))
	r.must(err)
	request.Header = http.Header{"X-Gitlab-Event": {"Push Hook"}, "X-Gitlab-Token": {secret}, "Accept-Encoding": {"identity"}}
	response, err := http.DefaultClient.Do(request)
	r.must(err)
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	r.must(err)
	return string(text)
}

// webhook gives the time just before it was sent.
func (r *rig) webhook() time.Time {
	sent := time.Now()
	r.send(http.MethodPost, "/webhook", `{"ref":"refs/heads/main"}`)
	return sent
}

// metric adds up the agent's series of that name.
func (r *rig) metric(name string) (sum float64) {
	for line := range strings.Lines(r.send(http.MethodGet, "/metrics", "")) {
		if strings.HasPrefix(line, name+" ") || strings.HasPrefix(line, name+"{") {
			value, err := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndex(line, " "):]), 64)
			r.must(err)
			sum += value
		}
	}
	return sum
}

// timeSync sends a webhook, and gives the time until the series counts one more.
func (r *rig) timeSync(series string) time.Duration {
	before := r.metric(series)
	sent := r.webhook()
	r.await("a sync", func() bool { return r.metric(series) > before })
	return time.Since(sent)
}

// change commits a new content for a file on every worker, which costs a reboot.
func (r *rig) change(path string) {
	r.version++
	r.git.Push(map[string]string{path: machineConfig(r.version)})
}

// roll commits a change, and waits until the given number of nodes run it.
func (r *rig) roll(nodes int) (sent time.Time) {
	r.Daemon.ResetRecords()
	r.proxy.ClearLog()
	r.change("time.yaml")
	sent = r.webhook()
	for len(r.Daemon.Reached()) < nodes && r.ctx.Err() == nil {
		time.Sleep(time.Duration(nodes) * 200 * time.Microsecond)
	}
	r.must(r.ctx.Err())
	return sent
}

func machineConfig(version int) string {
	return fmt.Sprintf(`{apiVersion: machineconfiguration.openshift.io/v1, kind: MachineConfig,
 metadata: {name: 50-time, labels: {machineconfiguration.openshift.io/role: worker}},
 spec: {config: {ignition: {version: 3.5.0}, storage: {files: [{path: /etc/chrony.conf, contents: {source: "data:,server%%20ntp%d.example.com"}}]}}}}
`, version)
}

func pool(name, maxUnavailable string) string {
	selectors := ""
	if name != "worker" {
		selectors = fmt.Sprintf(`, nodeSelector: {matchLabels: {node-role.kubernetes.io/%[1]s: ""}},
 machineConfigSelector: {matchExpressions: [{key: machineconfiguration.openshift.io/role, operator: In, values: [worker, %[1]s]}]}`, name)
	}
	return fmt.Sprintf("{apiVersion: machineconfiguration.openshift.io/v1, kind: MachineConfigPool, metadata: {name: %s}, spec: {maxUnavailable: %s%s}}\n",
		name, maxUnavailable, selectors)
}
