// Package pace holds the ways in which the loops wait. Each ends with its context.
package pace

import (
	"context"
	"time"
)

// Sleep waits for the duration, or until ctx ends.
func Sleep(ctx context.Context, duration time.Duration) {
	timer := time.NewTimer(duration)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-ctx.Done():
	}
}

// Backoff gives waits that double. Its zero value is ready.
type Backoff struct{ last time.Duration }

const firstBackoff = 20 * time.Millisecond

// Next gives the next wait, which is never more than limit.
func (b *Backoff) Next(limit time.Duration) time.Duration {
	b.last = min(max(2*b.last, firstBackoff), limit)
	return b.last
}

// Reset starts again from the shortest wait.
func (b *Backoff) Reset() { b.last = 0 }

// Signal means "look again". Any number of raises merge into one.
type Signal chan struct{}

// NewSignal gives a signal that is not raised.
func NewSignal() Signal { return make(Signal, 1) }

// Raise never blocks.
func (s Signal) Raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Await waits for a raise, the deadline unless it is zero, or the end of ctx.
func (s Signal) Await(ctx context.Context, deadline time.Time) {
	var alarm <-chan time.Time
	if !deadline.IsZero() {
		// Timers ignore a clock that jumps, so look at the clock now and then.
		timer := time.NewTimer(min(time.Until(deadline), time.Minute))
		defer timer.Stop()
		alarm = timer.C
	}
	select {
	case <-s:
	case <-alarm:
	case <-ctx.Done():
	}
}
