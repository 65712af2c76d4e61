package syncer_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/poolsync/poolsync/agent/fleet"
	"github.com/poolsync/poolsync/agent/syncer"
	"github.com/poolsync/poolsync/gitsource"
	"github.com/poolsync/poolsync/gitsource/resolve"
	"github.com/poolsync/poolsync/render/diff"
	"github.com/poolsync/poolsync/render/record"
	"github.com/poolsync/poolsync/rollout"
	"github.com/poolsync/poolsync/test/sandbox/gitserver"
)

var monday = time.Date(2027, 3, 1, 0, 0, 0, 0, time.UTC)

// chain is a repository with dev, stage and production, each after the one before. It has the
// Git side of their agents, and no cluster.
type chain struct {
	t       *testing.T
	git     *gitserver.Server
	sources map[string]*syncer.Source
	// first is the commit that dev and stage have run since monday.
	first string
}

func poolAfter(cluster string) string {
	return fmt.Sprintf("{apiVersion: machineconfiguration.openshift.io/v1, kind: MachineConfigPool, metadata: {name: worker, annotations: {poolsync.io/after-cluster: %q}}}", cluster)
}

func newChain(t *testing.T) *chain {
	c := &chain{t: t, git: gitserver.New(t), sources: map[string]*syncer.Source{}}
	c.git.Push(map[string]string{"stage/pool.yaml": poolAfter("dev"), "production/pool.yaml": poolAfter("stage")})
	c.first = c.edit("first", "dev", "stage", "production")
	c.reports("dev", c.first, record.Done, 0)
	c.reports("stage", c.first, record.Done, 0)
	return c
}

func (c *chain) source(path string) *syncer.Source {
	if c.sources[path] == nil {
		open := func() *gitsource.Repository {
			repository, err := gitsource.Open(gitsource.Options{URL: c.git.URL})
			if err != nil {
				c.t.Fatal(err)
			}
			c.t.Cleanup(func() { _ = repository.Close() })
			return repository
		}
		source := &syncer.Source{Path: path, Revision: gitsource.Revision{Branch: "main"}, Repository: open(), Rendered: open(), RenderedBranch: "rendered"}
		source.Remotes, source.EarlierRemotes = resolve.New(resolve.Options{}), resolve.New(resolve.Options{})
		source.History = &fleet.History{Commits: source}
		c.sources[path] = source
	}
	return c.sources[path]
}

func (c *chain) edit(argument string, clusters ...string) string {
	files := map[string]string{}
	for _, cluster := range clusters {
		files[cluster+"/config.yaml"] = "{apiVersion: machineconfiguration.openshift.io/v1, kind: MachineConfig, metadata: {name: a}, spec: {kernelArguments: [" + argument + "]}}"
	}
	return c.git.Push(files)
}

// reports records that a cluster's pool has a new target from a commit, some hours after monday.
func (c *chain) reports(path, commit string, state record.State, hour int) {
	c.reportsTarget(path, commit, "for-"+commit, state, hour)
}

func (c *chain) reportsTarget(path, commit, target string, state record.State, hour int) {
	c.t.Helper()
	pool := record.PoolStatus{Name: "worker", Target: target, Runs: []string{target}, State: state, Nodes: 1}
	status := &record.Status{Commit: commit, AsOf: monday.Add(time.Duration(hour) * time.Hour), Pools: []record.PoolStatus{pool}}
	if err := c.source(path).RecordStatus(c.t.Context(), status, func([]string, string) diff.Action { return "" }); err != nil {
		c.t.Fatal(err)
	}
}

// want asks production about stage. The answer is an obstacle, or reads "since hour 3".
func (c *chain) want(commit, synced, want string) {
	c.t.Helper()
	source := c.source("production")
	promotion := &fleet.Promotion{Path: source.Path, History: source.History, Branches: source}
	answer := promotion.Answer(c.t.Context(), rollout.UpstreamQuery{Cluster: "stage", Commit: commit, Synced: synced})
	got := answer.Obstacle
	if got == "" {
		got = fmt.Sprint("since hour ", answer.Since.Sub(monday).Hours(), ".")
	}
	if !strings.Contains(got, want) {
		c.t.Errorf("the answer is %q, want %q", got, want)
	}
}

func TestAClusterHasRunACommitOnceAllItsPoolsAreDone(t *testing.T) {
	c := newChain(t)
	commit := c.edit("b", "stage", "production")
	c.want(commit, commit, "has yet to run commit "+commit[:8]+": it runs "+c.first[:8])
	c.reports("stage", commit, record.Rolling, 1)
	c.want(commit, commit, "its pool worker is rolling")
	c.reports("stage", commit, record.Done, 2)
	c.want(commit, commit, "since hour 2.")

	later := c.edit("c", "stage")
	c.reports("stage", later, record.Waiting, 3)
	c.want(commit, later, "since hour 2.")
	c.reports("stage", later, record.Done, 4)
	c.want(commit, commit, "since hour 2.")
	c.want(later, later, "since hour 4.")
}

func TestALaterCommitCountsForOneThatWasSkipped(t *testing.T) {
	c := newChain(t)
	commit, later := c.edit("b", "stage", "production"), c.edit("c", "stage")
	c.reports("stage", later, record.Done, 5)
	c.want(commit, commit, "since hour 5.")
}

func TestARevertUpstreamIsNoProofOfWhatItReverts(t *testing.T) {
	c := newChain(t)
	bad := c.edit("bad", "stage", "production")
	c.reports("stage", bad, record.Halted, 1)
	revert := c.edit("first", "stage", "production")
	c.reports("stage", revert, record.Done, 2)
	c.want(bad, bad, "has gone on to commit "+revert[:8])

	// A cluster that is pinned to a commit will never get the later one.
	c.source("production").Revision.Commit = bad
	c.want(bad, bad, "since hour 2.")
}

func TestACommitThatLeavesAClusterAsItIsCountsAsRun(t *testing.T) {
	c := newChain(t)
	commit := c.edit("b", "production")
	c.want(commit, commit, "since hour 0.")

	policyOnly := c.git.Push(map[string]string{"stage/pool.yaml": poolAfter("dev for 1h")})
	before := c.git.Head("rendered")
	c.reportsTarget("stage", policyOnly, "for-"+c.first, record.Done, 1)
	if c.git.Head("rendered") != before {
		t.Error("a change of policy alone is recorded")
	}
	c.want(policyOnly, policyOnly, "since hour 0.")

	both, undone := c.edit("c", "stage", "production"), c.edit("first", "stage")
	c.want(both, both, "has yet to run")
	c.want(both, undone, "since hour 0.")
}

func TestNewDeclarationsThatMoveNoNodeAreRecorded(t *testing.T) {
	c := newChain(t)
	commit := c.edit("b", "stage", "production")
	c.reportsTarget("stage", commit, "for-"+c.first, record.Done, 7)
	c.want(commit, commit, "since hour 7.")
	c.want(c.first, commit, "since hour 0.")
}

func TestAFailureStopsAllThatFollowAndStartsTheSoakAnew(t *testing.T) {
	c := newChain(t)
	commit := c.edit("b", "dev")
	c.reports("dev", commit, record.RollingBack, 1)
	c.want(c.first, commit, "which comes after dev, whose pool worker is halted and rolling back")
	c.reports("dev", commit, record.Done, 2)
	c.want(c.first, commit, "since hour 0.")

	commit = c.edit("b", "stage")
	c.reports("stage", commit, record.Halted, 3)
	c.want(c.first, commit, "whose pool worker is halted")
	c.reports("stage", commit, record.Done, 4)
	c.want(c.first, commit, "since hour 4.")
}

func TestARewrittenBranchStallsNobody(t *testing.T) {
	c := newChain(t)
	dropped := c.edit("b", "stage", "production")
	c.git.ForcePush("main", c.first)
	c.git.Push(map[string]string{"README": "Again.\n"})
	rewritten := c.edit("b", "stage", "production")
	c.reports("stage", rewritten, record.Done, 1)
	c.want(dropped, rewritten, "since hour 1.")
}

func TestWithoutAUsableRecordItWaits(t *testing.T) {
	c := newChain(t)
	for status, want := range map[string]string{
		"{{":        "whose record cannot be read",
		"format: 2": "upgrade poolsync",
		"{format: 1, commit: '--junk', pools: [{name: a, state: done}]}":                        "has yet to run",
		"{format: 1, commit: " + strings.Repeat("a", 40) + ", pools: [{name: a, state: done}]}": "has yet to run",
		"{format: 1, commit: " + c.first + ", pools: []}":                                       "has yet to run",
		"{format: 1, pools: [{name: a, state: done}]}":                                          "has matched no commit",
		// As the first format had it, with no past.
		"{format: 1, commit: " + c.first + ", pools: [{name: a, state: done, since: '2027-03-01T09:00:00Z'}]}": "since hour 9.",
	} {
		c.git.Commit(gitserver.Change{Branch: "rendered", Files: map[string]string{"stage/status.yaml": status}})
		c.want(c.first, c.first, want)
	}
	c.git.ForcePush("elsewhere", c.git.Log("rendered")[7].Hash)
	c.git.DeleteBranch("rendered")
	c.want(c.first, c.first, "has no record")
	c.source("production").UpstreamBranches = []string{"missing", "elsewhere"}
	c.want(c.first, c.first, "since hour 0.")

	cycle := c.git.Push(map[string]string{"dev/pool.yaml": poolAfter("production")})
	c.want(c.first, cycle, "leads back to this cluster")
	c.git.Close()
	c.want(c.first, c.first, "whose record cannot be fetched")
}
