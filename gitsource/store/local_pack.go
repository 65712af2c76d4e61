package store

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"io"
	"math"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/idxfile"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
)

const (
	// maxDeltaChain is above the 4,095 that Git can write, and stops a loop.
	maxDeltaChain = 5000
	// baseBudget bounds the delta bases that one pack keeps inflated.
	baseBudget = 16 << 20
)

var scanners = sync.Pool{New: func() any { return packfile.NewScanner(bytes.NewReader(nil)) }}

// pack reads one pack file from any number of goroutines.
type pack struct {
	file *os.File

	mu        sync.Mutex
	index     *idxfile.MemoryIndex // its lookups write to it
	bases     map[int64]inflated
	baseBytes int
}

type inflated struct {
	kind plumbing.ObjectType
	data []byte
}

func openPack(stem string) (*pack, error) {
	indexFile, err := os.Open(stem + ".idx")
	if err != nil {
		return nil, err
	}
	defer indexFile.Close()
	p := &pack{index: idxfile.NewMemoryIndex(), bases: map[int64]inflated{}}
	if err := idxfile.NewDecoder(bufio.NewReaderSize(indexFile, 64<<10)).Decode(p.index); err != nil {
		return nil, err
	}
	if p.file, err = os.Open(stem + ".pack"); err != nil {
		return nil, err
	}
	return p, nil
}

func (p *pack) find(hash Hash) (int64, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	offset, err := p.index.FindOffset(hash)
	return offset, err == nil
}

func (p *pack) withPrefix(prefix string) (found []Hash) {
	first, err := hex.DecodeString(prefix[:2])
	if err != nil || p.index.FanoutMapping[first[0]] < 0 {
		return nil
	}
	for name := range slices.Chunk(p.index.Names[p.index.FanoutMapping[first[0]]], len(Hash{})) {
		if hash := Hash(name); strings.HasPrefix(hash.String(), prefix) {
			found = append(found, hash)
		}
	}
	return found
}

// at calls use with a scanner that stands before the content at offset.
func (p *pack) at(offset int64, use func(*packfile.ObjectHeader, *packfile.Scanner) error) error {
	scanner := scanners.Get().(*packfile.Scanner)
	defer scanners.Put(scanner)
	scanner.Reset(io.NewSectionReader(p.file, 0, math.MaxInt64))
	header, err := scanner.SeekObjectHeader(offset)
	if err != nil {
		return err
	}
	return use(header, scanner)
}

func (p *pack) size(offset int64) (size int64, err error) {
	err = p.at(offset, func(header *packfile.ObjectHeader, scanner *packfile.Scanner) error {
		size = header.Length
		if !header.Type.IsDelta() {
			return nil
		}
		content, err := scanner.ReadObject()
		if err != nil {
			return err
		}
		defer content.Close()
		start := make([]byte, min(header.Length, 2*binary.MaxVarintLen64))
		if _, err := io.ReadFull(content, start); err != nil {
			return err
		}
		delta, err := ParseDelta(start)
		size = delta.Size
		return err
	})
	return size, err
}

func (p *pack) read(offset int64) (plumbing.ObjectType, []byte, error) {
	object, err := p.inflate(offset, 0)
	return object.kind, object.data, err
}

// inflate resolves the object at offset. At depth 0 it is what the caller
// asked for; deeper, it is a base, which may be larger and is shared.
func (p *pack) inflate(offset int64, depth int) (inflated, error) {
	limit, tooLarge := int64(MaxObjectSize), ErrTooLarge
	if depth > 0 {
		limit, tooLarge = MaxDeltaSize, errDeltaTooLarge
	}
	var header packfile.ObjectHeader
	var content bytes.Buffer
	err := p.at(offset, func(found *packfile.ObjectHeader, scanner *packfile.Scanner) error {
		header = *found
		if header.Length < 0 || header.Length > limit {
			return tooLarge
		}
		content.Grow(int(header.Length))
		_, _, err := scanner.NextObject(&content)
		return err
	})
	if err != nil || !header.Type.IsDelta() {
		return inflated{header.Type, content.Bytes()}, err
	}
	delta, err := ParseDelta(content.Bytes())
	if err != nil {
		return inflated{}, err
	}
	if delta.Size > limit {
		return inflated{}, tooLarge
	}
	base, err := p.base(header, depth+1)
	if err != nil {
		return inflated{}, err
	}
	data, err := delta.Patch(base.data)
	return inflated{base.kind, data}, err
}

func (p *pack) base(delta packfile.ObjectHeader, depth int) (inflated, error) {
	offset, ok := delta.OffsetReference, true
	if delta.Type == plumbing.REFDeltaObject {
		offset, ok = p.find(delta.Reference)
	}
	if !ok || depth > maxDeltaChain {
		return inflated{}, errors.New("a delta has no base in its pack")
	}
	p.mu.Lock()
	base, ok := p.bases[offset]
	p.mu.Unlock()
	if ok {
		return base, nil
	}
	base, err := p.inflate(offset, depth)
	if err != nil || len(base.data) > baseBudget {
		return base, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.baseBytes += len(base.data)
	if p.baseBytes > baseBudget {
		clear(p.bases)
		p.baseBytes = len(base.data)
	}
	p.bases[offset] = base
	return base, nil
}
