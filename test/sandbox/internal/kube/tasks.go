package kube

import (
	"context"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// Tasks owns goroutines.
type Tasks struct {
	ctx    context.Context
	cancel context.CancelFunc
	Logf   func(format string, args ...any)

	mu      sync.Mutex
	running sync.WaitGroup
}

// NewTasks makes an owner whose tasks report their troubles to logf.
func NewTasks(logf func(format string, args ...any)) *Tasks {
	ctx, cancel := context.WithCancel(context.Background())
	return &Tasks{ctx: ctx, cancel: cancel, Logf: logf}
}

// Go runs a task, unless Stop has been called.
func (t *Tasks) Go(task func(context.Context)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.ctx.Err() == nil {
		t.running.Go(func() { task(t.ctx) })
	}
}

// Report logs an error, unless it is of the kinds that every controller meets.
func (t *Tasks) Report(doing string, err error) {
	if t.ctx.Err() == nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
		t.Logf("%s: %v", doing, err)
	}
}

// Stop cancels the tasks and waits for them.
func (t *Tasks) Stop() {
	t.mu.Lock()
	t.cancel()
	t.mu.Unlock()
	t.running.Wait()
}

// Sleep waits for d, or until ctx ends.
func Sleep(ctx context.Context, d time.Duration) error {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// Signal lets goroutines wait for a condition. Its zero value is ready.
type Signal struct {
	mu      sync.Mutex
	changed chan struct{}
}

// Notify makes every waiter look again.
func (s *Signal) Notify() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.changed != nil {
		close(s.changed)
		s.changed = nil
	}
}

// Next gives a channel that the next Notify closes.
func (s *Signal) Next() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.changed == nil {
		s.changed = make(chan struct{})
	}
	return s.changed
}

// Until waits for a condition to hold.
func (s *Signal) Until(ctx context.Context, holds func() bool) error {
	for {
		changed := s.Next()
		if holds() {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
