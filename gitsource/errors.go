package gitsource

import (
	"errors"
	"fmt"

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
