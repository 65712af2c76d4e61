package gitsource_test

import (
	"io"
	"log"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/plumbing"

	"github.com/poolsync/poolsync/gitsource"
	"github.com/poolsync/poolsync/test/sandbox/gitserver"
	"github.com/poolsync/poolsync/test/tools"
)

// origin is a bare repository on disk, and one way to reach it.
type origin struct {
	dir     string
	options gitsource.Options
	served  *gitserver.Server // set if that is the way
}

// eachOrigin runs a test for a path, the pure-Go server, and real Git over HTTP and SSH.
func eachOrigin(t *testing.T, test func(*testing.T, *origin)) {
	t.Parallel()
	for name, serve := range map[string]func(*testing.T, *origin){
		"path": func(_ *testing.T, o *origin) { o.options.URL = o.dir },
		"go-server": func(t *testing.T, o *origin) {
			o.served = o.git(t)
			o.options.URL = o.served.URL
		},
		"http-backend": func(t *testing.T, o *origin) { o.options.URL = listen(t, httpBackend(t, o.dir)) },
		"ssh": func(t *testing.T, o *origin) {
			o.options = startSSH(t, runGitService(tools.Find(t, "git"))).options(t, o.dir)
		},
	} {
		t.Run(name, func(t *testing.T) {
			o := newOrigin(t)
			serve(t, o)
			test(t, o)
		})
	}
}

func newOrigin(t testing.TB) *origin {
	t.Helper()
	o := &origin{dir: filepath.Join(t.TempDir(), "it's a repo.git")}
	_, err := git.PlainInitWithOptions(o.dir, &git.PlainInitOptions{Bare: true, InitOptions: git.InitOptions{DefaultBranch: plumbing.Main}})
	check(t, err)
	return o
}

// git reads and changes the repository behind the back of the code under test.
func (o *origin) git(t testing.TB) *gitserver.Server {
	t.Helper()
	if o.served != nil {
		return o.served
	}
	server, err := gitserver.Open(o.dir)
	check(t, err)
	t.Cleanup(server.Close)
	return server
}

// fsck has real Git judge what we wrote, where there is one.
func (o *origin) fsck(t testing.TB) {
	t.Helper()
	if _, err := exec.LookPath("git"); err == nil {
		runGit(t, o.dir, "fsck", "--strict")
	}
}

// gitEnvironment keeps the user's settings and background work out of tests.
func gitEnvironment() []string {
	return []string{
		"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_GLOBAL=/dev/null", "GIT_CONFIG_NOSYSTEM=1",
		"GIT_AUTHOR_NAME=admin", "GIT_AUTHOR_EMAIL=admin@example.test",
		"GIT_COMMITTER_NAME=admin", "GIT_COMMITTER_EMAIL=admin@example.test",
		"GIT_CONFIG_COUNT=3", "GIT_CONFIG_KEY_0=gc.auto", "GIT_CONFIG_VALUE_0=0",
		"GIT_CONFIG_KEY_1=maintenance.auto", "GIT_CONFIG_VALUE_1=false",
		"GIT_CONFIG_KEY_2=receive.fsckObjects", "GIT_CONFIG_VALUE_2=true",
	}
}

func runGit(t testing.TB, dir string, args ...string) string {
	t.Helper()
	command := exec.Command(tools.Find(t, "git"), args...)
	command.Dir, command.Env = dir, gitEnvironment()
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("git %q: %v\n%s", args, err, output)
	}
	return strings.TrimSpace(string(output))
}

// newClone makes a work tree with real Git.
func newClone(t testing.TB) string {
	t.Helper()
	dir := t.TempDir()
	runGit(t, dir, "init", "-b", "main")
	return dir
}

func commitFiles(t testing.TB, dir string, content files, flags ...string) string {
	t.Helper()
	for path, text := range content {
		check(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, path)), 0o755))
		check(t, os.WriteFile(filepath.Join(dir, path), []byte(text), 0o644))
	}
	runGit(t, dir, "add", "-A")
	runGit(t, dir, append([]string{"commit", "--allow-empty", "-m", "Change"}, flags...)...)
	return runGit(t, dir, "rev-parse", "HEAD")
}

// httpBackend serves dir with real Git.
func httpBackend(t testing.TB, dir string) http.Handler {
	t.Helper()
	return &cgi.Handler{
		Path: tools.Find(t, "git"), Args: []string{"http-backend"}, Root: "/repo.git", Stderr: io.Discard, Logger: log.New(io.Discard, "", 0),
		Env: append(gitEnvironment(), "GIT_PROJECT_ROOT="+dir, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=admin"),
	}
}

// forwardTo serves the pure-Go server's repository under any path, for a test to wrap.
func forwardTo(t testing.TB, server *gitserver.Server) http.Handler {
	t.Helper()
	target, err := url.Parse(server.URL)
	check(t, err)
	return &httputil.ReverseProxy{ErrorLog: log.New(io.Discard, "", 0), Rewrite: func(r *httputil.ProxyRequest) {
		_, rest, _ := strings.Cut(r.In.URL.Path, ".git")
		r.Out.URL.Scheme, r.Out.URL.Host, r.Out.URL.Path = target.Scheme, target.Host, target.Path+rest
	}}
}

// listen returns the URL of a repository that handler serves.
func listen(t testing.TB, handler http.Handler) string {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL + "/repo.git"
}

func isPush(r *http.Request) bool {
	return r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "git-receive-pack")
}

func isDownload(r *http.Request) bool {
	return r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "git-upload-pack")
}
