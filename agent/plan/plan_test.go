package plan_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/poolsync/poolsync/agent/plan"
	"github.com/poolsync/poolsync/agent/plan/review"
	"github.com/poolsync/poolsync/agent/state"
	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/mco"
	"github.com/poolsync/poolsync/render"
	"github.com/poolsync/poolsync/render/diff"
	"github.com/poolsync/poolsync/render/rendertest"
)

var (
	a, b, c   = file("a", "worker", "1"), file("b", "worker", "1"), file("c", "worker", "1")
	editedA   = file("a", "worker", "2")
	onMasters = file("m", "master", "1")
	saturdays = map[string]string{"window": "0 2 * * SAT for 4h"}
)

func TestWhatACommitMeans(t *testing.T) {
	infra, ofInfra := rendertest.Pool("infra", "infra"), file("i", "infra", "1")
	for name, test := range map[string]struct {
		before, after docs
		prepare       func(*site)
		adjust        func(*plan.Input)
		want          string
	}{
		"nothing":   {before: docs{a}, after: docs{a}, want: "|  |"},
		"a new one": {before: docs{a}, after: docs{a, b}, want: "create b | reboot worker |"},
		"an edit":   {before: docs{a}, after: docs{editedA}, want: "update a | reboot worker |"},

		"a controller's annotation removes it": {
			before: docs{a, b}, after: docs{file("a", "worker", "1", mco.ControllerVersionAnnotation+": x"), b}, want: "delete a | reboot worker |",
		},
		"an APIServer is never written": {before: docs{a}, after: docs{a, rendertest.Object(decl.KindAPIServer, "cluster", "", "")}, want: "|  |"},

		"a removal":                    {before: docs{a, b}, after: docs{b}, want: "delete a | reboot worker |"},
		"what may not be pruned stays": {before: docs{file("a", "worker", "1", `poolsync.io/prune: "false"`), b}, after: docs{b}, want: "disown a |  |"},
		"a built-in pool is withdrawn": {before: docs{a, policyOf("worker", saturdays)}, after: docs{a}, want: "withdraw worker |  |"},
		"a pool stays while it has nodes, with what serves it alone": {before: docs{a, b, infra, ofInfra}, after: docs{a, b}, want: "|  |"},
		"and goes once it has none": {
			before: docs{a, b, infra, ofInfra}, after: docs{a, b}, want: "delete i, delete infra |  |",
			prepare: func(s *site) { s.view.Nodes = s.view.Nodes[1:] },
		},

		"most objects go": {before: docs{a, b, c}, after: docs{c}, want: "delete a, delete b | reboot worker | " + string(state.NeedsConfirmation)},
		"pools do not hide that": {
			before: docs{a, b, c, policyOf("worker", saturdays), infra}, after: docs{c, policyOf("worker", saturdays), infra},
			want: "delete a, delete b | reboot infra, reboot worker | " + string(state.NeedsConfirmation),
		},
		"unless it is confirmed": {
			before: docs{a, b, c}, after: docs{c}, adjust: func(in *plan.Input) { in.ConfirmPrune = true }, want: "delete a, delete b | reboot worker |",
		},
		"or approved for this commit": {
			before: docs{a, b, c}, after: docs{c}, prepare: func(s *site) { s.view.State.PruneConfirmed = "sec" }, want: "delete a, delete b | reboot worker |",
		},
		"another tool's object": {
			before: docs{a}, after: docs{a, b}, prepare: func(s *site) { s.othersApply(b) }, want: "adopt b | reboot worker | " + string(state.Conflict),
		},
		"may be adopted": {
			before: docs{a}, after: docs{a, b}, prepare: func(s *site) { s.othersApply(b) }, adjust: func(in *plan.Input) { in.Adopt = true }, want: "adopt b | reboot worker |",
		},
		"a first sync that moves nodes": {
			after: docs{a}, prepare: func(s *site) { s.view.State.Applied = nil }, want: "create a | reboot worker | " + string(state.NeedsAdopt),
		},
		"what nodes refuse": {before: docs{a}, after: docs{a, rendertest.MachineConfig("f", "worker", "fips: true")}, want: "|  | " + string(state.Invalid)},
		"what degrades them": {
			before: docs{a}, after: docs{a, rendertest.MachineConfig("r", "worker", rendertest.Config("storage: {files: [{path: "+diff.RegistriesPath+
				", contents: {compression: gzip, source: 'data:;base64,H4sIAAAAAAAAA1PmAgCAjKUfAgAAAA=='}}]}"))},
			want: "create r | refused worker | " + string(state.Invalid),
		},
	} {
		for _, mode := range []state.Mode{state.Direct, state.Alongside} {
			t.Run(name+"/"+string(mode), func(t *testing.T) {
				s := synced(t, mode, test.before...)
				if test.prepare != nil {
					test.prepare(s)
				}
				input := s.input(test.after...)
				if test.adjust != nil {
					test.adjust(&input)
				}
				if planned := must(plan.Make(input)); gist(planned) != test.want {
					t.Errorf("got %q, want %q; %+v", gist(planned), test.want, planned.Problem)
				}
			})
		}
	}
}

func TestWhatWaitsBesideTheStockController(t *testing.T) {
	closed, stop := policyOf("master", saturdays), policyOf("worker", map[string]string{"paused": "true"})
	s := synced(t, state.Alongside, a, closed)
	first := must(plan.Make(s.input(editedA, onMasters, closed, stop)))
	if first.Problem == nil || first.Problem.Reason != state.ControlPlaneWaits || first.Meanwhile == nil {
		t.Fatalf("a change for the control plane outside its window gives %q", gist(first))
	}
	if got := gist(first.Meanwhile); got != "adopt worker |  |" {
		t.Errorf("only the pause should go ahead, and it is %q", got)
	}

	// A later change for the workers alone does not wait for the masters.
	s.view.State.Deferred = first.Meanwhile.Deferred
	if got := gist(must(plan.Make(s.input(editedA, onMasters, closed, b))).Meanwhile); got != "create b | reboot worker |" {
		t.Errorf("a later change gives %q", got)
	}

	open := s.input(editedA, onMasters, closed)
	open.Now = time.Date(2027, 3, 6, 2, 0, 0, 0, time.UTC)
	if planned := must(plan.Make(open)); planned.Problem != nil || !slices.Equal(planned.Holds, []string{"worker"}) {
		t.Errorf("in the window: %q, holding %q", gist(planned), planned.Holds)
	}

	s.view.Upgrading, s.view.Upgrade = true, "4.22.9"
	if planned := must(plan.Make(s.input(editedA, closed))); planned.Problem == nil || planned.Problem.Reason != state.UpgradeRunning {
		t.Errorf("during an upgrade: %q", gist(planned))
	}
}

func TestWhereAnotherToolAppliesGit(t *testing.T) {
	for _, mode := range []state.Mode{state.Guard, state.Observe} {
		s := synced(t, mode, a, c)
		differs := "|  | " + string(state.DiffersFromGit)
		for want, declared := range map[string][]docs{"|  |": {{a, c}}, differs: {{editedA, c}, {a, b, c}, {a}}} {
			for _, documents := range declared {
				if got := gist(must(plan.Make(s.input(documents...)))); got != want {
					t.Errorf("%s: before the tool has acted on %d objects: got %q, want %q", mode, len(documents), got, want)
				}
			}
		}

		// A pull request asks what happens once it has.
		for _, after := range []docs{{editedA, c}, {a}} {
			reviewed := must(review.Proposal{Before: rendertest.Declare(t, a, c), After: rendertest.Declare(t, after...), Known: s.known(), Now: monday}.Review())
			if len(reviewed.Pools) != 1 || reviewed.Pools[0].Action != diff.Reboot || len(reviewed.Pending)+len(reviewed.Writes) > 0 || reviewed.Guard != nil {
				t.Errorf("%s: the review is %s", mode, must(json.Marshal(reviewed)))
			}
		}

		s.othersApply(editedA)
		if got := gist(must(plan.Make(s.input(editedA, c)))); got != "| reboot worker |" {
			t.Errorf("%s: once it has: %q", mode, got)
		}
	}
}

func TestTheOrderOfFacts(t *testing.T) {
	recorded := render.DefaultFacts()
	recorded.Source = decl.FromBranch
	whole := &decl.Declarations{Objects: render.DefaultFacts().Objects}
	view := synced(t, state.Direct).known().Cluster
	for want, input := range map[decl.FactSource]plan.Input{
		decl.FromCluster:  plan.For(plan.Knowledge{Cluster: view, Recorded: recorded}, whole, render.Options{}),
		decl.FromInput:    plan.For(plan.Knowledge{Recorded: recorded}, whole, render.Options{}),
		decl.FromBranch:   plan.For(plan.Knowledge{Recorded: recorded}, rendertest.Declare(t, a), render.Options{}),
		decl.FromDefaults: plan.For(plan.Knowledge{}, rendertest.Declare(t, a), render.Options{}),
	} {
		if got := must(plan.Make(input)).Facts.Source; got != want {
			t.Errorf("got facts from %s, want %s", got, want)
		}
	}
}

func TestWhichPoolsAnObjectReaches(t *testing.T) {
	infra := rendertest.Pool("infra", "infra")
	pools := must(plan.Make(plan.For(plan.Knowledge{}, rendertest.Declare(t, infra), render.Options{}))).Pools()
	for document, want := range map[string]string{
		a:                                     "infra worker",
		onMasters:                             "master",
		file("i", "infra", "1"):               "infra",
		file("g", "gpu", "1"):                 "",
		rendertest.Kubelet("k", "maxPods: 9"): "infra worker",
		infra:                                 "infra",
		policyOf("worker", saturdays):         "infra worker",
		rendertest.Object(decl.KindImage, "cluster", "", ""):                "infra master worker",
		rendertest.Object(decl.KindMachineConfiguration, "cluster", "", ""): "",
	} {
		object := rendertest.Declare(t, document).Objects[0]
		var reached []string
		for _, pool := range pools {
			if plan.Reaches(object.Ref, object.JSON, pool, pools) {
				reached = append(reached, pool.Name)
			}
		}
		if got := strings.Join(reached, " "); got != want {
			t.Errorf("%s reaches %q, want %q", object.Ref, got, want)
		}
	}
}

func TestAnOperatorsSelectorMayHoldOurLabels(t *testing.T) {
	workers := policyOf("worker", saturdays)
	s := synced(t, state.Direct, a, workers)
	s.othersApply(rendertest.Object(decl.KindKubeletConfig, "performance", "", `kubeletConfig: {maxPods: 300}, machineConfigPoolSelector: {matchLabels: {
		pools.operator.machineconfiguration.openshift.io/worker: "", app.kubernetes.io/managed-by: poolsync, poolsync.io/source: `+source+`}}`))
	if got := gist(must(plan.Make(s.input(a, workers)))); got != "| reboot worker |" {
		t.Errorf("the KubeletConfig should reach the workers alone, and the plan is %q", got)
	}
}

func TestACommitThatWaitsTakesNothingBackOfTheOneThatIsBegun(t *testing.T) {
	closed := policyOf("master", saturdays)
	s := current(t, a, closed)
	begun := must(plan.Make(s.input(a, closed, swappy)))
	s.view.State.Applying, s.view.Begun = &state.Applying{Revision: begun.Revision}, begun.Objects
	s.apply(rendertest.Declare(t, swappy).Objects[0], true)

	later := s.input(a, closed, swappy, onMasters, policyOf("worker", map[string]string{"paused": "true"}))
	later.Revision.Commit = "third"
	meanwhile := must(plan.Make(later)).Meanwhile
	if meanwhile == nil || gist(meanwhile) != "adopt worker |  |" || meanwhile.Revision.Commit != "second" {
		t.Errorf("only the pause should be written, on top of the second commit: %q of %q", gist(meanwhile), meanwhile.Revision.Commit)
	}
}

func TestAReviewSaysWhatGoesAheadOfACommitThatWaitsForTheControlPlane(t *testing.T) {
	closed, harmless := policyOf("master", saturdays), rendertest.Object(decl.KindMachineConfiguration, "cluster", "",
		"nodeDisruptionPolicy: {files: [{path: /etc/light, actions: [{type: None}]}]}")
	withLight := strings.Replace(editedA, "files: [", "files: [{path: /etc/light, contents: {source: 'data:,x'}}, ", 1)
	waiting := docs{closed, harmless, onMasters}
	for name, test := range map[string]struct {
		workers docs
		action  diff.Action
		twice   bool
	}{
		"a reboot of its own":                    {docs{editedA, b}, diff.Reboot, true},
		"no reboot":                              {docs{editedA, file("light", "worker", "x")}, diff.None, false},
		"no reboot, in an object that needs one": {docs{withLight}, diff.Reboot, false},
	} {
		s := current(t, a, closed, harmless)
		before, after := rendertest.Declare(t, append(docs{editedA}, waiting...)...), rendertest.Declare(t, append(test.workers, waiting...)...)
		reviewed := must(review.Proposal{Before: before, After: after, Known: s.known(), Now: monday}.Review())
		if len(reviewed.Pools) != 1 || reviewed.Pools[0].Action != test.action || strings.Contains(strings.Join(reviewed.Notes, ""), "twice") != test.twice {
			t.Errorf("%s: the review is %s", name, must(json.Marshal(reviewed)))
		}
	}
}

func TestAReviewDoesNotPromiseWhatARefusedCommitWouldDo(t *testing.T) {
	s := current(t, a, b, c)
	other := policyOf("master", saturdays)
	reviewed := must(review.Proposal{Before: rendertest.Declare(t, c), After: rendertest.Declare(t, c, other), Known: s.known(), Now: monday}.Review())
	if notes := strings.Join(reviewed.Notes, "\n"); !strings.Contains(notes, "only once it is let in") || strings.Contains(notes, "with or without") {
		t.Errorf("the notes are:\n%s", notes)
	}
}
