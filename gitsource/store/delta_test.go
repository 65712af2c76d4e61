package store_test

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"testing"

	"github.com/go-git/go-git/v5/plumbing/format/packfile"

	"github.com/poolsync/poolsync/gitsource/store"
)

// FuzzDelta holds both ways of applying a delta to go-git's answer.
func FuzzDelta(f *testing.F) {
	var base []byte
	for i := range 100 {
		base = fmt.Appendf(base, "line %d\n", i*i)
	}
	valid := packfile.DiffDelta(base, slices.Concat(base[500:], []byte("new"), base[:500]))
	f.Add(base, valid)
	f.Add(base, valid[:len(valid)-1])
	f.Add(base[1:], valid)
	f.Add([]byte("abc"), []byte{3, 2, 0x91, 2, 2}) // copies past the end
	f.Fuzz(func(t *testing.T, base, data []byte) {
		delta, err := store.ParseDelta(data)
		// go-git refuses an empty base or result, which Git allows.
		if err != nil || delta.Size > 1<<20 || delta.Size == 0 || len(base) == 0 {
			return
		}
		want, wantErr := packfile.PatchDelta(base, data)
		got, err := delta.Patch(base)
		var streamed bytes.Buffer
		streamErr := delta.Stream(io.NewSectionReader(bytes.NewReader(base), 0, int64(len(base))), &streamed)
		if (err == nil) != (wantErr == nil) || (streamErr == nil) != (wantErr == nil) {
			t.Fatalf("errors are %v and %v, want %v", err, streamErr, wantErr)
		}
		if err == nil && (!bytes.Equal(got, want) || !bytes.Equal(streamed.Bytes(), want)) {
			t.Fatalf("results are %q and %q, want %q", got, streamed.Bytes(), want)
		}
	})
}
