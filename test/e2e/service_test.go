package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/poolsync/poolsync/agent/status"
	"github.com/poolsync/poolsync/test/faultproxy"
	"github.com/poolsync/poolsync/test/sandbox"
	"github.com/poolsync/poolsync/test/sandbox/daemon"
)

func TestTheAgentSyncsOnItsScheduleAndIsQuietBetween(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(t *testing.T, mode string) {
		w := managed(t, mode, workers(2), timeServer("a.example.com"))
		agent := w.run("--schedule", "@every 1s")
		fetches := w.Git.Fetches()
		w.eventually("it has looked three times", func() bool { return w.Git.Fetches() >= fetches+6 })
		w.wantNoWrites()
		for _, route := range []string{"/healthz", "/readyz"} {
			code, _ := w.request(http.MethodGet, agent.url(route), nil, "")
			want(w, route, code, http.StatusOK)
		}

		w.awaitDone(w.Git.Push(timeServer("b.example.com")))
		w.wantRebootsEach(1)
		w.awaitMetric(agent, `poolsync_commit_to_nodes_seconds_count{pool="worker"} 1`)
		w.sync().exits(1, "holds the Lease")
		agent.signal(syscall.SIGTERM)
		agent.exits(0)
	})
}

func TestAWebhookWithoutTheRightSignatureCausesNoFetch(t *testing.T) {
	t.Parallel()
	w := managed(t, direct, sandbox.Options{}, nil)
	agent := w.run()
	w.awaitMetric(agent, `poolsync_sync_last_result{result="unchanged"} 1`)
	w.proxy.ClearLog()
	wrong := strings.Repeat("0", 64)
	for forge, test := range map[string]struct {
		header           http.Header
		signature, value string
	}{
		"GitHub":           {http.Header{"X-Github-Event": {"push"}}, "X-Hub-Signature-256", "sha256=" + wrong},
		"GitLab":           {http.Header{"X-Gitlab-Event": {"Push Hook"}}, "X-Gitlab-Token", "wrong"},
		"Gitea":            {http.Header{"X-Gitea-Event": {"push"}}, "X-Gitea-Signature", wrong},
		"Forgejo":          {http.Header{"X-Forgejo-Event": {"push"}}, "X-Forgejo-Signature", wrong},
		"Bitbucket Cloud":  {http.Header{"X-Event-Key": {"repo:push"}, "X-Hook-Uuid": {"1"}}, "X-Hub-Signature", "sha256=" + wrong},
		"Bitbucket Server": {http.Header{"X-Event-Key": {"repo:refs_changed"}, "X-Request-Id": {"1"}}, "X-Hub-Signature", "sha256=" + wrong},
		"Azure DevOps":     {http.Header{"X-Vss-Activityid": {"1"}}, "Authorization", "Basic dXNlcjp3cm9uZw=="},
		"generic":          {http.Header{}, "X-Hub-Signature-256", "sha256=" + wrong},
	} {
		code, _ := w.request(http.MethodPost, agent.url("/webhook"), test.header, `{"ref":"refs/heads/main"}`)
		want(w, forge+" unsigned", code, http.StatusUnauthorized)
		test.header.Set(test.signature, test.value)
		code, _ = w.request(http.MethodPost, agent.url("/webhook"), test.header, `{"ref":"refs/heads/main"}`)
		want(w, forge+" signed wrongly", code, http.StatusUnauthorized)
	}
	w.awaitMetric(agent, `result="unauthorized"`)
	// The look at the rendered branch that ends the first fetch may still have been on its way.
	if asked := len(w.proxy.Requests(faultproxy.Verb("refs"))); asked > 1 {
		t.Errorf("the remote was asked %d times", asked)
	}
	commit := w.Git.Push(timeServer("a.example.com"))
	want(w, "the commit is applied unasked", w.status().Commit == commit, false)
	w.notify(agent)
	w.awaitDone(commit)

	agent.kill()
	off := w.start(append([]string{"run", "--listen", "127.0.0.1:0", "--log-format", "json"}, w.agentFlags()...)...)
	code, _ := w.request(http.MethodPost, off.url("/webhook"), nil, "{}")
	want(w, "the route without a secret", code, http.StatusNotFound)
}

func TestKillingTheLeaderLosesNothing(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(t *testing.T, mode string) {
		options := workers(6)
		options.Pods = true
		w := managed(t, mode, options, timeServer("a.example.com"))
		// As pods, neither can tell that the other has died, so the Lease has to run out.
		leader := w.run("POD_NAME=first", "--lease-duration", "6s")
		leader.says(`"leading"`)
		standby := w.run("POD_NAME=second", "--lease-duration", "6s")
		standby.says("standing by")
		code, _ := w.request(http.MethodGet, standby.url("/readyz"), nil, "")
		want(w, "the standby's readiness", code, http.StatusOK)

		release := w.Daemon.Hang(daemon.When{Node: "worker-1"})
		commit := w.Git.Push(timeServer("b.example.com"))
		w.notify(standby)
		w.eventually("the rollout is under way", func() bool { return len(w.Daemon.Sent("worker-1")) > 0 })
		leader.kill()
		release()
		w.awaitDone(commit)
		w.wantRebootsEach(1)
		want(w, "most down at once", w.Daemon.MaxUnavailable("worker"), 1)
		w.eventually("the history is whole", func() bool {
			return strings.Count(w.admin("history").exits(0).stdout.String(), commit[:8]) == 6
		})
	})
}

func TestACleanStopHandsOverAtOnce(t *testing.T) {
	t.Parallel()
	w := managed(t, direct, sandbox.Options{}, nil)
	// The Lease outlasts the test, so only handing it back can make the standby lead.
	leader := w.run("POD_NAME=first", "--lease-duration", "1h")
	leader.says(`"leading"`)
	standby := w.run("POD_NAME=second", "--lease-duration", "1h")
	standby.says("standing by")
	leader.signal(syscall.SIGTERM)
	leader.exits(0)
	standby.says(`"leading"`)
	want(w, "the leader", w.status().Agent, "second")
}

func TestChatHearsOfARollout(t *testing.T) {
	t.Parallel()
	var mutex sync.Mutex
	var heard string
	chat := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		mutex.Lock()
		defer mutex.Unlock()
		heard += string(body) + "\n"
	}))
	defer chat.Close()
	w := managed(t, direct, workers(1), timeServer("a.example.com"))
	messages := func(code int) string {
		w.sync("--wait", "POOLSYNC_NOTIFY_URL="+chat.URL, "--cluster-name", "east").exits(code)
		mutex.Lock()
		defer mutex.Unlock()
		defer func() { heard = "" }()
		return heard
	}

	w.Git.Push(with(timeServer("b.example.com"), partialPool("worker", "", "approval", "always")))
	w.wantIn("the chat", messages(0), `{"text":`, "poolsync/east", "poolsync approve worker")
	w.admin("approve", "worker", w.poolStatus("worker").Target).exits(0)
	want(w, "messages of a start and an end", strings.Count(messages(0), "\n"), 2)
	want(w, "messages with nothing to do", messages(0), "")
	w.Daemon.Fail(daemon.When{})
	w.Git.Push(with(timeServer("c.example.com"), partialPool("worker", "")))
	w.wantIn("the chat", messages(1), "worker-0")
}

func TestTwentyAgentsRecordOnOneBranchAtOnce(t *testing.T) {
	t.Parallel()
	// Twenty clusters would need twenty API servers. Twenty agents that only observe
	// can share one, if each has a namespace.
	w := emptyWorld(t, sandbox.Options{Stock: true})
	paths := files{}
	for i := range 20 {
		paths[fmt.Sprintf("clusters/%d/README.md", i)] = "A cluster.\n"
	}
	w.Git.Push(paths)
	var agents []*process
	for i := range 20 {
		agents = append(agents, w.sync("--mode", observe, "--path", fmt.Sprint("clusters/", i), "--namespace", fmt.Sprint("agent-", i)))
	}
	for i, agent := range agents {
		agent.exits(0)
		want(w, fmt.Sprint("cluster ", i, " is recorded"), w.Git.Files("rendered")[fmt.Sprintf("clusters/%d/poolsync.yaml", i)] != "", true)
	}
	want(w, "rendered commits", w.renderedCommits(), 20)
}

func TestStatusWatchFollowsARollout(t *testing.T) {
	t.Parallel()
	w := managed(t, direct, workers(2), timeServer("a.example.com"))
	watch := w.admin("status", "--watch")
	watch.says("2/2")
	release := w.Daemon.Hang(daemon.When{Node: "worker-1"})
	w.Git.Push(timeServer("b.example.com"))
	w.run()
	watch.says("worker: 1/2 updated, rolling")
	want(w, "there is an estimate", poolIn(w.awaitStatus("it rolls", func(*status.Status) bool { return true }), "worker").EstimateSeconds > 0, true)
	release()
	watch.says("worker: 2/2 updated, done")
	watch.signal(syscall.SIGINT)
	watch.exits(0)
}
