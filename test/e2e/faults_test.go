package e2e

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/poolsync/poolsync/agent"
	"github.com/poolsync/poolsync/test/faultproxy"
	"github.com/poolsync/poolsync/test/sandbox/daemon"
)

// faulted is a cluster with a commit waiting, whose rollout a test disturbs.
func faulted(t *testing.T, mode string, private bool) (w *world, commit string) {
	options := workers(4)
	options.Pods, options.Private = true, private
	w = managed(t, mode, options, fourKinds(1))
	return w, w.Git.Push(fourKinds(2))
}

func (w *world) wantCleanRollout(commit string) {
	w.t.Helper()
	w.awaitDone(commit)
	w.wantRebootsEach(1)
	want(w, "most down at once", w.Daemon.MaxUnavailable("worker"), 1)
	want(w, "rendered commits", w.renderedCommits(), 2)
	w.wantFile("worker", "/etc/kubernetes/kubelet.conf", "maxPods: 302")
}

func TestWritesThatFailAreRiddenOut(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]faultproxy.Fault{
		"conflicts":    faultproxy.Answer(http.StatusConflict),
		"throttling":   faultproxy.Answer(http.StatusTooManyRequests),
		"server fault": faultproxy.Answer(http.StatusInternalServerError),
		"lost replies": faultproxy.LoseReply,
	} {
		t.Run(name, func(t *testing.T) {
			inBothModes(t, func(t *testing.T, mode string) {
				w, commit := faulted(t, mode, false)
				// The first write to each kind of object fails, and then every third to a node.
				seen := map[string]bool{}
				w.proxy.On(faultproxy.And(faultproxy.Writes, func(request faultproxy.Request) bool {
					first := !seen[request.Resource]
					seen[request.Resource] = true
					return first
				}), fault)
				w.proxy.On(faultproxy.Every(3, faultproxy.And(faultproxy.Writes, faultproxy.To("nodes"))), fault)
				w.run()
				w.wantCleanRollout(commit)
			})
		})
	}
}

// midway runs an agent until the second node is under way, calls disturb, and lets the node go on.
func (w *world) midway(disturb func(*process), flags ...string) {
	w.t.Helper()
	release := w.Daemon.Hang(daemon.When{Node: "worker-1"})
	agent := w.run(flags...)
	w.eventually("the rollout is under way", func() bool { return len(w.Daemon.Sent("worker-1")) > 0 })
	disturb(agent)
	release()
}

func TestExpiredWatchesAreRiddenOut(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(t *testing.T, mode string) {
		w, commit := faulted(t, mode, false)
		w.midway(func(*process) { w.proxy.ExpireWatches() })
		w.wantCleanRollout(commit)
	})
}

func TestARestartOfTheAPIServerIsRiddenOut(t *testing.T) {
	t.Parallel()
	w, commit := faulted(t, direct, true)
	w.midway(func(*process) { w.must(w.RestartAPIServer(w.ctx)) })
	w.wantCleanRollout(commit)
}

func TestARolloutGoesOnWhileGitHangs(t *testing.T) {
	t.Parallel()
	w, commit := faulted(t, direct, false)
	var mend func()
	w.midway(func(agent *process) {
		mend = w.proxy.On(faultproxy.To(faultproxy.Git), faultproxy.Hang)
		w.notify(agent)
		w.awaitProblem("source-unavailable")
	}, "--git-timeout", "3s")
	w.wantCleanRollout(commit)

	// No webhook comes: the fetch is tried again by itself.
	next := w.Git.Push(fourKinds(3))
	mend()
	w.awaitDone(next)
	want(w, "a problem is left", w.status().Problem != nil, false)
}

func TestADamagedCacheIsReplaced(t *testing.T) {
	t.Parallel()
	w, commit := faulted(t, direct, false)
	cache := t.TempDir()
	w.sync("--cache-dir", cache, "--dry-run").exits(0)
	damaged := 0
	for name, contents := range readTree(w, cache) {
		if len(contents) > 100 {
			w.must(os.Chmod(filepath.Join(cache, name), 0o600)) // Git's objects are read-only
			w.must(os.WriteFile(filepath.Join(cache, name), []byte(contents[:len(contents)/2]+"damage"), 0o600))
			damaged++
		}
	}
	want(w, "there was a cache to damage", damaged > 0, true)
	w.sync("--cache-dir", cache, "--wait").exits(0)
	w.wantCleanRollout(commit)
}

func TestALeaderFrozenPastItsLeaseWritesNothing(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(t *testing.T, mode string) {
		w, commit := faulted(t, mode, false)
		var frozen *process
		w.midway(func(agent *process) {
			frozen = agent
			// No Lease can call back a write that is on its way, so the freeze comes between two.
			w.eventually("the agent only waits for a node", func() bool {
				writes := w.proxy.Requests(faultproxy.Writes)
				return time.Since(writes[len(writes)-1].At) > 2*time.Second
			})
			agent.signal(syscall.SIGSTOP)
		}, "POD_NAME=first", "--lease-duration", "4s")
		old := w.proxy
		w.newProxy()
		release := w.Daemon.Hang(daemon.When{Node: "worker-2"})
		w.run("POD_NAME=second").says(`"leading"`)
		w.eventually("the other agent has gone on", func() bool { return len(w.Daemon.Sent("worker-2")) > 0 })

		old.ClearLog()
		frozen.signal(syscall.SIGCONT)
		frozen.says("standing by")
		release()
		w.wantCleanRollout(commit)
		if writes := old.Requests(faultproxy.Writes); len(writes) > 0 {
			t.Errorf("the old leader wrote: %v", writes)
		}
	})
}

func TestAClockThatJumpsStartsNoNodeOutsideTheWindow(t *testing.T) {
	t.Parallel()
	w := managed(t, direct, workers(3), timeServer("a.example.com"))
	commit := w.Git.Push(with(timeServer("b.example.com"), partialPool("worker", "", "window", "0 2 * * SAT for 4h", "node-timeout", "1000h")))
	var jump atomic.Int64
	options := w.optionsAt(time.Date(2040, time.March, 3, 2, 30, 0, 0, time.UTC))
	steady := options.Now
	options.Now = func() time.Time { return steady().Add(time.Duration(jump.Load())) }

	release := w.Daemon.Hang(daemon.When{Node: "worker-0"})
	ctx, stop := context.WithCancel(w.ctx)
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	running.Go(func() {
		if err := agent.Run(ctx, agent.RunOptions{Options: options}); err != nil {
			t.Error(err)
		}
	})
	w.eventually("the first node has started", func() bool { return len(w.Daemon.Sent()) > 0 })
	jump.Store(int64(-24 * time.Hour))
	release()
	w.eventually("the first node is done", func() bool { return w.pool("worker").Status.UpdatedMachineCount == 1 })
	w.quiesce()
	want(w, "nodes started", len(w.Daemon.Sent()), 1)

	jump.Store(int64(7 * 24 * time.Hour))
	// The agent looks at its clock once a minute, or when anything changes.
	w.patchPool("worker", `{"metadata":{"labels":{"touched":"yes"}}}`)
	w.awaitDone(commit)
	w.wantRebootsEach(1)
}
