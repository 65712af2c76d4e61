package bigrepo

import (
	"bytes"
	"compress/zlib"
	"crypto/sha1"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"os"
	"path/filepath"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/idxfile"
)

// pack grows a pack file and its index in memory. go-git's encoder would need
// every object in a store first, and then reads the pack again to index it.
type pack struct {
	content    bytes.Buffer
	compressor *zlib.Writer
	index      idxfile.Writer
	added      map[plumbing.Hash]bool
}

func newPack() *pack {
	p := &pack{added: map[plumbing.Hash]bool{}}
	p.content.WriteString("PACK\x00\x00\x00\x02\x00\x00\x00\x00")
	p.compressor, _ = zlib.NewWriterLevel(&p.content, zlib.BestSpeed)
	return p
}

func (p *pack) add(kind plumbing.ObjectType, data []byte) plumbing.Hash {
	hash := plumbing.ComputeHash(kind, data)
	if p.added[hash] {
		return hash
	}
	p.added[hash] = true
	offset := p.content.Len()
	header := []byte{byte(kind)<<4 | byte(len(data)&0xf)}
	if rest := len(data) >> 4; rest > 0 {
		header[0] |= 0x80
		header = binary.AppendUvarint(header, uint64(rest))
	}
	p.content.Write(header)
	// Writing to a buffer cannot fail.
	p.compressor.Reset(&p.content)
	_, _ = p.compressor.Write(data)
	_ = p.compressor.Close()
	p.index.Add(hash, uint64(offset), crc32.ChecksumIEEE(p.content.Bytes()[offset:]))
	return hash
}

func (p *pack) save(repository string) error {
	binary.BigEndian.PutUint32(p.content.Bytes()[8:], uint32(len(p.added)))
	checksum := plumbing.Hash(sha1.Sum(p.content.Bytes()))
	p.content.Write(checksum[:])
	if err := p.index.OnFooter(checksum); err != nil {
		return err
	}
	index, err := p.index.Index()
	if err != nil {
		return err
	}
	var encoded bytes.Buffer
	if _, err := idxfile.NewEncoder(&encoded).Encode(index); err != nil {
		return err
	}
	stem := filepath.Join(repository, "objects", "pack", "pack-"+checksum.String())
	return errors.Join(os.WriteFile(stem+".pack", p.content.Bytes(), 0o444), os.WriteFile(stem+".idx", encoded.Bytes(), 0o444))
}
