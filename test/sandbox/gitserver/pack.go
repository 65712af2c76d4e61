package gitserver

import (
	"bytes"
	"compress/zlib"
	"crypto/sha1"
	"encoding/binary"
	"io"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
	"github.com/go-git/go-git/v5/plumbing/storer"
	gitbinary "github.com/go-git/go-git/v5/utils/binary"
)

const (
	emptyPackSize = 12 + sha1.Size
	maxDeltaChain = 50
)

// writePack stands in for go-git's encoder, whose search for deltas is slow on
// a large history. Each entry here already names the object that it resembles.
func writePack(w *bytes.Buffer, store storer.EncodedObjectStorer, entries []packEntry) error {
	type place struct{ offset, chain int }
	written := make(map[plumbing.Hash]place, len(entries))
	start := w.Len()
	w.WriteString("PACK\x00\x00\x00\x02")
	w.Write(binary.BigEndian.AppendUint32(nil, uint32(len(entries))))
	deflate := must(zlib.NewWriterLevel(w, zlib.BestSpeed))

	for _, entry := range entries {
		kind, data, err := readObject(store, entry.hash)
		if err != nil {
			return err
		}
		here := place{offset: w.Len()}
		if base, ok := written[entry.like]; ok && base.chain < maxDeltaChain {
			_, baseData, err := readObject(store, entry.like)
			if err != nil {
				return err
			}
			data, here.chain = packfile.DiffDelta(baseData, data), base.chain+1
			writeEntryHeader(w, plumbing.OFSDeltaObject, len(data))
			check(gitbinary.WriteVariableWidthInt(w, int64(here.offset-base.offset)))
		} else {
			writeEntryHeader(w, kind, len(data))
		}
		written[entry.hash] = here
		deflate.Reset(w)
		must(deflate.Write(data))
		check(deflate.Close())
	}
	sum := sha1.Sum(w.Bytes()[start:])
	w.Write(sum[:])
	return nil
}

func writeEntryHeader(w *bytes.Buffer, kind plumbing.ObjectType, size int) {
	const more = 0x80
	next := byte(kind)<<4 | byte(size&0x0f)
	for size >>= 4; size > 0; size >>= 7 {
		w.WriteByte(next | more)
		next = byte(size & 0x7f)
	}
	w.WriteByte(next)
}

func readObject(store storer.EncodedObjectStorer, hash plumbing.Hash) (plumbing.ObjectType, []byte, error) {
	stored, err := store.EncodedObject(plumbing.AnyObject, hash)
	if err != nil {
		return 0, nil, err
	}
	reader, err := stored.Reader()
	if err != nil {
		return 0, nil, err
	}
	defer reader.Close()
	data := make([]byte, stored.Size())
	_, err = io.ReadFull(reader, data)
	return stored.Type(), data, err
}
