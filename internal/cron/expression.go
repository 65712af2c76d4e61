// Package cron reads the one dialect in which schedules and windows are written.
package cron

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	robfig "github.com/robfig/cron/v3"
	_ "time/tzdata" // the agent's image has no zone files
)

// Expression names times of the wall clock.
type Expression struct {
	spec *robfig.SpecSchedule
	// week is 1 to 5 for "SAT#1", lastWeek for "SAT#L", or 0.
	week int
}

const (
	lastWeek = -1
	// starBit is how the cron library marks a field that is "*".
	starBit  = 1 << 63
	allHours = 1<<24 - 1
)

var weekdays = []string{"SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"}

// Parse reads five fields, or a word such as "@daily". Beyond the usual, Sunday may be 7, a range of
// weekdays may wrap, and "SAT#1" and "SAT#L" are the first and the last Saturday of a month.
func Parse(text string) (Expression, error) {
	fields := strings.Fields(text)
	var e Expression
	switch {
	// The library panics on a bare zone, so it must never see one.
	case strings.Contains(text, "TZ="):
		return e, errors.New("a zone does not go here, but in poolsync.io/timezone")
	case strings.HasPrefix(text, "@every"):
		return e, errors.New("@every names no time of day")
	case len(fields) == 1 && strings.HasPrefix(text, "@"):
	case len(fields) != 5:
		return e, fmt.Errorf("want 5 fields (minute, hour, day, month, weekday), not %d", len(fields))
	default:
		var err error
		if fields[4], e.week, err = parseWeekdays(fields[4]); err != nil {
			return e, err
		}
	}
	schedule, err := robfig.ParseStandard(strings.Join(fields, " "))
	if err != nil {
		return e, fmt.Errorf(`%w (only a range of weekdays can wrap: other ranges cannot wrap, so write 22-2 as "22-23,0-2"; and there is no L but in "SAT#L")`, err)
	}
	spec, ok := schedule.(*robfig.SpecSchedule)
	if !ok {
		return e, errors.New("it names no time of day")
	}
	spec.Location, e.spec = time.UTC, spec
	if e.week != 0 && spec.Dom&starBit == 0 {
		return e, errors.New(`with "#" in the weekday, the day of the month must be "*"`)
	}
	// An empty field makes the library search five years by the minute, so rule that out first.
	if spec.Minute == 0 || spec.Hour == 0 || e.nextWall(time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)).IsZero() {
		return e, errors.New("that time never comes")
	}
	return e, nil
}

// parseWeekdays rewrites what the library lacks: 7 for Sunday, ranges that wrap, and "#".
func parseWeekdays(field string) (rewritten string, week int, err error) {
	field, nth, numbered := strings.Cut(field, "#")
	switch {
	case !numbered:
	case strings.EqualFold(nth, "L"):
		week = lastWeek
	case len(nth) == 1 && nth >= "1" && nth <= "5":
		week = int(nth[0] - '0')
	default:
		return "", 0, fmt.Errorf(`after "#" comes 1 to 5, or L for the last, not %q`, nth)
	}
	parts := strings.Split(field, ",")
	for i, part := range parts {
		from, to, isRange := strings.Cut(part, "-")
		if !isRange {
			to = from
		}
		first, last := weekday(from), weekday(to)
		if first < 0 || last < 0 {
			continue // a star, a step or a mistake: the library's business
		}
		if last < first {
			last += 7
		}
		var days []string
		for day := first; day <= last; day++ {
			days = append(days, strconv.Itoa(day%7))
		}
		parts[i] = strings.Join(days, ",")
	}
	return strings.Join(parts, ","), week, nil
}

func weekday(name string) int {
	if len(name) == 1 && name >= "0" && name <= "7" {
		return int(name[0] - '0')
	}
	return slices.Index(weekdays, strings.ToUpper(name))
}

// nextWall gives the first match after wall, on a clock without summer time, or zero.
func (e Expression) nextWall(wall time.Time) time.Time {
	// The fifth Saturday of February comes round in 28 years.
	for limit := wall.AddDate(30, 0, 0); wall.Before(limit); {
		switch next := e.spec.Next(wall); {
		case next.IsZero():
			// The library gives up after five years, and leap days can be eight apart.
			wall = wall.AddDate(4, 0, 0)
		case e.inWeek(next):
			return next
		default:
			wall = next.Truncate(24 * time.Hour).Add(24*time.Hour - time.Second)
		}
	}
	return time.Time{}
}

func (e Expression) inWeek(day time.Time) bool {
	if e.week == lastWeek {
		return day.AddDate(0, 0, 7).Month() != day.Month()
	}
	return e.week == 0 || (day.Day()+6)/7 == e.week
}

// Next gives the first match after t, or zero. The library skips a time that summer time leaves
// out and fires twice for one that it repeats, so it is asked only about stretches of one offset.
// A time that is left out comes when the clock jumps over it. A repeated one counts the first time
// only, unless the expression names every hour.
func (e Expression) Next(t time.Time, zone *time.Location) time.Time {
	for within := t; ; {
		start, end := within.In(zone).ZoneBounds()
		shift := Offset(within, zone)
		wall := e.nextWall(t.UTC().Add(shift))
		if wall.IsZero() {
			return wall
		}
		at := wall.Add(-shift)
		if !end.IsZero() && !end.After(within) {
			// ZoneBounds ends a leap year a day early where a zone is given by a rule.
			end = within.Add(24 * time.Hour)
		}
		if !end.IsZero() && !at.Before(end) {
			if wall.Before(end.Add(Offset(end, zone))) {
				return end.UTC()
			}
			t, within = end.Add(-time.Second), end
			continue
		}
		if !start.IsZero() && e.spec.Hour&allHours != allHours {
			if repeatEnds := start.Add(Offset(start.Add(-time.Second), zone) - shift); at.Before(repeatEnds) {
				t = repeatEnds.Add(-time.Second)
				continue
			}
		}
		return at
	}
}

// Offset gives how far the zone is ahead of UTC at t.
func Offset(t time.Time, zone *time.Location) time.Duration {
	_, seconds := t.In(zone).Zone()
	return time.Duration(seconds) * time.Second
}

// DayOrWeekday says that both are given, of which cron needs only one to match.
func (e Expression) DayOrWeekday() bool { return (e.spec.Dom|e.spec.Dow)&starBit == 0 }
