package syncer

import (
	"context"

	"github.com/poolsync/poolsync/agent/internal/facts"
)

// Redact is for text that we did not write: an API server may quote a value that
// it refuses. It may be called from any goroutine.
func (s *Syncer) Redact(text string) string { return s.redactor.Load().Redact(text) }

// LearnSecrets makes Redact work before the first render.
func (s *Syncer) LearnSecrets(ctx context.Context) error {
	inventory, err := s.Watch.Inventory(ctx)
	if err == nil {
		s.redactor.Store(facts.Secrets(inventory))
	}
	return err
}

type redactedError struct {
	text  string
	cause error
}

func (e *redactedError) Error() string { return e.text }
func (e *redactedError) Unwrap() error { return e.cause }

func (p *pass) redacted(err error) error { return &redactedError{p.Redact(err.Error()), err} }
