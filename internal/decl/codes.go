package decl

import (
	"maps"
	"slices"
	"strings"
)

// Definition is one row of the table of finding codes.
type Definition struct {
	// Code is stable from release to release.
	Code string
	// Severity is the worst that a finding of this code has.
	Severity Severity
	Summary  string
}

// definitions is the table. The files beside this one fill it, each for one job.
var definitions = map[string]Definition{}

func define(severity Severity, code, summary string) string {
	if _, taken := definitions[code]; taken {
		panic("the finding code " + code + " is defined twice")
	}
	definitions[code] = Definition{Code: code, Severity: severity, Summary: summary}
	return code
}

// DefinitionOf finds a code in the table.
func DefinitionOf(code string) (Definition, bool) {
	definition, known := definitions[code]
	return definition, known
}

// Definitions lists the table in the order of the alphabet.
func Definitions() []Definition {
	return slices.SortedFunc(maps.Values(definitions), func(a, b Definition) int { return strings.Compare(a.Code, b.Code) })
}
