package plan_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"

	"github.com/poolsync/poolsync/agent/plan"
	"github.com/poolsync/poolsync/agent/state"
	"github.com/poolsync/poolsync/agent/state/cluster"
	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/fields"
	"github.com/poolsync/poolsync/internal/mco"
	"github.com/poolsync/poolsync/render"
	"github.com/poolsync/poolsync/render/rendertest"
	"github.com/poolsync/poolsync/rollout"
)

type docs = []string

const source = "ours"

var monday = time.Date(2027, 3, 1, 9, 0, 0, 0, time.UTC)

// site is a cluster in memory, with one node in each pool, on which some declarations are synced and rolled out.
type site struct {
	t       *testing.T
	mode    state.Mode
	objects map[decl.Ref]fields.Tree
	view    cluster.View
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func synced(t *testing.T, mode state.Mode, declared ...string) *site {
	t.Helper()
	s := &site{t: t, mode: mode, objects: map[decl.Ref]fields.Tree{}}
	result := rendertest.Render(t, nil, declared...)
	for _, object := range render.DefaultFacts().Objects {
		s.objects[object.Ref] = must(fields.Parse(object.JSON))
	}
	s.view.Applied, s.view.DigestKey = rendertest.Declare(t, declared...).Objects, []byte("key")
	for _, object := range s.view.Applied {
		s.apply(object, mode.AppliesGit())
	}
	if mode.BesideStock() {
		s.view.StockController = "its Deployment runs"
		for _, input := range result.Generated {
			s.putConfig(input.Config)
		}
	}
	s.view.State = &state.State{
		Mode: mode, Source: source, Applied: &state.Revision{Commit: "first", Digest: state.Digest(s.view.DigestKey, s.view.Applied)},
		Rollout: rollout.State{Pools: map[string]rollout.PoolState{}},
	}
	for _, pool := range result.Pools {
		name, config := pool.Object.Name, pool.Rendered.Name
		s.putConfig(pool.Rendered)
		fields.Set(s.objects[decl.PoolRef(name)], config, "spec", "configuration", "name")
		fields.Set(s.objects[decl.PoolRef(name)], config, "status", "configuration", "name")
		s.view.State.Rollout.Pools[name] = rollout.PoolState{Target: config, Good: config}
		s.view.Nodes = append(s.view.Nodes, &rollout.Node{Name: name + "-0", Traits: rollout.Traits{
			CurrentConfig: config, DesiredConfig: config, State: rollout.StateDone, Ready: true,
			Labels: rollout.NewLabels(map[string]string{"node-role.kubernetes.io/" + name: ""}),
		}})
	}
	return s
}

func (s *site) putConfig(config *mcfgv1.MachineConfig) {
	s.objects[decl.ConfigRef(config.Name)] = must(fields.Of(config))
}

// apply lays an object over its namesake, as poolsync's server-side apply would or as another tool's.
func (s *site) apply(object *decl.Object, byUs bool) {
	body, owned := must(fields.Parse(object.JSON)), fields.Tree{}
	if byUs {
		fields.Set(body, cluster.ManagedByValue, "metadata", "labels", cluster.ManagedByLabel)
		fields.Set(body, source, "metadata", "labels", cluster.SourceLabel)
	}
	if s.objects[object.Ref] == nil || !decl.KindOf(object.Ref).Partial {
		s.objects[object.Ref] = fields.Copy(body)
	}
	for _, path := range fields.Leaves(body) {
		fields.Set(s.objects[object.Ref], fields.Get(body, path...), path...)
		fields.Set(owned, fields.Tree{}, strings.Split("f:"+strings.Join(path, "\x00f:"), "\x00")...)
	}
	manager := map[bool]string{true: cluster.Manager, false: "argocd-controller"}[byUs]
	entry := fields.Tree{"manager": manager, "operation": "Apply", "fieldsType": "FieldsV1", "fieldsV1": owned}
	fields.Set(s.objects[object.Ref], []any{entry}, "metadata", "managedFields")
}

// othersApply is Argo CD at work.
func (s *site) othersApply(documents ...string) {
	for _, object := range rendertest.Declare(s.t, documents...).Objects {
		s.apply(object, false)
	}
}

func (s *site) known() plan.Knowledge {
	var all []*cluster.Live
	for ref, tree := range s.objects {
		all = append(all, must(cluster.ParseLive(ref.Kind, must(json.Marshal(tree)))))
	}
	view := s.view
	view.Inventory = cluster.NewInventory(all, render.DefaultFacts().PullSecret)
	view.Pools = must(cluster.PoolsOf(view.Inventory))
	return plan.Knowledge{Cluster: &view}
}

func (s *site) input(declared ...string) plan.Input {
	return plan.Input{
		Declarations: rendertest.Declare(s.t, declared...), Revision: state.Revision{Commit: "second"},
		Known: s.known(), Mode: s.mode, Source: source, Now: monday,
	}
}

// gist gives a plan as "writes | moves | problem".
func gist(p *plan.Plan) string {
	var writes, moves []string
	for _, change := range p.Changes {
		writes = append(writes, fmt.Sprint(change.Verb, " ", change.Name))
	}
	for _, move := range p.Moves {
		moves = append(moves, fmt.Sprint(move.Action, " ", move.Pool))
	}
	slices.Sort(writes)
	problem := ""
	if p.Problem != nil {
		problem = string(p.Problem.Reason)
	}
	return strings.TrimSpace(strings.Join(writes, ", ") + " | " + strings.Join(moves, ", ") + " | " + problem)
}

func file(name, role, text string, annotations ...string) string {
	metadata := "labels: {" + mco.RoleLabel + ": " + role + "}, annotations: {" + strings.Join(annotations, ", ") + "}"
	return rendertest.Object(decl.KindMachineConfig, name, metadata,
		rendertest.Config("storage: {files: [{path: /etc/"+name+", mode: 420, contents: {source: 'data:,"+text+"'}}]}"))
}

func policyOf(pool string, settings map[string]string) string {
	var annotations []string
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		annotations = append(annotations, fmt.Sprintf("poolsync.io/%s: %q", name, settings[name]))
	}
	return rendertest.Object(decl.KindPool, pool, "annotations: {"+strings.Join(annotations, ", ")+"}", "")
}
