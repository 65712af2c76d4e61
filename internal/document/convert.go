package document

import (
	"bytes"
	"fmt"
	"math"
	"strconv"

	"go.yaml.in/yaml/v3"

	"github.com/poolsync/poolsync/internal/decl"
)

// The limits on one file.
const (
	// MaxDepth is how deep mappings and lists may nest.
	MaxDepth = 100
	// maxExpansion is how much aliases may add, where a value costs its length
	// and nodeCost.
	maxExpansion = 16 << 20
	nodeCost     = 64
	// maxSeparators bounds the values of one document before it is parsed,
	// because the parser spends 200 bytes on each.
	maxSeparators = 1_000_000
)

func checkDensity(p part) *Error {
	if len(p.text) < maxSeparators {
		return nil
	}
	count := 0
	for _, separator := range []string{",", "\n", "[", "{", "- "} {
		count += bytes.Count(p.text, []byte(separator))
	}
	if count <= maxSeparators {
		return nil
	}
	return &Error{Code: decl.CodeInputLimit, Line: p.line, Message: "the document has more than 1,000,000 lines and values", Fix: "split it into several documents"}
}

// converter turns the parser's trees into values.
type converter struct {
	dialect   Dialect
	inAlias   int
	expansion int
}

func newConverter(dialect Dialect) *converter { return &converter{dialect: dialect} }

// FromNode gives the value of a tree that kustomize has built.
func FromNode(node *yaml.Node) (any, *Error) { return newConverter(Kustomize).convert(node, 0) }

func (c *converter) convert(node *yaml.Node, depth int) (any, *Error) {
	if depth > MaxDepth {
		return nil, &Error{Code: decl.CodeInputLimit, Line: node.Line, Message: "values are nested deeper than the limit of 100 levels", Fix: "flatten the document, and look for an alias inside its own anchor"}
	}
	if c.inAlias > 0 {
		c.expansion += nodeCost + len(node.Value)
		if c.expansion > maxExpansion {
			return nil, &Error{Code: decl.CodeInputLimit, Line: node.Line, Message: "YAML aliases expand to more than the limit of 16 MiB", Fix: "use fewer aliases of aliases"}
		}
	}
	switch node.Kind {
	case yaml.DocumentNode:
		return c.convert(node.Content[0], depth)
	case yaml.AliasNode:
		c.inAlias++
		defer func() { c.inAlias-- }()
		return c.convert(node.Alias, depth)
	case yaml.MappingNode:
		return c.mapping(node, depth)
	case yaml.SequenceNode:
		items := make([]any, len(node.Content))
		for i, item := range node.Content {
			value, err := c.convert(item, depth+1)
			if err != nil {
				return nil, err
			}
			items[i] = value
		}
		return items, nil
	}
	return c.scalar(node)
}

func (c *converter) mapping(node *yaml.Node, depth int) (any, *Error) {
	fields := make(map[string]any, len(node.Content)/2)
	var merges []*yaml.Node
	for i := 0; i+1 < len(node.Content); i += 2 {
		keyNode, valueNode := node.Content[i], node.Content[i+1]
		if isMerge(keyNode) {
			merges = append(merges, valueNode)
			continue
		}
		key, err := c.key(keyNode, depth)
		if err != nil {
			return nil, err
		}
		if _, repeated := fields[key]; repeated {
			return nil, repeatedKey(key, keyNode.Line)
		}
		fields[key], err = c.convert(valueNode, depth+1)
		if err != nil {
			return nil, err
		}
	}
	for _, merge := range merges {
		if err := c.merge(fields, merge, depth); err != nil {
			return nil, err
		}
	}
	return fields, nil
}

func isMerge(key *yaml.Node) bool { return key.Value == "<<" && key.ShortTag() == "!!merge" }

// merge adds the keys of a "<<" value that the mapping does not have yet.
func (c *converter) merge(fields map[string]any, node *yaml.Node, depth int) *Error {
	value, err := c.convert(node, depth+1)
	if err != nil {
		return err
	}
	sources, ok := value.([]any)
	if !ok {
		sources = []any{value}
	}
	for _, source := range sources {
		inherited, ok := source.(map[string]any)
		if !ok {
			return invalid(node.Line, "the merge key << needs a mapping", "give it an alias of a mapping, or a list of them")
		}
		for key, field := range inherited {
			if _, set := fields[key]; !set {
				fields[key] = field
			}
		}
	}
	return nil
}

func (c *converter) key(node *yaml.Node, depth int) (string, *Error) {
	value, err := c.convert(node, depth+1)
	if err != nil {
		return "", err
	}
	switch value := value.(type) {
	case string:
		return value, nil
	case bool, int64, float64:
		return fmt.Sprint(value), nil
	}
	return "", invalid(node.Line, "a key must be text", "quote it")
}

var oldBooleans = map[string]bool{
	"y": true, "Y": true, "yes": true, "Yes": true, "YES": true, "on": true, "On": true, "ON": true,
	"n": false, "N": false, "no": false, "No": false, "NO": false, "off": false, "Off": false, "OFF": false,
}

func (c *converter) scalar(node *yaml.Node) (any, *Error) {
	switch tag := node.ShortTag(); tag {
	case "!!null":
		return nil, nil
	case "!!str", "!!timestamp", "!!merge":
		if c.dialect == Kubectl && node.Style == 0 && len(node.Value) <= len("yes") {
			if value, ok := oldBooleans[node.Value]; ok {
				return value, nil
			}
		}
		return node.Value, nil
	case "!!bool", "!!int", "!!float", "!!binary":
		return typedScalar(node)
	default:
		// kubectl would drop the tag and keep the text, such as the name of a file to include.
		return nil, invalid(node.Line, "the tag "+strconv.Quote(tag)+" belongs to another tool", "run that tool first, or quote a value that starts with !")
	}
}

func typedScalar(node *yaml.Node) (any, *Error) {
	var value any
	if err := node.Decode(&value); err != nil {
		return nil, invalid(node.Line, "the value does not fit its tag "+node.ShortTag(), "remove the tag")
	}
	switch number := value.(type) {
	case int:
		return int64(number), nil
	case uint64:
		return float64(number), nil
	case float64:
		if math.IsInf(number, 0) || math.IsNaN(number) {
			return nil, invalid(node.Line, node.Value+" is not a number that JSON can hold", "quote it")
		}
	}
	return value, nil
}
