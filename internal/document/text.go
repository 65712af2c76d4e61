package document

import (
	"bytes"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

// Undecodable stands in a text for bytes that were not UTF-8. It is a Unicode
// private-use character, which YAML accepts, so a comment may hold it.
const Undecodable = "\U0010FFFD"

const byteOrderMark = "\ufeff"

// Text gives a file as UTF-8 with Unix line ends, however it was saved.
func Text(data []byte) []byte {
	if wide := wideEncoding(data); wide != nil {
		if decoded, err := wide.NewDecoder().Bytes(data); err == nil {
			data = decoded
		}
	}
	if !utf8.Valid(data) {
		data = bytes.ToValidUTF8(data, []byte(Undecodable))
	}
	if bytes.IndexByte(data, '\r') >= 0 {
		for _, lineEnd := range []string{"\r\r\n", "\r\n", "\r"} {
			data = bytes.ReplaceAll(data, []byte(lineEnd), []byte("\n"))
		}
	}
	if bytes.Contains(data, []byte(byteOrderMark)) {
		// Joining files leaves marks at the start of later lines too.
		data = bytes.ReplaceAll(bytes.TrimLeft(data, byteOrderMark), []byte("\n"+byteOrderMark), []byte("\n"))
	}
	return bytes.TrimSuffix(data, []byte("\x1a")) // the end-of-file mark of DOS tools
}

// wideEncoding tells UTF-16 and UTF-32 by the byte order mark, or by the zero
// bytes of a first character that is ASCII.
func wideEncoding(data []byte) encoding.Encoding {
	if len(data) < 2 {
		return nil
	}
	switch {
	case bytes.HasPrefix(data, []byte{0xff, 0xfe, 0, 0}):
		return utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM)
	case bytes.HasPrefix(data, []byte{0, 0, 0xfe, 0xff}):
		return utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM)
	case data[0] == 0xff && data[1] == 0xfe:
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case data[0] == 0xfe && data[1] == 0xff:
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	case len(data) < 4:
		return nil
	case data[0] != 0 && data[1] == 0 && data[2] != 0 && data[3] == 0:
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case data[0] == 0 && data[1] != 0 && data[2] == 0 && data[3] != 0:
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	}
	return nil
}
