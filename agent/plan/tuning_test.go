package plan_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/poolsync/poolsync/agent/plan"
	"github.com/poolsync/poolsync/agent/state"
	"github.com/poolsync/poolsync/agent/state/cluster"
	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/fields"
	"github.com/poolsync/poolsync/internal/mco"
	"github.com/poolsync/poolsync/render/diff"
	"github.com/poolsync/poolsync/render/rendertest"
	"github.com/poolsync/poolsync/render/tuning"
	"github.com/poolsync/poolsync/rollout"
)

var saturday = time.Date(2027, 3, 6, 2, 0, 0, 0, time.UTC)

// current gives a site that this release has synced, with every rollout over.
func current(t *testing.T, declared ...string) *site {
	s := synced(t, state.Alongside, declared...)
	s.view.State.Version = "this"
	for name, pool := range s.view.State.Rollout.Pools {
		pool.Completed = monday
		s.view.State.Rollout.Pools[name] = pool
	}
	return s
}

func TestPoolsWhoseWindowsNeverMeetAreEachTunedInTheirOwn(t *testing.T) {
	pools := docs{policyOf("worker", saturdays), policyOf("master", map[string]string{"window": "0 2 * * SUN for 4h"})}
	s := current(t, pools...)
	for now, want := range map[time.Time]string{monday: "|  |", saturday: "create swap |  |", saturday.AddDate(0, 0, 1): "create plane |  |"} {
		input := s.input(append(pools, swappy, tunedFor("plane", "5", "master"))...)
		input.Now = now
		planned := must(plan.Make(input))
		if planned.Problem == nil || planned.Problem.Reason != state.TuningWaits || gist(planned.Meanwhile) != want {
			t.Errorf("on %s: the plan is %q, and meanwhile %q", now.Weekday(), gist(planned), gist(planned.Meanwhile))
		}
	}

	shared := s.input(append(pools, tunedFor("both", "5", "worker", "master"))...)
	shared.Now = saturday
	if planned := must(plan.Make(shared)); gist(planned.Meanwhile) != "|  |" || !strings.Contains(planned.Problem.Message, "the same write reaches worker") {
		t.Errorf("one object for both gives %q: %v", gist(planned.Meanwhile), planned.Problem)
	}
}

func TestWhatKeepsTuningBack(t *testing.T) {
	for name, test := range map[string]struct {
		policy map[string]string
		also   docs
		want   string
	}{
		"nothing":                          {},
		"a pause":                          {policy: map[string]string{"paused": "true"}, want: rollout.ReasonPaused},
		"an approval of everything":        {policy: map[string]string{"approval": "always"}, want: rollout.ReasonApproval},
		"an earlier pool that is done":     {policy: map[string]string{"after": "master"}},
		"an earlier pool that has to roll": {policy: map[string]string{"after": "master"}, also: docs{onMasters}, want: rollout.ReasonAfter},
	} {
		workers := policyOf("worker", test.policy)
		planned := must(plan.Make(current(t, workers).input(append(test.also, workers, swappy)...)))
		switch {
		case test.want == "" && (planned.Problem != nil || !slices.Contains(planned.Holds, "worker")):
			t.Errorf("%s: the plan is %q, holding %q", name, gist(planned), planned.Holds)
		case test.want != "" && (planned.Problem == nil || !strings.Contains(planned.Problem.Message, "("+test.want+")")):
			t.Errorf("%s: the problem is %v", name, planned.Problem)
		}
	}
}

func TestTheOperatorsRenderIsHeldToWhatWasAnnounced(t *testing.T) {
	const arguments = `{apiVersion: machineconfiguration.openshift.io/v1, kind: MachineConfig, spec: {kernelArguments: [nosmt]}, metadata: {name: ` + tuning.ArgumentsPrefix + `worker,
  labels: {machineconfiguration.openshift.io/role: worker}, annotations: {tuned.openshift.io/generated-by-controller-version: 4.22.0}}}`
	for name, test := range map[string]struct {
		action            diff.Action
		provisional       bool
		others            docs
		covered, surprise bool
	}{
		"provisional, and no dearer": {action: diff.Reboot, provisional: true, covered: true},
		"provisional, but dearer":    {action: diff.Reload, provisional: true, surprise: true},
		"promised":                   {action: diff.Reboot, surprise: true},
		"with another's change":      {action: diff.Reboot, provisional: true, others: docs{b}},
	} {
		announced := must(plan.Make(current(t, a).input(a, swappy))).Announced["worker"]
		announced.Action, announced.Provisional = string(test.action), test.provisional
		s := current(t, a, swappy)
		s.view.State.Tuning.Announced = map[string]state.Announcement{"worker": announced}
		s.othersApply(append(test.others, arguments)...)
		planned := must(plan.Make(s.input(a, swappy)))
		_, surprise := planned.Surprises["worker"]
		if covered := planned.Covered["worker"] == announced.Asked; covered != test.covered || surprise != test.surprise {
			t.Errorf("%s: covered is %t, and the surprises are %v", name, covered, planned.Surprises)
		}
	}
}

func TestAProfilesDefaultsAreNoDrift(t *testing.T) {
	ref := decl.Ref{Kind: decl.KindPerformanceProfile, Name: "p"}
	for live, differs := range map[string]bool{
		`"kernelPageSize": "4k", "cpu": {"reserved": "0", "balanceIsolated": true}, "workloadHints": {"mixedCpus": false}`:  false,
		`"kernelPageSize": "4k", "cpu": {"reserved": "0", "balanceIsolated": false}, "workloadHints": {"mixedCpus": false}`: true,
		`"cpu": {"reserved": "0"}, "workloadHints": {"mixedCpus": false, "realTime": true}`:                                 false,
		`"cpu": {"reserved": "0"}, "workloadHints": {"mixedCpus": false, "realTime": false}`:                                true,
	} {
		object := must(cluster.ParseLive(ref.Kind, []byte(`{"metadata": {"name": "p"}, "spec": {`+live+`}}`)))
		change := must(plan.Differ{}.Diff(ref, object, must(fields.Parse([]byte(`{"spec": {"cpu": {"reserved": "0"}, "workloadHints": {"mixedCpus": false}}}`)))))
		if (change != nil) != differs {
			t.Errorf("%s gives the change %+v", live, change)
		}
	}
}

func TestARunTimeChangeDoesNotRideOnWhatWasAllowedForAnother(t *testing.T) {
	workers := policyOf("worker", map[string]string{"approval": "always"})
	s := current(t, a, workers)
	first := must(plan.Make(s.input(editedA, workers, swappy))).Problem
	render := first.Awaited["worker"]
	s.view.State.Problem, s.view.State.Rollout = first, s.view.State.Rollout.Approve("worker", render)
	if planned := must(plan.Make(s.input(editedA, workers, swappy))); planned.Problem != nil {
		t.Fatalf("the approved change waits: %v", planned.Problem)
	}

	later := s.input(editedA, workers, tunedFor("swap", "7", "worker"))
	later.Revision.Commit = "third"
	second := must(plan.Make(later)).Problem
	if second == nil || second.Awaited["worker"] == render || second.BroughtBy["worker"] != "third" {
		t.Fatalf("a later commit with the same render and other settings gives %+v", second)
	}
	s.view.State.Problem = second
	if again := must(plan.Make(s.input(editedA, workers, tunedFor("swap", "7", "worker")))).Problem; again == nil || again.Awaited["worker"] != second.Awaited["worker"] {
		t.Errorf("the next look gives %+v", again)
	}

	// The render was cleared and approved before any tuning came.
	s.view.State.Problem, s.view.State.Rollout = nil, s.view.State.Rollout.Clear("worker", render, "second", true, monday).Approve("worker", render)
	if planned := must(plan.Make(s.input(editedA, workers, swappy))); planned.Problem == nil {
		t.Errorf("the approval of the target covers the tuning too: %q", gist(planned))
	}
}

func TestASyncThatWasCutShortWritesNoTuningOutsideTheWindow(t *testing.T) {
	workers := policyOf("worker", saturdays)
	s := current(t, workers)
	input := s.input(workers, swappy)
	input.Now = saturday
	begun := must(plan.Make(input))
	s.view.State.Applying, s.view.State.Tuning = &state.Applying{Revision: begun.Revision}, begun.AtRest(state.Tuning{})
	if planned := must(plan.Make(s.input(workers, swappy))); planned.Meanwhile == nil || gist(planned.Meanwhile) != "|  |" {
		t.Errorf("on Monday the plan is %q", gist(planned))
	}

	// Once a part of the pool's tuning is written, the rest follows.
	more := strings.Replace(tunedFor("more", "7", "worker"), "priority: 19", "priority: 18", 1)
	s.view.State.Applying.Revision = must(plan.Make(s.input(workers, swappy, more))).Revision
	s.apply(rendertest.Declare(t, swappy).Objects[0], true)
	if got := gist(must(plan.Make(s.input(workers, swappy, more)))); got != "create more |  |" {
		t.Errorf("halfway, the plan is %q", got)
	}
}

// cutShort gives a site whose sync of a commit began on Saturday, and wrote nothing.
func cutShort(t *testing.T, pools, commit docs) *site {
	s := current(t, pools...)
	input := s.input(commit...)
	input.Now = saturday
	begun := must(plan.Make(input))
	s.view.Begun = begun.Objects
	s.view.State.Applying, s.view.State.Tuning = &state.Applying{Revision: begun.Revision}, begun.AtRest(state.Tuning{})
	return s
}

func withoutGit(s *site, commit docs, now time.Time) *plan.Plan {
	input := s.input(commit...)
	input.Purpose, input.Now = plan.LastGood, now
	return must(plan.Make(input))
}

func TestWhoeverFinishesASyncLeavesItsTuningToTheWindow(t *testing.T) {
	pools := docs{policyOf("worker", saturdays), policyOf("master", saturdays)}
	commit := append(slices.Clip(pools), a, profile, swappy)
	undoing := cutShort(t, pools, commit)
	undoing.view.State.Applying.Undoing = true
	for name, test := range map[string]struct {
		planned *plan.Plan
		tunes   bool
	}{
		"with Git down, on Monday":         {withoutGit(cutShort(t, pools, commit), commit, monday), false},
		"with Git down, in the window":     {withoutGit(cutShort(t, pools, commit), commit, saturday), true},
		"putting back after a refusal":     {withoutGit(undoing, commit, monday), true},
		"behind a commit that has to wait": {must(plan.Make(cutShort(t, pools, commit).input(append(slices.Clip(commit), onMasters)...))).Meanwhile, false},
	} {
		var written []string
		for _, change := range test.planned.Changes {
			written = append(written, change.Kind)
		}
		slices.Sort(written)
		wantWritten, wantKeptBack := []string{decl.KindMachineConfig}, []string{"worker"}
		if test.tunes {
			wantWritten, wantKeptBack = append(wantWritten, decl.KindPerformanceProfile, decl.KindTuned), nil
		}
		keptBack := test.planned.DeferredTuning(state.Tuning{})
		if test.planned.Problem != nil || !slices.Equal(written, wantWritten) || !slices.Equal(keptBack, wantKeptBack) {
			t.Errorf("%s: the plan is %q, and keeps back %q", name, gist(test.planned), keptBack)
		}
	}
}

func TestTheControlPlaneTakesOnlyItsOwnTuningAlongWhenASyncIsFinishedLate(t *testing.T) {
	pools := docs{policyOf("worker", saturdays), policyOf("master", saturdays)}
	commit := append(slices.Clip(pools), onMasters, strings.ReplaceAll(profile, "worker", "master"), swappy)
	if got := gist(withoutGit(cutShort(t, pools, commit), commit, monday)); got != "create m, create p | reboot master |" {
		t.Errorf("the plan is %q", got)
	}
}

func TestAFirstSyncOfTuningThatMayRebootNeedsAdopt(t *testing.T) {
	opaque := strings.Replace(swappy, `[sysctl]\nvm.swappiness=5`, `[main]\ninclude=realtime`, 1)
	s := current(t, opaque)
	s.view.State = &state.State{}
	if planned := must(plan.Make(s.input(opaque))); planned.Problem != nil {
		t.Errorf("a cluster that matches gives %q", gist(planned))
	}
	if planned := must(plan.Make(s.input(swappy))); planned.Problem == nil || planned.Problem.Reason != state.NeedsAdopt {
		t.Errorf("the plan is %q", gist(planned))
	}
}

const profile = `{apiVersion: performance.openshift.io/v2, kind: PerformanceProfile, metadata: {name: p},
  spec: {nodeSelector: {node-role.kubernetes.io/worker: ""}, cpu: {reserved: 0-1, isolated: 2-7}}}`

func TestDirectModeRollsNoPrediction(t *testing.T) {
	for name, deleted := range map[string]bool{"the operator has made nothing": false, "someone has deleted the profile": true} {
		s := synced(t, state.Direct, a)
		s.view.Applied = rendertest.Declare(t, a, profile).Objects
		s.view.State.Applied.Digest = state.Digest(s.view.DigestKey, s.view.Applied)
		if !deleted {
			s.apply(rendertest.Declare(t, profile).Objects[0], true)
		}
		input := s.input(a, profile)
		input.ReportDrift = true
		if planned := must(plan.Make(input)); planned.Problem == nil && len(planned.Moves) > 0 {
			t.Errorf("%s: the plan is %q", name, gist(planned))
		}
	}
}

func TestWritesComeBeforeTheWaitForAnothersTuning(t *testing.T) {
	s := current(t, a)
	s.view.State.Tuning = must(plan.Make(s.input(a))).AtRest(state.Tuning{})
	if must(plan.Make(s.input(editedA))).EndsAfterWrites() {
		t.Error("a cluster with no tuning takes a second pass")
	}
	s.othersApply(swappy)
	if !must(plan.Make(s.input(editedA))).EndsAfterWrites() {
		t.Error("a target would be cleared while the operator is at work")
	}
}

func TestTheLastGoodCommitLetsNoPoolRebootForAPartOfTheOneThatWaits(t *testing.T) {
	workers := policyOf("worker", saturdays)
	s := current(t, a, workers)
	stored := state.Tuning{Deferred: must(plan.Make(s.input(editedA, workers, profile))).Meanwhile.DeferredTuning(state.Tuning{})}
	for purpose, want := range map[plan.Purpose][]string{plan.LastGood: {"worker"}, plan.Newest: nil} {
		input := s.input(editedA, workers)
		input.Purpose = purpose
		if got := must(plan.Make(input)).DeferredTuning(stored); !slices.Equal(got, want) {
			t.Errorf("purpose %d keeps back %q", purpose, got)
		}
	}

	// A person can let it go on, unless the tuning is about to be written for that very override.
	kept := s.view.State
	target := kept.Rollout.Pools["worker"].Target
	kept.Tuning = stored
	held := kept.AwaitsTuning("worker")
	kept.Rollout = kept.Rollout.OverrideFor("worker", target)
	freed := !kept.AwaitsTuning("worker")
	kept.Problem = &state.Problem{Awaited: map[string]string{"worker": target}}
	if !held || !freed || !kept.AwaitsTuning("worker") {
		t.Errorf("held is %t, and freed %t", held, freed)
	}
}

func poolWith(name, roles, policy string) string {
	return rendertest.Object(decl.KindPool, name, "annotations: {"+policy+"}",
		"nodeSelector: {matchLabels: {node-role.kubernetes.io/"+name+": ''}}, "+
			"machineConfigSelector: {matchExpressions: [{key: "+mco.RoleLabel+", operator: In, values: [worker, "+roles+"]}]}")
}

func TestASelectorThatLetsAnotherTunedWinWaitsForTheWindow(t *testing.T) {
	const window = "poolsync.io/window: '0 2 * * SAT for 4h'"
	fast := tunedFor("fast", "5", "fast")
	s := current(t, fast, poolWith("infra", "infra", window))
	input := s.input(fast, poolWith("infra", "infra, fast", window+", poolsync.io/soak: 5m"))
	planned := must(plan.Make(input))
	if planned.Problem == nil || planned.Problem.Reason != state.TuningWaits {
		t.Fatalf("on Monday the plan is %q", gist(planned))
	}
	if changes := planned.Meanwhile.Changes; len(changes) != 1 || fmt.Sprint(changes[0].Fields) != "[metadata.annotations.poolsync.io/soak]" {
		t.Errorf("only the policy should go ahead: %q, %v", gist(planned.Meanwhile), changes[0].Fields)
	}
	input.Now = saturday
	if planned := must(plan.Make(input)); planned.Problem != nil {
		t.Errorf("in the window the plan is %q", gist(planned))
	}
}

func TestATunedThatTwoPoolsShareDoesNotWaitForOneThatRollsBetweenThem(t *testing.T) {
	pools := docs{poolWith("one", "one", ""), poolWith("two", "two", "poolsync.io/after: one"), poolWith("three", "three", "poolsync.io/after: two")}
	planned := must(plan.Make(current(t, pools...).input(append(pools, tunedFor("both", "5", "one", "three"), file("t", "two", "1"))...)))
	if planned.Problem != nil {
		t.Errorf("the plan is %q: %v", gist(planned), planned.Problem)
	}
}
