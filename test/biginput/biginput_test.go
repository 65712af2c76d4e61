package biginput

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"testing"
)

// The stock controller's baseline was measured on exactly these bytes.
func TestTheInputDoesNotChange(t *testing.T) {
	files, hash := Files(3, 20), sha256.New()
	for _, name := range slices.Sorted(maps.Keys(files)) {
		hash.Write(files[name])
	}
	const want = "825bb01d68d886a863584e62b5066d86657887c799820aac90cf16ebe98e002a"
	if got := fmt.Sprintf("%x", hash.Sum(nil)); got != want {
		t.Errorf("the digest is %s, want %s", got, want)
	}
}
