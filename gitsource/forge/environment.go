package forge

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/poolsync/poolsync/gitsource/remote"
)

// errNoPullRequest means that the process does not run in a CI job for a pull request.
var errNoPullRequest = errors.New("there is no pull request to comment on")

// environment looks up a variable.
type environment func(name string) string

func (env environment) first(names ...string) string {
	for _, name := range names {
		if value := env(name); value != "" {
			return value
		}
	}
	return ""
}

// job is what a CI job's variables say.
type job struct {
	root, project string
	number        int
	caFile        string
	// tokenNames are the variables in which this forge's users keep a token.
	tokenNames []string
	// needs names the variables behind root and project, and trigger says how to get a number.
	needs, trigger string
}

// FromEnvironment finds the pull request that a CI job runs for. The token
// comes from POOLSYNC_FORGE_TOKEN_FILE, POOLSYNC_FORGE_TOKEN or the variable
// that is usual on the forge. It contacts no server.
func FromEnvironment(getenv func(string) string) (*PullRequest, error) {
	for _, p := range providers {
		if p.job == nil {
			continue
		}
		if found, ok := p.job(getenv); ok {
			return found.pullRequest(p, getenv)
		}
	}
	return nil, fmt.Errorf("%w: this is not a CI job of %s", errNoPullRequest, strings.Join(Kinds(), ", "))
}

func (j job) pullRequest(p *provider, env environment) (*PullRequest, error) {
	if j.number <= 0 {
		return nil, fmt.Errorf("%w: %s", errNoPullRequest, j.trigger)
	}
	if j.root == "" || j.project == "" {
		return nil, fmt.Errorf("the repository is not known: set %s", j.needs)
	}
	names := append([]string{"POOLSYNC_FORGE_TOKEN"}, j.tokenNames...)
	var tokens remote.TokenSource = remote.FixedToken(env.first(names...))
	if file := env("POOLSYNC_FORGE_TOKEN_FILE"); file != "" {
		tokens = remote.TokenFile(file)
	} else if env.first(names...) == "" {
		return nil, fmt.Errorf("there is no token to comment with: set %s", strings.Join(names, " or "))
	}
	client, err := newClient(p, j.root, j.project, Options{Token: tokens.Token, CAFile: cmp.Or(env("POOLSYNC_GIT_CA_FILE"), j.caFile)})
	if err != nil {
		return nil, err
	}
	return &PullRequest{number: j.number, client: client}, nil
}
