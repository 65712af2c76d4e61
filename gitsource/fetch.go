package gitsource

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"

	"github.com/poolsync/poolsync/gitsource/remote"
	"github.com/poolsync/poolsync/gitsource/store"
)

// Revision names what to fetch. Commit wins over Tag, and Tag over Branch. The branch HEAD is the default one.
type Revision struct{ Branch, Tag, Commit string }

// Name gives the short name of the tag or branch, or "" if the revision is a commit or the default branch.
func (v Revision) Name() string {
	switch {
	case v.Commit != "":
		return ""
	case v.Tag != "":
		return strings.TrimPrefix(v.Tag, tags.prefix)
	case v.Branch == defaultBranch:
		return ""
	}
	return strings.TrimPrefix(v.Branch, branches.prefix)
}

// Fetch returns a revision as it stands now. When nothing is new it costs one
// listing. The Snapshot is valid until the next Fetch.
func (r *Repository) Fetch(ctx context.Context, revision Revision) (*Snapshot, error) {
	snapshot, err := r.fetch(ctx, revision)
	if err != nil {
		return nil, fmt.Errorf("fetch %s: %w", r.address, err)
	}
	return snapshot, nil
}

func (r *Repository) fetch(ctx context.Context, revision Revision) (*Snapshot, error) {
	wanted, err := revision.target()
	if err != nil {
		return nil, err
	}
	if err := r.takeTurn(ctx); err != nil {
		return nil, err
	}
	defer r.endTurn()
	reader, hash, err := r.remote.get(ctx, sourcePurpose, wanted)
	var commit *object.Commit
	var annotations []*object.Tag
	if err == nil {
		commit, annotations, err = store.Peel(reader, hash)
	}
	if revision.Commit != "" && errors.Is(err, store.ErrMissing) {
		return nil, fmt.Errorf("commit %s was %w on any branch or tag", wanted.commit, ErrNotFound)
	}
	if err != nil {
		return nil, err
	}
	var tag *object.Tag
	if len(annotations) > 0 && revision.Tag != "" {
		tag = annotations[0]
	}
	if err := r.verify(reader, commit, tag, revision.Name()); err != nil {
		return nil, err
	}
	return newSnapshot(reader, commit), nil
}

func (v Revision) target() (target, error) {
	kind, name := branches, v.Branch
	switch {
	case v.Commit != "":
		hash := plumbing.NewHash(v.Commit)
		if !plumbing.IsHash(v.Commit) || hash.IsZero() {
			return target{}, remote.Permanentf("%q is not a commit: give all 40 digits of its hash", v.Commit)
		}
		return target{commit: hash}, nil
	case v.Tag != "":
		kind, name = tags, v.Tag
	case v.Branch == "":
		return target{}, remote.Permanentf("no branch, tag or commit is given")
	}
	ref, err := kind.ref(name)
	if kind == branches && name == defaultBranch {
		ref, err = defaultBranch, nil
	}
	return target{choose: func(all refs) (store.Hash, error) {
		if all[ref].IsZero() {
			return store.Hash{}, missingRef(all, kind, name)
		}
		return all[ref], nil
	}}, err
}

// verify accepts a good signature on the commit, or on the tag that was fetched under a name, if there is one.
func (r *Repository) verify(reader store.Reader, commit *object.Commit, tag *object.Tag, name string) error {
	if len(r.options.TrustedKeyFiles) == 0 {
		return nil
	}
	keys, err := readTrustedKeys(r.options.TrustedKeyFiles)
	if err != nil {
		return err
	}
	raw, err := reader.Read(commit.Hash)
	if err != nil {
		return err
	}
	refusal := keys.VerifyCommit(raw.Data)
	if refusal == nil {
		return nil
	}
	reason := refusal.Error()
	if tag != nil {
		if raw, err = reader.Read(tag.Hash); err != nil {
			return err
		}
		refusal = keys.VerifyTag(raw.Data)
		// A tag vouches only under its own name, or an old release could be passed off as a new one.
		if refusal == nil && tag.Name != name {
			refusal = fmt.Errorf("it was signed as %s, and counts only under that name", tag.Name)
		}
		if refusal == nil {
			return nil
		}
		reason += fmt.Sprintf("; as for tag %s, %s", name, refusal)
	}
	return &UnverifiedError{Commit: commit.Hash.String(), Reason: remote.Quote(reason)}
}
