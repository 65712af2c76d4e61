package record

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/poolsync/poolsync/render/diff"
)

// Status is status.yaml: what a cluster's nodes run, and what waits. It is as of its last commit,
// and there is none for a single node, so the counts of a pool that rolls are behind.
type Status struct {
	Format int `json:"format"`
	// Release is the cluster's, such as "4.22".
	Release string `json:"release,omitempty"`
	// Commit is the source commit that is in force.
	Commit string    `json:"commit,omitempty"`
	AsOf   time.Time `json:"asOf"`
	// Pools are sorted by name.
	Pools []PoolStatus `json:"pools"`
	// Ran holds earlier commits that the whole cluster ran, oldest first. See Runs.
	Ran []Run `json:"ran,omitempty"`
	// Recent holds the last outcomes, newest first.
	Recent []Outcome `json:"recent,omitempty"`
}

// State is where a pool stands.
type State string

// The states. They are the phases that `poolsync status` shows.
const (
	Done        State = "done"
	Waiting     State = "waiting"
	Rolling     State = "rolling"
	Soaking     State = "soaking"
	RollingBack State = "rolling-back"
	Halted      State = "halted"
)

// PoolStatus is one pool of a Status.
type PoolStatus struct {
	Name string `json:"name"`
	// Runs names each rendered config that a node of the pool is on, or has been sent to.
	Runs []string `json:"runs"`
	// Target is the rendered config that the nodes are to get, and Origin is who caused it.
	Target string `json:"target"`
	Origin Origin `json:"origin,omitzero"`
	// Action is the most that the move to Target does to a node. It is kept once the pool is done.
	Action diff.Action `json:"action,omitempty"`

	// Layered is set if the nodes run an image built on the cluster.
	Layered bool `json:"layered,omitempty"`
	// NodeSeconds is how long a node takes to drain and reboot, once that was seen.
	NodeSeconds int `json:"nodeSeconds,omitempty"`

	// AfterClusters are the paths in its poolsync.io/after-cluster. By themselves they cause no commit.
	AfterClusters []string `json:"afterClusters,omitempty"`

	// Control says who starts nodes: free, held, open, steered or stopped. By itself it causes no commit.
	Control string `json:"control,omitempty"`
	State   State  `json:"state"`
	// Reason is the code of why the pool waits or is halted.
	Reason string `json:"reason,omitempty"`
	// Since is when the state or the reason began.
	Since time.Time `json:"since,omitzero"`

	Nodes   int `json:"nodes"`
	Updated int `json:"updated"`
	// Unmoved counts the nodes that had Target before it became the target, as after a revert. It is dropped once the pool is done.
	Unmoved int `json:"unmoved,omitempty"`

	// Approved and Overridden are about Target. Paused is set for as long as a person's pause lasts.
	Approved   Act    `json:"approved,omitzero"`
	Overridden Act    `json:"overridden,omitzero"`
	Paused     Act    `json:"paused,omitzero"`
	Breach     Breach `json:"breach,omitzero"`
}

// Breach is nodes that the stock controller started although the policy forbade it.
type Breach struct {
	Nodes int       `json:"nodes"`
	At    time.Time `json:"at"`
}

// Origin is who caused a target. Several may have.
type Origin struct {
	// Commit is set only if a commit changed the pool's render.
	Commit string `json:"commit,omitempty"`
	// Others names what changed on the cluster, such as "MachineConfig/99-tuned" or "pull secret".
	Others []string `json:"others,omitempty"`
	// Upgrade is the version that an upgrade brings.
	Upgrade string `json:"upgrade,omitempty"`
}

// Act is something that a person did. By is a user or a field manager, and empty if neither is known.
type Act struct {
	By string    `json:"by,omitempty"`
	At time.Time `json:"at,omitzero"`
}

// IsZero says whether nobody did it.
func (a Act) IsZero() bool { return a.By == "" && a.At.IsZero() }

// Pool finds a pool by name. It gives nil if there is none, or no status.
func (s *Status) Pool(name string) *PoolStatus {
	if s == nil {
		return nil
	}
	if at := slices.IndexFunc(s.Pools, func(p PoolStatus) bool { return p.Name == name }); at >= 0 {
		return &s.Pools[at]
	}
	return nil
}

// StandsStill says that the pool has started no node since it was recorded.
func (p *PoolStatus) StandsStill() bool { return p.State == Waiting || p.State == Halted }

// Configs names what the pool's nodes may be on by now: what they ran, and what they were sent to.
func (p *PoolStatus) Configs() []string {
	names := slices.Clone(p.Runs)
	if p.Target != "" && !p.StandsStill() && !slices.Contains(names, p.Target) {
		names = append(names, p.Target)
	}
	return names
}

// largestStatus leaves room for a thousand pools.
const largestStatus = 1 << 20

// SortOut looks at a folder of the rendered branch. It says whether that is a cluster's tree, and names
// the folders in it that are no part of one, and so may hold other clusters.
func SortOut(entries []fs.DirEntry) (isTree bool, others []string) {
	isTree = slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
		return !entry.IsDir() && (entry.Name() == markerFile || entry.Name() == statusFile)
	})
	for _, entry := range entries {
		ours := isTree && slices.Contains([]string{poolsDir, runningDir, generatedDir, clusterDir}, entry.Name()+"/")
		if entry.IsDir() && !ours {
			others = append(others, entry.Name())
		}
	}
	return isTree, others
}

// ReadStatus gives a tree's status. It is nil if the tree has none, as one of an earlier release.
func ReadStatus(tree fs.FS) (*Status, error) {
	if info, err := fs.Stat(tree, statusFile); err == nil && info.Size() > largestStatus {
		return nil, fmt.Errorf("%s has more than %d bytes", statusFile, largestStatus)
	}
	status := &Status{}
	err := readYAML(tree, statusFile, status)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil || status.Format > Format {
		// A newer format may not fit our types.
		if _, err := formatOf(tree, statusFile); err != nil {
			return nil, err
		}
	}
	switch {
	case err != nil:
		return nil, err
	case status.Format < 1:
		return nil, fmt.Errorf("%s states no format", statusFile)
	}
	return status, nil
}

// WriteStatus gives the previous tree, which may be nil, with another status. The message is empty
// if nothing happened that is worth a commit, and the files are then as they were.
func WriteStatus(previous fs.FS, status *Status) (files map[string][]byte, message string, err error) {
	return writeStatus(previous, status, false)
}

// WriteNewDeclarations is WriteStatus for a commit whose declarations differ from those of the
// recorded one. That is worth a commit even if no node changes, since other clusters may wait for it.
// Their soak begins now.
func WriteNewDeclarations(previous fs.FS, status *Status) (files map[string][]byte, message string, err error) {
	return writeStatus(previous, status, true)
}

func writeStatus(previous fs.FS, status *Status, newDeclarations bool) (files map[string][]byte, message string, err error) {
	files = map[string][]byte{}
	var old *Status
	if previous != nil {
		if _, err := Is(previous); err != nil {
			return nil, "", err
		}
		if err := copyFiles(files, previous, ".", "."); err != nil {
			return nil, "", err
		}
		if old, err = previousStatus(previous); err != nil {
			return nil, "", err
		}
	}
	status = status.withUnmoved(old)
	outcomes := outcomesBetween(old, status)
	if len(outcomes) == 0 && newDeclarations && old != nil && old.Commit != status.Commit {
		outcomes = []outcome{{pool: "cluster", text: "has " + commitPhrase(status.Commit) + ", which moves no more nodes"}}
		status = status.beginningAnew()
	}
	if len(outcomes) == 0 {
		return files, "", nil
	}
	// The marker keeps a cluster whose folder lies above this one from replacing it.
	files[markerFile] = []byte(marker)
	pruneRunning(files, status)
	files[statusFile], err = statusYAML(status.continuedFrom(old, outcomes))
	return files, outcomeMessage(outcomes, old == nil), err
}

// previousStatus takes a status that was edited beyond reading for none, since it is about to be replaced.
func previousStatus(previous fs.FS) (*Status, error) {
	status, err := ReadStatus(previous)
	if errors.Is(err, ErrNewerFormat) {
		return nil, err
	}
	return status, nil
}

// statusYAML gives the same bytes for the same status, in whatever order and time zone it was made.
func statusYAML(given *Status) ([]byte, error) {
	stamp := func(t time.Time) time.Time { return t.UTC().Truncate(time.Second) }
	status := *given
	status.Format, status.AsOf = Format, stamp(status.AsOf)
	status.Pools = append([]PoolStatus{}, status.Pools...)
	slices.SortFunc(status.Pools, func(a, b PoolStatus) int { return cmp.Compare(a.Name, b.Name) })
	for i := range status.Pools {
		pool := &status.Pools[i]
		pool.Runs, pool.Origin.Others = append([]string{}, sorted(pool.Runs)...), sorted(pool.Origin.Others)
		for _, t := range []*time.Time{&pool.Since, &pool.Approved.At, &pool.Overridden.At, &pool.Paused.At, &pool.Breach.At} {
			*t = stamp(*t)
		}
	}
	status.Recent = slices.Clone(status.Recent)
	for i := range status.Recent {
		status.Recent[i].At = stamp(status.Recent[i].At)
	}
	return toYAML(status)
}

func sorted(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }
