package generate

import (
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	kjson "sigs.k8s.io/json"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/ignition"
	"github.com/poolsync/poolsync/internal/mco"
)

// Typed is an object and its decoded form.
type Typed[T any] struct {
	*decl.Object
	Value *T
}

// Decode gives nil, and reports why, if the object does not fit its type.
func Decode[T any](run *Run, object *decl.Object) *Typed[T] {
	value, err := Unmarshal[T](object.JSON)
	if err != nil {
		run.Report(Undecodable[T](object, object.JSON, err))
		return nil
	}
	return &Typed[T]{object, value}
}

// Unmarshal decodes as an API server does, to which a key in the wrong case is
// an unknown key.
func Unmarshal[T any](raw []byte) (*T, error) {
	value := new(T)
	return value, kjson.UnmarshalCaseSensitivePreserveInts(raw, value)
}

// DecodeAll decodes the objects of a kind. It leaves out those that do not fit, and
// is then false.
func DecodeAll[T any](run *Run, kind string) ([]*Typed[T], bool) {
	var decoded []*Typed[T]
	for _, object := range run.Objects(kind) {
		if typed := Decode[T](run, object); typed != nil {
			decoded = append(decoded, typed)
		}
	}
	return decoded, len(decoded) == len(run.Objects(kind))
}

// DecodeSingleton decodes the "cluster" object of a kind. One that is absent is empty,
// and one that does not fit is empty and false.
func DecodeSingleton[T any](run *Run, kind string) (*Typed[T], bool) {
	object := run.Named(kind, mco.SingletonName)
	if object != nil {
		if typed := Decode[T](run, object); typed != nil {
			return typed, true
		}
	}
	return &Typed[T]{&decl.Object{Ref: decl.Ref{Kind: kind, Name: mco.SingletonName}}, new(T)}, object == nil
}

// Undecodable words the error from decoding raw, which is the object's field at
// prefix, into a T. It quotes no value.
func Undecodable[T any](object *decl.Object, raw []byte, err error, prefix ...string) decl.Finding {
	var document any
	_ = kjson.UnmarshalCaseSensitivePreserveInts(raw, &document) // Without it the field is only less exact.
	field := append(slices.Clone(prefix), narrow(document, func(alone any) bool {
		part, _ := json.Marshal(alone)
		again := json.Unmarshal(part, new(T))
		return again != nil && reflect.TypeOf(again) == reflect.TypeOf(err)
	})...)
	reason := "is not a valid quantity, duration or base64 text, whichever the field takes"
	fix := "write it as the API asks, such as 512Mi or 1m30s"
	var mismatch *json.UnmarshalTypeError
	if errors.As(err, &mismatch) {
		reason, fix = ignition.DescribeMismatch(mismatch), "give the field a value of that type; quotes make a string"
	}
	return object.Finding(decl.Error, decl.CodeUndecodableField, strings.TrimSpace(strings.Join(field, ".")+" "+reason), fix, field...)
}

// narrow finds the deepest field that fails when it stands alone. A decoder's
// error has no list indexes, and for a quantity or a duration no field at all.
func narrow(value any, fails func(alone any) bool) []string {
	try := func(step string, child any, wrap func(any) any) []string {
		if !fails(wrap(child)) {
			return nil
		}
		return append([]string{step}, narrow(child, func(alone any) bool { return fails(wrap(alone)) })...)
	}
	switch value := value.(type) {
	case map[string]any:
		if fails(map[string]any{}) {
			return nil
		}
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if field := try(key, value[key], func(v any) any { return map[string]any{key: v} }); field != nil {
				return field
			}
		}
	case []any:
		if fails([]any{}) {
			return nil
		}
		for i, item := range value {
			if field := try(strconv.Itoa(i), item, func(v any) any { return []any{v} }); field != nil {
				return field
			}
		}
	}
	return nil
}
