package store

import (
	"bufio"
	"encoding/binary"
	"hash/crc32"
	"io"
	"math"

	"github.com/go-git/go-git/v5/plumbing"
)

// The file is the magic line and then records: kind (1 byte), hash (20), size
// (8), checksum (4) and data. A pin's record follows all the objects it needs,
// so any prefix of the file is a sound cache and nothing needs syncing.
const (
	magic      = "poolsync git cache 1\n"
	headerSize = 33
	// pinKind is beyond Git's object types. Its data is a size and a name.
	pinKind = 'P'
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// entry locates a record.
type entry struct {
	offset, size int64
	sum          uint32
	kind         byte
}

func (e entry) length() int64 { return headerSize + e.size }

func (e entry) appendHeader(to []byte, hash Hash) []byte {
	to = append(append(to, e.kind), hash[:]...)
	to = binary.BigEndian.AppendUint64(to, uint64(e.size))
	return binary.BigEndian.AppendUint32(to, e.sum)
}

func checksum(kind byte, hash Hash, data []byte) uint32 {
	return finishChecksum(crc32.Checksum(data, castagnoli), kind, hash)
}

func finishChecksum(ofData uint32, kind byte, hash Hash) uint32 {
	return crc32.Update(ofData, castagnoli, hash[:]) ^ uint32(kind)
}

// load reads the whole file, and cuts it at the first record that is not sound.
func (c *Cache) load() error {
	index, pins := map[Hash]entry{}, map[string]pin{}
	reader := bufio.NewReaderSize(io.NewSectionReader(c.file, 0, math.MaxInt64), 256<<10)
	end := int64(len(magic))
	if start, _ := reader.Peek(len(magic)); string(start) == magic {
		_, _ = reader.Discard(len(magic))
		for {
			hash, found, tail, ok := scanRecord(reader, end)
			if !ok {
				break
			}
			if found.kind != pinKind {
				index[hash] = found
			} else if len(tail) >= 8 {
				pins[string(tail[8:])] = pin{hash, int64(binary.BigEndian.Uint64(tail))}
			}
			end += found.length()
		}
	} else if _, err := c.file.WriteAt([]byte(magic), 0); err != nil {
		return writeError(err)
	}
	c.mu.Lock()
	c.index, c.pins = index, pins
	c.mu.Unlock()
	c.damaged.Store(false)
	return c.cut(end)
}

// scanRecord checks one record. tail is the last piece of its data, which is
// all of it for a pin, and is valid until the next read.
func scanRecord(reader *bufio.Reader, offset int64) (hash Hash, found entry, tail []byte, ok bool) {
	header, err := reader.Peek(headerSize)
	if err != nil {
		return hash, found, nil, false
	}
	copy(hash[:], header[1:])
	found = entry{offset: offset, kind: header[0], size: int64(binary.BigEndian.Uint64(header[21:])), sum: binary.BigEndian.Uint32(header[29:])}
	_, _ = reader.Discard(headerSize)
	var sum uint32
	for left := found.size; left > 0; left -= int64(len(tail)) {
		if tail, err = reader.Peek(int(min(left, int64(reader.Size())))); err != nil {
			return hash, found, nil, false
		}
		sum = crc32.Update(sum, castagnoli, tail)
		_, _ = reader.Discard(len(tail))
	}
	return hash, found, tail, found.size >= 0 && finishChecksum(sum, found.kind, hash) == found.sum
}

// Put stores an object. Call it within Update.
func (c *Cache) Put(object Object) error {
	if _, ok := c.find(object.Hash); ok {
		return nil
	}
	written, err := c.appendRecord(byte(object.Type), object.Hash, object.Data)
	if err == nil {
		c.remember(object.Hash, written)
	}
	return err
}

// putStream stores an object without holding it in memory.
func (c *Cache) putStream(kind plumbing.ObjectType, size int64, fill func(io.Writer) error) (Hash, error) {
	hasher, sum := plumbing.NewHasher(kind, size), crc32.New(castagnoli)
	disk := diskWriter{io.NewOffsetWriter(c.file, c.end+headerSize)}
	if err := fill(io.MultiWriter(hasher, sum, disk)); err != nil {
		return Hash{}, err
	}
	hash := hasher.Sum()
	written := entry{offset: c.end, size: size, kind: byte(kind), sum: finishChecksum(sum.Sum32(), byte(kind), hash)}
	if _, err := c.file.WriteAt(written.appendHeader(nil, hash), c.end); err != nil {
		return hash, writeError(err)
	}
	c.end += written.length()
	if _, ok := c.find(hash); !ok {
		c.remember(hash, written)
	}
	return hash, nil
}

// data is that of the pin's record.
func (p pin) data(name string) []byte {
	return append(binary.BigEndian.AppendUint64(nil, uint64(p.size)), name...)
}

func (c *Cache) appendPin(name string, p pin) error {
	_, err := c.appendRecord(pinKind, p.hash, p.data(name))
	if err == nil {
		c.pins[name] = p
	}
	return err
}

func (c *Cache) appendRecord(kind byte, hash Hash, data []byte) (entry, error) {
	written := entry{offset: c.end, size: int64(len(data)), kind: kind, sum: checksum(kind, hash, data)}
	record := append(written.appendHeader(make([]byte, 0, written.length()), hash), data...)
	if _, err := c.file.WriteAt(record, c.end); err != nil {
		return entry{}, writeError(err)
	}
	c.end += written.length()
	return written, nil
}

func (c *Cache) remember(hash Hash, e entry) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.index[hash] = e
}

// diskWriter tells the disk's failures from those of the stream that it copies.
type diskWriter struct{ io.Writer }

func (d diskWriter) Write(p []byte) (int, error) {
	n, err := d.Writer.Write(p)
	if err != nil {
		return n, writeError(err)
	}
	return n, nil
}
