package ignition

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"strings"

	igntypes "github.com/coreos/ignition/v2/config/v3_5/types"
	"github.com/vincent-petithory/dataurl"
	"k8s.io/utils/ptr"
)

const (
	// MaxContents is the most that one node file may decompress to.
	MaxContents = 64 << 20
	// MaxUnpacked is for all declared files together, since a check, a plan and a tree each unpack them all.
	MaxUnpacked = 4 * MaxContents
)

// The reasons why Contents fails.
var (
	ErrRemote     = errors.New("the source is not a data URL")
	ErrBadDataURL = errors.New("the data URL cannot be decoded")
	ErrBadGzip    = errors.New("the contents are marked as gzip, but cannot be decompressed")
	ErrNotGzip    = errors.New("the compression is not gzip")
	ErrTooLarge   = errors.New("the contents decompress to more than 64 MiB")
)

// Contents gives the bytes that a node gets. No source is an empty file.
func Contents(resource igntypes.Resource) ([]byte, error) {
	if ptr.Deref(resource.Source, "") == "" {
		return nil, nil
	}
	if ptr.Deref(resource.Compression, "") == "" {
		return decodeDataURL(*resource.Source)
	}
	var data bytes.Buffer
	if _, err := unpack(&data, resource); err != nil {
		return nil, err
	}
	return data.Bytes(), nil
}

// UnpackedSize gives what a compressed source unpacks to, up to any fault in it
// and to one byte past MaxContents. It gives 0 for other sources.
func UnpackedSize(resource igntypes.Resource) int {
	if ptr.Deref(resource.Compression, "") == "" {
		return 0
	}
	size, _ := unpack(io.Discard, resource)
	return int(size)
}

func unpack(into io.Writer, resource igntypes.Resource) (int64, error) {
	packed, err := decodeDataURL(ptr.Deref(resource.Source, ""))
	if err != nil {
		return 0, err
	}
	if *resource.Compression != "gzip" {
		return 0, ErrNotGzip
	}
	zipped, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return 0, ErrBadGzip
	}
	size, err := io.Copy(into, io.LimitReader(zipped, MaxContents+1))
	switch {
	case err != nil:
		return size, ErrBadGzip
	case size > MaxContents:
		return size, ErrTooLarge
	}
	return size, nil
}

// NewFile gives a file as the operator's generators write it.
func NewFile(path string, data []byte) igntypes.File {
	return igntypes.File{
		Node: igntypes.Node{Path: path, Overwrite: new(true)},
		FileEmbedded1: igntypes.FileEmbedded1{
			Mode:     new(0o644),
			Contents: igntypes.Resource{Compression: new(""), Source: new(dataurl.EncodeBytes(data))},
		},
	}
}

func decodeDataURL(source string) ([]byte, error) {
	if !strings.HasPrefix(source, "data:") {
		return nil, ErrRemote
	}
	decoded, err := dataurl.DecodeString(source)
	if err != nil {
		return nil, ErrBadDataURL
	}
	return decoded.Data, nil
}
