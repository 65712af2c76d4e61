package gitsource

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing/object"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/poolsync/poolsync/gitsource/remote"
	"github.com/poolsync/poolsync/gitsource/store"
)

const (
	// maxRaces is how often Record lets others go first. Each lost race is
	// another's success, so this many writers at once all land.
	maxRaces = 200
	// maxFailures is how often it pushes in vain to a branch that stands still.
	maxFailures = 4
	// firstPause and longestPause bound the random wait between pushes.
	firstPause   = 50 * time.Millisecond
	longestPause = 30 * time.Second
)

// Update replaces one folder of a branch.
type Update struct {
	// Branch is created if it does not exist.
	Branch string
	// Dir is the folder; "" and "." are the root. Subfolders that hold their own
	// poolsync.yaml belong to other clusters, and stay as they are.
	Dir string
	// Build returns the folder's new files, and the message for a commit if one
	// is needed. previous is the folder as it stands, without other clusters'
	// subfolders, or nil. Build is called again when the branch has moved, and
	// must not call Fetch or Record.
	Build func(previous fs.FS) (files map[string][]byte, message string, err error)
}

// Recorded is the outcome of Record.
type Recorded struct {
	// Commit is a tip of the branch that holds the files.
	Commit string
	// Changed is false if they were there already.
	Changed bool
}

// Record makes the folder hold exactly the files that Build returns, with one
// fast-forward commit or none. An error of Build's is returned as it is.
func (r *Repository) Record(ctx context.Context, update Update) (Recorded, error) {
	recorded, err := r.record(ctx, update)
	if own, ok := errors.AsType[buildError](err); ok {
		return Recorded{}, own.error
	}
	if err != nil {
		return Recorded{}, fmt.Errorf("record on branch %q of %s: %w", update.Branch, r.address, err)
	}
	return recorded, nil
}

type buildError struct{ error }

func (r *Repository) record(ctx context.Context, update Update) (Recorded, error) {
	ref, err := branches.ref(update.Branch)
	if err != nil {
		return Recorded{}, err
	}
	update.Dir = path.Clean(update.Dir)
	if update.Dir != "." {
		if err := checkTreePath(update.Dir); err != nil {
			return Recorded{}, err
		}
	}
	if err := r.takeTurn(ctx); err != nil {
		return Recorded{}, err
	}
	defer r.endTurn()

	var last change // what we pushed last, and pushErr how it failed
	var pushErr error
	var pauses wait.Backoff
	for races, failures := 0, 0; ; {
		started := time.Now()
		reader, tip, err := r.remote.get(ctx, ref, target{choose: branchOrNothing(ref)})
		// Only the branch can tell a lost race from a lost reply or a refusal.
		switch {
		case err != nil:
			return Recorded{}, err
		case pushErr == nil:
		case tip == last.to:
			return Recorded{Commit: tip.String(), Changed: true}, nil
		case tip != last.from:
			races++
			if races >= maxRaces {
				return Recorded{}, fmt.Errorf("others pushed first %d times in a row", races)
			}
		default:
			failures++
			if failures >= maxFailures {
				return Recorded{}, pushErr
			}
		}
		if last, err = r.prepare(reader, change{ref: ref, from: tip}, update); err != nil {
			return Recorded{}, err
		}
		if last.to == tip {
			// After a push, this means that it took effect and others built on it.
			return Recorded{Commit: hashText(tip), Changed: pushErr != nil}, nil
		}
		pushErr = r.remote.push(ctx, last)
		if pushErr == nil {
			return Recorded{Commit: last.to.String(), Changed: true}, nil
		}
		if Permanent(pushErr) || errors.As(pushErr, new(timeoutError)) {
			failures = maxFailures // look at the branch once more, but do not insist
			continue
		}
		if pauses.Duration == 0 {
			pauses = pausesBetween(time.Since(started))
		}
		select {
		case <-time.After(pauses.Step()):
		case <-ctx.Done():
			return Recorded{}, context.Cause(ctx)
		}
	}
}

// branchOrNothing chooses a branch that may not exist yet.
func branchOrNothing(ref string) func(refs) (store.Hash, error) {
	return func(all refs) (store.Hash, error) {
		for other := range all {
			if strings.HasPrefix(other, ref+"/") || strings.HasPrefix(ref, other+"/") {
				return store.Hash{}, remote.Permanentf("Git cannot have this branch beside %q: choose another name", strings.TrimPrefix(other, branches.prefix))
			}
		}
		return all[ref], nil
	}
}

// pausesBetween spreads writers out, over up to 32 times what one attempt takes: they
// collide unless each has that long to itself.
func pausesBetween(attempt time.Duration) wait.Backoff {
	// A pause is its base and up to seven times as much again.
	const spread = 8
	first := min(2*max(attempt, firstPause), longestPause) / spread
	return wait.Backoff{Duration: first, Factor: 2, Steps: 4, Jitter: spread - 1, Cap: longestPause / spread}
}

// prepare completes c with a commit on c.from; c.to is c.from if none is needed.
func (r *Repository) prepare(reader store.Reader, c change, update Update) (change, error) {
	var oldRoot store.Hash
	if !c.from.IsZero() {
		parent, err := store.Commit(reader, c.from)
		if err != nil {
			return c, err
		}
		oldRoot = parent.TreeHash
	}
	edit, own, err := beginEdit(reader, oldRoot, update.Dir)
	if err != nil {
		return c, err
	}
	files, message, err := build(update, edit, own)
	if err != nil {
		return c, err
	}
	root, fresh, err := edit.Replace(files)
	c.to = c.from
	if err != nil || root == oldRoot {
		return c, err
	}
	commit, err := r.commit(root, c.from, message)
	c.to, c.objects = commit.Hash, append(fresh, commit)
	return c, err
}

func build(update Update, reader store.Reader, own store.Hash) (map[string][]byte, string, error) {
	folder := newTreeFS(reader, own)
	folder.AllowLFS = true // a node's file may be one, and is recorded as it is
	var previous fs.FS
	if !own.IsZero() {
		previous = folder
	}
	files, message, err := update.Build(previous)
	if folder.Err() != nil {
		return nil, "", folder.Err()
	}
	if err != nil {
		return nil, "", buildError{err}
	}
	return files, message, nil
}

func (r *Repository) commit(tree, parent store.Hash, message string) (store.Object, error) {
	message = strings.TrimSpace(message)
	if message == "" || strings.ContainsRune(message, 0) {
		return store.Object{}, remote.Permanentf("the commit message is empty or holds a NUL")
	}
	author := object.Signature{Name: r.options.AuthorName, Email: r.options.AuthorEmail, When: time.Now().UTC()}
	commit := &object.Commit{Author: author, Committer: author, TreeHash: tree, Message: message + "\n"}
	if !parent.IsZero() {
		commit.ParentHashes = []store.Hash{parent}
	}
	unsigned, err := store.Encode(commit.Encode)
	if err != nil || r.options.SigningKeyFile == "" {
		return unsigned, err
	}
	if commit.PGPSignature, err = signPayload(r.options.SigningKeyFile, unsigned.Data); err != nil {
		return store.Object{}, err
	}
	return store.Encode(commit.Encode)
}
