package record

import (
	"crypto/sha256"
	"fmt"
	"path"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	longestName = 200
	longestPath = 700
)

// escapeName makes one name safe for Git and for any file system that checks
// the branch out. Different names stay different, and most stay as they are.
func escapeName(name string) string {
	if name == "" {
		return "%"
	}
	lower := strings.ToLower(name)
	// A folder with a markerFile counts as another cluster's tree.
	special := strings.HasPrefix(lower, ".git") || lower == markerFile
	var escaped strings.Builder
	for i := 0; i < len(name); {
		r, size := utf8.DecodeRuneInString(name[i:])
		letter, rest := name[i:i+size], name[i+size:]
		// NTFS drops a final dot or space, and takes GIT~1 for .git.
		shortName := r == '~' && rest != "" && unicode.IsDigit(rune(rest[0]))
		droppedEnd := rest == "" && (r == '.' || r == ' ')
		specialStart := i == 0 && special
		if !plain(r) || specialStart || droppedEnd || shortName {
			for _, b := range []byte(letter) {
				fmt.Fprintf(&escaped, "%%%02X", b)
			}
		} else {
			escaped.WriteString(letter)
		}
		i += size
	}
	if escaped.Len() > longestName {
		return strings.ToValidUTF8(escaped.String()[:longestName/2], "") + tag(name)
	}
	return escaped.String()
}

func plain(r rune) bool {
	if r < utf8.RuneSelf {
		return r >= ' ' && r != 0x7f && !strings.ContainsRune(`%/\*?"<>|`, r)
	}
	return unicode.IsLetter(r) || unicode.IsDigit(r)
}

// tag tells a name from its look-alikes. No escaped name holds "%-".
func tag(original string) string {
	sum := sha256.Sum256([]byte(original))
	return fmt.Sprintf("%%-%x", sum[:8])
}

// place gives each node path a relative path in the tree. No result is another
// one's folder, or differs from another only in case.
func place(nodePaths []string) map[string]string {
	placed := make(map[string]string, len(nodePaths))
	claims := map[string]int{}
	for _, nodePath := range nodePaths {
		if _, seen := placed[nodePath]; seen {
			continue
		}
		names := strings.Split(strings.TrimPrefix(nodePath, "/"), "/")
		for i, name := range names {
			names[i] = escapeName(name)
		}
		relative := strings.Join(names, "/")
		if len(relative) > longestPath {
			relative = names[len(names)-1] + tag(nodePath)
		}
		placed[nodePath] = relative
		folded := strings.ToLower(relative)
		claims[folded]++
		for folder := path.Dir(folded); folder != "."; folder = path.Dir(folder) {
			claims[folder]++
		}
	}
	for nodePath, relative := range placed {
		if claims[strings.ToLower(relative)] > 1 {
			placed[nodePath] = relative + tag(nodePath)
		}
	}
	return placed
}
