package export

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	igntypes "github.com/coreos/ignition/v2/config/v3_5/types"
	"go.yaml.in/yaml/v3"

	"github.com/poolsync/poolsync/internal/document"
	"github.com/poolsync/poolsync/internal/ignition"
)

const longestPreview = 8 << 10

// Keys in neither list come between them, in alphabetical order.
var (
	firstKeys = []string{"apiVersion", "kind", "metadata", "name", "namespace", "labels", "annotations", "ignition", "path", "source", "key", "operator", "mode"}
	lastKeys  = []string{"contents", "dropins"}
)

// oldScalar matches what YAML 1.1, which kubectl reads, takes for something other than text.
var oldScalar = regexp.MustCompile(`^(?i:y|n|yes|no|on|off|<<|=|[-+]?[0-9][0-9_]*(:[0-5]?[0-9])+(\.[0-9_]*)?)$`)

// write gives an object as YAML. A file's data URL is part of the rendered name
// and must stay as it is, so with previews its text goes in a comment above it.
func write(content fields, previews bool) ([]byte, error) {
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if err := encoder.Encode(node(content, previews)); err != nil {
		return nil, err
	}
	err := encoder.Close()
	return out.Bytes(), err
}

func node(value any, previews bool) *yaml.Node {
	switch value := value.(type) {
	case fields:
		return mappingNode(value, previews)
	case []any:
		list := &yaml.Node{Kind: yaml.SequenceNode}
		for _, item := range value {
			list.Content = append(list.Content, node(item, previews))
		}
		return list
	case string:
		return textNode(value)
	case float64:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: strconv.FormatFloat(value, 'f', -1, 64)}
	case nil:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: "null"}
	default:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: fmt.Sprint(value)}
	}
}

func mappingNode(mapping fields, previews bool) *yaml.Node {
	result := &yaml.Node{Kind: yaml.MappingNode}
	_, isFile := mapping["path"]
	for _, key := range slices.SortedFunc(maps.Keys(mapping), func(a, b string) int { return cmp.Or(rank(a)-rank(b), cmp.Compare(a, b)) }) {
		name, value := textNode(key), node(mapping[key], previews)
		if mode, ok := mapping[key].(int64); ok && isFile && key == "mode" && mode > 0 {
			value.Value = fmt.Sprintf("0%o", mode)
		}
		if previews && isFile && key == "contents" {
			name.HeadComment = preview(mapping[key])
		}
		result.Content = append(result.Content, name, value)
	}
	return result
}

func rank(key string) int {
	if at := slices.Index(firstKeys, key); at >= 0 {
		return at - len(firstKeys)
	}
	return slices.Index(lastKeys, key) + 1
}

// textNode leaves the style to the encoder, but where its choice does not read back the same.
func textNode(text string) *yaml.Node {
	result := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
	if oldScalar.MatchString(text) || !isPlainText(text) || strings.IndexAny(text, " \t\n") == 0 {
		result.Style = yaml.DoubleQuotedStyle
	}
	return result
}

func isPlainText(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) && r != '\n' && r != '\t' })
}

func preview(contents any) string {
	source, compression := document.Get[string](contents, "source"), document.Get[string](contents, "compression")
	decoded, err := ignition.Contents(igntypes.Resource{Source: &source, Compression: &compression})
	text := strings.TrimRight(string(decoded), "\n")
	if err != nil || text == "" || len(text) > longestPreview || !isPlainText(text) {
		return ""
	}
	lines := []string{"# The source below, as it read when imported:"}
	for line := range strings.SplitSeq(text, "\n") {
		lines = append(lines, strings.TrimRight("#   "+line, " \t"))
	}
	return strings.Join(lines, "\n")
}
