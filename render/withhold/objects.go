package withhold

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	igntypes "github.com/coreos/ignition/v2/config/v3_5/types"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/ignition"
	"github.com/poolsync/poolsync/internal/memo"
)

// defaultMode is that of a file which states none.
const defaultMode = 0o644

// Sighting is a secret in an object.
type Sighting struct {
	Secret
	// Field is where it stands.
	Field []string
	// File is the path of the node's file that holds it, if one does.
	File string
}

// sighted spares a fleet's overlays and an agent's syncs from searching the same object again.
var sighted memo.Table

// InObject finds what looks secret in an object's JSON. Callers share the result.
func InObject(object []byte) []Sighting {
	sightings, _ := memo.Get(&sighted, memo.KeyOf("secrets", object), 1<<10, func() ([]Sighting, error) {
		var value any
		err := json.Unmarshal(object, &value)
		return inValue(value, spot{mode: defaultMode}), err
	})
	return sightings
}

// spot is a field, with what the entries around it say of its file.
type spot struct {
	field       []string
	file        string
	mode        int
	compression string
}

func (s spot) below(key string) spot {
	s.field = append(slices.Clip(s.field), key)
	return s
}

func inValue(value any, at spot) []Sighting {
	var found []Sighting
	switch value := value.(type) {
	case map[string]any:
		if path, ok := value["path"].(string); ok {
			at.file = path
		}
		if mode, ok := value["mode"].(float64); ok {
			at.mode = int(mode)
		}
		at.compression, _ = value["compression"].(string)
		for _, key := range slices.Sorted(maps.Keys(value)) {
			found = append(found, inValue(value[key], at.below(key))...)
		}
	case []any:
		for i, item := range value {
			found = append(found, inValue(item, at.below(strconv.Itoa(i)))...)
		}
	case string:
		if secret := inString(value, at); secret.What != "" {
			found = append(found, Sighting{secret, at.field, at.file})
		}
	}
	return found
}

func inString(text string, at spot) Secret {
	if text == "" || len(at.field) == 0 {
		return Secret{}
	}
	switch key := at.field[len(at.field)-1]; {
	case key == "passwordHash" && strings.Trim(text, "!*") != "":
		return Secret{What: "a password hash", values: []string{text}}
	case key == "value" && slices.Contains(at.field, "httpHeaders"):
		return Secret{What: "an HTTP header", values: []string{text}}
	case key == "source" && slices.Contains(at.field, "keyFile"):
		return Secret{What: "a disk key", values: []string{text}}
	}
	contents, err := ignition.Contents(igntypes.Resource{Source: &text, Compression: &at.compression})
	if err != nil {
		return detect([]byte(text))
	}
	return detectInFile(at.file, at.mode, contents)
}

// committed gives the secrets that stand in the declarations themselves.
func committed(objects []*decl.Object) []SecretValue {
	var values []SecretValue
	for _, object := range objects {
		if object.Origin.File == "" {
			continue
		}
		for _, sighting := range InObject(object.JSON) {
			for _, text := range sighting.values {
				values = append(values, SecretValue{sighting.What, text})
			}
		}
	}
	return values
}

// FromFindings keeps committed secrets out of findings, which may quote a line of a decoded file.
func FromFindings(findings decl.Findings, objects []*decl.Object) decl.Findings {
	if len(findings) == 0 {
		return findings
	}
	redactor := RedactorOf(committed(objects))
	if len(redactor.needles) == 0 {
		return findings
	}
	redacted := slices.Clone(findings)
	for i, finding := range redacted {
		redacted[i].Message, redacted[i].Fix = redactor.Redact(finding.Message), redactor.Redact(finding.Fix)
	}
	return redacted
}
