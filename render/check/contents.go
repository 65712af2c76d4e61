package check

import (
	"bytes"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	igntypes "github.com/coreos/ignition/v2/config/v3_5/types"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/ignition"
)

func init() { onObject(decl.KindMachineConfig, checkContents) }

func checkContents(s *subject) {
	for i, file := range s.config.Storage.Files {
		at := configField.with("storage", "files", i, "contents")
		data, err := ignition.Contents(file.Contents)
		switch {
		case errors.Is(err, ignition.ErrTooLarge), errors.Is(err, ignition.ErrNotGzip): // the load and the render report these
		case errors.Is(err, ignition.ErrRemote):
			s.report(decl.CodeContentsRemote, at.with("source"), "the source of "+file.Path+" is not a data URL: a running node fetches nothing, and degrades",
				"embed the content as data:;base64,... or with Butane's local")
		case errors.Is(err, ignition.ErrBadGzip):
			s.report(decl.CodeContentsUndecodable, at.with("compression"), file.Path+" is marked as gzip but does not decompress, so the node degrades", "remove compression, or embed the whole gzip stream")
		case err != nil:
			s.report(decl.CodeContentsUndecodable, at.with("source"), "the data URL of "+file.Path+" cannot be decoded, so the node degrades", "encode it again, on one line: base64 -w0")
		case file.Contents.Source != nil:
			checkDecoded(s, at, file, data)
		}
	}
}

func checkDecoded(s *subject, at field, file igntypes.File, data []byte) {
	source := at.with("source")
	if wrongHash(file.Contents.Verification.Hash, data) {
		s.report(decl.CodeContentsHash, at.with("verification", "hash"), "verification.hash of "+file.Path+" is not the hash of its contents, so a new node fails to boot",
			"remove it, or give the hash of the decompressed contents")
	}
	script := faultOfScript(data)
	switch {
	case isGzip(data) && !archiveName.MatchString(file.Path):
		s.report(decl.CodeContentsEncoded, source, file.Path+" holds gzip data, and reaches the node compressed", "add compression: gzip beside the source")
	case isStillBase64(*file.Contents.Source, data):
		s.report(decl.CodeContentsEncoded, source, file.Path+" holds base64, and reaches the node encoded", "start the source with data:;base64,")
	case script.code != "":
		s.report(script.code, source, file.Path+" "+script.fault+", and will not run", script.fix)
	}
}

var archiveName = regexp.MustCompile(`\.(gz|tgz|gzip|img|bin|svgz|z)$`)

func isGzip(data []byte) bool { return bytes.HasPrefix(data, []byte{0x1f, 0x8b, 0x08}) }

// isStillBase64 is true of text in base64 whose data URL does not say so.
func isStillBase64(source string, data []byte) bool {
	if len(data) < 16 || strings.Contains(source, ";base64,") {
		return false
	}
	text, err := base64.StdEncoding.AppendDecode(nil, data)
	return err == nil && utf8.Valid(text) && bytes.ContainsAny(text, " \n=") &&
		!bytes.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) && !unicode.IsSpace(r) })
}

// wrongHash leaves a hash of an unknown form to the render.
func wrongHash(hash *string, data []byte) bool {
	if hash == nil {
		return false
	}
	function, sum, _ := strings.Cut(*hash, "-")
	switch function {
	case "sha256":
		return !strings.EqualFold(sum, fmt.Sprintf("%x", sha256.Sum256(data)))
	case "sha512":
		return !strings.EqualFold(sum, fmt.Sprintf("%x", sha512.Sum512(data)))
	}
	return false
}
