package forge

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// noToken also keeps these clients, some for real forges, from ever sending a request.
func noToken(context.Context) (string, error) { return "", nil }

func describe(c *Client, err error) string {
	if err != nil {
		return err.Error()
	}
	return c.name + " " + c.root + " " + c.project
}

func TestNewFindsTheAPI(t *testing.T) {
	for _, c := range []struct{ kind, repository, api, want string }{
		{"", "https://github.com/o/r.git", "", "github https://api.github.com o/r"},
		{"", "git@GitHub.com:o/r.git", "https://github.com/", "github https://api.github.com o/r"},
		{"", "ssh://git@ssh.github.com:443/o/r", "", "github https://api.github.com o/r"},
		{"", "https://corp.ghe.com/o/r", "", "github https://api.corp.ghe.com o/r"},
		{"github", "ssh://git@git.test:2222/o/r.git", "", "github https://git.test/api/v3 o/r"},
		{"", "https://gitlab.com/g/sub/r.git/", "", "gitlab https://gitlab.com/api/v4 g/sub/r"},
		{"gitlab", "https://git.test/gitlab/g/r.git", "https://git.test/gitlab", "gitlab https://git.test/gitlab/api/v4 g/r"},
		{"", "https://codeberg.org/o/r", "", "gitea https://codeberg.org/api/v1 o/r"},
		{"Forgejo", "http://git.test:3000/git/o/r.git", "", "gitea http://git.test:3000/git/api/v1 o/r"},
		{"gitea", "git@[::1]:o/r.git", "", "gitea https://[::1]/api/v1 o/r"},
		{"gitea", "git@git.test:o/r.git", "http://web.test/api/v1/", "gitea http://web.test/api/v1 o/r"},
		{"", "https://github.com.git.test/o/r", "", errUnknownForge.Error()},
		{"", "/srv/o/r.git", "", errUnknownForge.Error()},
		{"gitea", "/srv/o/r.git", "", "the repository is a local path, so the forge's URL must be given"},
		{"svn", "https://git.test/o/r", "", `unknown forge "svn": use one of forgejo, gitea, github, gitlab`},
		{"gitea", "https://git.test/o/r", "https://secret@git.test", "the forge's URL must look like https://host/path, with no credentials or query"},
	} {
		if got := describe(New(Options{Kind: c.kind, RepositoryURL: c.repository, APIURL: c.api, Token: noToken})); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestFromEnvironment(t *testing.T) {
	event := func(content string) string {
		path := filepath.Join(t.TempDir(), "event.json")
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		return " GITHUB_EVENT_PATH=" + path
	}
	const actions = "GITHUB_ACTIONS=true GITHUB_REPOSITORY=o/r GITHUB_SERVER_URL=https://git.test GITHUB_TOKEN=t GITHUB_REF=refs/heads/main"
	const gitlab = "GITLAB_CI=true CI_SERVER_URL=https://git.test CI_PROJECT_ID=5 CI_JOB_TOKEN=t"
	for variables, want := range map[string]string{
		actions + " GITHUB_REF=refs/pull/12/merge":                                                            "github https://git.test/api/v3 o/r 12",
		actions + event(`{"pull_request":{"number":13}}`):                                                     "github https://git.test/api/v3 o/r 13",
		actions + event(`{"issue":{"number":14,"pull_request":{"url":""}}}`):                                  "github https://git.test/api/v3 o/r 14",
		actions + " GITEA_ACTIONS=true GITHUB_REF=refs/pull/15/head":                                          "gitea https://git.test/api/v1 o/r 15",
		actions + " GITHUB_API_URL=https://api.test/api/v1 GITHUB_REF=refs/pull/16/head":                      "gitea https://api.test/api/v1 o/r 16",
		"FORGEJO_REPOSITORY=o/r FORGEJO_SERVER_URL=https://git.test FORGEJO_TOKEN=t" + event(`{"number":17}`): "gitea https://git.test/api/v1 o/r 17",
		gitlab + " CI_MERGE_REQUEST_IID=18 GITLAB_TOKEN=t":                                                    "gitlab https://git.test/api/v4 5 18",

		"":      "no pull request to comment on: this is not a CI job",
		actions: "no pull request to comment on: run the job on pull_request",
		actions + event(`{"issue":{"number":1}}`): "no pull request",
		gitlab:                              "merge request pipeline",
		gitlab + " CI_MERGE_REQUEST_IID=18": "set POOLSYNC_FORGE_TOKEN or GITLAB_TOKEN",
		"GITHUB_ACTIONS=true GITHUB_REPOSITORY=o/r GITHUB_REF=refs/pull/1/merge": "set GITHUB_API_URL",
	} {
		values := map[string]string{}
		for pair := range strings.FieldsSeq(variables) {
			name, value, _ := strings.Cut(pair, "=")
			values[name] = value
		}
		pullRequest, err := FromEnvironment(func(name string) string { return values[name] })
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(describe(pullRequest.client, nil), " ", pullRequest.number)
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", variables, got, want)
		}
	}
}

func TestRepliesThatAreNoSuccess(t *testing.T) {
	for want, serve := range map[string]http.HandlerFunc{
		"rate limit is reached for 1h": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("X-RateLimit-Remaining", "0")
			w.Header().Set("X-RateLimit-Reset", fmt.Sprint(time.Now().Add(2*time.Hour).Unix()))
			w.WriteHeader(http.StatusForbidden)
		},
		"lacks the permission":  func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) },
		"check the forge's URL": func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>Sign in") },
		"redirects": func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodPost {
				http.Redirect(w, r, "/elsewhere", http.StatusFound)
			}
		},
	} {
		server := httptest.NewServer(serve)
		client, err := New(Options{Kind: "github", RepositoryURL: server.URL + "/o/r", Token: func(context.Context) (string, error) { return "token", nil }})
		if err == nil {
			err = client.setStatus(t.Context(), strings.Repeat("a", 40), Status{State: Success})
		}
		server.Close()
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
