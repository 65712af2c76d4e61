package gitserver

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/config"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/storage/memory"
)

func runGit(t *testing.T, dir string, args ...string) string {
	t.Helper()
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("the git program is not installed")
	}
	cmd := exec.CommandContext(t.Context(), "git", append([]string{"-c", "user.name=admin", "-c", "user.email=admin@example.com"}, args...)...)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1")
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("git %v: %v\n%s", args, err, out)
	}
	return strings.TrimSpace(string(out))
}

func pushVersions(s *Server, n int) {
	for i := range n {
		// Contents come round again, so that old trees do too.
		s.Push(map[string]string{"a/changing": fmt.Sprint(i % 3), "a/still": "same", "a.yaml": "kind: A"})
	}
}

func TestGitProgramClonesFetchesAndPushes(t *testing.T) {
	s, dir := New(t), t.TempDir()
	pushVersions(s, 60)
	runGit(t, dir, "clone", s.URL, ".")

	// Commits that the server lacks make the negotiation take several rounds.
	for range 40 {
		runGit(t, dir, "commit", "--allow-empty", "-m", "Local")
	}
	pushed := s.Push(map[string]string{"b/new": "new"})
	runGit(t, dir, "fetch")
	if got := runGit(t, dir, "rev-parse", "origin/main"); got != pushed {
		t.Fatalf("fetched %s, want %s", got, pushed)
	}

	large := make([]byte, 2<<20) // past git's buffer, so that it probes first
	_, _ = rand.Read(large)
	check(os.WriteFile(filepath.Join(dir, "large"), large, 0o600))
	runGit(t, dir, "add", "large")
	runGit(t, dir, "commit", "-m", "Add a large file")
	runGit(t, dir, "merge", "--no-edit", "origin/main")
	runGit(t, dir, "tag", "-a", "-m", "First", "v1")
	runGit(t, dir, "push", "origin", "main", "main:other", "v1")
	if files := s.Files("other"); files["large"] != string(large) || files["b/new"] != "new" {
		t.Errorf("the pushed branch holds %v", slices.Sorted(maps.Keys(files)))
	}
	runGit(t, dir, "push", "origin", ":other")
	if s.Head("other") != "" {
		t.Error("the deleted branch is still there")
	}

	again := t.TempDir()
	if said := runGit(t, again, "clone", "--quiet", s.URL, "."); said != "" {
		t.Errorf("a quiet clone said %q", said)
	}
	runGit(t, again, "fsck", "--strict")
	if got := runGit(t, again, "describe"); got != "v1" {
		t.Errorf("a new clone is at %s, want v1", got)
	}
}

func TestGitProgramDeepensAShallowClone(t *testing.T) {
	s, dir := New(t), t.TempDir()
	pushVersions(s, 10)
	runGit(t, dir, "clone", "--depth=1", s.URL, ".")
	pushVersions(s, 2)
	for _, step := range [][2]string{{"--depth=1", "1"}, {"--depth=5", "5"}, {"--unshallow", "12"}} {
		runGit(t, dir, "fetch", step[0])
		runGit(t, dir, "fsck")
		if got := runGit(t, dir, "rev-list", "--count", "origin/main"); got != step[1] {
			t.Errorf("after fetch %s there are %s commits, want %s", step[0], got, step[1])
		}
	}
}

func fetchMain(t testing.TB, store *memory.Storage, url string, depth int) {
	t.Helper()
	remote := git.NewRemote(store, &config.RemoteConfig{Name: "origin", URLs: []string{url}})
	if err := remote.Fetch(&git.FetchOptions{Depth: depth, RefSpecs: []config.RefSpec{"+refs/heads/main:refs/heads/main"}}); err != nil {
		t.Fatal(err)
	}
}

func TestGoGitFetchesAcrossAForcePush(t *testing.T) {
	for _, depth := range []int{0, 1} {
		s, store := New(t), memory.NewStorage()
		pushVersions(s, 5)
		fetchMain(t, store, s.URL, depth)
		s.Push(map[string]string{"b": "second"})
		fetchMain(t, store, s.URL, depth)
		s.Commit(Change{Orphan: true, Files: map[string]string{"a/still": "same", "c": "third"}})
		fetchMain(t, store, s.URL, depth)

		clone := &Server{store: store, commits: map[plumbing.Hash]*commitNode{}}
		if got := clone.Files(Main); !maps.Equal(got, s.Files(Main)) || len(got) != 2 {
			t.Errorf("depth %d: the clone holds %v", depth, got)
		}
		if s.Fetches() != 3 || s.Packs() != 3 {
			t.Errorf("depth %d: counted %d fetches and %d packs, want 3 of each", depth, s.Fetches(), s.Packs())
		}
	}
}

func TestAFetchGetsOnlyWhatChanged(t *testing.T) {
	s := New(t)
	old := s.Push(map[string]string{"a/1": "1", "a/2": "2", "b/3": "3"})
	next := s.Push(map[string]string{"a/1": "one"})
	f := &fetch{wants: []plumbing.Hash{plumbing.NewHash(next)}, haves: []plumbing.Hash{plumbing.NewHash(old), {1}}}
	if got := len(must(must(s.newSelection(f)).objects())); got != 4 {
		t.Errorf("%d objects, want a commit, two trees and a blob", got)
	}
}

func TestAPushFromAStaleTipIsRefused(t *testing.T) {
	s := New(t)
	first := s.Push(map[string]string{"a": "1"})
	second := s.Push(map[string]string{"a": "2"})
	var request, reply bytes.Buffer
	writeLine(&request, "%s %s refs/heads/main\x00report-status", first, first)
	request.WriteString(flush)
	check(s.receive(&request, &reply))
	if !strings.Contains(reply.String(), "ng refs/heads/main") || s.Head(Main) != second {
		t.Errorf("reply %q, and main is at %s", reply.String(), s.Head(Main))
	}
}

func TestHistoryKeepsWhatWasRemoved(t *testing.T) {
	s := New(t)
	s.Commit(Change{Message: "First\n\nWhy.", Files: map[string]string{"dir/secret": "hunter2", "kept": "1"}})
	s.Push(nil, "dir")
	if got := s.Files(Main); !maps.Equal(got, map[string]string{"kept": "1"}) {
		t.Errorf("main holds %v", got)
	}
	if log := s.Log(Main); len(log) != 2 || log[1].Subject != "First" {
		t.Errorf("the log is %v", log)
	}
	if !bytes.Contains(bytes.Join(s.History(Main), nil), []byte("hunter2")) {
		t.Error("the history lacks the removed file")
	}
	s.DeleteBranch(Main)
	if s.Files(Main) != nil || s.Log(Main) != nil || s.History(Main) != nil {
		t.Error("a deleted branch can still be read")
	}
}

func TestOpenServesABareRepository(t *testing.T) {
	source, bare, work := New(t), t.TempDir(), t.TempDir()
	pushVersions(source, 3)
	runGit(t, bare, "clone", "--bare", source.URL, ".")
	s, err := Open(bare)
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	s.Push(map[string]string{"b": "new"})
	runGit(t, work, "clone", s.URL, ".")
	runGit(t, work, "commit", "--allow-empty", "-m", "From a clone")
	runGit(t, work, "push")
	runGit(t, bare, "fsck")
	if log := s.Log(Main); len(log) != 5 || log[0].Subject != "From a clone" {
		t.Errorf("the log is %v", log)
	}
	if _, err := Open(work); err == nil {
		t.Error("a work tree was opened as a bare repository")
	}
}

func BenchmarkLargeRepository(b *testing.B) {
	const files, commits = 50_000, 10_000
	s := New(b)
	name := func(i int) string { return fmt.Sprintf("%d/%d/%d.yaml", i%50, i/50%20, i) }
	all := map[string]string{}
	for i := range files {
		all[name(i)] = name(i)
	}
	s.Push(all)
	for i := range commits {
		s.Push(map[string]string{name(i): "changed " + name(i)})
	}
	serve := func(b *testing.B, have string) {
		var request, reply bytes.Buffer
		writeLine(&request, "want %s", s.Head(Main))
		writeLine(&request, "have %s", have)
		writeLine(&request, "done")
		check(s.upload(&request, &reply))
		b.ReportMetric(float64(reply.Len()), "pack-bytes")
	}
	b.Run("clone", func(b *testing.B) {
		for b.Loop() {
			serve(b, plumbing.ZeroHash.String())
		}
	})
	b.Run("one-change", func(b *testing.B) {
		have := s.Log(Main)[1].Hash
		for b.Loop() {
			serve(b, have)
		}
	})
}
