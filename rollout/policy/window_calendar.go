package policy

import (
	"slices"
	"time"

	"github.com/poolsync/poolsync/internal/cron"
)

// Calendar is a pool's windows and freezes. Without windows it is open whenever it is not frozen.
type Calendar struct {
	Windows []Window
	Freezes []Freeze
	Zone    *time.Location
}

const (
	// maxSpans bounds the search for a stretch that is long enough.
	maxSpans = 64
	// openingMinutes is the part of a window in which a node may start although it needs all of it.
	openingMinutes = 5 * time.Minute
)

// Restricts reports whether the calendar is ever closed.
func (c *Calendar) Restricts() bool { return len(c.Windows)+len(c.Freezes) > 0 }

// Longest gives the length of the longest window, or 0 without windows.
func (c *Calendar) Longest() time.Duration {
	var longest time.Duration
	for _, w := range c.Windows {
		longest = max(longest, w.Length)
	}
	return longest
}

// Frozen reports whether t is in a freeze, and when that one ends.
func (c *Calendar) Frozen(t time.Time) (until time.Time, frozen bool) {
	for _, f := range c.Freezes {
		if end := c.midnight(f.Last.Add(day)); !t.Before(c.midnight(f.First)) && t.Before(end) {
			return end, true
		}
	}
	return time.Time{}, false
}

// NextFreezeEdge gives the first time after t at which a freeze begins or ends, or zero.
func (c *Calendar) NextFreezeEdge(t time.Time) time.Time {
	var next time.Time
	for _, f := range c.Freezes {
		for _, edge := range []time.Time{c.midnight(f.First), c.midnight(f.Last.Add(day))} {
			if edge.After(t) && (next.IsZero() || edge.Before(next)) {
				next = edge
			}
		}
	}
	return next
}

// midnight gives the first moment of a date, also where summer time skips or repeats 00:00.
func (c *Calendar) midnight(date time.Time) time.Time {
	before, after := cron.Offset(date.Add(-day), c.Zone), cron.Offset(date.Add(day), c.Zone)
	if early := date.Add(-max(before, after)); !early.Add(cron.Offset(early, c.Zone)).Before(date) {
		return early
	}
	return date.Add(-min(before, after))
}

// OpenUntil gives the end of the open stretch around t, or t itself when it is closed. Windows that
// touch count as one. It looks no further than limit.
func (c *Calendar) OpenUntil(t, limit time.Time) time.Time {
	if _, frozen := c.Frozen(t); frozen {
		return t
	}
	for _, f := range c.Freezes {
		if start := c.midnight(f.First); start.After(t) && start.Before(limit) {
			limit = start
		}
	}
	if len(c.Windows) == 0 {
		return limit
	}
	end := t
	for grew := true; grew && end.Before(limit); {
		grew = false
		for _, w := range c.Windows {
			if opened, open := c.lastOpening(w, end); open {
				end, grew = opened.Add(w.Length), true
			}
		}
	}
	if end.After(limit) {
		return limit
	}
	return end
}

// Opened gives the start of the earliest window that is open at t, or t itself if none is.
func (c *Calendar) Opened(t time.Time) time.Time {
	earliest := t
	for _, w := range c.Windows {
		if at := w.opening.Next(t.Add(-w.Length), c.Zone); !at.IsZero() && at.Before(earliest) {
			earliest = at
		}
	}
	return earliest
}

// lastOpening finds the latest opening of w that is open at t. It bisects, since a long window may
// open every minute.
func (c *Calendar) lastOpening(w Window, t time.Time) (time.Time, bool) {
	last := w.opening.Next(t.Add(-w.Length), c.Zone)
	if last.IsZero() || last.After(t) {
		return last, false
	}
	for probe, high := last, t; high.Sub(last) >= time.Minute; probe = last.Add(high.Sub(last) / 2) {
		switch at := w.opening.Next(probe, c.Zone); {
		case !at.IsZero() && !at.After(t):
			last = at
		default:
			high = probe
		}
	}
	return last, true
}

// nextOpen gives the first open moment from t on, or zero if there is none.
func (c *Calendar) nextOpen(t time.Time) time.Time {
	for !t.IsZero() {
		if until, frozen := c.Frozen(t); frozen {
			t = until
			continue
		}
		if c.OpenUntil(t, t.Add(time.Nanosecond)).After(t) {
			break
		}
		var first time.Time
		for _, w := range c.Windows {
			if at := w.opening.Next(t, c.Zone); !at.IsZero() && (first.IsZero() || at.Before(first)) {
				first = at
			}
		}
		t = first
	}
	return t
}

// firstFit gives the first moment from t on that stays open for need, or zero if it finds none.
func (c *Calendar) firstFit(t time.Time, need time.Duration) time.Time {
	need = max(need, time.Nanosecond)
	for range maxSpans {
		t = c.nextOpen(t)
		if t.IsZero() {
			break
		}
		end := c.OpenUntil(t, t.Add(need))
		if end.Sub(t) >= need {
			return t
		}
		t = end
	}
	return time.Time{}
}

// Lasts reports whether the first opening of w after t, with the windows that follow on it, stays
// open for need. Freezes are left out.
func (c *Calendar) Lasts(w Window, t time.Time, need time.Duration) bool {
	windows := Calendar{Windows: c.Windows, Zone: c.Zone}
	start := w.opening.Next(t, c.Zone)
	return windows.OpenUntil(start, start.Add(need)).Sub(start) >= need
}

// Room gives the time that must be left for a node that takes nodeTime to start. That is nodeTime,
// unless no window is so long. One slow node must not stop a pool for ever, so nodes then start in
// the opening minutes of the longest window.
func (c *Calendar) Room(t time.Time, nodeTime time.Duration) time.Duration {
	longest := c.Longest()
	slack := min(openingMinutes, longest/2)
	if longest == 0 || nodeTime+slack <= longest ||
		slices.ContainsFunc(c.Windows, func(w Window) bool { return c.Lasts(w, t.Add(-w.Length), nodeTime+slack) }) {
		return nodeTime
	}
	return longest - slack
}

// NextStart gives the first moment from t on with room left before it closes, or zero if there is
// none. If many short stretches come first, it gives the next of them, as a time to ask again.
func (c *Calendar) NextStart(t time.Time, room time.Duration) time.Time {
	if at := c.firstFit(t, room); !at.IsZero() {
		return at
	}
	return c.nextOpen(c.OpenUntil(t, t.Add(room)))
}
