package record_test

import (
	"errors"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"

	"github.com/poolsync/poolsync/render"
	"github.com/poolsync/poolsync/render/diff"
	"github.com/poolsync/poolsync/render/record"
	"github.com/poolsync/poolsync/render/rendertest"
)

var monday = time.Date(2027, 3, 1, 9, 0, 0, 0, time.UTC)

func statusOf(pool record.PoolStatus) *record.Status {
	pool.Name, pool.Nodes = "worker", 12
	return &record.Status{Format: record.Format, Release: "4.22", Commit: "1a2b3c4d", AsOf: monday, Pools: []record.PoolStatus{pool}}
}

func writeStatus(t *testing.T, previous map[string][]byte, pool record.PoolStatus) (files map[string][]byte, subject string) {
	t.Helper()
	files, message, err := record.WriteStatus(asFS(previous), statusOf(pool))
	if err != nil {
		t.Fatal(err)
	}
	subject, _, _ = strings.Cut(message, "\n")
	return files, subject
}

func TestOutcomesSayWhatHappenedAndWhoCausedIt(t *testing.T) {
	type pool = record.PoolStatus
	var files map[string][]byte
	var now pool
	for _, step := range []struct {
		change func(*pool)
		want   string
	}{
		{func(p *pool) { *p = pool{Runs: []string{"a"}, Target: "a", State: record.Done, Updated: 12} }, "Record what the nodes run"},
		{func(p *pool) {
			p.Target, p.Action, p.Origin.Commit, p.State, p.Reason, p.Updated = "b", diff.Reboot, "1a2b3c4d5e", record.Waiting, "approval", 0
		}, "worker: waits (approval) with 0 of 12 nodes updated for commit 1a2b3c4"},
		{func(p *pool) { p.Approved = record.Act{By: "ops@example.com [skip ci]", At: monday} }, `worker: b approved by ops@example.com\x20\x5bskip\x20ci\x5d`},
		{func(p *pool) { p.State, p.Reason = record.Rolling, "" }, "worker: started rebooting 12 nodes for commit 1a2b3c4"},
		{func(p *pool) { p.Runs, p.Updated, p.Reason = []string{"b", "a"}, 1, "budget" }, ""},
		{func(p *pool) { p.State = record.Soaking }, ""},
		{func(p *pool) { p.State, p.Reason, p.Updated = record.Waiting, "window", 5 }, "worker: stopped (window) with 5 of 12 nodes updated for commit 1a2b3c4"},
		{func(p *pool) { p.Since = monday }, ""},
		{func(p *pool) { p.Paused = record.Act{At: monday} }, "worker: paused by someone unknown"},
		{func(p *pool) { p.Paused = record.Act{} }, "worker: no longer paused"},
		{func(p *pool) { p.Overridden = record.Act{By: "system:admin"} }, "worker: windows and freezes overridden by system:admin"},
		{func(p *pool) { p.State, p.Reason = record.Rolling, "" }, "worker: started rebooting 7 nodes for commit 1a2b3c4"},
		{func(p *pool) { p.State, p.Runs, p.Updated = record.Done, []string{"b"}, 12 }, "worker: rebooted 12 nodes for commit 1a2b3c4"},
		{func(p *pool) {
			*p = pool{Runs: p.Runs, Target: "c", Action: diff.Drain, State: record.Rolling, Origin: record.Origin{Others: []string{"Image/cluster by kubectl-edit"}, Upgrade: "4.22.3"}}
		}, "worker: started draining 12 nodes for an upgrade to 4.22.3 and a change by others (Image/cluster)"},
		{func(p *pool) { p.Control = "open" }, ""},
		{func(p *pool) { p.Breach = record.Breach{Nodes: 1, At: monday} }, "worker: the stock controller started 1 node against the policy"},
		{func(p *pool) { p.State, p.Reason, p.Origin = record.Halted, "node-failed", record.Origin{} }, "worker: halted (node-failed) with 0 of 12 nodes updated"},
		{func(p *pool) { p.State = record.RollingBack }, "worker: rolling back (node-failed), after a failure"},
		{func(p *pool) { p.State = record.Halted }, "worker: rolled back to b"},
		{func(p *pool) { p.Target, p.State, p.Reason = "b", record.Done, "" }, "worker: stays as it is; what waited never ran"},
	} {
		step.change(&now)
		next, subject := writeStatus(t, files, now)
		if changed := differing(next, files) != nil; subject != step.want || changed != (subject != "") {
			t.Errorf("got %q, and the files changed: %t; want %q", subject, changed, step.want)
		}
		files = next
	}
	read, err := record.ReadStatus(asFS(files))
	if d := cmp.Diff(statusOf(now), read, cmpopts.IgnoreFields(record.Status{}, "Recent")); err != nil || d != "" {
		t.Errorf("reading it back: %v %s", err, d)
	}
}

func TestARollbackBetweenTwoRecordsIsToldAsOne(t *testing.T) {
	rolling, _ := writeStatus(t, nil, record.PoolStatus{Runs: []string{"a", "b"}, Target: "b", State: record.Rolling})
	_, subject := writeStatus(t, rolling, record.PoolStatus{Runs: []string{"a"}, Target: "b", State: record.Halted, Reason: "rolled-back"})
	if subject != "worker: rolled back to a" {
		t.Errorf("the subject is %q", subject)
	}
}

func TestARevertCountsOnlyTheNodesThatMove(t *testing.T) {
	both := []string{"a", "b"}
	halted, _ := writeStatus(t, nil, record.PoolStatus{Runs: both, Target: "b", State: record.Halted, Updated: 1})
	back := record.PoolStatus{Runs: both, Target: "a", Action: diff.Reboot, State: record.Rolling, Updated: 10}
	rolling, started := writeStatus(t, halted, back)
	back.State, back.Reason, back.Updated = record.Waiting, "window", 11
	stopped, _ := writeStatus(t, rolling, back)
	done := record.PoolStatus{Runs: []string{"a"}, Target: "a", Action: diff.Reboot, State: record.Done, Updated: 12}
	_, finished := writeStatus(t, stopped, done)
	_, unseen := writeStatus(t, halted, done)
	want := []string{"worker: started rebooting 2 nodes", "worker: rebooted 2 nodes", "worker: rebooted some nodes"}
	if d := cmp.Diff(want, []string{started, finished, unseen}); d != "" {
		t.Error(d)
	}
}

func TestAWaitThatEndsWithNoMoveClaimsNone(t *testing.T) {
	pool := record.PoolStatus{Runs: []string{"a"}, Target: "a", Action: diff.Reboot, State: record.Waiting, Reason: "render-mismatch", Updated: 12}
	files, _ := writeStatus(t, nil, pool)
	pool.State, pool.Reason = record.Done, ""
	if _, subject := writeStatus(t, files, pool); subject != "worker: runs a" {
		t.Errorf("got %q", subject)
	}
}

func TestAPartOfACommitThatWentAheadHasItsOutcome(t *testing.T) {
	pool := record.PoolStatus{Runs: []string{"a"}, Target: "b", Action: diff.Reboot, State: record.Rolling, Origin: record.Origin{Commit: "2b3c4d5e6f"}}
	files, _ := writeStatus(t, nil, pool)
	pool.Runs, pool.Target, pool.State, pool.Reason = []string{"b"}, "c", record.Waiting, "control-plane-waits"
	if _, subject := writeStatus(t, files, pool); subject != "worker: rebooted 12 nodes for commit 2b3c4d5, and waits (control-plane-waits) for more" {
		t.Errorf("got %q", subject)
	}
}

func TestTheRenderThatNodesRunStaysWhileANewerOneWaits(t *testing.T) {
	rendered := func(text string) (*render.Result, string) {
		r := rendertest.Render(t, cluster(t), rendertest.File("a", "/etc/a", text))
		return r, r.Pool("worker").Rendered.Name
	}
	over := func(previous map[string][]byte, r *render.Result) (map[string][]byte, string) {
		files := write(t, r, record.Options{DigestKey: key.DigestKey, Previous: asFS(previous)})
		subject, _ := record.Subject(asFS(previous), files, r)
		return files, subject
	}
	first, a := rendered("1")
	second, b := rendered("2")
	bare := write(t, first, key)
	settled, _ := writeStatus(t, bare, record.PoolStatus{Runs: []string{a}, Target: a, State: record.Done})
	if names := differing(settled, bare); !cmp.Equal(names, []string{"status.yaml"}) {
		t.Errorf("a status changes %q", names)
	}

	files, _ := over(settled, second)
	if string(files["status.yaml"]) != string(settled["status.yaml"]) {
		t.Error("a render changes the status")
	}
	waiting, _ := writeStatus(t, files, record.PoolStatus{Runs: []string{a}, Target: b, State: record.Waiting, Reason: "window"})
	running, err := record.ReadRunning(asFS(waiting), a)
	if err != nil || running == nil || string(waiting["running/"+a+"/files/etc/a"]) != "1" || string(waiting["pools/worker/files/etc/a"]) != "2" {
		t.Fatalf("what the nodes run is not kept: %v", err)
	}
	if again, _ := over(waiting, second); differing(again, waiting) != nil {
		t.Errorf("the same render changes %q", differing(again, waiting))
	}
	if _, subject := over(waiting, first); subject != "worker: go back to what the nodes run, so none will move" {
		t.Errorf("a revert of what never ran reads %q", subject)
	}
	half, _ := writeStatus(t, waiting, record.PoolStatus{Runs: []string{a}, Target: b, State: record.Rolling})
	if _, subject := over(half, first); subject != "worker: will reboot some nodes for /etc/a" {
		t.Errorf("a revert of what is rolling reads %q", subject)
	}
	done, _ := writeStatus(t, half, record.PoolStatus{Runs: []string{b}, Target: b, State: record.Done})
	if names := differing(done, write(t, second, key)); !cmp.Equal(names, []string{"status.yaml"}) {
		t.Errorf("a finished rollout leaves %q", names)
	}

	adopted := write(t, second, record.Options{Running: map[string][]*mcfgv1.MachineConfig{"worker": {first.Pool("worker").Rendered}}})
	if got := string(adopted["running/"+a+"/files/etc/a"]); got != "withheld\n" {
		t.Errorf("a file that only the nodes have reads %q", got)
	}
}

func TestABrokenStatusIsReplacedAndANewerOneRefused(t *testing.T) {
	done := record.PoolStatus{Target: "a", State: record.Done}
	if _, subject := writeStatus(t, map[string][]byte{"status.yaml": []byte("{{")}, done); subject == "" {
		t.Error("a broken status stays")
	}
	_, _, err := record.WriteStatus(fstest.MapFS{"status.yaml": {Data: []byte("format: 2\n")}}, statusOf(done))
	if !errors.Is(err, record.ErrNewerFormat) {
		t.Errorf("got %v", err)
	}
}
