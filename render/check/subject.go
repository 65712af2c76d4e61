package check

import (
	"cmp"
	"encoding/json"
	"slices"

	igntypes "github.com/coreos/ignition/v2/config/v3_5/types"
	kjson "sigs.k8s.io/json"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/document"
	"github.com/poolsync/poolsync/internal/memo"
)

// subject is one declared object under its own checks.
type subject struct {
	*decl.Object
	// value is the object's JSON, decoded.
	value map[string]any
	// config is a MachineConfig's Ignition config as written: its lists keep
	// their order and its modes their bits. What does not decode is left out.
	config igntypes.Config
	server apiServer

	problems []problem
}

func (s *subject) report(code string, at field, message, fix string) {
	s.problems = append(s.problems, problem{code, at, message, fix})
}

// get gives a field of the subject, or the zero T.
func get[T any](s *subject, at field) T { return document.Get[T](s.value, at...) }

// decodeField fills into from a field as far as it fits, and reports whether all did.
func (s *subject) decodeField(at field, into any) bool {
	data, err := json.Marshal(get[any](s, at))
	return err == nil && json.Unmarshal(data, into) == nil
}

// remembered spares a fleet's overlays, and an agent's syncs, from checking the
// same object again. It is bounded.
var remembered memo.Table

func problemsOf(o *decl.Object, server apiServer) []problem {
	problems, _ := memo.Get(&remembered, memo.KeyOf("check", o.JSON, server.key()), 4<<10, func() ([]problem, error) {
		s := &subject{Object: o, server: server}
		if err := kjson.UnmarshalCaseSensitivePreserveInts(o.JSON, &s.value); err != nil {
			return nil, err // an Object's JSON was encoded by us
		}
		if len(o.JSON) > maxObjectSize {
			checkSize(s)
			return s.problems, nil
		}
		if o.Kind == decl.KindMachineConfig {
			s.decodeField(configField, &s.config)
		}
		for _, check := range slices.Concat(objectChecks[""], objectChecks[o.Kind]) {
			check(s)
		}
		return worst(s.problems), nil
	})
	return problems
}

// maxProblems is more than anyone will read of one object. Finding the line of each of a million would take too long.
const maxProblems = 500

// worst keeps maxProblems, errors first.
func worst(problems []problem) []problem {
	if len(problems) <= maxProblems {
		return problems
	}
	rank := func(p problem) int {
		return slices.Index([]decl.Severity{decl.Error, decl.Warning, decl.Note}, severityOf(p.code))
	}
	slices.SortFunc(problems, func(a, b problem) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), slices.Compare(a.field, b.field), cmp.Compare(a.message, b.message))
	})
	return slices.Clone(problems[:maxProblems])
}
