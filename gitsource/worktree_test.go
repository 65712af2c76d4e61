package gitsource_test

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/poolsync/poolsync/gitsource"
	"github.com/poolsync/poolsync/test/tools"
)

func workTree(t *testing.T, dir string) *gitsource.Snapshot {
	t.Helper()
	snapshot, err := openCheckout(t, dir).WorkTree()
	check(t, err)
	return snapshot
}

func committed(t *testing.T, dir, revision string) *gitsource.Snapshot {
	t.Helper()
	snapshot, err := openCheckout(t, dir).Snapshot(revision)
	check(t, err)
	return snapshot
}

func TestAWorkTreeIsWhatGitWouldCommit(t *testing.T) {
	t.Parallel()
	for _, autocrlf := range []string{"false", "true"} {
		dir := newClone(t)
		commitFiles(t, dir, files{"old-crlf.txt": "a\r\n", "gone": "1", "tracked.log": "1"})
		runGit(t, dir, "config", "core.autocrlf", autocrlf)
		runGit(t, dir, "config", "core.excludesFile", tempFile(t, "*.bak\nwanted.log\n"))
		runGit(t, dir, "config", "core.attributesFile", tempFile(t, "*.mine text\n*.conf -text\n"))
		for name, text := range (files{
			".gitattributes": "*.conf text eol=crlf\n*.auto text=auto\nraw/** binary\n**/ text\n", "sub/.gitattributes": "kept.conf -text\n",
			".gitignore": "*.log\n!wanted.log\n/build/\n", "build/a": "1", "sub/build/a": "1", "a.log": "1", "wanted.log": "1", "tracked.log": "2",
			"a.conf": "a\r\nb\r\n", "sub/b.conf": "a\r\n", "sub/kept.conf": "a\r\n", "raw/c.conf": "a\r\n", "a.auto": "a\r\n", "b.auto": "\x00\r\n",
			"plain.txt": "a\r\n", "a.bak": "1", "a.mine": "a\r\n", "old-crlf.txt": "b\r\n",
		}) {
			check(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
			tools.WriteFile(t, filepath.Join(dir, name), []byte(text))
		}
		check(t, errors.Join(os.Remove(filepath.Join(dir, "gone")), os.Symlink("sub/b.conf", filepath.Join(dir, "link"))))
		got := readAll(t, workTree(t, dir).FS)
		wantSize(t, workTree(t, dir).FS, "a.conf", len("a\nb\n"))
		runGit(t, dir, "add", "-A")
		runGit(t, dir, "commit", "-m", "All")
		same(t, got, readAll(t, committed(t, dir, "HEAD").FS))
	}
}

func TestASparseCheckoutIsReadWhole(t *testing.T) {
	t.Parallel()
	for _, index := range []string{"--sparse-index", "--no-sparse-index"} {
		dir := newClone(t)
		commitFiles(t, dir, files{"in/a": "1", "in/gone": "1", "out/deep/b": "2"})
		runGit(t, dir, "sparse-checkout", "set", "--cone", index, "in")
		check(t, os.Remove(filepath.Join(dir, "in/gone")))
		same(t, readAll(t, workTree(t, dir).FS), files{"in/a": "1", "out/deep/b": "2"})
	}
}

func TestASparseCheckoutWithASplitIndexIsRefusedWithTheFix(t *testing.T) {
	t.Parallel()
	dir, content := newClone(t), files{"in/a": "1", "out/deep/b": "2"}
	commitFiles(t, dir, content)
	runGit(t, dir, "sparse-checkout", "set", "--cone", "--no-sparse-index", "in")
	runGit(t, dir, "update-index", "--split-index")
	_, err := openCheckout(t, dir).WorkTree()
	wantError(t, err, "git update-index --no-split-index")
	runGit(t, dir, "update-index", "--no-split-index")
	same(t, readAll(t, workTree(t, dir).FS), content)
}

// With index.skipHash, which feature.manyFiles turns on, Git writes zeros for the index's checksum.
func TestASparseCheckoutNeedsNoChecksum(t *testing.T) {
	t.Parallel()
	dir, content := newClone(t), files{"in/a": "1", "out/deep/b": "2"}
	commitFiles(t, dir, content)
	runGit(t, dir, "sparse-checkout", "set", "--cone", "--no-sparse-index", "in")
	runGit(t, dir, "update-index", "--index-version=4")
	check(t, overwrite(filepath.Join(dir, ".git", "index"), func(index []byte) []byte {
		clear(index[len(index)-20:])
		return index
	}))
	same(t, readAll(t, workTree(t, dir).FS), content)
}

func TestAWorkTreeRefusesWhatTheAgentCannotRead(t *testing.T) {
	t.Parallel()
	dir := newClone(t)
	commitFiles(t, dir, files{".gitattributes": "*.big filter=lfs\n"})
	tools.WriteFile(t, filepath.Join(dir, "a.big"), []byte("as LFS checks it out"))
	runGit(t, dir, "init", "module")
	tools.WriteFile(t, filepath.Join(dir, "module/a"), nil)
	snapshot := workTree(t, dir)
	for name, want := range map[string]string{"a.big": "LFS", "module/a": "submodule"} {
		_, err := fs.ReadFile(snapshot.FS, name)
		wantError(t, err, want)
	}
	check(t, snapshot.Err())
}

func TestReadersOfAMergeAllSeeItWhole(t *testing.T) {
	t.Parallel()
	dir := newClone(t)
	// Many files keep one reader listing the top folder while another has gone below it.
	base := files{"a/kept": "1"}
	for i := range 300 {
		base[fmt.Sprint("file", i)] = "1"
	}
	start := commitFiles(t, dir, base)
	for _, branch := range []string{"theirs", "ours"} {
		runGit(t, dir, "checkout", "-B", branch, start)
		commitFiles(t, dir, files{"a/" + branch: "1"})
	}
	checkout, theirs := openCheckout(t, dir), committed(t, dir, "theirs")
	for range 100 {
		merged, err := checkout.Merged(theirs)
		check(t, err)
		var readers errgroup.Group
		for range 4 {
			readers.Go(func() error {
				_, err := fs.Stat(merged.FS, "a/theirs")
				return err
			})
		}
		check(t, readers.Wait())
	}
}

func TestMergesAgreeWithGit(t *testing.T) {
	t.Parallel()
	dir := newClone(t)
	base := files{}
	for _, name := range []string{"a", "d/b", "d/e/c", "f/g"} {
		base[name] = strings.ReplaceAll("_1\n_2\n_3\n_4\n_5\n_6\n", "_", name)
	}
	start := commitFiles(t, dir, base)
	outcomes := map[bool]int{}
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 0))
		for _, branch := range []string{"theirs", "ours"} {
			runGit(t, dir, "checkout", "-B", branch, start)
			edited := files{fmt.Sprint("d/new", random.IntN(9)): branch}
			for _, name := range []string{"a", "d/b", "d/e/c", "f/g"} {
				switch line := fmt.Sprintln(name + fmt.Sprint(1+random.IntN(6))); random.IntN(9) {
				case 0:
					runGit(t, dir, "rm", name)
				case 1, 2:
					edited[name] = strings.Replace(base[name], line, line+branch+"\n", 1)
				case 3, 4:
					edited[name] = strings.Replace(base[name], line, "edited\n", 1)
				}
			}
			commitFiles(t, dir, edited)
		}
		checkout := openCheckout(t, dir)
		merged, err := checkout.Merged(committed(t, dir, "theirs"))
		check(t, err)
		got := files{}
		check(t, fs.WalkDir(merged.FS, ".", func(name string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				data, _ := fs.ReadFile(merged.FS, name)
				got[name] = string(data)
			}
			return err
		}))
		conflicts := exec.Command("git", "-C", dir, "merge-tree", "--write-tree", "ours", "theirs").Run() != nil
		outcomes[conflicts]++
		if errors.As(merged.Err(), new(*gitsource.ConflictError)) != conflicts {
			t.Fatalf("seed %d: Git finds a conflict: %t; we say %v", seed, conflicts, merged.Err())
		}
		if !conflicts {
			runGit(t, dir, "merge", "--no-edit", "theirs")
			same(t, got, readAll(t, committed(t, dir, "HEAD").FS))
			if again, err := checkout.Merged(committed(t, dir, "theirs")); again != nil || err != nil {
				t.Errorf("seed %d: there is more to merge after the merge: %v", seed, err)
			}
		}
	}
	if outcomes[true] < 5 || outcomes[false] < 5 {
		t.Errorf("the cases are one-sided: %v", outcomes)
	}
}
