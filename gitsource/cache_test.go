package gitsource_test

import (
	"bytes"
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"syscall"
	"testing"

	"github.com/poolsync/poolsync/gitsource"
	"github.com/poolsync/poolsync/test/sandbox/gitserver"
)

func cacheFiles(t testing.TB, dir string) (paths []string, size int64) {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(dir, "*"))
	check(t, err)
	for _, path := range paths {
		info, err := os.Stat(path)
		check(t, err)
		size += info.Size()
	}
	return paths, size
}

func TestCacheStaysFlat(t *testing.T) {
	t.Parallel()
	remote, dir := gitserver.New(t), t.TempDir()
	repository := open(t, gitsource.Options{URL: remote.URL, CacheDir: dir})
	var first int64
	const rounds = 2000
	for i := range rounds {
		content := files{"a": noise(uint64(i), 2000)}
		// A history that restarts keeps the test server quick.
		head := remote.Commit(gitserver.Change{Files: content, Orphan: i%20 == 0})
		if i%20 == 0 {
			remote.DeleteBranch(rendered)
		}
		wantSnapshot(t, repository, mainBranch, head, content)
		record(t, repository, "east", files{"b": content["a"][1:]})
		paths, size := cacheFiles(t, dir)
		same(t, len(paths), 1)
		first = cmp.Or(first, size)
		if size > first*11/10 {
			t.Fatalf("the cache grew from %d bytes to %d by round %d", first, size, i)
		}
	}
	same(t, remote.Packs(), rounds)
}

func TestSmallChangesDoNotRewriteALargeCache(t *testing.T) {
	t.Parallel()
	remote, dir := gitserver.New(t), t.TempDir()
	repository := open(t, gitsource.Options{URL: remote.URL, CacheDir: dir})
	remote.Push(files{"large": noise(1, 1<<20)})
	fetch(t, repository, mainBranch)
	paths, _ := cacheFiles(t, dir)
	// While it is open, no later file can pass for it.
	original, err := os.Open(paths[0])
	check(t, err)
	defer original.Close()
	for i := range 50 {
		remote.Push(files{"small": fmt.Sprint(i)})
		fetch(t, repository, mainBranch)
	}
	before, err := original.Stat()
	check(t, err)
	after, err := os.Stat(paths[0])
	check(t, err)
	same(t, os.SameFile(before, after), true)
}

func TestDamagedCacheHeals(t *testing.T) {
	t.Parallel()
	rewrite := func(change func([]byte) []byte) func(string) error {
		return func(path string) error {
			content, err := os.ReadFile(path)
			if err != nil {
				return err
			}
			return os.WriteFile(path, change(content), 0o600)
		}
	}
	for name, damage := range map[string]func(path string) error{
		"emptied":     rewrite(func([]byte) []byte { return nil }),
		"cut":         rewrite(func(b []byte) []byte { return b[:len(b)/2] }),
		"overwritten": rewrite(func(b []byte) []byte { return bytes.Repeat([]byte{0xff}, len(b)) }),
		"one bit":     rewrite(func(b []byte) []byte { return bytes.Replace(b, []byte("precious"), []byte("qrecious"), 1) }),
		"extended":    rewrite(func(b []byte) []byte { return append(b, noise(1, 100)...) }),
		"deleted":     func(path string) error { return os.RemoveAll(filepath.Dir(path)) },
	} {
		for _, restart := range []bool{false, true} {
			t.Run(fmt.Sprint(name, " restart=", restart), func(t *testing.T) {
				remote := gitserver.New(t)
				options := gitsource.Options{URL: remote.URL, CacheDir: filepath.Join(t.TempDir(), "cache")}
				content := files{"a": "precious", "d/b": "2"}
				head, repository := remote.Push(content), open(t, options)
				fetch(t, repository, mainBranch)
				record(t, repository, ".", content)
				paths, _ := cacheFiles(t, options.CacheDir)
				check(t, damage(paths[0]))
				if restart {
					check(t, repository.Close())
					repository = open(t, options)
				}
				wantSnapshot(t, repository, mainBranch, head, content)
				same(t, record(t, repository, ".", content).Changed, false)
				for i := range 4 { // on through a compaction
					content["a"] = noise(uint64(i), 300_000)
					wantSnapshot(t, repository, mainBranch, remote.Push(content), content)
				}
				paths, _ = cacheFiles(t, options.CacheDir)
				same(t, len(paths), 1)
			})
		}
	}
}

func TestDamageUnderASnapshotIsNotBlamedOnTheCommit(t *testing.T) {
	remote, dir := gitserver.New(t), t.TempDir()
	head := remote.Push(files{"a": "precious"})
	repository := open(t, gitsource.Options{URL: remote.URL, CacheDir: dir})
	snapshot := fetch(t, repository, mainBranch)
	paths, _ := cacheFiles(t, dir)
	before, err := os.Stat(paths[0])
	check(t, err)
	content, err := os.ReadFile(paths[0])
	check(t, err)
	// As a failing disk would, with no new modification time.
	check(t, os.WriteFile(paths[0], bytes.Replace(content, []byte("precious"), []byte("qrecious"), 1), 0o600))
	check(t, os.Chtimes(paths[0], before.ModTime(), before.ModTime()))

	_, err = fs.ReadFile(snapshot.FS, "a")
	wantError(t, err, "damaged")
	wantTransient(t, snapshot.Err(), "damaged")
	wantSnapshot(t, repository, mainBranch, head, files{"a": "precious"})
}

// Locks belong to open files, so several Repositories here contend as processes do.
func TestUsersOfOneCacheDirStayApart(t *testing.T) {
	t.Parallel()
	remote, dir := gitserver.New(t), t.TempDir()
	var users sync.WaitGroup
	for user := range 4 {
		users.Go(func() {
			t.Run(fmt.Sprint(user), func(t *testing.T) {
				branch := fmt.Sprint("b", user)
				for i := range 10 {
					repository := open(t, gitsource.Options{URL: remote.URL, CacheDir: dir})
					content := files{"a": noise(uint64(100*user+i), 200_000)}
					head := remote.Commit(gitserver.Change{Branch: branch, Files: content})
					wantSnapshot(t, repository, gitsource.Revision{Branch: branch}, head, content)
					check(t, repository.Close())
				}
			})
		})
	}
	users.Wait()
	// A user may pass over a file in the instant when its owner replaces it.
	if paths, _ := cacheFiles(t, dir); len(paths) > 8 {
		t.Errorf("four users left %d files", len(paths))
	}
}

func TestTemporaryCacheLeavesNothing(t *testing.T) {
	remote, dir := gitserver.New(t), t.TempDir()
	t.Setenv("TMPDIR", dir)
	repository := open(t, gitsource.Options{URL: remote.URL})
	for i := range 4 {
		content := files{"a": noise(uint64(i), 300_000)}
		wantSnapshot(t, repository, mainBranch, remote.Push(content), content)
	}
	paths, _ := cacheFiles(t, dir)
	same(t, len(paths), 0)
	check(t, repository.Close())
	_, err := repository.Fetch(t.Context(), mainBranch)
	wantError(t, err, "closed")
}

// A limit on the size of files stands for the full disk. It binds a whole
// process, so the test runs again in one of its own.
func TestFullDisk(t *testing.T) {
	const inChild = "POOLSYNC_TEST_FULL_DISK"
	if os.Getenv(inChild) == "" {
		t.Parallel()
		if runtime.GOOS != "linux" {
			t.Skip("needs Linux's handling of file size limits")
		}
		child := exec.Command(os.Args[0], "-test.run=^TestFullDisk$", "-test.v")
		child.Env = append(os.Environ(), inChild+"=1")
		if output, err := child.CombinedOutput(); err != nil || !bytes.Contains(output, []byte("--- PASS: TestFullDisk")) {
			t.Fatalf("%v\n%s", err, output)
		}
		return
	}
	var roomy syscall.Rlimit
	check(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &roomy))
	remote, folder := gitserver.New(t), newOrigin(t)
	repository, local := open(t, gitsource.Options{URL: remote.URL}), open(t, gitsource.Options{URL: folder.dir})
	wantSnapshot(t, repository, mainBranch, remote.Push(files{"a": "1"}), files{"a": "1"})
	check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 100_000, Max: roomy.Max}))

	large := files{"a": noise(1, 200_000)}
	head := remote.Push(large)
	_, err := repository.Fetch(t.Context(), mainBranch)
	wantTransient(t, err, "write the Git cache", "file too large")
	// A push that has landed counts, though it cannot be cached.
	same(t, record(t, repository, ".", large).Changed, true)
	_, err = local.Record(t.Context(), update(".", large))
	wantTransient(t, err, "file too large")
	same(t, folder.git(t).Head(rendered), "")

	check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &roomy))
	wantSnapshot(t, repository, mainBranch, head, large)
	same(t, record(t, repository, ".", large).Changed, false)
	same(t, record(t, local, ".", large).Changed, true)
}
