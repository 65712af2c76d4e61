package gitsource_test

import (
	"fmt"
	"io/fs"
	"sync/atomic"
	"testing"

	"github.com/poolsync/poolsync/gitsource"
	"github.com/poolsync/poolsync/test/bigrepo"
	"github.com/poolsync/poolsync/test/sandbox/gitserver"
)

// BenchmarkBigRepository uses 50,000 files and 10,000 commits. The times
// include the server's, which is real Git over HTTP.
func BenchmarkBigRepository(b *testing.B) {
	dir := b.TempDir()
	url := listen(b, httpBackend(b, dir))
	_, err := bigrepo.Generate(dir, bigrepo.Standard)
	check(b, err)
	editor, err := gitserver.Open(dir)
	check(b, err)
	defer editor.Close()
	options := gitsource.Options{URL: url, CacheDir: b.TempDir()}
	fetchOnce := func(b *testing.B, options gitsource.Options) {
		repository := open(b, options)
		fetch(b, repository, mainBranch)
		check(b, repository.Close())
	}
	fetchOnce(b, options)

	b.Run("first fetch", func(b *testing.B) {
		for b.Loop() {
			fetchOnce(b, gitsource.Options{URL: url})
		}
	})
	b.Run("restart with the cache", func(b *testing.B) {
		for b.Loop() {
			fetchOnce(b, options)
		}
	})
	repository := open(b, options)
	b.Run("nothing new", func(b *testing.B) {
		for b.Loop() {
			fetch(b, repository, mainBranch)
		}
	})
	b.Run("one file changed", func(b *testing.B) {
		for i := 0; b.Loop(); i++ {
			b.StopTimer()
			head := editor.Push(files{bigrepo.Path(i * 997 % bigrepo.Standard.Files): fmt.Sprint("changed ", i)})
			b.StartTimer()
			same(b, fetch(b, repository, mainBranch).Commit, head)
		}
	})
	b.Run("record nothing new", func(b *testing.B) {
		tree := files{}
		for i := range 500 {
			tree[bigrepo.Path(i)] = noise(uint64(i), 2000)
		}
		record(b, repository, "east", tree)
		for b.Loop() {
			same(b, record(b, repository, "east", tree).Changed, false)
		}
	})
	for name, from := range map[string]*gitsource.Repository{"cache": repository, "path": open(b, gitsource.Options{URL: dir})} {
		b.Run("read a file in parallel from the "+name, func(b *testing.B) {
			snapshot := fetch(b, from, mainBranch)
			var next atomic.Int64
			b.ResetTimer()
			b.RunParallel(func(pb *testing.PB) {
				for pb.Next() {
					if _, err := fs.ReadFile(snapshot.FS, bigrepo.Path(int(next.Add(1))%bigrepo.Standard.Files)); err != nil {
						b.Error(err)
					}
				}
			})
		})
	}
}
