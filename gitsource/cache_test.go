package gitsource_test

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/poolsync/poolsync/gitsource"
	"github.com/poolsync/poolsync/test/sandbox/gitserver"
)

// cacheFiles lists the objects, packs and indexes under dir, the largest first.
func cacheFiles(t testing.TB, dir string) (paths []string, size int64) {
	t.Helper()
	sizes := map[string]int64{}
	check(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || !strings.Contains(path[len(dir):], "objects") {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			sizes[path] = info.Size()
			size += info.Size()
		}
		return err
	}))
	return slices.SortedFunc(maps.Keys(sizes), func(a, b string) int { return cmp.Compare(sizes[b], sizes[a]) }), size
}

func cacheFolders(t testing.TB, dir string) int {
	t.Helper()
	entries, err := os.ReadDir(dir)
	check(t, err)
	return len(entries)
}

// manyFiles are enough to be kept as a pack.
func manyFiles(folder string, seed, count int) files {
	content := files{}
	for i := range count {
		content[fmt.Sprintf("%s/%d", folder, i)] = noise(uint64(seed*count+i), 500)
	}
	return content
}

// overwrite replaces a file's content, which Git's files do not allow as they are.
func overwrite(path string, change func([]byte) []byte) error {
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return errors.Join(os.Chmod(path, 0o600), os.WriteFile(path, change(content), 0o600))
}

func flipABit(content []byte) []byte {
	content[len(content)/2] ^= 1
	return content
}

func TestCacheStaysFlat(t *testing.T) {
	t.Parallel()
	remote, dir := gitserver.New(t), t.TempDir()
	repository := open(t, gitsource.Options{URL: remote.URL, CacheDir: dir})
	var first int64
	const rounds = 400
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
		same(t, len(paths), 7) // two commits, three trees and two files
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
	remote.Push(manyFiles("d", 0, 30))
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
	rewrite := func(change func([]byte) []byte) func(string, string) error {
		return func(_, path string) error {
			later := time.Now().Add(time.Second) // the file system's clock may not have ticked yet
			return errors.Join(overwrite(path, change), os.Chtimes(path, later, later))
		}
	}
	for name, damage := range map[string]func(dir, path string) error{
		"emptied":      rewrite(func([]byte) []byte { return nil }),
		"cut":          rewrite(func(b []byte) []byte { return b[:len(b)/2] }),
		"overwritten":  rewrite(func(b []byte) []byte { return bytes.Repeat([]byte{0xff}, len(b)) }),
		"one bit":      rewrite(flipABit),
		"extended":     rewrite(func(b []byte) []byte { return append(b, noise(1, 100)...) }),
		"file deleted": func(_, path string) error { return os.Remove(path) },
		"all deleted":  func(dir, _ string) error { return os.RemoveAll(dir) },
	} {
		for _, restart := range []bool{false, true} {
			for kept, count := range map[string]int{"loose": 2, "packed": 30} {
				t.Run(fmt.Sprint(name, " ", kept, " restart=", restart), func(t *testing.T) {
					remote := gitserver.New(t)
					options := gitsource.Options{URL: remote.URL, CacheDir: filepath.Join(t.TempDir(), "cache")}
					content := manyFiles("d", 0, count)
					head, repository := remote.Push(content), open(t, options)
					fetch(t, repository, mainBranch)
					record(t, repository, ".", content)
					paths, _ := cacheFiles(t, options.CacheDir)
					check(t, damage(options.CacheDir, paths[0]))
					if restart {
						check(t, repository.Close())
						repository = open(t, options)
					}
					wantSnapshot(t, repository, mainBranch, head, content)
					same(t, record(t, repository, ".", content).Changed, false)
					for i := range 2 { // on through a sweep
						content["a"] = noise(uint64(i), 30_000)
						wantSnapshot(t, repository, mainBranch, remote.Push(content), content)
					}
					same(t, cacheFolders(t, options.CacheDir), 1)
				})
			}
		}
	}
}

// rot damages the largest file of a kind as a failing disk would, with no new size or time.
func rot(t *testing.T, dir, suffix string) {
	t.Helper()
	paths, _ := cacheFiles(t, dir)
	path := paths[slices.IndexFunc(paths, func(path string) bool { return strings.HasSuffix(path, suffix) })]
	before, err := os.Stat(path)
	check(t, err)
	check(t, overwrite(path, flipABit))
	check(t, os.Chtimes(path, before.ModTime(), before.ModTime()))
}

func TestDamageUnderASnapshotIsNotBlamedOnTheCommit(t *testing.T) {
	t.Parallel()
	for suffix, count := range map[string]int{"": 1, ".pack": 30, ".idx": 30} {
		for _, restart := range []bool{false, true} {
			remote, content := gitserver.New(t), manyFiles("d", 0, count)
			content["a"] = noise(99, 100_000)
			options := gitsource.Options{URL: remote.URL, CacheDir: t.TempDir()}
			head, repository := remote.Push(content), open(t, options)
			snapshot := fetch(t, repository, mainBranch)
			rot(t, options.CacheDir, suffix)

			_, err := fs.ReadFile(snapshot.FS, "a")
			wantError(t, err, "damaged")
			wantTransient(t, snapshot.Err(), "damaged")
			if restart {
				check(t, repository.Close())
				repository = open(t, options)
			}
			wantSnapshot(t, repository, mainBranch, head, content)
		}
	}
}

func TestRecordGoesOnThroughDamage(t *testing.T) {
	t.Parallel()
	remote, dir, content := gitserver.New(t), t.TempDir(), files{"a": noise(1, 5000)}
	repository := open(t, gitsource.Options{URL: remote.URL, CacheDir: dir})
	record(t, repository, "east", content)
	rot(t, dir, "")
	_, err := repository.Record(t.Context(), gitsource.Update{Branch: rendered, Dir: "east", Build: func(previous fs.FS) (map[string][]byte, string, error) {
		a, err := fs.ReadFile(previous, "a")
		return map[string][]byte{"b": a}, "Rename", err
	}})
	check(t, err)
	same(t, remote.Files(rendered), files{"east/b": content["a"]})
}

// recordDuring records a file, and calls meanwhile between the download and the push.
func recordDuring(t *testing.T, repository *gitsource.Repository, content string, meanwhile func()) {
	t.Helper()
	_, err := repository.Record(t.Context(), gitsource.Update{Branch: rendered, Build: func(fs.FS) (map[string][]byte, string, error) {
		meanwhile()
		return map[string][]byte{"b": []byte(content)}, "Record", nil
	}})
	check(t, err)
}

// A cleaner of old files does not wait until the cache is at rest.
func TestFileDeletedWhileTheCacheIsInUseIsFetchedAgain(t *testing.T) {
	t.Parallel()
	content := files{"a": noise(1, 100_000)}
	for _, restart := range []bool{false, true} {
		for _, lost := range []string{"commit", "file"} {
			t.Run(fmt.Sprint(lost, " restart=", restart), func(t *testing.T) {
				remote := gitserver.New(t)
				options := gitsource.Options{URL: remote.URL, CacheDir: t.TempDir()}
				head, repository := remote.Push(content), open(t, options)
				pinned := gitsource.Revision{Commit: head}
				fetch(t, repository, pinned)
				paths, _ := cacheFiles(t, options.CacheDir)
				if lost == "commit" {
					paths = slices.DeleteFunc(paths, func(path string) bool { return filepath.Base(path) != head[2:] })
				}
				recordDuring(t, repository, "1", func() { check(t, os.Remove(paths[0])) })

				snapshot := fetch(t, repository, pinned)
				if _, err := fs.ReadFile(snapshot.FS, "a"); err != nil {
					wantTransient(t, snapshot.Err())
				}
				if restart {
					check(t, repository.Close())
					repository = open(t, options)
				}
				wantSnapshot(t, repository, pinned, head, content)
			})
		}
	}
}

func TestFolderThatPassedToAnotherUserIsNotSwept(t *testing.T) {
	t.Parallel()
	remote, content := gitserver.New(t), files{"a": "1"}
	remote.Push(content)
	options := gitsource.Options{URL: remote.URL, CacheDir: t.TempDir()}
	first := open(t, options)
	var snapshot *gitsource.Snapshot
	recordDuring(t, first, "1", func() {
		check(t, os.RemoveAll(options.CacheDir))
		snapshot = fetch(t, open(t, options), mainBranch)
	})
	same(t, readAll(t, snapshot.FS), content)
	same(t, record(t, first, ".", files{"b": "1"}).Changed, false)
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
	if left := cacheFolders(t, dir); left > 4 {
		t.Errorf("four users left %d folders", left)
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
	same(t, cacheFolders(t, dir), 1)
	check(t, repository.Close())
	same(t, cacheFolders(t, dir), 0)
	_, err := repository.Fetch(t.Context(), mainBranch)
	wantError(t, err, "closed")
}

func TestTemporaryCacheOfAKilledProcessIsRemoved(t *testing.T) {
	remote, dir := gitserver.New(t), t.TempDir()
	t.Setenv("TMPDIR", dir)
	head, running := remote.Push(files{"a": "1"}), open(t, gitsource.Options{URL: remote.URL})
	snapshot := fetch(t, running, mainBranch)
	inUse, err := filepath.Glob(filepath.Join(dir, "*"))
	check(t, err)
	// A copy is what a kill leaves: the files, and no lock.
	check(t, os.CopyFS(inUse[0]+"0", os.DirFS(inUse[0])))

	wantSnapshot(t, open(t, gitsource.Options{URL: remote.URL}), mainBranch, head, files{"a": "1"})
	same(t, cacheFolders(t, dir), 2)
	same(t, readAll(t, snapshot.FS), files{"a": "1"})
}

func TestCacheOfTheFirstReleaseGivesWay(t *testing.T) {
	t.Parallel()
	remote, dir := gitserver.New(t), t.TempDir()
	digest := sha256.Sum256([]byte(remote.URL))
	for _, name := range []string{"%x-0.objects", "%x-1.objects", "%x-1.objects.next", "%x-notes.txt"} {
		check(t, os.WriteFile(filepath.Join(dir, fmt.Sprintf(name, digest[:8])), []byte("poolsync git cache 1\n"), 0o600))
	}
	wantSnapshot(t, open(t, gitsource.Options{URL: remote.URL, CacheDir: dir}), mainBranch, remote.Push(files{"a": "1"}), files{"a": "1"})
	left, err := filepath.Glob(filepath.Join(dir, "*"))
	check(t, err)
	stem := filepath.Join(dir, fmt.Sprintf("%x", digest[:8]))
	same(t, left, []string{stem + "-0", stem + "-notes.txt"})
}

// Each commit replaces most of what the one before brought, so every pack keeps a little that is needed.
func TestPacksDoNotPileUp(t *testing.T) {
	eachOrigin(t, func(t *testing.T, o *origin) {
		o.options.CacheDir = t.TempDir()
		repository, remote, content := open(t, o.options), o.git(t), files{}
		for i := range 14 {
			maps.Copy(content, manyFiles("passing", i, 12))
			maps.Copy(content, manyFiles(fmt.Sprint("staying", i), 100+i, 8))
			// Real Git sends these as deltas on what the cache has.
			content["edited/a"], content["edited/b"] = fmt.Sprint(noise(1, 3000), i), fmt.Sprint(i, noise(2, 3000))
			wantSnapshot(t, repository, mainBranch, remote.Push(content), content)
			packs, err := filepath.Glob(filepath.Join(o.options.CacheDir, "*", "objects", "pack", "*.pack"))
			check(t, err)
			if len(packs) > 8 {
				t.Fatalf("there are %d packs after commit %d", len(packs), i)
			}
		}
		if o.served != nil {
			same(t, o.served.Packs(), 14)
		}
	})
}
