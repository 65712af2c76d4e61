package gitsource_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/poolsync/poolsync/gitsource"
	"github.com/poolsync/poolsync/gitsource/store"
)

func openCheckout(t testing.TB, dir string) *gitsource.Checkout {
	t.Helper()
	checkout, err := gitsource.OpenCheckout(dir)
	check(t, err)
	t.Cleanup(func() { check(t, checkout.Close()) })
	return checkout
}

func wantRevision(t *testing.T, checkout *gitsource.Checkout, revision, commit string) {
	t.Helper()
	snapshot, err := checkout.Snapshot(revision)
	check(t, err)
	if snapshot.Commit != commit {
		t.Errorf("%s is %s, want %s", revision, snapshot.Commit, commit)
	}
	readAll(t, snapshot.FS)
}

func TestCheckoutAgreesWithGit(t *testing.T) {
	t.Parallel()
	source := newClone(t)
	first := commitFiles(t, source, files{"sub/dir/a": "1"})
	runGit(t, source, "checkout", "-b", "side")
	commitFiles(t, source, files{"b": "1"})
	runGit(t, source, "checkout", "main")
	commitFiles(t, source, files{"c": "1"})
	runGit(t, source, "merge", "--no-edit", "side")
	runGit(t, source, "tag", "-a", "-m", "v1", "v1", "HEAD~1")

	for _, flag := range []string{"--no-local", "--shared"} { // one pack, and alternates
		clone := filepath.Join(t.TempDir(), "clone")
		runGit(t, source, "clone", flag, ".", clone)
		runGit(t, clone, "branch", first[:6], "main") // a name wins over a short hash
		runGit(t, clone, "config", "extensions.worktreeConfig", "true")
		// Git does not store the empty tree.
		runGit(t, clone, "branch", "blank", runGit(t, clone, "commit-tree", "-m", "Start", "4b825dc642cb6eb9a060e54bf8d69288fbee4904"))
		checkout := openCheckout(t, filepath.Join(clone, "sub", "dir"))
		same(t, checkout.Root, clone)
		for _, revision := range []string{
			"HEAD", "@", "main", "origin/main", "origin", "refs/heads/main", "origin/side", "v1", "v1^{}", "v1~", "blank",
			"HEAD~1", "HEAD~2", "HEAD^", "HEAD^2", "HEAD^2~1", "HEAD^0", "main^^", first, first[:9], first[:6],
		} {
			wantRevision(t, checkout, revision, runGit(t, clone, "-c", "core.warnAmbiguousRefs=false", "rev-parse", revision+"^{commit}"))
		}
		wantRevision(t, checkout, "side", runGit(t, source, "rev-parse", "side"))
		for _, revision := range []string{"absent", "HEAD~9", "HEAD^3", "main@{1}", "main:a", "", "../../config", "0000000"} {
			if _, err := checkout.Snapshot(revision); !errors.Is(err, gitsource.ErrNotFound) {
				t.Errorf("%q gave %v", revision, err)
			}
		}

		linked := filepath.Join(t.TempDir(), "linked")
		runGit(t, clone, "worktree", "add", "--detach", linked, first)
		checkout = openCheckout(t, filepath.Join(linked, "sub"))
		same(t, checkout.Root, linked)
		wantRevision(t, checkout, "HEAD", first)
		wantRevision(t, checkout, "main", runGit(t, source, "rev-parse", "main"))
	}

	shallow := filepath.Join(t.TempDir(), "shallow")
	runGit(t, source, "clone", "--depth=1", "file://"+source, shallow)
	_, err := openCheckout(t, shallow).Snapshot("HEAD~1")
	wantPermanent(t, err, "shallow", "full history")

	partial := filepath.Join(t.TempDir(), "partial")
	runGit(t, source, "config", "uploadpack.allowFilter", "true")
	runGit(t, source, "clone", "--no-checkout", "--filter=blob:none", "file://"+source, partial)
	snapshot, err := openCheckout(t, partial).Snapshot("HEAD")
	check(t, err)
	_, err = fs.ReadFile(snapshot.FS, "c")
	wantError(t, err, "partial clone")
}

func TestNoCheckout(t *testing.T) {
	_, err := gitsource.OpenCheckout(t.TempDir())
	same(t, errors.Is(err, store.ErrNoRepository), true)
}

func TestCheckoutIsFoundThroughALinkIntoIt(t *testing.T) {
	t.Parallel()
	clone, around := newClone(t), newClone(t)
	head := commitFiles(t, clone, files{"clusters/east/pools/a": "1"})
	commitFiles(t, around, files{"other": "1"})
	link := filepath.Join(around, "east")
	check(t, os.Symlink(filepath.Join(clone, "clusters", "east"), link))
	for _, dir := range []string{link, filepath.Join(link, "pools")} {
		same(t, runGit(t, dir, "rev-parse", "HEAD"), head)
		wantRevision(t, openCheckout(t, dir), "HEAD", head)
	}
}
