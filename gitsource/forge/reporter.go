package forge

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	// progressGap is the least time between two pending statuses of a commit. It
	// grows by a second with each, as GitHub takes 500 an hour and 1,000 a commit.
	progressGap = 15 * time.Second
	// maxProgress leaves room under that limit for the outcome.
	maxProgress = 900
	// firstBackoff and maxBackoff bound the wait after a failure.
	firstBackoff = time.Second
	maxBackoff   = 5 * time.Minute
	// maxRefusals is how often a status that the forge turns down is offered:
	// about an hour, in which somebody may mend the token.
	maxRefusals = 20
	// maxTracked bounds the commits remembered while a forge is down.
	maxTracked = 256
)

// Reporter posts statuses in the background, so that a slow or broken forge
// holds nothing up. Of each commit and context only the latest status is posted.
type Reporter struct {
	client *Client
	post   func(context.Context, string, Status) error
	log    func(error)
	wake   chan struct{}
	turn   chan struct{} // holds a value during a post, which keeps posts in order

	mu         sync.Mutex
	lines      []*line // oldest first
	quietUntil time.Time
	lastLogged string
}

// line is one context of one commit.
type line struct {
	commit         string
	wanted, posted Status
	postedAt       time.Time
	posts          int
	failures       int
	backoff        wait.Backoff
	retryAt        time.Time
	abandoned      bool
}

// NewReporter needs Run or Flush to post anything. log may be nil; it hears of
// a failure once, not of each retry.
func NewReporter(client *Client, log func(error)) *Reporter {
	return &Reporter{client: client, post: client.setStatus, log: log, wake: make(chan struct{}, 1), turn: make(chan struct{}, 1)}
}

// Set says what a commit's status should be. It never blocks.
func (r *Reporter) Set(commit string, status Status) {
	status = r.client.fit(status)
	r.mu.Lock()
	defer r.mu.Unlock()
	l := &line{commit: commit}
	if at := slices.IndexFunc(r.lines, func(l *line) bool { return l.commit == commit && l.wanted.Context == status.Context }); at >= 0 {
		l = r.lines[at]
		r.lines = slices.Delete(r.lines, at, at+1)
	} else if len(r.lines) == maxTracked {
		r.lines = slices.Delete(r.lines, 0, 1)
	}
	r.lines = append(r.lines, l)
	if l.wanted == status {
		return
	}
	l.wanted, l.abandoned = status, false
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

// Run posts until ctx ends.
func (r *Reporter) Run(ctx context.Context) {
	for ctx.Err() == nil {
		var due <-chan time.Time
		if l, at := r.next(); l != nil {
			if !at.After(time.Now()) {
				_ = r.send(ctx, l) // it is logged, and tried again
				continue
			}
			due = time.After(time.Until(at))
		}
		select {
		case <-due:
		case <-r.wake:
		case <-ctx.Done():
		}
	}
}

// Flush posts at once whatever is waiting, and returns the first failure. It
// works with or without Run.
func (r *Reporter) Flush(ctx context.Context) error {
	r.mu.Lock()
	lines := slices.Clone(r.lines)
	r.mu.Unlock()
	var first error
	for _, l := range lines {
		err := retry(ctx, func() error { return r.send(ctx, l) })
		if first == nil {
			first = err
		}
		if err != nil && (transient(err) || rateLimit(err) > 0) {
			break // the rest would fare no better
		}
	}
	return first
}

// next returns the line that is due first, and when.
func (r *Reporter) next() (first *line, firstAt time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, l := range r.lines {
		at := later(l.retryAt, r.quietUntil)
		progress := l.wanted.State == Pending && l.posted.State == Pending
		if progress {
			at = later(at, l.postedAt.Add(progressGap+time.Duration(l.posts)*time.Second))
		}
		if l.waiting() && (!progress || l.posts < maxProgress) && (first == nil || at.Before(firstAt)) {
			first, firstAt = l, at
		}
	}
	return first, firstAt
}

func (l *line) waiting() bool { return l.wanted != l.posted && !l.abandoned }

// send posts a line if it is still waiting.
func (r *Reporter) send(ctx context.Context, l *line) error {
	select {
	case r.turn <- struct{}{}:
		defer func() { <-r.turn }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	r.mu.Lock()
	status, waiting := l.wanted, l.waiting()
	r.mu.Unlock()
	if !waiting {
		return nil
	}
	err := r.post(ctx, l.commit, status)
	if r.note(l, status, err) && r.log != nil && ctx.Err() == nil {
		r.log(err)
	}
	return err
}

// note keeps the outcome of a post, and reports whether it is a failure not yet logged.
func (r *Reporter) note(l *line, status Status, err error) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	if err == nil {
		l.posted, l.postedAt, l.posts, l.failures, l.retryAt = status, now, l.posts+1, 0, time.Time{}
		r.lastLogged = ""
		return false
	}
	// The reply may have been lost after the post took effect.
	l.posted = Status{}
	if l.failures == 0 {
		l.backoff = wait.Backoff{Duration: firstBackoff, Factor: 2, Steps: maxRefusals, Cap: maxBackoff}
	}
	l.retryAt = now.Add(l.backoff.Step())
	l.failures++
	if quiet := rateLimit(err); quiet > 0 {
		r.quietUntil = now.Add(quiet)
	} else if !transient(err) && l.failures >= maxRefusals && l.wanted == status {
		l.abandoned = true
	}
	cause := err
	if inner := errors.Unwrap(err); inner != nil {
		cause = inner // without the commit, which differs from line to line
	}
	fresh := cause.Error() != r.lastLogged
	r.lastLogged = cause.Error()
	return fresh
}

func rateLimit(err error) time.Duration {
	if reply, ok := errors.AsType[*apiError](err); ok {
		return reply.wait
	}
	return 0
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
