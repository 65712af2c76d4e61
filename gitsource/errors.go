package gitsource

import (
	"errors"
	"fmt"

	"github.com/poolsync/poolsync/gitsource/remote"
)

// ErrNotFound means that a branch, tag or commit does not exist.
var ErrNotFound = remote.Permanentf("not found")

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
	return remote.IsPermanent(err) || errors.As(err, new(*UnverifiedError))
}
