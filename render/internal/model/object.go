// Package model holds the values that pass between the stages of a render.
package model

import "strconv"

// Origin is a place in the source. File is a slash path from the root of the
// loaded file system. Line is 0 when it is not known.
type Origin struct {
	File string
	Line int
}

// String gives "file:line", or as much of it as is known.
func (o Origin) String() string {
	if o.Line == 0 {
		return o.File
	}
	return o.File + ":" + strconv.Itoa(o.Line)
}

// Ref names an object. Among the kinds that poolsync reads, a kind's name is
// unique without its group. Only an ImagePolicy has a namespace.
type Ref struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// String gives "Kind/name" or "Kind/namespace/name".
func (r Ref) String() string {
	if r.Namespace != "" {
		return r.Kind + "/" + r.Namespace + "/" + r.Name
	}
	return r.Kind + "/" + r.Name
}

// Object is one declaration, or one fact about a cluster. It is never changed
// once made, so renders may share it.
type Object struct {
	Ref
	Labels      map[string]string
	Annotations map[string]string

	// JSON is the object as it would be applied: without what a server sets,
	// and without a pool's spec.configuration or "paused: false". Only a
	// FeatureGate keeps its status.
	JSON []byte

	// Origin is where the object starts. It is zero for a fact.
	Origin Origin

	// Locator finds a field in the source. It may be nil; call Locate.
	Locator func(field ...string) Origin
}

// Locate gives the place of a field, such as "spec", "kernelArguments", "0",
// or of the nearest field above it that the source has.
func (o *Object) Locate(field ...string) Origin {
	if o.Locator == nil {
		return o.Origin
	}
	return o.Locator(field...)
}

// Declarations is what a directory declares.
type Declarations struct {
	// Objects are sorted by kind, namespace and name.
	Objects []*Object
	// Skipped counts the objects of other kinds, by kind.
	Skipped map[string]int
	// Findings are the problems met while loading, errors included.
	Findings Findings
}
