package check

import (
	"fmt"
	"slices"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/render"
)

var (
	objectChecks = map[string][]func(*subject){} // by kind; "" is every kind
	poolChecks   []func(*cluster, *render.PoolRender)
	nodeChecks   []func(*node)
	wholeChecks  []func(*cluster)
)

// onObject registers a check of each declared object of a kind. Its result is
// remembered by the object's content, so it may look at nothing else.
func onObject(kind string, check func(*subject)) {
	objectChecks[kind] = append(objectChecks[kind], check)
}

// onPool registers a check of what each pool selects.
func onPool(check func(*cluster, *render.PoolRender)) { poolChecks = append(poolChecks, check) }

// onNode registers a check of the files, units and arguments that each pool's nodes get.
func onNode(check func(*node)) { nodeChecks = append(nodeChecks, check) }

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

func severityOf(code string) decl.Severity {
	definition, _ := decl.DefinitionOf(code)
	return definition.Severity
}
