package gitsource_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/poolsync/poolsync/gitsource"
	"github.com/poolsync/poolsync/gitsource/store"
	"github.com/poolsync/poolsync/test/tools"
)

func TestNoGitProgramIsNeeded(t *testing.T) {
	t.Setenv("PATH", "")
	o := newOrigin(t)
	head := o.git(t).Push(files{"a": "1"})
	for _, url := range []string{o.dir, "file://" + o.dir, "file://" + strings.ReplaceAll(o.dir, " ", "%20"), o.git(t).URL} {
		repository := open(t, gitsource.Options{URL: url})
		wantSnapshot(t, repository, mainBranch, head, files{"a": "1"})
		same(t, record(t, repository, ".", files{"url": url}).Changed, true)
	}
}

func TestWorkTreeAsRemote(t *testing.T) {
	t.Parallel()
	clone := newClone(t)
	head := commitFiles(t, clone, files{"a": "1"})
	check(t, os.WriteFile(filepath.Join(clone, "a"), []byte("not committed"), 0o644))
	repository := open(t, gitsource.Options{URL: clone})
	wantSnapshot(t, repository, mainBranch, head, files{"a": "1"})
	record(t, repository, ".", files{"x": "1"})
	runGit(t, clone, "pack-refs", "--all")
	record(t, repository, ".", files{"x": "2"})
	same(t, runGit(t, clone, "show", rendered+":x"), "2")
	same(t, runGit(t, clone, "status", "--short"), "M a")
	runGit(t, clone, "fsck", "--strict")

	onMain := update(".", files{"x": "3"})
	onMain.Branch = "main"
	_, err := repository.Record(t.Context(), onMain)
	wantPermanent(t, err, "checked out")
	runGit(t, clone, "worktree", "add", filepath.Join(t.TempDir(), "linked"), rendered)
	_, err = repository.Record(t.Context(), update(".", files{"x": "3"}))
	wantPermanent(t, err, "checked out")
}

func TestFolderThatIsNoRepository(t *testing.T) {
	for dir, want := range map[string]string{t.TempDir(): "not a Git repository", filepath.Join(t.TempDir(), "absent"): "does not exist"} {
		_, err := open(t, gitsource.Options{URL: dir}).Fetch(t.Context(), mainBranch)
		wantPermanent(t, err, dir, want)
		same(t, errors.Is(err, store.ErrNoRepository), true)
	}
}

func TestSHA256RepositoriesAreRefused(t *testing.T) {
	dir := t.TempDir()
	runGit(t, dir, "init", "-b", "main", "--object-format=sha256")
	commitFiles(t, dir, files{"a": "1"})
	for _, url := range []string{dir, listen(t, httpBackend(t, dir))} {
		_, err := open(t, gitsource.Options{URL: url}).Fetch(t.Context(), mainBranch)
		wantPermanent(t, err, "256 object names")
	}
}

func TestStaleLockIsNamedAndLeft(t *testing.T) {
	t.Parallel()
	o := newOrigin(t)
	lock := filepath.Join(o.dir, "refs", "heads", rendered+".lock")
	check(t, os.WriteFile(lock, nil, 0o644))
	repository := open(t, gitsource.Options{URL: o.dir})
	_, err := repository.Record(t.Context(), update(".", files{"a": "1"}))
	wantTransient(t, err, "locked", lock)
	check(t, os.Remove(lock))
	record(t, repository, ".", files{"a": "1"})
}

func TestRecordBesideRealGitPushes(t *testing.T) {
	t.Parallel()
	const rounds = 8
	o, clone, program := newOrigin(t), newClone(t), tools.Find(t, "git")
	repository := open(t, gitsource.Options{URL: o.dir})
	record(t, repository, "ours", files{"n": "start"})
	var ours sync.WaitGroup
	pushing := make(chan struct{})
	ours.Go(func() {
		for i := 0; ; i++ {
			if _, more := <-pushing; !more {
				return
			}
			if _, err := repository.Record(t.Context(), update(fmt.Sprint("ours", i), files{"n": "1"})); err != nil {
				t.Error(err)
			}
		}
	})
	for i := range rounds {
		for first, landed := true, false; !landed; first = false {
			runGit(t, clone, "fetch", o.dir, rendered)
			runGit(t, clone, "reset", "--hard", "FETCH_HEAD")
			commitFiles(t, clone, files{fmt.Sprint("theirs", i): "1"})
			push := exec.Command(program, "-C", clone, "push", o.dir, "HEAD:"+rendered)
			push.Env = gitEnvironment()
			check(t, push.Start())
			if first {
				pushing <- struct{}{}
			}
			landed = push.Wait() == nil
		}
	}
	close(pushing)
	ours.Wait()
	same(t, len(strings.Fields(runGit(t, o.dir, "ls-tree", "--name-only", rendered))), 2*rounds+1)
	o.fsck(t)
}

func TestLocalSnapshotSurvivesRepacking(t *testing.T) {
	t.Parallel()
	clone, text := newClone(t), noise(1, 20_000)
	repository := open(t, gitsource.Options{URL: clone})
	versions := map[string]files{}
	for i := range 6 {
		content := files{"a": text[i*100:] + text[:i*100], "d/b": fmt.Sprint(text[:3000], i)}
		versions[commitFiles(t, clone, content)] = content
		snapshot := fetch(t, repository, mainBranch)
		// Deltas name their bases by offset or by hash.
		runGit(t, clone, "-c", fmt.Sprint("repack.useDeltaBaseOffset=", i%2 == 0), "repack", "-adf")
		same(t, readAll(t, snapshot.FS), content)
		for commit, want := range versions {
			old := fetch(t, repository, gitsource.Revision{Commit: commit})
			same(t, readAll(t, old.FS), want)
			wantSize(t, old.FS, "d/b", len(want["d/b"]))
		}
	}
}

// All of these are ordinary in a developer's clone, and go-git alone fails on each.
func TestLocalRepositoryThatGitIsWorkingIn(t *testing.T) {
	t.Parallel()
	clone := newClone(t)
	head := commitFiles(t, clone, files{"a": "1"})
	// Once to pack the loose objects, under a name of its own, and once to delete them.
	runGit(t, clone, "maintenance", "run", "--task=loose-objects")
	runGit(t, clone, "maintenance", "run", "--task=loose-objects")
	for _, name := range []string{"refs/heads/other.lock", "refs/heads/broken", "objects/pack/pack-" + strings.Repeat("1", 40) + ".pack"} {
		check(t, os.WriteFile(filepath.Join(clone, ".git", name), nil, 0o644))
	}
	wantSnapshot(t, open(t, gitsource.Options{URL: clone}), mainBranch, head, files{"a": "1"})

	borrower := newClone(t)
	objects := filepath.Join(borrower, ".git", "objects")
	relative, err := filepath.Rel(objects, filepath.Join(clone, ".git", "objects"))
	check(t, err)
	check(t, os.WriteFile(filepath.Join(objects, "info", "alternates"), []byte(relative+"\n"), 0o644))
	runGit(t, borrower, "branch", "side", head)
	wantSnapshot(t, open(t, gitsource.Options{URL: borrower}), gitsource.Revision{Branch: "side"}, head, files{"a": "1"})
}

// git-sync publishes each revision as a link to a work tree that names its Git folder by a relative path.
func TestWorkTreeBehindASymbolicLink(t *testing.T) {
	t.Parallel()
	clone := newClone(t)
	head := commitFiles(t, clone, files{"a": "1"})
	linked, link := filepath.Join(clone, ".worktrees", "first"), filepath.Join(t.TempDir(), "current")
	runGit(t, clone, "worktree", "add", "--detach", linked)
	check(t, os.Remove(filepath.Join(linked, ".git"))) // Windows hides it, and overwrites no hidden file
	check(t, os.WriteFile(filepath.Join(linked, ".git"), []byte("gitdir: ../../.git/worktrees/first\n"), 0o644))
	check(t, os.Symlink(linked, link))
	same(t, runGit(t, link, "rev-parse", "HEAD"), head)
	wantSnapshot(t, open(t, gitsource.Options{URL: link}), mainBranch, head, files{"a": "1"})
}

func TestAlternatesThatAppearLaterAreFound(t *testing.T) {
	t.Parallel()
	lender, borrower := newClone(t), newClone(t)
	repository := open(t, gitsource.Options{URL: borrower})
	wantSnapshot(t, repository, mainBranch, commitFiles(t, borrower, files{"a": "1"}), files{"a": "1"})

	head := commitFiles(t, lender, files{"a": "2"})
	check(t, os.WriteFile(filepath.Join(borrower, ".git", "objects", "info", "alternates"), []byte(filepath.Join(lender, ".git", "objects")+"\n"), 0o644))
	runGit(t, borrower, "update-ref", "refs/heads/main", head)
	wantSnapshot(t, repository, mainBranch, head, files{"a": "2"})
}
