package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math"

	"github.com/poolsync/poolsync/gitsource/remote"
)

// MaxDeltaSize bounds what is held in memory to resolve a delta. Git itself
// makes no deltas of larger files.
const MaxDeltaSize = 512 << 20

var (
	// errDeltaTooLarge means that a delta passes MaxDeltaSize.
	errDeltaTooLarge = remote.Permanentf("a file of more than %d MiB is stored as a delta", MaxDeltaSize>>20)

	errBadDelta = errors.New("a delta is invalid")
)

// Delta makes one object out of another. go-git can apply one only in memory:
// its streaming ReaderFromDelta loses its place after a copy that goes backwards.
type Delta struct {
	// Size is that of the result.
	Size int64

	baseSize     int64
	instructions []byte
}

// ParseDelta reads the two sizes, for which the first bytes of a delta are enough.
func ParseDelta(data []byte) (Delta, error) {
	var sizes [2]int64
	for i := range sizes {
		size, used := binary.Uvarint(data)
		if used <= 0 || size > math.MaxInt64 {
			return Delta{}, errBadDelta
		}
		sizes[i], data = int64(size), data[used:]
	}
	return Delta{baseSize: sizes[0], Size: sizes[1], instructions: data}, nil
}

// Patch returns the result. The caller has checked that Size is bearable.
func (d Delta) Patch(base []byte) ([]byte, error) {
	result := bytes.NewBuffer(make([]byte, 0, d.Size))
	err := d.apply(int64(len(base)), result, func(offset, length int64) error {
		_, err := result.Write(base[offset : offset+length])
		return err
	})
	return result.Bytes(), err
}

// Stream writes the result, and holds neither it nor the base in memory.
func (d Delta) Stream(base *io.SectionReader, result io.Writer) error {
	buffer := make([]byte, 64<<10)
	return d.apply(base.Size(), result, func(offset, length int64) error {
		_, err := io.CopyBuffer(result, io.NewSectionReader(base, offset, length), buffer)
		return err
	})
}

func (d Delta) apply(baseSize int64, result io.Writer, copyBase func(offset, length int64) error) error {
	if baseSize != d.baseSize {
		return errBadDelta
	}
	left := d.Size
	for rest := d.instructions; len(rest) > 0; {
		var err error
		if length := int(rest[0]); length < 0x80 { // insert that many bytes
			left -= int64(length)
			if length == 0 || length >= len(rest) || left < 0 {
				return errBadDelta
			}
			_, err = result.Write(rest[1 : 1+length])
			rest = rest[1+length:]
		} else {
			offset, length, used := parseCopy(rest)
			left -= length
			if used == 0 || offset+length > baseSize || left < 0 {
				return errBadDelta
			}
			err, rest = copyBase(offset, length), rest[used:]
		}
		if err != nil {
			return err
		}
	}
	if left != 0 {
		return errBadDelta
	}
	return nil
}

// parseCopy reads a copy, whose first byte says which of the offset's four
// bytes and the length's three follow. used is 0 if it is cut short.
func parseCopy(instruction []byte) (offset, length int64, used int) {
	var fields [8]byte
	used = 1
	for bit := range 7 {
		if instruction[0]&(1<<bit) == 0 {
			continue
		}
		if used == len(instruction) {
			return 0, 0, 0
		}
		fields[bit] = instruction[used]
		used++
	}
	offset, length = int64(binary.LittleEndian.Uint32(fields[:])), int64(binary.LittleEndian.Uint32(fields[4:]))
	if length == 0 {
		length = 0x10000
	}
	return offset, length, used
}
