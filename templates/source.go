package templates

import (
	"encoding/json"
	"errors"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"text/template"
)

// source is one template.
type source struct {
	path, text string
	parse      func() (*template.Template, error)
	// last spares decoding the same output again: a render executes each
	// template several times, and few outputs differ between them.
	last atomic.Pointer[decoded]
}

type decoded struct {
	text  string
	entry any
}

// rootName stands for the template in the library's errors.
const rootName = "source"

func newSource(path, text string) *source {
	return &source{path: path, text: text, parse: sync.OnceValues(func() (*template.Template, error) {
		return template.New(rootName).Funcs(functions).Parse(text)
	})}
}

func (s *source) execute(data dot) (string, error) {
	if !strings.Contains(s.text, "{{") {
		return s.text, nil
	}
	parsed, err := s.parse()
	if err != nil {
		return "", s.failure(err)
	}
	var text strings.Builder
	if err := parsed.Execute(&text, data); err != nil {
		return "", s.failure(err)
	}
	return text.String(), nil
}

var (
	templatePosition = regexp.MustCompile(`^template: ` + rootName + `:(\d+)(?::\d+)?: (?:executing "` + rootName + `" )?`)
	// These errors of the library go on to print a value, which may be a secret.
	printsValue = regexp.MustCompile(`(?s)(range can't iterate over|can't use|if/with can't use|non-comparable types?|can't print|can't give argument to non-function) .*`)
	yamlSyntax  = regexp.MustCompile(`yaml: (line \d+: [^\n]*)`)
)

func (s *source) failure(err error) *Error {
	failure := &Error{Path: s.path, Reason: printsValue.ReplaceAllString(err.Error(), "$1 that value")}
	if position := templatePosition.FindStringSubmatch(failure.Reason); position != nil {
		failure.Line, _ = strconv.Atoi(position[1])
		failure.Reason = failure.Reason[len(position[0]):]
	}
	return failure
}

func isBlank(text string) bool { return strings.TrimSpace(text) == "" }

func decodeOutput[T any](out output, decode func(text string) (T, error)) (T, error) {
	if last := out.source.last.Load(); last != nil && last.text == out.text {
		return last.entry.(T), nil
	}
	entry, err := decode(out.text)
	if err != nil {
		return entry, &Error{Path: out.source.path, Reason: describeBadOutput(err)}
	}
	out.source.last.Store(&decoded{out.text, entry})
	return entry, nil
}

// describeBadOutput passes on only those parts of an error that hold no data.
func describeBadOutput(err error) string {
	var mismatch *json.UnmarshalTypeError
	if errors.As(err, &mismatch) {
		if mismatch.Field == "" {
			return "the output is not a YAML mapping"
		}
		return "the field " + mismatch.Field + " of the output has the wrong type"
	}
	if syntax := yamlSyntax.FindStringSubmatch(err.Error()); syntax != nil {
		return "the output is not valid YAML at its " + syntax[1]
	}
	return "the output is not valid YAML"
}
