// Package pace holds the ways in which the loops wait. Each ends with its context.
package pace

import (
	"context"
	"math"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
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

// Backoff gives waits that double from the first to the longest, and then stay there.
func Backoff(first, longest time.Duration) wait.Backoff {
	return wait.Backoff{Duration: first, Factor: 2, Cap: longest, Steps: math.MaxInt}
}

// Moment is the first wait after a fault that has likely passed already.
const Moment = 20 * time.Millisecond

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
