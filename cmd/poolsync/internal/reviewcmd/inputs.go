package reviewcmd

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/poolsync/poolsync/cmd/poolsync/internal/cli"
	"github.com/poolsync/poolsync/gitsource/resolve"
	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/document"
	"github.com/poolsync/poolsync/internal/mco"
	"github.com/poolsync/poolsync/internal/memo"
	"github.com/poolsync/poolsync/render"
	"github.com/poolsync/poolsync/render/load"
	"github.com/poolsync/poolsync/render/load/source"
)

// standardInput is the name that stands for standard input.
const standardInput = "-"

// inputs finds and loads what all the commands start from.
type inputs struct {
	env         *cli.Env
	readCluster ReadCluster

	factsFrom, renderedBranch, templates, pullSecretFile string

	release releaseFlag

	options    render.Options
	pullSecret []byte
	loader     *load.Loader
	finder     locationFinder
	// recordedObjects holds what the clusters' records have in common.
	recordedObjects memo.Table
	// several is set when the command has more than one directory.
	several bool

	// context is the running command's.
	context func() context.Context

	checkouts
	remotes
}

func (in *inputs) addFlags(command *cobra.Command) {
	flags := command.Flags()
	in.context = command.Context
	in.addRemoteFlags(flags)
	flags.StringVar(&in.factsFrom, "facts", "", "take the cluster's facts from this rendered tree: a Git `REF|DIR`")
	flags.StringVar(&in.renderedBranch, "rendered-branch", "rendered", "take the facts from this `BRANCH` if the checkout has it; empty for none")
	flags.StringVar(&in.templates, "templates", "", "make the base MachineConfigs from the template tree in `DIR`")
	flags.StringVar(&in.pullSecretFile, "pull-secret", "", "use the pull secret in `FILE`, for exact rendered names")
	flags.Var(&in.release, "release", "the OpenShift `RELEASE` to assume without facts, such as 4.20 (default "+mco.DefaultRelease().Name+")")
}

// releaseFlag takes only a release that poolsync knows.
type releaseFlag struct{ Release *mco.Release }

func (f *releaseFlag) Type() string { return "release" }

func (f *releaseFlag) String() string {
	if f.Release == nil {
		return ""
	}
	return f.Release.Name
}

func (f *releaseFlag) Set(text string) (err error) {
	f.Release, err = mco.ParseRelease(text)
	return err
}

// open reads what the flags name, and locates the directories. Call close afterwards.
func (in *inputs) open(args []string) ([]location, error) {
	in.loader, in.options.Cache = new(load.Loader), render.NewCache()
	in.openRemotes()
	var err error
	if in.options.Templates, err = cli.OpenTemplates(in.templates); err != nil {
		return nil, err
	}
	if in.pullSecretFile != "" {
		data, err := os.ReadFile(in.pullSecretFile)
		if err != nil {
			return nil, fmt.Errorf("--pull-secret: %w", err)
		}
		in.pullSecret = document.Text(data)
		if !json.Valid(in.pullSecret) {
			return nil, fmt.Errorf("--pull-secret: the pull secret in %s is not JSON; give the decoded .dockerconfigjson", in.pullSecretFile)
		}
	}
	if len(args) == 0 {
		args = []string{"."}
	}
	var places []location
	for _, arg := range args {
		p, err := in.locate(arg)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(places, p) {
			places = append(places, p)
		}
		in.proposeToOrigin(p)
	}
	in.several = len(places) > 1
	return places, nil
}

// locate finds a directory. Standard input counts as standing in the current one.
func (in *inputs) locate(arg string) (location, error) {
	if arg != standardInput {
		return in.finder.Find(arg)
	}
	p, err := in.finder.Find(".")
	p.Given = standardInput
	return p, err
}

func mustExist(places ...location) error {
	for _, p := range places {
		if !p.Exists {
			return fmt.Errorf("%s: no such file or directory", p.Given)
		}
	}
	return nil
}

// load reads a place's declarations, or gives nil if it does not exist.
func (in *inputs) load(p location) *decl.Declarations {
	return in.loadFrom(in.files(p), p)
}

// loadFrom reads a place in a tree that is, or may be, a proposal.
func (in *inputs) loadFrom(root fs.FS, p location) *decl.Declarations {
	return in.resolveAndLoad(in.ofProposal, root, p)
}

func (in *inputs) resolveAndLoad(resolver *resolve.Resolver, root fs.FS, p location) (declared *decl.Declarations) {
	if p.Given == standardInput {
		return load.Stream("<stdin>", in.env.Stdin)
	}
	if _, err := fs.Lstat(root, p.Dir); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	// What cannot be fetched is among the findings.
	_ = resolver.Resolve(in.context(), func(fetched *resolve.Fetched) { declared = in.loader.LoadWith(fetched, root, p.Dir) })
	return declared
}

// fromHere makes the findings' files open from the current directory. In a
// checkout they stay as Git and the forges name them.
func fromHere(p location, findings decl.Findings) decl.Findings {
	if p.InGit || p.Given == standardInput {
		return findings
	}
	root := p.Root
	if here, _, err := resolvePath("."); err == nil && !filepath.IsAbs(p.Given) {
		if relative, err := filepath.Rel(here, root); err == nil {
			root = relative
		}
	}
	moved := slices.Clone(findings)
	for i := range moved {
		if moved[i].File != "" && !strings.HasPrefix(moved[i].File, source.RemotePrefix) {
			moved[i].File = filepath.Join(root, moved[i].File)
		}
	}
	return moved
}

// each does the work for every place, a few at a time, and keeps the order.
func each[T any](ctx context.Context, places []location, work func(location) (T, error)) ([]T, error) {
	results := make([]T, len(places))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(min(runtime.GOMAXPROCS(0), 8))
	for i, p := range places {
		group.Go(func() (err error) {
			if err = ctx.Err(); err == nil {
				results[i], err = work(p)
			}
			return err
		})
	}
	return results, group.Wait()
}
