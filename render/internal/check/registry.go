package check

import (
	"fmt"
	"slices"
	"strings"

	"github.com/poolsync/poolsync/render/internal/model"
)

// Code describes one kind of finding.
type Code struct {
	// Code is stable from release to release.
	Code string
	// Severity is the worst that a finding of this code has.
	Severity model.Severity
	Summary  string
}

var (
	catalogue    []Code
	objectChecks = map[string][]func(*subject){} // by kind; "" is every kind
	poolChecks   []func(*cluster, *model.Pool)
	wholeChecks  []func(*cluster)
)

// define adds a code to the catalogue.
func define(severity model.Severity, code, summary string) Code {
	catalogue = append(catalogue, Code{Code: code, Severity: severity, Summary: summary})
	return catalogue[len(catalogue)-1]
}

// Codes lists the catalogue in the order of the alphabet.
func Codes() []Code {
	return slices.SortedFunc(slices.Values(catalogue), func(a, b Code) int { return strings.Compare(a.Code, b.Code) })
}

// onObject registers a check of each declared object of a kind. Its result is
// remembered by the object's content, so it may look at nothing else.
func onObject(kind string, check func(*subject)) {
	objectChecks[kind] = append(objectChecks[kind], check)
}

// onPool registers a check of what each pool selects.
func onPool(check func(*cluster, *model.Pool)) { poolChecks = append(poolChecks, check) }

// onCluster registers a check of the declarations together with the facts.
func onCluster(check func(*cluster)) { wholeChecks = append(wholeChecks, check) }

// field is the path of a value in an object.
type field []string

// with gives a field below f. A step is a key or an index.
func (f field) with(steps ...any) field {
	below := slices.Grow(slices.Clip(f), len(steps))
	for _, step := range steps {
		if key, ok := step.(string); ok {
			below = append(below, key)
		} else {
			below = append(below, fmt.Sprint(step))
		}
	}
	return below
}

var (
	specField   = field{"spec"}
	configField = field{"spec", "config"}
)
