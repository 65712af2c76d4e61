package syncer

import (
	"context"

	"github.com/poolsync/poolsync/agent/plan"
)

// Redact is for text that we did not write: an API server may quote a value that
// it refuses. It may be called from any goroutine.
func (s *Syncer) Redact(text string) string { return s.redactor.Load().Redact(text) }

// LearnSecrets makes Redact work before the first render.
func (s *Syncer) LearnSecrets(ctx context.Context) error {
	inventory, err := s.Watch.Inventory(ctx)
	if err == nil {
		s.redactor.Store(plan.ClusterSecrets(inventory))
	}
	return err
}

type redactedError struct {
	text  string
	cause error
}

func (e *redactedError) Error() string { return e.text }
func (e *redactedError) Unwrap() error { return e.cause }

func (s *Syncer) redacted(err error) error {
	if err == nil {
		return nil
	}
	return &redactedError{s.Redact(err.Error()), err}
}
