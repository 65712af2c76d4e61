package ignition

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"strconv"
	"strings"

	ignerrors "github.com/coreos/ignition/v2/config/shared/errors"
	"github.com/coreos/vcontext/report"
)

// ProblemKind sets apart the faults that have a finding code of their own.
type ProblemKind int

// The kinds of problem.
const (
	Invalid ProblemKind = iota
	BadVersion
	BadMode
)

// Problem is one reason why the operator refuses a config.
type Problem struct {
	Kind ProblemKind
	// Field is the path from the top of the config, list indexes included.
	Field []string
	// Entry is the path or name of the file, unit or user that holds the field.
	Entry        string
	Message, Fix string
}

// Describe gives the problem with its field, which lies under prefix.
func (p Problem) Describe(prefix ...string) string {
	place := strings.Join(append(prefix, p.Field...), ".")
	if p.Entry != "" {
		place += fmt.Sprintf(" (%.200q)", p.Entry)
	}
	if place == "" {
		return p.Message
	}
	return place + ": " + p.Message
}

// Problems is all that is wrong with one config.
type Problems []Problem

func (p Problems) Error() string {
	parts := make([]string, len(p))
	for i, problem := range p {
		parts[i] = problem.Describe()
	}
	return strings.Join(parts, "; ")
}

const generalFix = "correct the field as the Ignition specification of that version asks"

func orInvalid(problems Problems, err error) Problems {
	if len(problems) > 0 {
		return problems
	}
	return Problems{{Message: err.Error(), Fix: generalFix}}
}

func fatalProblems(found report.Report, raw []byte) Problems {
	if !found.IsFatal() {
		return nil
	}
	document := decodeLoosely(raw)
	var problems Problems
	for _, entry := range found.Entries {
		if !entry.Kind.IsFatal() {
			continue
		}
		problem := Problem{}
		for _, step := range entry.Context.Path {
			problem.Field = append(problem.Field, fmt.Sprint(step))
		}
		problem.Entry = entryAt(document, problem.Field)
		problem.Message, problem.Fix = reword(entry.Message, problem.Field)
		if entry.Message == ignerrors.ErrFileIllegalMode.Error() {
			problem.Kind = BadMode
		}
		problems = append(problems, problem)
	}
	return problems
}

var mends = map[string]string{
	ignerrors.ErrDuplicate.Error():               "list it once",
	ignerrors.ErrPathRelative.Error():            "start the path with /",
	ignerrors.ErrDirtyPath.Error():               "remove doubled or final slashes, . and .. from the path",
	ignerrors.ErrInvalidSystemdExt.Error():       "end the name in its type, such as .service or .timer",
	ignerrors.ErrInvalidSystemdDropinExt.Error(): "end the name in .conf",
	ignerrors.ErrOverwriteAndNilSource.Error():   `give contents.source; "data:," is an empty file`,
	ignerrors.ErrCompressionInvalid.Error():      "use gzip, or leave compression out",
	ignerrors.ErrFileIllegalMode.Error():         "use a mode from 0 to 0777",
	ignerrors.ErrBothIDAndNameSet.Error():        "give the id or the name, not both",
	ignerrors.ErrPathConflictsSystemd.Error():    "declare it as a unit or as a file, not both",
	ignerrors.ErrInvalidScheme.Error():           `write the contents as a data URL, such as "data:;base64,..."`,
}

// reword gives a message and a mend. The parsers of data URLs and of units
// quote the text that they stop at, which may be a secret.
func reword(message string, field []string) (text, fix string) {
	if mend, known := mends[message]; known {
		return message, mend
	}
	switch {
	case strings.HasPrefix(message, "invalid unit content"):
		return "the text is not a valid systemd unit", "check the section headers, that each setting has an =, and that no line is very long"
	case len(field) > 0 && field[len(field)-1] == "source", strings.HasPrefix(message, "invalid url"):
		return "the source is not a valid URL", "remove spaces and line breaks from base64, and percent-encode plain text"
	}
	return message, generalFix
}

func decodeLoosely(raw []byte) any {
	var document any
	if json.Unmarshal(raw, &document) != nil {
		return nil
	}
	return document
}

// entryAt gives the path or name of the innermost list entry on the way to a field.
func entryAt(value any, field []string) (entry string) {
	for _, step := range field {
		switch parent := value.(type) {
		case map[string]any:
			value = parent[step]
		case []any:
			index, err := strconv.Atoi(step)
			if err != nil || index >= len(parent) {
				return entry
			}
			value = parent[index]
			item, _ := value.(map[string]any)
			for _, key := range []string{"name", "path"} {
				if text, ok := item[key].(string); ok {
					entry = text
				}
			}
		default:
			return entry
		}
	}
	return entry
}

// FieldAt gives the path of the JSON value that a decoder had begun at offset.
// The decoder's own path has no list indexes or map keys.
func FieldAt(raw []byte, offset int64) []string {
	decoder := json.NewDecoder(bytes.NewReader(raw))
	var descend func() ([]string, bool)
	descend = func() ([]string, bool) {
		token, err := decoder.Token()
		if err != nil || decoder.InputOffset() >= offset {
			return nil, true
		}
		opening, nested := token.(json.Delim)
		if !nested {
			return nil, false
		}
		for index := 0; decoder.More(); index++ {
			step := strconv.Itoa(index)
			if opening == '{' {
				key, _ := decoder.Token()
				step = fmt.Sprint(key)
			}
			if below, found := descend(); found {
				return append([]string{step}, below...), true
			}
		}
		_, err = decoder.Token()
		return nil, err != nil
	}
	field, _ := descend()
	return field
}

// DescribeMismatch says what type a field needs, without quoting its value.
func DescribeMismatch(mismatch *json.UnmarshalTypeError) string {
	wanted := "a whole number in range"
	switch mismatch.Type.Kind() {
	case reflect.String:
		wanted = "a string"
	case reflect.Bool:
		wanted = "true or false"
	case reflect.Slice:
		wanted = "a list"
	case reflect.Struct, reflect.Map:
		wanted = "a mapping"
	case reflect.Float32, reflect.Float64:
		wanted = "a number"
	}
	given, _, _ := strings.Cut(mismatch.Value, " ")
	given = strings.NewReplacer("array", "list", "object", "mapping", "bool", "boolean").Replace(given)
	return "must be " + wanted + ", not this " + given
}
