package e2e

import (
	"fmt"
	"testing"

	"github.com/poolsync/poolsync/test/faultproxy"
	"github.com/poolsync/poolsync/test/sandbox"
	"github.com/poolsync/poolsync/test/sandbox/daemon"
	"github.com/poolsync/poolsync/test/sandbox/others"
)

const sampledCrashPoints = 3

// story is a change whose sync and rollout are interrupted, and what must hold afterwards.
type story struct {
	name    string
	options sandbox.Options
	first   files
	// needsStock is for a story that cannot happen in direct mode.
	needsStock bool
	// act makes the change.
	act func(*world)
	// exit is that of a sync that is not interrupted.
	exit  int
	check func(*world)
}

var stories = []story{
	{
		// Every kind of write: updates, a new pool, a pruned object, drains. A pool
		// outside its window, a person's pause and others' objects must be left alone.
		name: "rollout",
		options: sandbox.Options{
			Nodes: map[string]int{"master": 1, "worker": 2, "fresh": 1, "night": 1, "still": 1}, Pods: true,
			Manifests: machineConfig("60-theirs", "worker", "/etc/theirs", "x"),
		},
		first: with(fourKinds(1), customPool("night", "night"), customPool("still", "still"), files{"old.yaml": machineConfig("50-old", "worker", "/etc/old", "x")}),
		act: func(w *world) {
			w.patchPool("still", `{"spec":{"paused":true}}`)
			w.Git.Push(with(fourKinds(2), customPool("fresh", "fresh"), customPool("night", "night", closedWindow...)), "old.yaml")
		},
		check: func(w *world) {
			w.wantRebootsEach(1, "worker-0", "worker-1", "fresh-0")
			w.wantRebootsEach(0, "master-0")
			want(w, "moves outside a window or in a pause", len(w.Daemon.Sent("night-0", "still-0")), 0)
			want(w, "most workers down at once", w.Daemon.MaxUnavailable("worker"), 1)
			w.wantFile("worker", "/etc/kubernetes/kubelet.conf", "maxPods: 302")
			w.wantFile("fresh", chrony, "ntp2.example.com")
			w.wantFile("master", "/etc/containers/registries.conf", "blocked2")
			for pool, paused := range map[string]bool{"master": false, "worker": false, "fresh": false, "still": true, "night": w.mode == alongside} {
				w.wantPaused(pool, paused)
			}
			want(w, "the pruned object is gone", w.config("50-old") == nil, true)
			want(w, "their object is untouched", w.config("60-theirs").Generation == 1 && len(w.config("60-theirs").Labels) == 1, true)
			want(w, "rendered commits", w.renderedCommits(), 2)
			want(w, "why the night pool waits", w.poolStatus("night").Reason, "window")
		},
	},
	{
		name: "rollback", options: workers(3), exit: 1,
		first: with(timeServer("good.example.com"), partialPool("worker", "", "on-failure", "rollback")),
		act: func(w *world) {
			w.Daemon.Fail(daemon.When{Node: "worker-1", Path: chrony, Contains: "bad"})
			w.Git.Push(timeServer("bad.example.com"))
		},
		check: func(w *world) {
			w.wantFile("worker", chrony, "good.example.com")
			// There and back for the first node; the second failed before its reboot.
			w.wantRebootsEach(2, "worker-0")
			w.wantRebootsEach(0, "worker-1")
			want(w, "moves of the last node", len(w.Daemon.Sent("worker-2")), 0)
			want(w, "most workers down at once", w.Daemon.MaxUnavailable("worker"), 1)
			want(w, "why the pool waits", w.poolStatus("worker").Reason, "rolled-back")
			w.wantPaused("worker", w.mode == alongside)
		},
	},
	{
		name: "others", needsStock: true,
		options: sandbox.Options{Nodes: map[string]int{"worker": 2, "night": 1}, Manifests: alreadyThere},
		first:   dayAndNight,
		act: func(w *world) {
			w.must(w.Others.Tune(w.ctx, "worker", "nosmt"))
			w.quiesce()
		},
		check: func(w *world) {
			w.wantOnlyTheWorkersRolled()
			w.wantFile("worker", "/proc/cmdline", "nosmt")
			want(w, "edits of their object", w.config(others.TunedPrefix+"worker").Generation, 1)
			want(w, "rendered commits", w.renderedCommits(), 2)
			w.wantIn("the record", w.renders()[0].Subject, "by others")
		},
	},
	{
		// The operator writes the kernel arguments late, as before 4.22.
		name: "tuning", needsStock: true,
		options: tunedSite("4.20", performanceProfile("fast", 4)),
		first:   with(fastPool(), performanceProfile("fast", 4)),
		act:     func(w *world) { w.Git.Push(retuned) },
		check: func(w *world) {
			w.must(w.Settle(w.ctx))
			w.wantRebootsEach(1)
			w.wantFile("fast", cmdline, "nohz_full=6-15", "pci=realloc")
			w.wantPaused("fast", false)
		},
	},
	{
		// The control plane is through, and the workers owe the upgrade and a commit.
		name: "upgrade", needsStock: true,
		options: sandbox.Options{Nodes: map[string]int{"master": 1, "worker": 2, "night": 1}, Manifests: alreadyThere},
		first:   dayAndNight,
		act: func(w *world) {
			w.Git.Push(timeServer("b.example.com"))
			w.upgradeControlPlane("4.22.1")
		},
		check: func(w *world) {
			w.wantOnlyTheWorkersRolled()
			w.wantRebootsEach(1, "master-0")
			w.wantPaused("master", false)
			w.wantFile("worker", chrony, "b.example.com")
			w.wantRelease("4.22.1", "worker-0", "worker-1")
			want(w, "the night pool owes the upgrade", w.poolStatus("night").OwesUpgrade, true)
		},
	},
}

// dayAndNight holds two pools at rest: the workers, whose window is always open, and one whose window is closed.
var dayAndNight = with(timeServer("a.example.com"), partialPool("worker", "", "window", "@hourly for 2h"), customPool("night", "night", closedWindow...))

// alreadyThere spares the night pool's node a move that its window would forbid.
var alreadyThere = manifests(with(timeServer("a.example.com"), customPool("night", "night")))

func (w *world) wantOnlyTheWorkersRolled() {
	w.t.Helper()
	w.wantRebootsEach(1, "worker-0", "worker-1")
	want(w, "most workers down at once", w.Daemon.MaxUnavailable("worker"), 1)
	want(w, "moves outside the window", len(w.Daemon.Sent("night-0")), 0)
	want(w, "why the night pool waits", w.poolStatus("night").Reason, "window")
	w.wantPaused("worker", true)
	w.wantPaused("night", true)
}

// crashesAt kills the program once a proxy has cut it off, and its last write has taken effect.
// It is false if the program got to its end first.
func (p *process) crashesAt(proxy *faultproxy.Proxy) bool {
	select {
	case <-proxy.Dead():
	case <-p.exited:
	}
	if !proxy.IsCut() {
		return false
	}
	<-proxy.Dead()
	p.kill()
	return true
}

// tell runs a story with one fault, and gives the writes of the agent that met it.
func (s story) tell(t *testing.T, mode string, point faultproxy.Match, fault faultproxy.Fault) []faultproxy.Request {
	w := managed(t, mode, s.options, s.first)
	s.act(w)
	first := w.proxy
	if point != nil {
		first.On(point, fault)
	}
	process := w.sync("--wait")
	if process.crashesAt(first) {
		// The nodes and the stock controller go on while no agent runs.
		w.quiesce()
	} else {
		process.exits(s.exit)
	}
	w.newProxy()
	w.sync("--wait").exits(s.exit)
	w.quiesce()

	s.check(w)
	for _, name := range w.NodeNames() {
		node := w.node(name)
		want(w, name+" is cordoned", node.Spec.Unschedulable, false)
	}
	w.proxy.ClearLog()
	w.sync("--wait").exits(s.exit)
	w.wantNoWrites()
	return first.Requests(faultproxy.Writes)
}

// TestCrashAtEveryWrite kills the agent just before a write and just after it,
// and lets a new one with an empty disk carry on.
func TestCrashAtEveryWrite(t *testing.T) {
	t.Parallel()
	for _, story := range stories {
		t.Run(story.name, func(t *testing.T) {
			if story.needsStock {
				story.crashIn(t, alongside)
			} else {
				inBothModes(t, story.crashIn)
			}
		})
	}
}

func (s story) crashIn(t *testing.T, mode string) {
	var writes []faultproxy.Request
	if !t.Run("undisturbed", func(t *testing.T) { writes = s.tell(t, mode, nil, faultproxy.Fault{}) }) {
		return
	}
	for _, point := range samplePoints(t, sampledCrashPoints, 2*len(writes)) {
		nth, when, fault := point/2+1, "before", faultproxy.CutBefore
		if point%2 == 1 {
			when, fault = "after", faultproxy.CutAfter
		}
		t.Run(fmt.Sprint(when, "-", nth), func(t *testing.T) {
			t.Parallel()
			if done := s.tell(t, mode, faultproxy.Nth(nth, faultproxy.Writes), fault); len(done) >= nth {
				t.Logf("killed %s %s", when, done[nth-1])
			}
		})
	}
}

func TestCrashBetweenPauseApplyAndTheFirstNode(t *testing.T) {
	t.Parallel()
	for name, resource := range map[string]string{"before applying": "machineconfigs", "before the first node": "nodes"} {
		t.Run(name, func(t *testing.T) {
			stories[0].tell(t, alongside, faultproxy.First(1, faultproxy.And(faultproxy.Writes, faultproxy.To(resource))), faultproxy.CutBefore)
		})
	}
}

func TestCrashJustAfterANewPoolIsCreated(t *testing.T) {
	t.Parallel()
	createsIt := func(request faultproxy.Request) bool {
		return request.Resource == "machineconfigpools" && request.Name == "fresh"
	}
	stories[0].tell(t, alongside, faultproxy.Nth(1, faultproxy.And(faultproxy.Writes, createsIt)), faultproxy.CutAfter)
}

func TestCrashThenABrokenCommitFinishesTheGoodOne(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(t *testing.T, mode string) {
		w := managed(t, mode, workers(2), fourKinds(1))
		good := w.Git.Push(fourKinds(2))
		w.proxy.On(faultproxy.And(faultproxy.Writes, faultproxy.To("kubeletconfigs")), faultproxy.CutBefore)
		process := w.sync("--wait")
		<-w.proxy.Dead()
		process.kill()
		w.wantNoneMoved()

		w.Git.Push(files{"time.yaml": "kind: MachineConfig\nspec: [\n"})
		w.newProxy()
		w.run()
		w.awaitDone(good)
		w.wantRebootsEach(1)
		w.wantFile("worker", "/etc/kubernetes/kubelet.conf", "maxPods: 302")
	})
}

func TestCrashDuringAnAdoptionMovesNoNode(t *testing.T) {
	t.Parallel()
	adopt := func(t *testing.T, point faultproxy.Match) int {
		w := newWorld(t, alongside, sandbox.Options{Nodes: map[string]int{"worker": 1}, Manifests: manifests(fourKinds(1))})
		w.Git.Push(fourKinds(1))
		first := w.proxy
		first.On(point, faultproxy.CutAfter)
		if process := w.sync("--wait"); !process.crashesAt(first) {
			process.exits(0)
		}
		w.newProxy()
		w.sync("--wait").exits(0)
		w.wantNoneMoved()
		w.wantQuiet()
		want(w, "rendered commits", w.renderedCommits(), 1)
		return len(first.Requests(faultproxy.Writes))
	}
	var writes int
	t.Run("undisturbed", func(t *testing.T) { writes = adopt(t, func(faultproxy.Request) bool { return false }) })
	for _, point := range samplePoints(t, 1, writes) {
		t.Run(fmt.Sprint("after-", point+1), func(t *testing.T) { adopt(t, faultproxy.Nth(point+1, faultproxy.Writes)) })
	}
}
