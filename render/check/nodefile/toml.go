package nodefile

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/BurntSushi/toml"

	"github.com/poolsync/poolsync/internal/document"
)

// decodeTOML uses the parser of CRI-O and the container tools. It reports whether into was filled.
func (f *file) decodeTOML(into any) (toml.MetaData, bool) {
	// The parser recurses, and its time grows with the square of a key's parts.
	if deepTOML(f.data) {
		return toml.MetaData{}, false
	}
	meta, err := toml.Decode(string(f.data), into)
	parseErr, isSyntax := errors.AsType[toml.ParseError](err)
	switch {
	case isSyntax:
		f.refuse(fmt.Sprintf("is not valid TOML at its line %d", parseErr.Position.Line), "correct the file's text")
	case err != nil:
		f.refuse("has a setting of the wrong type, such as [table] for [[table]] or a quoted true", "correct the file's text")
	}
	return meta, err == nil
}

func deepTOML(data []byte) bool {
	depth := 0
	for line := range bytes.Lines(data) {
		opened := bytes.Count(line, []byte("[")) + bytes.Count(line, []byte("{"))
		if depth+opened+bytes.Count(line, []byte(".")) > document.MaxDepth {
			return true
		}
		depth = max(0, depth+opened-bytes.Count(line, []byte("]"))-bytes.Count(line, []byte("}")))
	}
	return false
}

// outermost drops the keys that lie below an earlier one.
func outermost(keys []toml.Key) []toml.Key {
	var kept []toml.Key
	for _, key := range keys {
		isBelow := func(outer toml.Key) bool { return len(outer) <= len(key) && slices.Equal(outer, key[:len(outer)]) }
		if len(kept) < maxFaults && !slices.ContainsFunc(kept, isBelow) {
			kept = append(kept, key)
		}
	}
	return kept
}

func readStorage(f *file) {
	var config struct {
		Storage struct {
			Driver, RunRoot, GraphRoot string
			Options                    struct {
				AdditionalImageStores []string
				Size                  string
				Overlay               struct{ Size, MountOpt string }
			}
		}
	}
	f.decodeTOML(&config)
}
