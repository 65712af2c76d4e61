package reviewcmd

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/poolsync/poolsync/gitsource"
	"github.com/poolsync/poolsync/gitsource/store"
	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/render"
	"github.com/poolsync/poolsync/render/record"
)

// facts are what is known about a directory's cluster.
type facts struct {
	*decl.Facts
	// origin says in a sentence where they came from, and how far to trust them.
	origin string
}

// facts takes the first source there is: the input, the cluster, a rendered tree, the defaults.
func (in *inputs) facts(ctx context.Context, p location, d *decl.Declarations) (facts, error) {
	f, err := in.bestFacts(ctx, p, d)
	if err == nil && in.pullSecret != nil {
		own := *f.Facts
		own.PullSecret, f.Facts = in.pullSecret, &own
	}
	return f, err
}

func (in *inputs) bestFacts(ctx context.Context, p location, d *decl.Declarations) (facts, error) {
	if own, found := render.FactsInInput(d); found {
		if in.pullSecret == nil {
			return facts{own, "Facts from the input. Without --pull-secret, rendered names are provisional."}, nil
		}
		return facts{own, "Facts from the input."}, nil
	}
	return in.outerFacts(ctx, p, d)
}

// outerFacts are those that do not come from the declarations.
func (in *inputs) outerFacts(ctx context.Context, p location, d *decl.Declarations) (facts, error) {
	if in.env.Kubeconfig != "" {
		if in.clusterFacts == nil {
			return facts{}, errors.New("--kubeconfig: this program cannot read a cluster")
		}
		live, err := in.clusterFacts(ctx, p.Dir, d)
		return facts{live, "Facts from the cluster."}, err
	}
	recorded, from, err := in.recordedFacts(p)
	switch {
	case err == nil:
		return facts{recorded, "Facts and node counts as recorded in " + from + "; rendered names are provisional."}, nil
	case !errors.Is(err, record.ErrNoFacts) || in.factsFrom != "" && !in.several:
		return facts{}, err
	}
	return facts{render.DefaultFacts(), "No facts about the cluster, so defaults are assumed: rendered names are provisional " +
		"and node counts unknown. Fetch the rendered branch, or give --facts or --kubeconfig."}, nil
}

// recordedFacts reads the tree that --facts names, or else the rendered branch.
func (in *inputs) recordedFacts(p location) (*decl.Facts, string, error) {
	tree, name, err := in.renderedTree(p)
	if err != nil {
		return nil, "", err
	}
	// The branch mirrors the source's paths. What --facts names may also be one cluster's tree itself.
	dirs := []string{p.Dir}
	if here, inside := underHere(p); inside {
		dirs = append(dirs, here)
	}
	if in.factsFrom == "" {
		dirs = dirs[:1]
	} else if !in.several {
		dirs = append(dirs, ".")
	}
	for _, dir := range dirs {
		sub, err := fs.Sub(tree, dir)
		if err != nil {
			return nil, "", err
		}
		recorded, err := record.ReadFacts(sub)
		if err == nil {
			return recorded, name, nil
		}
		if !errors.Is(err, record.ErrNoFacts) {
			return nil, "", fmt.Errorf("reading the facts in %s: %w", name, err)
		}
	}
	return nil, "", fmt.Errorf("--facts %s holds no rendered tree for %s: %w", name, p.Given, record.ErrNoFacts)
}

func (in *inputs) renderedTree(p location) (fs.FS, string, error) {
	if in.factsFrom != "" {
		if info, err := os.Stat(in.factsFrom); err == nil && info.IsDir() {
			return os.DirFS(in.factsFrom), in.factsFrom, nil
		}
		snapshot, err := in.snapshot(p, in.factsFrom)
		if err != nil {
			return nil, "", notRevision("--facts", in.factsFrom, p, err)
		}
		return snapshot.FS, in.factsFrom, nil
	}
	if in.renderedBranch == "" {
		return nil, "", record.ErrNoFacts
	}
	// A local copy of the branch is seldom pulled, so it counts only if it is the newer.
	var newest *gitsource.Snapshot
	var name string
	for _, revision := range []string{"origin/" + in.renderedBranch, in.renderedBranch} {
		snapshot, err := in.snapshot(p, revision)
		switch {
		case err == nil && (newest == nil || snapshot.Time.After(newest.Time)):
			newest, name = snapshot, revision
		case err != nil && !errors.Is(err, gitsource.ErrNotFound) && !errors.Is(err, store.ErrNoRepository):
			in.env.Log.Warn().Err(err).Msg("cannot look for the rendered branch")
			return nil, "", record.ErrNoFacts
		}
	}
	if newest == nil {
		return nil, "", record.ErrNoFacts
	}
	return newest.FS, name, nil
}

// underHere gives a place's path from the current directory, if it lies there.
func underHere(p location) (string, bool) {
	here, _, err := resolvePath(".")
	if err != nil {
		return "", false
	}
	return pathWithin(here, p.Path())
}
