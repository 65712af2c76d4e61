package load

import (
	"bytes"
	"iter"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/document"
	"github.com/poolsync/poolsync/render/load/butane"
	"github.com/poolsync/poolsync/render/load/source"
)

// fileReader reads the files of a plain directory. The zero value reads a stream.
type fileReader struct {
	tree *source.Tree
	// census may be nil.
	census   *census
	isListed bool
}

func (r fileReader) read(name string, data []byte) *collection {
	tree, found := r.tree, &collection{isListed: r.isListed}
	text := document.Text(data)
	if finding, ok := opaque(tree, name, text); ok {
		found.report(finding)
		return found
	}
	if len(bytes.TrimSpace(text)) == 0 {
		found.report(emptyFile(name))
	}
	var broken decl.Findings
	documents := 0
	for doc, err := range document.Parse(text, document.Kubectl) {
		documents++
		switch {
		case err != nil:
			broken = append(broken, err.Finding(name))
		case tree != nil && !tree.Charge(doc.Expansion):
			return &collection{findings: decl.Findings{unreadable(name, source.ErrTreeTooLarge)}}
		case isButane(name) || isButaneDocument(doc.Value):
			found.butane = append(found.butane, butane.File{Repository: tree, Name: name, Text: text}.Translate(doc, documents == 1))
		case isCutShort(doc.Value):
			found.report(skipped(decl.Origin{File: name, Line: doc.Line()}, "it ends before it has a kind"))
		default:
			for item := range items(doc) {
				if r.census != nil && !r.census.admit(item.Value) {
					return &collection{}
				}
				found.read(item.Value, locator(name, item.Place))
				if len(found.objects) > maxObjects || len(found.findings) > maxObjects {
					break
				}
			}
		}
		if len(found.objects)+len(found.butane)+len(found.findings) > maxObjects {
			return &collection{findings: decl.Findings{tooManyObjects(name)}}
		}
		if len(broken) > maxBroken {
			break
		}
	}
	if len(broken) > 0 && !isButane(name) && isUnrelated(name, text, broken) {
		broken = decl.Findings{skipped(decl.Origin{File: name, Line: broken[0].Line}, broken[0].Message)}
	}
	found.report(broken...)
	return found
}

// isUnrelated judges a file that does not parse. Past a limit only JSON is let go: data files
// are that large, and YAML that is may have cost much already.
func isUnrelated(name string, text []byte, broken decl.Findings) bool {
	if broken[len(broken)-1].Code == decl.CodeInputLimit {
		return hasExtension(name, ".json") && !namesOurGroup(text)
	}
	return !mightHoldOurs(text) && !generatorKind.Match(text)
}

// generatorKind finds a PolicyGenerator, whose manifests pass for declarations unless it is read.
var generatorKind = regexp.MustCompile(`kind["']? *:? *["']?PolicyGenerator\b`)

// isCutShort is true of a document that ends inside its first line, apiVersion.
func isCutShort(value any) bool {
	if text, isText := value.(string); isText {
		return text != "" && strings.HasPrefix("apiVersion", text)
	}
	fields := document.Get[map[string]any](value)
	_, hasVersion := fields["apiVersion"]
	return hasVersion && len(fields) == 1 && !namesOurGroup([]byte(document.Get[string](fields, "apiVersion")))
}

func skipped(at decl.Origin, cause string) decl.Finding {
	return at.Finding(decl.Note, decl.CodeFileSkipped, "skipped, since it names no kind that poolsync manages: "+cause, "keep it in another directory")
}

func emptyFile(name string) decl.Finding {
	return decl.Origin{File: name, Line: 1}.Finding(decl.Warning, decl.CodeFileEmpty,
		"the file is empty, as after a failed command whose output went there; what it held would leave the nodes",
		"restore it or delete it; if it is meant to be empty, put a comment in it")
}

// opaque refuses a file whose real content cannot be seen.
func opaque(tree *source.Tree, name string, text []byte) (decl.Finding, bool) {
	if _, isLink := linkAsText(tree, name, text); isLink {
		return flattenedLink(name), true
	}
	finding := decl.Finding{Severity: decl.Error, Code: decl.CodeUnreadable, File: name, Line: 1}
	switch {
	case bytes.HasPrefix(text, []byte("version https://git-lfs")):
		finding.Message, finding.Fix = "this is a Git LFS pointer, not the file itself", "keep declarations out of LFS"
	case bytes.HasPrefix(text, []byte("$ANSIBLE_VAULT;")), bytes.HasPrefix(text, []byte("\x00GITCRYPT")):
		finding.Message, finding.Fix = "the file is encrypted", "decrypt it, or keep it in another directory"
	case bytes.IndexByte(text, 0) >= 0:
		finding = document.NotText.Finding(name)
	default:
		return finding, false
	}
	return finding, true
}

// items yields the objects of a list, or else the document itself.
func items(doc document.Document) iter.Seq[document.Document] {
	return func(yield func(document.Document) bool) { yieldItems(doc, yield) }
}

func yieldItems(doc document.Document, yield func(document.Document) bool) bool {
	kind := document.Get[string](doc.Value, "kind")
	list, isList := doc.Value.([]any)
	place := doc.Place
	if kind == "" || strings.HasSuffix(kind, "List") {
		if given, has := document.Get[map[string]any](doc.Value)["items"]; has {
			list, isList = given.([]any)
			isList = isList || given == nil
			place = place.At("items")
		}
	}
	if !isList {
		return yield(doc)
	}
	for i, item := range list {
		// The items of a list such as MachineConfigList may leave out what it implies.
		if fields, ok := item.(map[string]any); ok && len(kind) > len("List") && fields["kind"] == nil && fields["apiVersion"] == nil {
			fields["kind"], fields["apiVersion"] = strings.TrimSuffix(kind, "List"), document.Get[any](doc.Value, "apiVersion")
		}
		if !yieldItems(document.Document{Place: place.At(strconv.Itoa(i)), Value: item}, yield) {
			return false
		}
	}
	return true
}

// locate finds a field of an object in the source.
type locate = func(field ...string) decl.Origin

func locator(file string, place document.Place) locate {
	return func(field ...string) decl.Origin { return decl.Origin{File: file, Line: place.Line(field...)} }
}

// read collects one value, if it is an object of ours.
func (c *collection) read(value any, at locate) {
	fields, _ := value.(map[string]any)
	kind, _ := fields["kind"].(string)
	if known, ok := decl.KindNamed(kind); !ok || !known.Reads(document.Get[string](fields, "apiVersion"), refOf(value).Namespace) {
		c.readOther(value, at)
		return
	}
	// Owners name the objects of one cluster. Only the one that marks a base, which is never applied, stays.
	if document.Get[string](fields, "metadata", "ownerReferences", "0", "kind") != decl.KindControllerConfig {
		delete(document.Get[map[string]any](fields, "metadata"), "ownerReferences")
	}
	o, err := decl.ObjectFromFields(fields)
	if err != nil {
		c.report(unnamed(kind, fields, at))
		return
	}
	o.Origin, o.Locator = at(), at

	switch {
	case fields["sops"] != nil:
		c.report(o.Finding(decl.Error, decl.CodeUnreadable, "the object is encrypted with SOPS", "decrypt it first", "sops"))
	case bytes.Contains(o.JSON, []byte(document.Undecodable)):
		c.report(o.Finding(decl.Error, decl.CodeUnreadable, "a value is not UTF-8, and guessing its encoding could put the wrong bytes on a node",
			"save the file as UTF-8", undecodableField(fields)...))
	default:
		c.objects = append(c.objects, o)
		c.report(valuelessLabels(o, fields)...)
	}
}

func unnamed(kind string, fields map[string]any, at locate) decl.Finding {
	message, fix := kind+" has no metadata.name", "add it, indented under metadata"
	if name := document.Get[any](fields, "metadata", "name"); name != nil && name != "" {
		message, fix = "the metadata.name of a "+kind+" is not a string", "quote it"
	}
	for key := range fields {
		if strings.HasPrefix(key, "\u00a0") {
			fix = "the file is indented with no-break spaces; indent with plain spaces"
		}
	}
	return at("metadata", "name").Finding(decl.Error, decl.CodeMissingName, message, fix)
}

func undecodableField(value any) []string {
	switch value := value.(type) {
	case string:
		if strings.Contains(value, document.Undecodable) {
			return []string{}
		}
	case []any:
		for i, item := range value {
			if field := undecodableField(item); field != nil {
				return append([]string{strconv.Itoa(i)}, field...)
			}
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if field := undecodableField(value[key]); field != nil {
				return append([]string{key}, field...)
			}
		}
	}
	return nil
}

// valuelessLabels must be found here, because an Object has lost its nulls.
func valuelessLabels(o *decl.Object, fields map[string]any) decl.Findings {
	var findings decl.Findings
	for _, selector := range []string{"machineConfigPoolSelector", "machineConfigSelector", "nodeSelector"} {
		for key, value := range document.Get[map[string]any](fields, "spec", selector, "matchLabels") {
			if value == nil && len(findings) < maxBroken {
				findings = append(findings, o.Finding(decl.Warning, decl.CodeSelectorNullValue,
					"spec."+selector+".matchLabels: "+key+" has no value, so the API server drops it from the selector",
					`write "" for an empty value`, "spec", selector, "matchLabels", key))
			}
		}
	}
	return findings
}
