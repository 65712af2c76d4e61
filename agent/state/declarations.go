package state

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"

	"github.com/poolsync/poolsync/internal/decl"
)

type storedDeclarations struct {
	Format  int            `json:"format"`
	Objects []storedObject `json:"objects"`
}

type storedObject struct {
	File   string          `json:"file,omitempty"`
	Line   int             `json:"line,omitempty"`
	Object json.RawMessage `json:"object"`
}

// Digest names a sorted set of declarations. It is keyed, because the name is
// open to more readers than the content.
func Digest(key []byte, objects []*decl.Object) string {
	sum := hmac.New(sha256.New, key)
	for _, object := range objects {
		_, _ = fmt.Fprintf(sum, "%q %d %d\n", object.Origin.File, object.Origin.Line, len(object.JSON))
		sum.Write(object.JSON)
	}
	return hex.EncodeToString(sum.Sum(nil)[:12])
}

// EncodeDeclarations compresses declarations, with their origins.
func EncodeDeclarations(objects []*decl.Object) ([]byte, error) {
	stored := storedDeclarations{Format: Format}
	for _, object := range objects {
		stored.Objects = append(stored.Objects, storedObject{object.Origin.File, object.Origin.Line, object.JSON})
	}
	return compress(stored)
}

// DecodeDeclarations reverses EncodeDeclarations.
func DecodeDeclarations(data []byte) ([]*decl.Object, error) {
	var stored storedDeclarations
	if err := decompress(data, &stored); err != nil {
		return nil, err
	}
	objects := make([]*decl.Object, len(stored.Objects))
	for i, entry := range stored.Objects {
		object, err := decl.NewObject(entry.Object)
		if err != nil {
			return nil, err
		}
		object.Origin = decl.Origin{File: entry.File, Line: entry.Line}
		objects[i] = object
	}
	return objects, nil
}
