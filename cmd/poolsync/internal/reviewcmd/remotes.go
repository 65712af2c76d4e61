package reviewcmd

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/pflag"

	"github.com/poolsync/poolsync/gitsource"
	"github.com/poolsync/poolsync/gitsource/resolve"
	"github.com/poolsync/poolsync/gitsource/store"
	"github.com/poolsync/poolsync/render/load"
)

// targetVariables name the branch that a pull request is for, in the CI jobs of GitHub and Gitea,
// GitLab, Bitbucket, Azure and Jenkins. Without them the target is the default branch, so safety does not rest on this list.
var targetVariables = []string{
	"GITHUB_BASE_REF", "CI_MERGE_REQUEST_TARGET_BRANCH_NAME", "BITBUCKET_PR_DESTINATION_BRANCH", "SYSTEM_PULLREQUEST_TARGETBRANCH", "CHANGE_TARGET",
}

// defaultBranches are tried in turn, since many a CI job's clone does not say which is origin's HEAD.
var defaultBranches = []string{"HEAD", "main", "master"}

// remoteBranches leads a branch's full name, for which no tag can pass.
const remoteBranches = "refs/remotes/"

// remotes fetches remote bases and charts. What has been merged may name any host. A clone's work tree may be
// anybody's proposal, and must not choose the hosts that are asked. That holds at a terminal too,
// because several CI systems give their jobs one.
type remotes struct {
	reach        resolve.Options
	allowedHosts []string

	ofMerged, ofProposal *resolve.Resolver
	// target is nil unless the work tree may be a proposal.
	target *target
}

func (r *remotes) addRemoteFlags(flags *pflag.FlagSet) {
	git := &r.reach.Git
	flags.StringSliceVar(&r.allowedHosts, "allow-host", nil, "fetch bases and charts from these `HOSTS`, beside those that the target branch uses")
	flags.StringVar(&r.reach.AuthFile, "remote-auth-file", "", "read credentials for remote bases and charts from `FILE`, in the format of a pull secret")
	flags.StringVar(&git.CacheDir, "cache-dir", "", "keep remote bases and charts in `DIR` (default: the user's cache)")
	flags.StringVar(&git.CAFile, "git-ca-file", "", "for remote bases and charts, also trust the certificates in `FILE`")
	flags.StringVar(&git.Auth.SSHKeyFile, "ssh-key-file", "", "fetch remote bases over SSH with the private key in `FILE`")
	flags.StringVar(&git.Auth.KnownHostsFile, "known-hosts-file", "", "accept only the SSH host keys in `FILE`")
}

func (r *remotes) openRemotes() {
	options := r.reach
	if dir, err := os.UserCacheDir(); err == nil && options.Git.CacheDir == "" {
		options.Git.CacheDir = filepath.Join(dir, "poolsync")
	}
	r.ofMerged = resolve.New(options)
	options.Permit = r.permit
	r.ofProposal = resolve.New(options)
}

func (r *remotes) permit(ctx context.Context, host string) error {
	name := (&url.URL{Host: host}).Hostname()
	isAllowed := slices.ContainsFunc(r.allowedHosts, func(allowed string) bool {
		return slices.Contains([]string{host, name}, resolve.HostOf(strings.TrimSpace(allowed)))
	})
	if r.target == nil || isAllowed || r.target.uses(ctx, host, r.ofMerged) {
		return nil
	}
	return fmt.Errorf("%s is not asked, since %s is not known to use that host; to allow it, give --allow-host %[1]s", host, r.target.name)
}

// target is what a proposal would be merged into.
type target struct {
	name string

	mutex sync.Mutex
	// unsurveyed finds its files, or nil, for each checkout. They are read only if a proposal names a host.
	unsurveyed map[string]func() (files fs.FS, dir string)
	// named are the hosts that its files name. unresolved are its folders that may lead to more.
	named      []string
	unresolved []func(*resolve.Fetched)
}

// uses also knows the hosts to which those that the target names lead, by a redirect or a base of their own.
func (t *target) uses(ctx context.Context, host string, resolver *resolve.Resolver) bool {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	for _, find := range t.unsurveyed {
		t.survey(find())
	}
	clear(t.unsurveyed)
	for !slices.Contains(t.named, host) && !slices.Contains(resolver.Hosts(), host) {
		if len(t.unresolved) == 0 {
			return false
		}
		_ = resolver.Resolve(ctx, t.unresolved[0]) // a host that is down leads to no other
		t.unresolved = t.unresolved[1:]
	}
	return true
}

func (t *target) survey(files fs.FS, below string) {
	if files == nil {
		return
	}
	loader := new(load.Loader)
	for _, dir := range load.NamingAddresses(files, below) {
		read := func(fetched *resolve.Fetched) { loader.LoadWith(fetched, files, dir) }
		if hosts := resolve.HostsNamedBy(read); len(hosts) > 0 {
			t.named, t.unresolved = append(t.named, hosts...), append(t.unresolved, read)
		}
	}
}

// proposeTo takes a place for a proposal to the files that find gives.
func (r *remotes) proposeTo(name string, p location, find func() (files fs.FS, dir string)) {
	if r.target == nil || r.target.name != name {
		r.target = &target{name: name, unsurveyed: map[string]func() (fs.FS, string){}}
	}
	r.target.unsurveyed[p.Root] = find
}

// proposeToOrigin takes a place for a proposal to the target of the CI job's pull request, or else, in
// a clone, to the default branch.
func (in *inputs) proposeToOrigin(p location) {
	name, branches := "the default branch of origin", defaultBranches
	if branch := pullRequestTarget(); branch != "" {
		name, branches = "origin/"+branch, []string{branch}
	} else if !mayBeAClone(p.Root) {
		return
	}
	in.proposeTo(name, p, func() (fs.FS, string) {
		for _, branch := range branches {
			if snapshot, err := in.snapshot(p, remoteBranches+"origin/"+branch); err == nil {
				return snapshot.FS, "."
			}
		}
		return nil, ""
	})
}

// mayBeAClone is true of a repository that cannot be read, too.
func mayBeAClone(dir string) bool {
	checkout, err := gitsource.OpenCheckout(dir)
	if err != nil {
		return !errors.Is(err, store.ErrNoRepository)
	}
	defer checkout.Close()
	return checkout.HasRemote()
}

// pullRequestTarget gives the branch that a CI job's pull request is for, or "".
func pullRequestTarget() string {
	for _, variable := range targetVariables {
		if branch := os.Getenv(variable); branch != "" {
			return strings.TrimPrefix(branch, "refs/heads/")
		}
	}
	return ""
}
