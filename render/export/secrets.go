package export

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	igntypes "github.com/coreos/ignition/v2/config/v3_5/types"

	"github.com/poolsync/poolsync/internal/document"
	"github.com/poolsync/poolsync/internal/ignition"
	"github.com/poolsync/poolsync/render/withhold"
)

// looks are tried on every layer of every string.
var looks = []struct {
	what    string
	matches func([]byte) bool
}{
	{"a private key", regexp.MustCompile(`PRIVATE KEY( BLOCK)?-----|PuTTY-User-Key-File-|AGE-SECRET-KEY-1`).Match},
	{"registry credentials", regexp.MustCompile(`"(auth|identitytoken|registrytoken)\\*"\s*:\s*\\*"[^"\\]`).Match},
	{"a password hash", regexp.MustCompile(`\$(?:[1567y]|2[abxy]|gy|apr1|argon2i?d?)\$[./\w=$,+]{12,}|grub\.pbkdf2\.sha512\.\d+\.`).Match},
	{"a URL with a password", withhold.HasLogin},
	{"a token", regexp.MustCompile(`\b(gh[pousr]_\w{20}|github_pat_\w{20}|glpat-[\w-]{16}|xox[abprs]-[\w-]{10}|(AKIA|ASIA)[0-9A-Z]{16}\b|` +
		`hvs\.[\w-]{20}|sha256~[\w-]{40}|eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.|(Bearer|Basic) [\w.~+/-]*[0-9=][\w.~+/=-]{8})`).Match},
	{"a password or token", assignsSecret},
}

var (
	assignment = regexp.MustCompile(`(?i)(?:pass(?:word|wd|phrase)|secret|token|\bpsk|authtok|(?:api|access|secret|private|preshared|license)[_-]?key)` +
		`(?:_in)?["']?[ \t]*[=:][ \t]*["']?([^\s"',;]+)`)
	// noSecret is a value that points elsewhere, or is only a switch.
	noSecret = regexp.MustCompile(`^(?i:[$/{<%(\[|>` + "`" + `].*|.{1,3}|true|false|none|null|files)$`)
	// secretPath is a file that is secret whatever it looks like.
	secretPath = regexp.MustCompile(`(^/etc/g?shadow|/\.netrc|/\.?htpasswd|/chrony\.keys|/ipsec\.secrets|\.(keytab|p12|pfx|jks|key))$`)
)

func assignsSecret(text []byte) bool {
	return slices.ContainsFunc(assignment.FindAllSubmatch(text, -1), func(match [][]byte) bool { return !noSecret.Match(match[1]) })
}

// secretsIn says what in an object looks secret and where, and never quotes it.
func secretsIn(content fields) []string {
	var found []string
	var visit func(value any, field []string, file string)
	visit = func(value any, field []string, file string) {
		switch value := value.(type) {
		case fields:
			if path, ok := value["path"].(string); ok {
				file = path
			}
			for _, key := range slices.Sorted(maps.Keys(value)) {
				visit(value[key], append(field, key), file)
			}
		case []any:
			for i, item := range value {
				visit(item, append(field, strconv.Itoa(i)), file)
			}
		case string:
			if what := judge(value, field, file); what != "" && file != "" {
				found = append(found, fmt.Sprintf("%s in %q", what, file))
			} else if what != "" {
				found = append(found, what+" in "+document.FieldName(field))
			}
		}
	}
	visit(content, nil, "")
	return found
}

func judge(text string, field []string, file string) string {
	switch key := field[len(field)-1]; {
	case text == "":
		return ""
	case key == "passwordHash" && strings.Trim(text, "!*") != "":
		return "a password hash"
	case key == "value" && slices.Contains(field, "httpHeaders"):
		return "an HTTP header"
	case key == "source" && slices.Contains(field, "keyFile"):
		return "a disk key"
	}
	data := []byte(text)
	if decoded, err := ignition.Contents(igntypes.Resource{Source: &text}); err == nil {
		data = decoded
	}
	for layer := range withhold.Layers(data) {
		for _, look := range looks {
			if look.matches(layer) {
				return look.what
			}
		}
	}
	if field[len(field)-1] == "source" && secretPath.MatchString(file) {
		return "keys"
	}
	return ""
}
