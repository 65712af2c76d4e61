package store

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"

	"github.com/poolsync/poolsync/gitsource/remote"
)

const (
	// maxUnpacked bounds what one pack may expand to.
	maxUnpacked = 4 << 30
	// streamAbove is the size from which an object goes straight to disk.
	streamAbove = 1 << 20
)

// Unpack stores the objects of a pack, which may be thin. Call it within Update.
func (c *Cache) Unpack(pack io.Reader) error {
	err := c.unpack(pack)
	if err == nil || remote.IsPermanent(err) || errors.Is(err, ErrWrite) || errors.Is(err, ErrDamaged) {
		return err
	}
	return fmt.Errorf("the server's pack is malformed: %w", err)
}

func (c *Cache) unpack(pack io.Reader) error {
	u := unpacker{
		cache:    c,
		scanner:  packfile.NewScanner(pack),
		atOffset: map[int64]Hash{},
		waiting:  map[base][]delta{},
	}
	_, count, err := u.scanner.Header()
	if err != nil {
		return err
	}
	for range count {
		if err := u.next(); err != nil {
			return err
		}
	}
	if _, err := u.scanner.Checksum(); err != nil {
		return err
	}
	if len(u.waiting) > 0 {
		return fmt.Errorf("%w: the base of a delta", ErrMissing)
	}
	return nil
}

type unpacker struct {
	cache    *Cache
	scanner  *packfile.Scanner
	buffer   bytes.Buffer
	atOffset map[int64]Hash
	waiting  map[base][]delta // deltas that came before their base
	held     int64            // bytes in waiting
	total    int64
}

// base names a delta's base by one of hash and offset.
type base struct {
	hash   Hash
	offset int64
}

type delta struct {
	offset int64
	data   []byte
}

func (u *unpacker) next() error {
	header, err := u.scanner.NextObjectHeader()
	if err != nil {
		return err
	}
	if err := u.count(header.Length); err != nil {
		return err
	}
	if (header.Type < plumbing.CommitObject || header.Type > plumbing.TagObject) && !header.Type.IsDelta() {
		return fmt.Errorf("%w: object type %d", packfile.ErrMalformedPackFile, header.Type)
	}
	inflate := func(to io.Writer) error {
		written, _, err := u.scanner.NextObject(to)
		if err == nil && written != header.Length {
			return fmt.Errorf("%w: an object is shorter than it says", packfile.ErrMalformedPackFile)
		}
		return err
	}
	switch {
	case header.Type.IsDelta() && header.Length > MaxDeltaSize-u.held:
		return errDeltaTooLarge
	case !header.Type.IsDelta() && header.Length > streamAbove:
		return u.stream(header.Offset, header.Type, header.Length, inflate)
	}
	u.buffer.Reset()
	if err := inflate(&u.buffer); err != nil {
		return err
	}
	if header.Type.IsDelta() {
		return u.addDelta(base{header.Reference, header.OffsetReference}, delta{header.Offset, u.buffer.Bytes()})
	}
	return u.put(header.Offset, header.Type, u.buffer.Bytes())
}

func (u *unpacker) count(size int64) error {
	if size < 0 || size > maxUnpacked-u.total {
		return remote.Permanentf("the files of the commit take more than the limit of %d GiB", maxUnpacked>>30)
	}
	u.total += size + headerSize
	return nil
}

func (u *unpacker) addDelta(on base, d delta) error {
	hash := on.hash
	if on.offset != 0 {
		hash = u.atOffset[on.offset]
	}
	if _, ok := u.cache.find(hash); ok {
		return u.patch(hash, d)
	}
	u.waiting[on] = append(u.waiting[on], delta{d.offset, bytes.Clone(d.data)})
	u.held += int64(len(d.data))
	return nil
}

func (u *unpacker) patch(hash Hash, d delta) error {
	parsed, err := ParseDelta(d.data)
	if err != nil {
		return err
	}
	if err := u.count(parsed.Size); err != nil {
		return err
	}
	if on, _ := u.cache.find(hash); max(on.size, parsed.Size) > streamAbove {
		content := io.NewSectionReader(u.cache.file, on.offset+headerSize, on.size)
		return u.stream(d.offset, plumbing.ObjectType(on.kind), parsed.Size, func(to io.Writer) error { return parsed.Stream(content, to) })
	}
	original, err := u.cache.Read(hash)
	if err != nil {
		return err
	}
	data, err := parsed.Patch(original.Data)
	if err != nil {
		return err
	}
	return u.put(d.offset, original.Type, data)
}

func (u *unpacker) stream(offset int64, kind plumbing.ObjectType, size int64, fill func(io.Writer) error) error {
	hash, err := u.cache.putStream(kind, size, fill)
	if err != nil {
		return err
	}
	return u.stored(offset, hash)
}

func (u *unpacker) put(offset int64, kind plumbing.ObjectType, data []byte) error {
	object := NewObject(kind, data)
	if err := u.cache.Put(object); err != nil {
		return err
	}
	return u.stored(offset, object.Hash)
}

// stored resolves the deltas that waited for an object.
func (u *unpacker) stored(offset int64, hash Hash) error {
	u.atOffset[offset] = hash
	for _, on := range []base{{hash: hash}, {offset: offset}} {
		deltas := u.waiting[on]
		delete(u.waiting, on)
		for _, d := range deltas {
			u.held -= int64(len(d.data))
			if err := u.patch(hash, d); err != nil {
				return err
			}
		}
	}
	return nil
}
