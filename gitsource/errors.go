package gitsource

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/poolsync/poolsync/gitsource/internal/fault"
	"github.com/poolsync/poolsync/gitsource/internal/local"
)

var (
	// ErrNotFound means that a branch, tag or commit does not exist.
	ErrNotFound = fault.Permanentf("not found")
	// ErrNoRepository means that a local folder is not a Git repository.
	ErrNoRepository = local.ErrNoRepository
)

// UnverifiedError means that a commit lacks a good signature by a trusted key.
type UnverifiedError struct {
	Commit string
	Reason string
}

func (e *UnverifiedError) Error() string {
	return fmt.Sprintf("commit %.12s is refused: %s", e.Commit, e.Reason)
}

// Permanent reports whether err will recur until something is changed: the
// options, the credentials or the repository. Other errors are worth a retry.
func Permanent(err error) bool {
	return fault.IsPermanent(err) || errors.As(err, new(*UnverifiedError))
}

// maxListed is how many names an error offers in place of a missing one.
const maxListed = 10

// missingRef says that a branch or tag is absent, and which ones exist.
func missingRef(all refs, kind refKind, name string) error {
	var names []string
	for _, ref := range slices.Sorted(maps.Keys(all)) {
		if short, ok := strings.CutPrefix(ref, kind.prefix); ok {
			names = append(names, fault.Quote(short))
		}
	}
	var exist string
	switch {
	case len(all) == 0:
		exist = "the repository is empty"
	case len(names) == 0:
		exist = "the repository has no " + kind.plural
	case len(names) > maxListed:
		exist = fmt.Sprintf("its %s are %s and %d more", kind.plural, strings.Join(names[:maxListed], ", "), len(names)-maxListed)
	default:
		exist = fmt.Sprintf("its %s are %s", kind.plural, strings.Join(names, ", "))
	}
	return fmt.Errorf("%s %q was %w: %s", kind.singular, name, ErrNotFound, exist)
}
