package objects

import (
	"encoding/binary"
	"math"

	"github.com/go-git/go-git/v5/plumbing/format/packfile"

	"github.com/poolsync/poolsync/gitsource/internal/fault"
)

// MaxDeltaSize bounds a delta, its base and its result. Git itself makes no
// deltas of larger files.
const MaxDeltaSize = 512 << 20

// ErrDeltaTooLarge means that a delta passes MaxDeltaSize.
var ErrDeltaTooLarge = fault.Permanentf("a file of more than %d MiB is stored as a delta", MaxDeltaSize>>20)

// DeltaSize reads the size of a delta's result from its first bytes.
func DeltaSize(delta []byte) (int64, error) {
	_, skip := binary.Uvarint(delta)
	if skip <= 0 {
		return 0, packfile.ErrInvalidDelta
	}
	size, used := binary.Uvarint(delta[skip:])
	if used <= 0 || size > math.MaxInt64 {
		return 0, packfile.ErrInvalidDelta
	}
	return int64(size), nil
}

// Patch applies a delta in memory. go-git's streaming ReaderFromDelta would
// need less of it, but loses its place after a copy that goes backwards.
func Patch(base, delta []byte) ([]byte, error) {
	size, err := DeltaSize(delta)
	if err != nil {
		return nil, err
	}
	if size > MaxDeltaSize {
		return nil, ErrDeltaTooLarge
	}
	return packfile.PatchDelta(base, delta)
}
