package syncer

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/poolsync/poolsync/agent/fleet"
	"github.com/poolsync/poolsync/agent/state"
	"github.com/poolsync/poolsync/gitsource"
	"github.com/poolsync/poolsync/gitsource/resolve"
	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/render/load"
)

// Source is a folder of a repository, and the branch on which its renders are
// recorded. Fetching runs beside a pass, so that a slow remote never delays the
// undoing of drift.
type Source struct {
	URL, Path      string
	Revision       gitsource.Revision
	Repository     *gitsource.Repository
	RenderedBranch string
	Rendered       *gitsource.Repository
	// UpstreamBranches are further branches of Rendered that hold other clusters' records.
	UpstreamBranches []string
	History          *fleet.History
	// Remotes fetches the bases and charts of the newest commit, and EarlierRemotes those of any other.
	Remotes, EarlierRemotes *resolve.Resolver

	// refreshing keeps an earlier Fetch from overwriting what a later one found.
	refreshing sync.Mutex
	// fetching is held while a snapshot is read, since the next fetch ends it.
	fetching  sync.Mutex
	recording sync.Mutex
	mutex     sync.Mutex
	fetched   fetched
	recorded  recorded
	// recordedStatus is the gist of the status that the branch is known to have.
	recordedStatus string
}

// fetched is what Git last said.
type fetched struct {
	// tree is empty if the commit has to be read again.
	commit, tree string
	time         time.Time
	declarations *decl.Declarations
	// problem is why the last fetch failed. After a network fault the commit before still stands.
	problem *state.Problem
	// renderedMoves counts how often the rendered branch was found to have moved.
	renderedMoves int
}

// recorded is what we last put on the rendered branch.
type recorded struct{ content, tip string }

func (f fetched) stamp() string {
	problem := cmp.Or(f.problem, &state.Problem{})
	return fmt.Sprint(f.commit, f.tree, problem.Reason, problem.Commit, f.renderedMoves)
}

func (s *Source) latest() fetched {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.fetched
}

func (s *Source) lastRecorded() recorded {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.recorded
}

// Forget drops what an earlier term as leader fetched. Another leader may have
// applied a newer commit since, which the old one must not undo.
func (s *Source) Forget() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.fetched, s.recorded, s.recordedStatus = fetched{}, recorded{}, ""
}

// ID is the value of the source label for a cluster that has none of this source's yet; see identify.
// It must stay as it is, for it is all that ties objects to their source once the state is lost.
func (s *Source) ID() string {
	address := strings.TrimPrefix(s.URL, "file://")
	if parsed, err := url.Parse(address); err == nil && parsed.Host != "" {
		address = strings.ToLower(parsed.Hostname()) + parsed.Path
	} else if host, folder, isSSH := strings.Cut(address, ":"); isSSH && !strings.Contains(host, "/") {
		address = strings.ToLower(host[strings.LastIndex(host, "@")+1:]) + "/" + strings.TrimPrefix(folder, "/")
	} else if absolute, err := filepath.Abs(address); err == nil {
		address = absolute
	}
	address = strings.TrimSuffix(strings.TrimSuffix(strings.TrimSuffix(address, "/"), ".git"), "/")
	sum := sha256.Sum256([]byte(address + "\n" + path.Clean(s.Path)))
	return fmt.Sprintf("%x", sum[:8])
}

// Fetch reads the newest commit. Its error is also kept for the next pass to
// report; the caller needs it only to decide when to try again.
func (s *Source) Fetch(ctx context.Context) error {
	s.refreshing.Lock()
	defer s.refreshing.Unlock()
	next := s.latest()
	err := s.load(ctx, &next)
	next.problem = nil
	var unverified *gitsource.UnverifiedError
	switch {
	case errors.As(err, &unverified):
		next = fetched{problem: &state.Problem{Commit: unverified.Commit, Reason: state.Unverified, Message: err.Error()}}
	case err != nil:
		next.problem = &state.Problem{Reason: state.SourceUnavailable, Message: err.Error()}
	}
	s.mutex.Lock()
	s.fetched = next
	s.mutex.Unlock()
	return err
}

func (s *Source) load(ctx context.Context, into *fetched) error {
	s.fetching.Lock()
	defer s.fetching.Unlock()
	snapshot, err := s.Repository.Fetch(ctx, s.Revision)
	if err != nil {
		return err
	}
	if snapshot.Tree != into.tree {
		declarations, isFinal, err := resolveAndLoad(ctx, s.Remotes, snapshot, s.Path)
		if err != nil {
			return err
		}
		into.declarations, into.tree = declarations, ""
		if isFinal {
			into.tree = snapshot.Tree
		}
	}
	into.commit, into.time = snapshot.Commit, snapshot.Time.UTC()
	return nil
}

// resolveAndLoad gives an error if a server that the commit refers to is down. If one refuses, that is
// a finding of the commit, but not a final one: it may be mended with no new commit.
func resolveAndLoad(ctx context.Context, remotes *resolve.Resolver, snapshot *gitsource.Snapshot, dir string) (declared *decl.Declarations, isFinal bool, err error) {
	remotes.Renew()
	loader := new(load.Loader)
	failure := remotes.Resolve(ctx, func(fetched *resolve.Fetched) { declared = loader.LoadWith(fetched, snapshot.FS, dir) })
	if err := snapshot.Err(); err != nil {
		return nil, false, err
	}
	faults := declared.Findings.Err()
	isFinal = failure == nil || faults == nil
	if !isFinal && !gitsource.Permanent(failure) {
		return nil, false, fmt.Errorf("commit %.7s refers to a server that is not available: %w", snapshot.Commit, faults)
	}
	return declared, isFinal, nil
}

// loadCommit reads any cluster's folder at a commit.
func (s *Source) loadCommit(ctx context.Context, commit, path string) (*decl.Declarations, error) {
	s.fetching.Lock()
	defer s.fetching.Unlock()
	snapshot, err := s.Repository.Fetch(ctx, gitsource.Revision{Commit: commit})
	if err != nil {
		return nil, err
	}
	declarations, isFinal, err := resolveAndLoad(ctx, s.EarlierRemotes, snapshot, path)
	if err == nil && !isFinal {
		return nil, declarations.Findings.Err()
	}
	return declarations, err
}

// RenderedMoved notices a rendered branch that has moved or gone, so that the
// next pass looks at it again. A branch that cannot be asked counts as unmoved.
func (s *Source) RenderedMoved(ctx context.Context) bool {
	// A record that is under way has to say first where it left the branch.
	s.recording.Lock()
	before := s.lastRecorded()
	s.recording.Unlock()
	if before == (recorded{}) {
		return false
	}
	tip, err := s.Rendered.Head(ctx, s.RenderedBranch)
	s.mutex.Lock()
	defer s.mutex.Unlock()
	moved := err == nil && tip != before.tip && s.recorded == before
	if moved {
		s.recorded = recorded{}
		s.fetched.renderedMoves++
	}
	return moved
}

// record puts a tree on the rendered branch, unless the same content is known to be there.
func (s *Source) record(ctx context.Context, content string, build func(fs.FS) (map[string][]byte, string, error)) (gitsource.Recorded, error) {
	s.recording.Lock()
	defer s.recording.Unlock()
	if known := s.lastRecorded(); known.content == content {
		return gitsource.Recorded{Commit: known.tip}, nil
	}
	result, err := s.Rendered.Record(ctx, gitsource.Update{Branch: s.RenderedBranch, Dir: s.Path, Build: build})
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.recorded = recorded{}
	if err == nil {
		s.recorded = recorded{content, result.Commit}
	}
	if result.Changed {
		// The branch may have been made anew.
		s.recordedStatus = ""
	}
	return result, err
}
